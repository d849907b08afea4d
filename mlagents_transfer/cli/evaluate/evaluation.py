"""Plays models in a game, and returns their scores as data."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.connection import GameOptions
from mlagents_transfer.cli.evaluate.demo_recorder import DemoRecorder
from mlagents_transfer.cli.evaluate.games import Games, Match, Tell, connected
from mlagents_transfer.cli.evaluate.parameters import Parameters, parameters_for
from mlagents_transfer.cli.evaluate.tally import Tally
from mlagents_transfer.cli.statistics import Estimate, estimate, mean
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.gate import gate
from mlagents_transfer.training.shipped.model import Model, exports_beside, load_model

Named = str | Path  # an .onnx file, or a run's id or folder
USUAL_TOLERANCE = 0.1
MOST_ROUNDS = 100  # of `episodes` each, for a model and its baseline


@dataclass(frozen=True, kw_only=True)
class PlayOptions:
    """How a model is played. Each field is the flag of the same name."""

    episodes: int = 50
    max_decisions: int = 10_000
    deterministic: bool = False
    behavior: str | None = None
    tolerance: float = USUAL_TOLERANCE  # the share of a baseline's score whose loss is to fail a model
    min_stat: Mapping[str, float] = field(default_factory=dict)  # by the name that the game gives its StatsRecorder
    max_stat: Mapping[str, float] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)
    opponent: Named | None = None
    results_dir: Named = "results"
    tell: Tell = lambda news: None  # hears how far it has come

    def load(self, model: Named, seed: int) -> Model:
        return load_model(model, self.behavior, results_dir=self.results_dir, seed=seed)


@dataclass(frozen=True)
class Evaluation:
    model: str
    step: int | None  # of its run, where that is known
    score: Estimate  # the mean, with its 95% bootstrap interval
    deterministic: bool
    scores: list[float]
    lengths: list[int]
    cut_short: int
    was_stopped: bool
    parameters: dict[str, str]
    warnings: list[str]
    outcomes: dict[str, int] | None  # the wins, draws and losses against an opponent
    baseline: "Evaluation | None" = None
    failures: list[str] = field(default_factory=list)  # why it does not pass `min_score` or `baseline`
    doubts: list[str] = field(default_factory=list)  # why it is not known whether it does
    recordings: list[str] = field(default_factory=list)
    # An episode's mean, by each cost sensor's name. It is None if the sensor sent NaN or an infinite value.
    costs: dict[str, float | None] = field(default_factory=dict)
    statistics: dict[str, float | None] = field(default_factory=dict)  # the game's own. None stands for no number.

    @property
    def passed(self) -> bool:
        return not (self.failures or self.doubts)


class Session:
    def __init__(self, games: Games, options: PlayOptions, parameters: Parameters) -> None:
        self.games, self._options, self._parameters = games, options, parameters

    def play(self, model: Model, recorder: DemoRecorder | None = None) -> Evaluation:
        return self._evaluation(model, self.games.play(model, self._options.episodes, recorder))

    def play_against(self, model: Model, baseline: Model, recorder: DemoRecorder | None = None) -> Evaluation:
        """They play in rounds, until it is known whether the model is as good. Only the first round is recorded."""
        episodes, tolerance = self._options.episodes, self._options.tolerance
        other = self.games.play(baseline, episodes, successor=model)  # It is first, so that a film shows the model.
        if other.was_stopped:
            raise Refusal("It was stopped while the baseline played, so the model has no score. Let it run.")
        own = self.games.play(model, episodes, recorder)
        for _ in range(MOST_ROUNDS - 1):
            if own.was_stopped or _answer(own.scores, other.scores, tolerance) != Answer.UNKNOWN:
                break
            self._options.tell(f"After {len(own.scores)} episodes each, it is too close to tell. They play on.")
            other.extend(self.games.play(baseline, episodes, successor=model))
            own.was_stopped = other.was_stopped
            if not own.was_stopped:
                own.extend(self.games.play(model, episodes))
        return replace(self._evaluation(model, own), baseline=self._evaluation(baseline, other))

    def _evaluation(self, model: Model, tally: Tally) -> Evaluation:
        if not tally.scores:
            raise Refusal("The game stopped before any episode had ended. Let it run, or lower --max-decisions.")
        signs = np.sign(tally.last_rewards).tolist()
        outcomes = {"wins": signs.count(1), "draws": signs.count(0), "losses": signs.count(-1)}
        return Evaluation(
            model=str(model.path),
            step=model.step,
            score=estimate(np.array(tally.scores), mean),
            deterministic=self._options.deterministic,
            scores=tally.scores,
            lengths=tally.lengths,
            cut_short=tally.cut_short,
            was_stopped=tally.was_stopped,
            parameters=self._parameters.words,
            warnings=[*self.games.warnings, *self._parameters.warnings, *dict.fromkeys(tally.warnings)],
            doubts=list(dict.fromkeys(tally.doubts)),
            statistics={name: each if math.isfinite(each) else None for name, each in tally.statistics.items()},
            outcomes=outcomes if self._options.opponent else None,
            costs={
                name: None if math.isnan(total) else total / len(tally.scores) for name, total in tally.costs.items()
            },
        )


@contextlib.contextmanager
def session_for(model: Model, game: GameOptions, options: PlayOptions) -> Iterator[Session]:
    if min(options.episodes, options.max_decisions) < 1:
        raise Refusal("episodes and max_decisions must each be 1 or more.")
    if not 0 <= options.tolerance <= 1:
        raise Refusal(f"--tolerance is {options.tolerance:g}. Give a share between 0 and 1, such as 0.1 or 10%.")
    for name, bound in [*options.min_stat.items(), *options.max_stat.items()]:
        if not math.isfinite(bound):
            raise Refusal(f"The bound for '{name}' is {bound}. Give a number.")
    parameters = parameters_for(model, options.parameters)
    opponent = None if options.opponent is None else options.load(options.opponent, game.seed + 1)
    match = Match(options.behavior, options.deterministic, options.max_decisions, opponent, options.tell)
    with connected(game, model, parameters.samplers, match) as games:
        yield Session(games, options, parameters)


def evaluate(
    model: Named,
    game: GameOptions | None = None,
    options: PlayOptions | None = None,
    *,
    min_score: float | None = None,
    baseline: Named | None = None,
    record: Named | None = None,
) -> Evaluation:
    """Plays a model, or the one that a run says to ship. Without a `game`, it waits for Play in the Unity Editor."""
    game, options = game or GameOptions(), options or PlayOptions()
    own, other = options.load(model, game.seed), _baseline(baseline, min_score, game, options)
    demo, film = _recordings(record, game)
    recorder = DemoRecorder() if demo else None
    if film:
        game = replace(game, env_args=[*game.env_args, f"--film={film.resolve()}"])
    with session_for(own, game, options) as session:
        found = session.play(own, recorder) if other is None else session.play_against(own, other, recorder)
    if demo and recorder:
        with writing(demo, "--record"):
            recorder.save(demo, session.games.behavior)
    recordings = [str(each) for each in (demo, film) if each and each.is_file()]
    return replace(_gated(found, min_score, options), recordings=recordings)


def rank(
    run: Named,
    game: GameOptions | None = None,
    options: PlayOptions | None = None,
    *,
    min_score: float | None = None,
    baseline: Named | None = None,
) -> list[Evaluation]:
    """Plays each export that a run has kept, all in the run's last lesson. Returns the highest score first."""
    game, options = game or GameOptions(), options or PlayOptions()
    shipped, other = options.load(run, game.seed), _baseline(baseline, min_score, game, options)
    exports, found = exports_beside(shipped), []
    is_best = shipped.path == shipped.folder.best_export  # That may be from an earlier lesson.
    with session_for(options.load(shipped.folder.export, game.seed) if is_best else shipped, game, options) as session:
        for number, export in enumerate(exports, start=1):
            options.tell(f"Playing {export.name} ({number} of {len(exports)}).")
            found.append(session.play(options.load(export, game.seed)))
            if found[-1].was_stopped:
                break
        was_stopped = found[-1].was_stopped
        found.sort(key=lambda each: (not each.was_stopped, each.score.value, each.step or 0), reverse=True)
        if other is not None and was_stopped:
            found[0] = replace(found[0], doubts=["It was stopped before the baseline had played."])
        elif other is not None:  # The highest plays anew, since luck has helped it to its place.
            found[0] = session.play_against(options.load(found[0].model, game.seed), other)
    return [_gated(each, min_score, options) for each in found]


