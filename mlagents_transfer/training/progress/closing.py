"""The last lines of a run's log. Each score in them is of the file that it is about, or is said to be not known."""

from collections.abc import Iterator

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.budgets import REPORTED_EPISODES
from mlagents_transfer.scoring.play import RATE_HORIZON
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.spec import COST_PREFIX
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.training.progress.best_in_self_play import BestInSelfPlay
from mlagents_transfer.training.progress.progress import Progress
from mlagents_transfer.transfer.run import Run

logger = get_logger(__name__)


def conclude(progress: Progress, run: Run, folder: BehaviorFolder, step: int) -> None:
    best, total = progress.best, progress.contest.total
    snapshot = best.snapshot if best.unsaved is None else None  # Otherwise it could not be saved.
    entrant, its_step = (best.entrant, snapshot.manifest.step) if snapshot else (progress.newest, step)
    path = folder.best_export if snapshot else folder.newest_model(step)
    lines = [f"The model for your game is {path}", f"It is from step {its_step:,}."]
    if isinstance(best, BestInSelfPlay):
        lines.append(best.lead_in_words)
    elif snapshot:
        lines += _score_lines(total(entrant), best.score, best.is_from_earlier_launch)
    else:
        lines += _score_lines(total(entrant), best.current(), is_from_earlier_launch=False)
    for sensor in run.game_sensors.cost_names:
        cost = None if progress.has_limits_in_other_unit else total(entrant, sensor)
        lines.append(cost_line(sensor.removeprefix(COST_PREFIX), cost, best.cost_limits.get(sensor)))
    own, last = None if run.plays_itself else total(progress.newest), best.current()
    if its_step != step:
        told = f", and it scored {own.with_interval()}" if own else f", and training last scored {last}" * bool(last)
        lines.append(f"The newest model is {folder.newest_model(step)}{told}.")
    if source := progress.old_model.score:
        lines.append(f"In today's game, the old model scored {source.with_interval()}.")
    elif run.source is not None and run.goes_by_score:
        lines.append("What the old model scores in today's game is not known.")
    logger.info("\n  ".join([*lines, progress.outlook(step)]))
    newest = min(filter(None, [own, last]), key=lambda each: each.error, default=None)
    if source and newest and newest.is_clearly_below(source):
        logger.warning(
            f"{run.behavior} ends worse than the old model, with {newest} against {source}. Unless you meant it to "
            "give up some score, check the rewards and the learning_rate before you train on."
        )


def _score_lines(measured: Score | None, in_training: Score | None, is_from_earlier_launch: bool) -> Iterator[str]:
    if measured is not None:
        play = "its own play" if measured.basis == Basis.RATE else f"{measured.episodes:,.0f} episodes of its own"
        yield f"In {play} it scored {measured.with_interval()}."
        if measured.episodes < REPORTED_EPISODES:
            yield "That is little play, so the interval is wide. `mlagents-transfer evaluate` can play more."
        return
    yield "Its score is not known, since it has played too little by itself. `mlagents-transfer evaluate` measures it."
    if in_training is not None and is_from_earlier_launch:
        yield f"Before the run was resumed, training at its step scored {in_training}. The game may have changed since."
    elif in_training is not None:
        yield f"Training at about its step scored {in_training}."


def cost_line(name: str, cost: Score | None, limit: float | None) -> str:
    unknown = "" if limit is None else f", so it is not known whether it keeps its limit of {limit:g}"
    if cost is None:
        return f"Its cost '{name}' could not be measured{unknown}."
    span = f"in {RATE_HORIZON:,} decisions" if cost.basis == Basis.RATE else "an episode"
    amount = f"Its cost '{name}' is {figure(cost.value)} {span} ({cost.interval})"
    may_have_missed_one = cost.episodes < REPORTED_EPISODES  # A rare cost may not have shown at all.
    if limit is None or (cost.low <= limit and (limit < cost.high or may_have_missed_one)):
        return f"{amount}{unknown}."
    return f"{amount}, so its limit of {limit:g} is {'kept' if cost.high <= limit else 'not kept'}."
