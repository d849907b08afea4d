"""How a run goes on where it stopped."""

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, behavior_folders, run_above
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import FILE_NAME, Damage
from mlagents_transfer.training.checks.retry import transfer_command
from mlagents_transfer.training.optimizer import ChangedSizes
from mlagents_transfer.training.run import Run
from mlagents_transfer.training.starter import RunStarter, wire_of
from mlagents_transfer.transfer.align.aligning import Aligning
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.evaluation.play import Play
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.planning.plan import Plan, trainable_parts
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.teaching import Teaching

logger = get_logger(__name__)


def checkpoint_to_resume(folder: BehaviorFolder) -> Checkpoint | None:
    """None for a behaviour that had saved nothing yet when its run stopped."""
    if checkpoint := folder.newest():
        return checkpoint
    way_on = f"go on under a new --run-id with --initialize-from={folder.run.name}."
    if folder.has_saved or folder.export.is_file():
        raise Refusal(
            f"There is nothing to resume: {folder.path} holds no checkpoint of ours. If a stock trainer made it, "
            f"resume it with that trainer_type, or {way_on}"
        )
    others = [each.behavior for each in behavior_folders(folder.run) if each.has_saved or each.export.is_file()]
    if others and not folder.path.is_dir():
        raise Refusal(
            f"There is nothing to resume: the run has no behaviour '{folder.behavior}', only {', '.join(others)}. If "
            f"it was renamed or added, {way_on}"
        )
    logger.warning(
        f"{folder.behavior} had saved nothing yet, so it starts again{' while the others resume' * bool(others)}."
    )
    return None


def resume(starter: RunStarter, checkpoint: Checkpoint) -> Run:
    _refuse(checkpoint, _changes(starter, checkpoint))
    try:
        run = _restore(starter, checkpoint)
    except ChangedSizes as change:
        _refuse(checkpoint, [str(change)])
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # the other files have their hashes
        raise Damage(checkpoint.path / FILE_NAME) from error
    logger.info(f"{starter.behavior} resumes from {checkpoint.path}, at step {checkpoint.manifest.step}.")
    return run


def _restore(starter: RunStarter, checkpoint: Checkpoint) -> Run:
    saved, transfer = checkpoint.manifest, checkpoint.manifest.transfer
    method, loaded, request = transfer["method"], frozenset(transfer["loaded"]), starter.request
    # By now every part has been trained or loaded, so the config may freeze any of them.
    ready = loaded.union(part for part in saved.blueprint.parts if request.train.get(PARTS[part].group) is False)
    old = transfer.get("old_actions")
    actions = match_actions(Actions.from_json(old), starter.actions, transfer["action_map"]) if old else None
    plan = Plan(method, loaded, trainable_parts(saved.blueprint, method, ready, request), actions=actions)
    run = starter.assemble(checkpoint.graph(), plan)
    run.run_uuid, run.source, run.action_map = saved.run_uuid, saved.source, transfer.get("action_map")
    if not starter.trains:  # the student plays alone
        return run
    run.optimizer.restore(checkpoint)
    run.method.restore(transfer["state"])
    run.method.probe.restore(SavedPlay(checkpoint).probe.state())
    run.method.evaluator.recall(Actor.PROBE, Play.of_saved(run.method.probe.experience))
    if checkpoint.has("recent"):
        run.method.recent.restore(checkpoint.read("recent"))
    _give_back_source(run, checkpoint)
    if run.renewal is not None:
        run.renewal.is_done = transfer.get("renewed", False)
    if run.method.warms_up:
        run.optimizer.begin_warm_up()
    elif run.optimizer.anchor is not None or transfer.get("retention"):
        run.optimizer.was_anchored = True
        run.retain_skill().restore(transfer.get("retention"))
    return run


def _give_back_source(run: Run, checkpoint: Checkpoint) -> None:
    """To a method that was not done with it, from the run's own copy."""
    method, actions, state = run.method, run.plan.actions, checkpoint.manifest.transfer["state"]
    length = run.optimizer.sequence_length
    if isinstance(method, Teaching) and method.is_teaching:
        assert actions is not None
        size = run.graph.blueprint.sizes.feature_size
        method.begin(Teacher.restore(state["teacher"], checkpoint.read("teacher"), actions, size), length)
        method.restore_imitation(checkpoint.read("imitation"))
    if isinstance(method, Aligning) and (kept := state["source"]):
        assert actions is not None
        source = GraphSource.restore(kept["blueprint"], checkpoint.read("source"))
        play, feeds = SavedPlay(checkpoint, source.blueprint), [Feed.from_json(feed) for feed in kept["feeds"]]
        method.begin(source, play, feeds, actions, run.plan.loaded, length)


def _changes(starter: RunStarter, checkpoint: Checkpoint) -> list[str]:
    old, old_sensors = checkpoint.manifest.blueprint, wire_of(checkpoint.manifest)
    changes = starter.blueprint(old).changes_since(old)
    if old.spec.sensors != starter.spec.sensors:
        was, now = (", ".join(map(str, spec.sensors)) for spec in (old.spec, starter.spec))
        changes.insert(0, f"sensors changed from {was} to {now}")
    elif starter.trains and checkpoint.has("teacher") and old_sensors.sensors != starter.game_sensors.sensors:
        was, now = (
            ", ".join(map(str, game_sensors.teacher_sensors)) or "none"
            for game_sensors in (old_sensors, starter.game_sensors)
        )
        changes.insert(0, f"it is still being taught, and its teacher sensors changed from {was} to {now}")
    return changes


def _refuse(checkpoint: Checkpoint, changes: list[str]) -> None:
    if changes:
        run = run_above(checkpoint.path.parent, checkpoint.manifest.behavior)
        raise Refusal(
            f"The run {run.name} cannot be resumed, and is left as it was:"
            + "".join(f"\n  - {change}" for change in changes)
            + f"\nUndo the change, or transfer to a new run:\n  {transfer_command(run)}"
        )
