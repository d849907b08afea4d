"""Builds the runs of a transfer from several old models: the one in which they play, and one that they all teach."""

from collections.abc import Mapping
from dataclasses import replace

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.lineage import line_through
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.distillation.teacher import GraphSource, Teacher
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.feeds import feeds_for
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.matcher import Matcher
from mlagents_transfer.transfer.methods import Selecting
from mlagents_transfer.transfer.planning.plan import Plan, TransferRequest, trainable_parts
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run, Sources

logger = get_logger(__name__)


def selecting(builder: RunBuilder, listed: Mapping[str, Source]) -> Run:
    if not (builder.trains and builder.goes_by_score):
        raise Refusal(
            "transfer_from lists several old models, and only their scores can choose among them. Under self-play, "
            "under --inference and without an extrinsic reward there is no such score. Name one old model."
        )
    sources, faults = Sources(listed), []
    for name, source in listed.items():
        try:
            _enter(builder, sources, name, source)
        except Refusal as refusal:
            faults.append(f"{name} cannot play {builder.behavior}'s game, and is left out. {refusal}")
    if not sources.teachers:
        raise Refusal("\n".join(faults))
    for fault in faults:
        logger.warning(fault)
    logger.info(f"{builder.behavior} lets its old models play, to find those that help: {', '.join(sources.teachers)}.")
    run = builder.stand_in(None, Selecting)
    run.sources = sources
    return run


def _enter(builder: RunBuilder, sources: Sources, name: str, source: Source) -> None:
    request = TransferRequest(sensor_map=builder.request.sensor_map, action_map=builder.request.action_map)
    builder = replace(builder, request=request)
    if not isinstance(source, Checkpoint):
        teacher = _onnx_teacher(builder, source)
    elif (matcher := _matcher(builder, source)).questions():
        sources.teachers[name] = lambda recording: _teacher(source, matcher.candidates(recording)[0])
        sources.need_survey = True
        return
    else:
        teacher = _complete_teacher(source, matcher.candidate(request))
    sources.teachers[name] = lambda _: teacher


def matched_by_names(builder: RunBuilder, source: Source) -> Teacher:
    """Returns the source as a player of today's game, without any of the config's maps."""
    builder = replace(builder, request=TransferRequest())
    if not isinstance(source, Checkpoint):
        return _onnx_teacher(builder, source)
    if questions := (matcher := _matcher(builder, source)).questions():
        raise Refusal(f"No name tells what changed in {', '.join(questions)}. Transfer it first, and list that run.")
    return _complete_teacher(source, matcher.candidate(builder.request))


def _onnx_teacher(builder: RunBuilder, source: OnnxSource) -> Teacher:
    plan = builder.onnx_plan(source)
    assert plan.actions is not None
    return Teacher(source, plan.feeds, plan.actions)


def _matcher(builder: RunBuilder, source: Checkpoint) -> Matcher:
    matcher = builder.matcher(source)
    assert matcher is not None
    return matcher


def _complete_teacher(source: Checkpoint, match: Candidate) -> Teacher:
    if match.sensors.lost:
        lost = " and ".join(str(match.sensors.old[index]) for index in match.sensors.lost)
        raise Refusal(f"It needs {lost}. Put that back as it was, and name it in teacher_sensors.")
    return _teacher(source, match)


def _teacher(source: Checkpoint, match: Candidate) -> Teacher:
    return Teacher(GraphSource(source.graph()), feeds_for(match.sensors), match.actions)


def taught_by_ensemble(builder: RunBuilder, sources: Sources) -> Run:
    """No one source's weights suit the whole game, so the student's are new."""
    blueprint, best = builder.make_blueprint(None), sources.listed[sources.best]
    trainable = trainable_parts(blueprint, "teacher", frozenset(), builder.request)
    plan = Plan("teacher", frozenset(), trainable, actions=match_actions(builder.actions, builder.actions))
    run = builder.student(plan, best)
    assert run.source is not None
    run.sources, run.source["line"] = sources, line_through(best)
    return run