def _baseline(baseline: Named | None, min_score: float | None, game: GameOptions, options: PlayOptions) -> Model | None:
    """Checks both of these gates before any game is started."""
    if min_score is not None and not math.isfinite(min_score):
        raise Refusal(f"--min-score is {min_score}. Give a number.")
    return None if baseline is None else options.load(baseline, game.seed)


def _answer(scores: list[float], baseline: list[float], tolerance: float) -> Answer:
    return gate(scores, baseline, tolerance * abs(sum(baseline)) / max(len(baseline), 1))


def _gated(found: Evaluation, min_score: float | None, options: PlayOptions) -> Evaluation:
    failures, doubts, baseline, tolerance = [], [*found.doubts], found.baseline, options.tolerance
    if found.was_stopped and (min_score is not None or baseline is not None or options.min_stat or options.max_stat):
        return replace(found, doubts=["It was stopped before all of its episodes had ended."])
    if min_score is not None and np.float32(found.score.value) < np.float32(min_score):  # Unity's rewards are float32.
        failures.append(f"Its score of {found.score.value:.5g} is below --min-score {min_score:g}.")
    for flag, sign, bounds in [("--min-stat", 1, options.min_stat), ("--max-stat", -1, options.max_stat)]:
        for name, bound in bounds.items():
            if (value := found.statistics.get(name)) is None:
                doubts.append(
                    f"The game recorded no number as '{name}'.{did_you_mean(name, found.statistics.keys() - {name})}"
                )
            elif sign * np.float32(value) < sign * np.float32(bound):
                failures.append(
                    f"'{name}' is {value:.5g}, which is {'below' if sign > 0 else 'above'} {flag} {bound:g}."
                )
    if baseline is not None:
        doubts += baseline.doubts
        answer = _answer(found.scores, baseline.scores, tolerance)
        if answer == Answer.WORSE:
            failures.append(f"It scores less than the baseline, by {figure(baseline.score.value - found.score.value)}.")
        elif answer == Answer.UNKNOWN:
            doubts.append(
                f"{len(found.scores):,} episodes could not show whether it is within {tolerance:.0%} of the baseline. "
                "Raise --episodes or --tolerance."
            )
    return replace(found, failures=failures, doubts=doubts)


def _recordings(record: Named | None, game: GameOptions) -> tuple[Path | None, Path | None]:
    """Returns the paths of the .demo file, and of the GIF, which only our player can draw."""
    if record is None:
        return None, None
    path = Path(record)
    if path.is_dir() or not path.name:
        raise Refusal(f"--record {path} is a folder. Name a file, such as {path / 'play.demo'}.")
    if game.num_envs > 1:
        raise Refusal("--record follows one copy of the game. Leave out --num-envs.")
    if path.suffix.lower() == ".gif" and not game.game:
        raise Refusal("A GIF can be drawn only of our player's games. Give --record a .demo file.")
    stem = path.stem if path.suffix.lower() in (".demo", ".gif") else path.name
    with writing(path, "--record"):  # This makes its folder, and refuses before the game starts if that fails.
        return path.with_name(f"{stem}.demo"), path.with_name(f"{stem}.gif") if game.game else None
