"""mlagents-transfer evaluate"""

import argparse
import contextlib
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.learn import parse_command_line
from mlagents_envs import logging_util
from mlagents_envs.base_env import BaseEnv
from mlagents_envs.exception import UnityCommunicatorStoppedException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_transfer.cli.command import add_results_dir, at_least, figure
from mlagents_transfer.cli.connection import ENGINE_SETTINGS, add_game_arguments, environment_factory, host_flags
from mlagents_transfer.cli.evaluate.model_player import ModelPlayer
from mlagents_transfer.cli.report import Report
from mlagents_transfer.cli.statistics import CONFIDENCE, estimate, mean
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import channels_last, engine_settings
from mlagents_transfer.storage.locate import Source, behavior_of, existing_source, export_of, locate_all
from mlagents_transfer.storage.onnx_source import NoModel, OnnxSource
from mlagents_transfer.training.host.environment import connect_through_ours

PATIENCE = 50  # environment steps to wait for the behaviour to connect
SECONDS_BETWEEN_NEWS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="an .onnx file, or a run for its newest")
    parser.add_argument("--episodes", type=at_least(1), default=50, help="default: %(default)s")
    parser.add_argument(
        "--max-decisions", type=at_least(1), default=10_000, help="cuts an episode short (default: %(default)s)"
    )
    parser.add_argument("--deterministic", action="store_true", help="as Deterministic Inference in the Inspector")
    parser.add_argument("--behavior", help="the one that it plays (default: the model's name, or the game's only one)")
    add_results_dir(parser)
    add_game_arguments(parser)


@dataclass
class Tally:
    """Scores the first episodes to begin. Taking the first to end would bias the score towards short episodes."""

    wanted: int
    max_decisions: int
    scores: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    cut_short: int = 0
    _open: dict[Hashable, tuple[float, int]] = field(default_factory=dict)
    _playing: set[Hashable] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        return len(self.scores) >= self.wanted

    def note(self, agent: Hashable, reward: float, ends: bool) -> None:
        """Records a step. The reward with an episode's first request is ignored, since the model has not acted yet."""
        if agent in self._open:
            score, length = self._open.pop(agent)
            if ends or length >= self.max_decisions:
                self.scores.append(score + reward)
                self.lengths.append(length)
                self.cut_short += not ends
            else:
                self._open[agent] = score + reward, length + 1
        elif not ends and agent not in self._playing and len(self.scores) + len(self._open) < self.wanted:
            self._open[agent] = 0.0, 1
        (self._playing.discard if ends else self._playing.add)(agent)

    @property
    def is_stuck(self) -> bool:
        """Whether only episodes that were cut short are still running, so that no new one may ever begin."""
        return bool(self.cut_short) and not self._open and not self.is_whole


def run(options: argparse.Namespace) -> Report:
    logging_util.set_log_level(logging_util.WARNING)  # without a level, ML-Agents lets a build print to our stdout
    model, source = _model(options)
    name = options.behavior or behavior_of(source)
    _run_as_in_training(source, options)
    tally, was_stopped = Tally(options.episodes, options.max_decisions), True
    with host_flags(options) as flags:
        host, engine, stats = parse_command_line(flags), EngineConfigurationChannel(), StatsSideChannel()
        engine.set_configuration_parameters(**{key: getattr(host.engine_settings, key) for key in ENGINE_SETTINGS})
        if not host.env_settings.env_path:
            print("Press Play in the Unity Editor.", flush=True)
        with (
            contextlib.closing(environment_factory(host)(0, [engine, stats])) as game,
            contextlib.suppress(KeyboardInterrupt, UnityCommunicatorStoppedException),
        ):
            play(game, stats, model, name, options, tally)
            was_stopped = False
    if not tally.scores:
        raise Refusal("The game stopped before any episode had ended. Let it run, or lower --max-decisions.")
    return _report(model, tally, options.deterministic, was_stopped)


def _run_as_in_training(source: Source, options: argparse.Namespace) -> None:
    """Uses the training run's image layout, and its engine settings wherever no flag overrides them."""
    connect_through_ours({None: channels_last(source, behavior_of(source))})
    trained_with = engine_settings(source)
    for key in ENGINE_SETTINGS:
        if getattr(options, key) is None:
            setattr(options, key, trained_with.get(key))


