"""Decides what follows when the game comes back with another agent than it had, as after Stop, an edit and Play."""

from collections import Counter
from pathlib import Path

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.training.checks.retry import resume_command, transfer_command
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.matching.renaming import rearrangements
from mlagents_transfer.transfer.matching.teacher_sensors import is_cost, unmarked


def places_after_edit(
    behavior: str, was: AgentSpec, now: AgentSpec, trainer: TransferTrainer | None, run: Path
) -> list[int | None]:
    """Returns where the game now sends each sensor that it had, or None for one that the run can do without.

    Any other edit ends the run. `trainer` is None for one of ML-Agents' own.
    """
    gone, added = (list((Counter(a.sensors) - Counter(b.sensors)).elements()) for a, b in [(was, now), (now, was)])
    changes = [f"{each} is gone" for each in gone] + [f"{each} is new" for each in added]
    if not changes and was.sensors != now.sensors:
        changes.append("its sensors come in another order")
    if was.actions != now.actions:
        changes.append(f"its actions were {was.actions}, and are {now.actions}")

    changes += (rearranged := rearrangements(was, now) if was == now else [])

    def refusal(advice: str, command: str) -> Refusal:
        listed = "".join(f"\n  - {change}" for change in changes)
        return Refusal(
            f"The game came back with a changed {behavior}, so the run ends:{listed}\n{advice}:\n  {command}"
        )

    if trainer is None or not trainer.is_training:
        raise refusal("Undo the change, and go on with", resume_command())
    saved = f"It is saved at step {trainer.get_step:,}."
    if rearranged or was.actions != now.actions or _own_sensors(was, trainer) != _own_sensors(now, trainer):
        raise refusal(f"{saved} To keep the skill, transfer to a new run", transfer_command(run))
    if why := _why_needed(gone, added, trainer):
        raise refusal(f"{saved} {why}, and go on with", resume_command())
    if added or not gone:
        raise refusal(f"{saved} No model reads what has changed, so go on with", resume_command())

    trainer.controller.do_without(gone)
    left = list(enumerate(now.sensors))
    return [left.pop(0)[0] if left and left[0][1] == each else None for each in was.sensors]


def _own_sensors(agent: AgentSpec, trainer: TransferTrainer) -> list[Sensor]:
    """Returns those that the agent's model would read."""
    sent = trainer.run.game_sensors
    for_teacher = {*sent.teacher_sensors, *(each for each in agent.sensors if unmarked(each) != each)}
    return [each for each in agent.sensors if each not in for_teacher and not is_cost(each, sent.kept_sensors)]


def _why_needed(gone: list[Sensor], added: list[Sensor], trainer: TransferTrainer) -> str | None:
    """Says why the run cannot do without this change of its sensors for training."""
    if trainer.controller.needs_teacher_sensors and not all(map(is_cost, [*gone, *added])):
        return "The old model has not finished teaching. Put its sensors back as they were"
    if any(each.name in trainer.optimizer.shaping.columns for each in gone):
        return "A limit cannot be kept without its Cost Sensor. Put that back, or take the cost out of cost_limit"
    return None
