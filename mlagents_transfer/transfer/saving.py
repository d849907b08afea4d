"""What a checkpoint holds of a run and its stage, and how both come back from it."""

from dataclasses import asdict, replace

import numpy as np

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.scoring.play import Play
from mlagents_transfer.spec import Actions, AgentSpec
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.guarding.guard import Guard, SelfPlayGuard
from mlagents_transfer.transfer.guarding.source_scores import SourceScores
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.planning.plan import Plan, trainable_parts
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.stages.stage import Stage
from mlagents_transfer.transfer.stages.table import STAGES
from mlagents_transfer.transfer.weights.graft import with_privileged


def manifest(stage: Stage, trainer_type: str, step: int, score: float | None, lesson: dict[str, int]) -> Manifest:
    run = stage.run
    shared = {
        "steps": run.steps,
        "guard": run.guard and run.guard.state(),
        "rival": run.rival and run.rival.state(),
        "foresight": run.model_error.sums.tolist(),
    }
    transfer = {
        "method": run.plan.method,
        "loaded": sorted(run.plan.loaded),
        "stage": stage.name,
        "inherited_steps": run.inherited_steps,
        "state": {**shared, **stage.state()},
        "wire": {key: asdict(run.game_sensors)[key] for key in ("sensors", "for_teacher")},
        # The map states all that names have shown, which a game may no longer send when the run is resumed.
        "old_actions": run.plan.actions and asdict(replace(run.plan.actions.old, actuators=())),
        "action_map": run.action_map,
        "endless": run.evaluator.is_endless,
        **({"shaping": dict(run.shaping), "reshaped_at": run.reshaped_at} if run.shaping else {}),
    }
    identity = run.run_uuid, run.behavior, trainer_type, step
    return Manifest(
        *identity, run.graph.blueprint, lesson, score, run.source, transfer, model_error=run.model_error.error
    )


def parts(stage: Stage) -> dict[str, Tensors]:
    run = stage.run
    networks = {name: part.state_dict() for name, part in run.graph.parts.items()}
    play = {"probe": run.probe.state(run.graph.encoder), "recent": run.recent.state()}
    rival = {} if run.rival is None else {"rival": run.rival.tensors()}
    return {**networks, **run.optimizer.state(), **stage.parts(), **play, **rival}


def restore(builder: RunBuilder, checkpoint: Checkpoint) -> tuple[Run, Stage]:
    saved, transfer, state = checkpoint.manifest, checkpoint.manifest.transfer, checkpoint.manifest.transfer["state"]
    graph = with_privileged(checkpoint.graph(), tuple(builder.game_sensors.teacher_sensors))
    today = AgentSpec(builder.game_sensors.kept_sensors, builder.actions)
    sizes = replace(graph.blueprint.sizes, is_steady=builder.make_blueprint(None).sizes.is_steady)
    graph.blueprint = replace(graph.blueprint, spec=graph.blueprint.spec.with_names_of(today), sizes=sizes)
    run = builder.assemble(graph, _plan(builder, saved))
    run.run_uuid, run.source, run.action_map = saved.run_uuid, saved.source, transfer["action_map"]
    if not builder.trains:  # Under --inference the policy plays alone, whatever the stage was.
        return run, Stage(run)

    run.optimizer.restore(checkpoint)
    run.steps = state["steps"]
    run.reshaped_at = transfer.get("reshaped_at") if run.shaping else None
    run.note_shaping_of(transfer)
    run.probe.restore(SavedPlay(checkpoint).probe.state())
    if not run.plays_itself:  # Otherwise, its opponents are not known.
        run.evaluator.recall(Actor.PROBE, Play.of_saved(run.probe.experience))
    if transfer["endless"]:  # Its scores keep their unit, though the first episodes are still young.
        run.evaluator.assume_endless()
    if checkpoint.has("recent"):
        run.recent.restore(checkpoint.read("recent"))
    run.model_error.sums = np.array(state["foresight"])
    if (guard := state["guard"]) and run.goes_by_score:  # It watches anew, and by the score alone.
        run.guard = Guard(run.evaluator, run.probe.experience, SourceScores.from_json(guard["record"]))
    # The source needs its sensors to play, and a teacher's may have been taken off by now.
    if state["rival"] and run.plays_itself and GameSensors.of_saved(saved).sensors == builder.game_sensors.sensors:
        assert run.plan.actions is not None
        run.rival = Teacher.restore(state["rival"], checkpoint.read("rival"), run.plan.actions)
    if guard and run.plays_itself and (run.rival or run.method.fits):
        run.guard = SelfPlayGuard(run.evaluator, run.probe.experience, None)

    run.inherited_steps = transfer["inherited_steps"]
    stage = STAGES[transfer["stage"]](run)
    stage.restore(state, checkpoint)
    return run, stage


def _plan(builder: RunBuilder, saved: Manifest) -> Plan:
    transfer, request = saved.transfer, builder.request
    method, loaded, old = transfer["method"], frozenset(transfer["loaded"]), transfer["old_actions"]
    # By now every part has been trained or loaded, so the config may freeze any of them.
    ready = loaded.union(part for part in saved.blueprint.parts if request.train.get(PARTS[part].group) is False)
    actions = match_actions(Actions.from_json(old), builder.actions, transfer["action_map"]) if old else None
    return Plan(method, loaded, trainable_parts(saved.blueprint, method, ready, request), actions=actions)