def _model(options: argparse.Namespace) -> tuple[OnnxSource, Source]:
    """Returns the ONNX model, and the checkpoint or file that it comes from."""
    path = existing_source(options.model, options.results_dir)
    try:
        sources = [OnnxSource(path)] if path.suffix == ".onnx" else locate_all(options.model, options.results_dir)
        by_name = {behavior_of(each): each for each in sources}
        if len(by_name) > 1 and options.behavior not in by_name:
            raise Refusal(f"{path} has several behaviours: {', '.join(by_name)}. Name one with --behavior.")
        source = by_name.get(options.behavior, sources[0])
        model = OnnxSource(export_of(source)) if isinstance(source, Checkpoint) else source
    except NoModel as fault:
        raise Refusal(f"{fault.path} cannot be played: {fault.why}. Name a model that mlagents-learn made.") from None
    return model, source


def play(
    game: BaseEnv, stats: StatsSideChannel, model: OnnxSource, name: str, options: argparse.Namespace, tally: Tally
) -> None:
    """Plays the behaviour `name` with the model. ML-Agents gives any other behaviour its empty action."""
    name = _connected_behavior(game, name, may_differ=not options.behavior)
    players: dict[str, ModelPlayer] = {}
    news_at = time.monotonic() + SECONDS_BETWEEN_NEWS
    while not (tally.is_whole or tally.is_stuck):
        for team, spec in game.behavior_specs.items():
            if _name_of(team) == name:
                if team not in players:
                    players[team] = ModelPlayer(model, AgentSpec.from_host(spec), options.deterministic, options.seed)
                _answer(game, team, players[team], tally)
        game.step()
        stats.get_and_reset_stats()
        if time.monotonic() > news_at:
            print(f"{len(tally.scores)} of {tally.wanted} episodes have ended.", flush=True)
            news_at = time.monotonic() + SECONDS_BETWEEN_NEWS


def _name_of(team: str) -> str:
    return BehaviorIdentifiers.from_name_behavior_id(team).brain_name


def _connected_behavior(game: BaseEnv, name: str, may_differ: bool) -> str:
    game.reset()
    for waited in range(PATIENCE + 1):
        names = sorted(set(map(_name_of, game.behavior_specs)))
        if name in names and not waited:
            return name
        if name in names or (waited == PATIENCE and len(names) == 1 and may_differ):
            game.reset()  # the episodes so far were not the model's
            return name if name in names else names[0]
        game.step()
    raise Refusal(
        f"The game has no behaviour '{name}', only: {', '.join(names)}.{did_you_mean(name, names)} Name the one that "
        "the model is to play with --behavior."
    )


def _answer(game: BaseEnv, team: str, player: ModelPlayer, tally: Tally) -> None:
    asking, ended = game.get_steps(team)
    for agent, reward in zip(ended.agent_id.tolist(), ended.reward.tolist()):
        tally.note((team, agent), reward, ends=True)
        player.forget(agent)
    for agent, reward in zip(asking.agent_id.tolist(), asking.reward.tolist()):
        tally.note((team, agent), reward, ends=False)
    if len(asking):
        game.set_actions(team, player.act(asking))


def _report(model: OnnxSource, tally: Tally, deterministic: bool, was_stopped: bool) -> Report:
    scores, length = np.array(tally.scores), float(np.mean(tally.lengths))
    score = estimate(scores, mean)
    interval = (
        ""
        if score.low is None or score.high is None
        else f" ({CONFIDENCE:.0%} interval: {figure(score.low)} to {figure(score.high)})"
    )
    lines = [
        f"{model.path} scores {figure(score.value)}{interval}.",
        f"Episodes: {len(scores)}, from {figure(scores.min())} to {figure(scores.max())}, with a mean of "
        f"{figure(length)} decisions. Actions: {'deterministic' if deterministic else 'sampled'}.",
    ]
    if tally.cut_short:
        lines.append(f"{tally.cut_short} had not ended after {tally.max_decisions:,} decisions (--max-decisions).")
    if was_stopped:
        lines.append("It was stopped early, so short episodes count for more than their share.")
    data = {
        "model": str(model.path),
        "score": score._asdict(),
        "deterministic": deterministic,
        "scores": tally.scores,
        "lengths": tally.lengths,
        "cut_short": tally.cut_short,
        "was_stopped": was_stopped,
    }
    return Report(data, "\n".join(lines))
