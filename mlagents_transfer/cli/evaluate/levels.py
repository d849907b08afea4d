"""Makes easy, medium and hard models from a skilled one, by searching for how often each should act at random."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.connection import GameOptions
from mlagents_transfer.cli.evaluate.evaluation import Named, PlayOptions, session_for
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import LEVELS, BehaviorFolder
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.shipped.model import Model

DEFAULT_SHARES = (0.3, 0.6, 0.9)
PROMISE = 0.1  # A level's share lies within this of the one that was asked for.
TOLERANCE = 0.07  # The search asks for less, with two standard errors, since the two ends are measured too.
END_ERROR = 0.015  # the standard error to which those ends are measured, as a share of the gain
MOST_MEASUREMENTS, MOST_MEASUREMENTS_AT_AN_END = 30, 8
MOST_PLAYS = 10  # of `episodes` each, in one measurement


@dataclass(frozen=True)
class Level:
    name: str
    model: str
    wanted: float  # the share of the skilled model's gain over random play
    share: float  # as it was measured
    score: float
    episodes: int
    mistake_chance: float  # for each decision

    @property
    def is_on_target(self) -> bool:
        return abs(self.share - self.wanted) <= PROMISE


@dataclass(frozen=True)
class Levels:
    model: str
    score: float
    random_score: float
    levels: list[Level]


def _standard_error(scores: np.ndarray) -> float:
    return float(np.std(scores, ddof=1) / len(scores) ** 0.5) if len(scores) > 1 else math.inf


class Search:
    """The score falls as the chance of a mistake rises, so this is a bisection on noisy measurements."""

    def __init__(self, play: Callable[[float], Sequence[float]]) -> None:
        self._play = play
        self.scores: dict[float, np.ndarray] = {}  # by the chance of a mistake
        for chance in (0.0, 1.0):
            self.scores[chance] = np.array(play(chance))
        self._measure_ends(most_plays=1)
        if self.has_skill:  # Without it, no number of episodes would be enough.
            self._measure_ends(MOST_PLAYS)

    def _measure_ends(self, most_plays: int) -> None:
        for _ in range(MOST_MEASUREMENTS_AT_AN_END):
            if self._error(noisier := max((0.0, 1.0), key=self._error)) > END_ERROR * self.gain:
                self._measure(noisier, most_plays)

    def _measure(self, chance: float, most_plays: int = MOST_PLAYS) -> None:
        """Plays longer where scores vary much beside the gain, or the bisection would follow their luck."""
        scores = np.empty(0)
        for _ in range(most_plays):
            scores = np.append(scores, self._play(chance))
            if _standard_error(scores) <= TOLERANCE * self.gain:
                break
        self.scores[chance] = np.append(self.scores.get(chance, []), scores)

    def _error(self, chance: float) -> float:
        return _standard_error(self.scores[chance])

    def score(self, chance: float) -> float:
        return float(np.mean(self.scores[chance]))

    @property
    def gain(self) -> float:
        return self.score(0.0) - self.score(1.0)

    @property
    def has_skill(self) -> bool:
        return self.gain > 3 * math.hypot(self._error(0.0), self._error(1.0))

    def share(self, chance: float) -> float:
        return (self.score(chance) - self.score(1.0)) / self.gain

    def find(self, wanted: float) -> float:
        """Returns the chance of a mistake whose share is most surely near the `wanted` one."""

        def miss(chance: float) -> float:
            return abs(self.share(chance) - wanted)

        def doubt(chance: float) -> float:
            return 2 * self._error(chance) / self.gain

        for _ in range(MOST_MEASUREMENTS):
            if miss(surest := min(self.scores, key=lambda each: miss(each) + doubt(each))) + doubt(surest) <= TOLERANCE:
                break
            nearest = min(self.scores, key=miss)
            self._measure(nearest if miss(nearest) < TOLERANCE / 2 else self._between(wanted))
        return min(self.scores, key=lambda each: miss(each) + doubt(each))

    def _between(self, wanted: float) -> float:
        """Interpolates between two neighbours around `wanted`. One that luck may have put there is played again."""
        chances = sorted(self.scores)
        low, high = next(pair for pair in zip(chances, chances[1:]) if self.share(pair[1]) <= wanted)
        for chance in (low, high):
            if abs(self.share(chance) - wanted) < self._error(chance) / self.gain:
                return chance
        way = (self.share(low) - wanted) / max(self.share(low) - self.share(high), 1e-9)
        return low + (high - low) * float(np.clip(way, 0.2, 0.8))


def make_levels(
    run: Named,
    game: GameOptions | None = None,
    options: PlayOptions | None = None,
    shares: Sequence[float] = DEFAULT_SHARES,
) -> Levels:
    """Writes <Behavior>-easy.onnx and the others beside a run's best model, or beside the file that is named."""
    if len(shares) != len(LEVELS) or not all(0 <= each <= 1 for each in shares) or list(shares) != sorted(shares):
        raise Refusal("--levels takes three rising shares from 0 to 1, as in `--levels 0.3 0.6 0.9`, or none.")
    game, options = game or GameOptions(), options or PlayOptions()
    skilled = options.load(run, game.seed)
    with_mistakes(skilled.onnx, 0.0)  # A format that cannot have levels is refused before the game starts.
    beside = skilled.folder.export if skilled.folder.path.is_dir() else skilled.path
    files = list(map(BehaviorFolder(beside.with_suffix("")).level, LEVELS))
    for file in files:
        if file.with_suffix("").is_dir():
            raise Refusal(f"{file} is another behaviour's model. Copy {skilled.path} elsewhere, and name the copy.")
    seeds = iter(np.random.default_rng(game.seed).integers(2**31, size=10**4).tolist())

    with session_for(skilled, game, options) as session:

        def play(chance: float) -> list[float]:
            weakened = OnnxSource(skilled.path, with_mistakes(skilled.onnx, chance))
            found = session.play(Model(weakened, skilled.source, next(seeds)))
            if found.was_stopped:
                raise Refusal("It was stopped before the levels were found, so none is written. Let it run.")
            options.tell(f"With {chance:.1%} of its decisions at random, it scores {figure(found.score.value)}.")
            return found.scores

        search = Search(play)
        if not search.has_skill:
            raise Refusal(
                f"{skilled.path} scores {figure(search.score(0.0))} and random play {figure(search.score(1.0))}, so "
                "there is no clear skill to make levels from. Train on, or raise --episodes."
            )
        chances = [search.find(share) for share in shares]
    levels = []
    for name, out, wanted, chance in zip(LEVELS, files, shares, chances):
        with writing(out, None):
            atomic.write_file(out, with_mistakes(skilled.onnx, chance))
        measured = search.share(chance), search.score(chance), len(search.scores[chance])
        levels.append(Level(name, str(out), wanted, *measured, chance))
    return Levels(str(skilled.path), search.score(0.0), search.score(1.0), levels)
