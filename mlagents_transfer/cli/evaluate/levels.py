"""Makes easy, medium and hard models from a skilled one, by making it more or less clumsy."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.connection import GameOptions
from mlagents_transfer.cli.evaluate.evaluation import Named, PlayOptions, session_for
from mlagents_transfer.cli.evaluate.level_search import Search
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import LEVELS, BehaviorFolder
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.shipped.model import Model

DEFAULT_SHARES = (0.3, 0.6, 0.9)
PROMISE = 0.1  # A level's share lies within this of the one that was asked for.


@dataclass(frozen=True)
class Level:
    name: str
    model: str
    wanted: float  # the share of the skilled model's gain over random play
    share: float  # as it was measured
    error: float  # that measurement's standard error
    score: float
    episodes: int
    clumsiness: float  # from 0 to 1

    @property
    def is_on_target(self) -> bool:
        return abs(self.share - self.wanted) <= max(PROMISE, 2 * self.error)


@dataclass(frozen=True)
class Levels:
    model: str
    score: float
    random_score: float
    levels: list[Level]


class RandomPlay(Model):
    def _decide(
        self, observations: list[np.ndarray], allowed: np.ndarray, memory: np.ndarray, deterministic: bool
    ) -> list[np.ndarray]:
        continuous = self._rng.uniform(-1, 1, (len(allowed), self.actions.continuous))
        return [continuous, self.actions.random_choices(allowed, self._rng), memory]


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

        def play(clumsiness: float | None) -> list[float]:
            weakened = OnnxSource(skilled.path, with_mistakes(skilled.onnx, clumsiness or 0.0))
            found = session.play((RandomPlay if clumsiness is None else Model)(weakened, skilled.source, next(seeds)))
            if found.was_stopped:
                raise Refusal("It was stopped before the levels were found, so none is written. Let it run.")
            how = "At random" if clumsiness is None else f"With a clumsiness of {clumsiness:.1%}"
            options.tell(f"{how}, it scores {figure(found.score.value)}.")
            return found.scores

        search = Search(play)
        if not search.has_skill:
            raise Refusal(
                f"{skilled.path} scores {figure(search.skilled.value)} and random play {figure(search.random.value)}, "
                "so there is no clear skill to make levels from. Train on, or raise --episodes."
            )
        levels = []
        for name, out, wanted in zip(LEVELS, files, shares):
            share = search.share(scores := search.check(clumsiness := search.find(wanted)))
            levels.append(
                Level(name, str(out), wanted, share.value, share.error, fmean(scores), len(scores), clumsiness)
            )
    for level, out in zip(levels, files):
        with writing(out, None):
            atomic.write_file(out, with_mistakes(skilled.onnx, level.clumsiness))
    return Levels(str(skilled.path), search.skilled.value, search.random.value, levels)
