"""One connection to a game, or to several copies of a build, over which any number of models can be played."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.learn import parse_command_line
from mlagents.trainers.settings import ParameterRandomizationSettings
from mlagents_envs import logging_util
from mlagents_envs.base_env import BaseEnv
from mlagents_envs.exception import UnityCommunicatorStoppedException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_transfer.cli.connection import ENGINE_SETTINGS, GameOptions, environment_factory, host_flags
from mlagents_transfer.cli.evaluate.demo_recorder import DemoRecorder
from mlagents_transfer.cli.evaluate.tally import Tally
from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.host_logs import channels_last, engine_settings
from mlagents_transfer.training.connection.rebinding import connect_through_ours
from mlagents_transfer.training.shipped.model import Model
from mlagents_transfer.training.shipped.model_player import ModelPlayer

SECONDS_BETWEEN_NEWS = 5

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Match:
    """What is the same for every model that is played."""

    behavior: str | None  # None for the model's own, or else the game's only one
    deterministic: bool
    max_decisions: int
    opponent: Model | None
    tell: Tell


class Games:
    def __init__(self, copies: Mapping[BaseEnv, StatsSideChannel], match: Match, model: Model, is_ours: bool) -> None:
        """`is_ours` says that the game is our player, which shows all its behaviours at once."""
        self._copies, self._match, first = copies, match, next(iter(copies))
        name, patience = match.behavior or model.behavior, 0 if is_ours else match.max_decisions
        teams, has_waited = _wait_for(name, first, copies[first], match, patience)
        # A file outside its run may have been given any name.
        may_be_another = not match.behavior and (is_ours or not model.knows_its_behavior)
        self.behavior, self._own_team = _chosen(name, teams, match, may_be_another, patience)
        self.warnings = [
            f"No behaviour '{name}' appeared, so it played the game's only one, {self.behavior}. If that is right, "
            f"`--behavior {self.behavior}` saves the wait."
        ] * (has_waited and self.behavior != name)
        self._just_reset = set() if has_waited else {first}

    def play(
        self, model: Model, episodes: int, recorder: DemoRecorder | None = None, successor: Model | None = None
    ) -> Tally:
        """Ctrl-C, or leaving Play mode, returns what has been scored so far. A baseline has a `successor`."""
        tally, news_at = Tally(episodes, self._match.max_decisions), time.monotonic() + SECONDS_BETWEEN_NEWS
        players: dict[tuple[BaseEnv, str], ModelPlayer] = {}

        def player_for(game: BaseEnv, team: str, is_opposing: bool) -> ModelPlayer:
            if (game, team) not in players:
                agent, opponent = AgentSpec.from_host(game.behavior_specs[team]), self._match.opponent
                playing, later = (opponent, successor or model) if opponent and is_opposing else (model, successor)
                players[game, team] = ModelPlayer(playing, agent, self._match.deterministic, later)
            return players[game, team]

        try:
            with ThreadPoolExecutor(len(self._copies)) as pool:
                each_copy = pool.map if len(self._copies) > 1 else map
                list(each_copy(lambda game: game.reset(), self._copies.keys() - self._just_reset))
                self._just_reset = set()
                for stats in self._copies.values():  # They are of the episodes before the reset.
                    stats.get_and_reset_stats()
                while not (tally.is_whole or tally.is_stuck):
                    for game, stats in self._copies.items():
                        tally.note_statistics(stats.get_and_reset_stats())
                        for team in game.behavior_specs:
                            self._answer(game, team, player_for, tally, recorder)
                    list(each_copy(lambda game: game.step(), self._copies))
                    if time.monotonic() > news_at:
                        self._match.tell(f"{len(tally.scores)} of {tally.wanted} episodes have ended.")
                        news_at = time.monotonic() + SECONDS_BETWEEN_NEWS
        except (KeyboardInterrupt, UnityCommunicatorStoppedException):
            tally.was_stopped = True
        for player in {team: each for (_, team), each in players.items()}.values():
            tally.warnings += player.warnings
            tally.doubts += player.doubts
        return tally

    def _answer(
        self,
        game: BaseEnv,
        team: str,
        player_for: Callable[[BaseEnv, str, bool], ModelPlayer],
        tally: Tally,
        recorder: DemoRecorder | None,
    ) -> None:
        """A team that nobody plays gets ML-Agents' empty action."""
        named, opponent, spec = (
            BehaviorIdentifiers.from_name_behavior_id(team),
            self._match.opponent,
            game.behavior_specs[team],
        )
        is_opposing = opponent is not None and named.team_id != self._own_team
        if not (is_opposing or named.brain_name == self.behavior):
            return
        player, (asking, ended) = player_for(game, team, is_opposing), game.get_steps(team)
        for agent in ended.agent_id.tolist():
            player.forget(agent)
        action = player.act(asking, asking.agent_id.tolist()) if len(asking) else None
        if action is not None:
            game.set_actions(team, action)
        for steps, taken in (
            () if is_opposing else [(ended, spec.action_spec.empty_action(len(ended))), (asking, action)]
        ):
            rewards = np.add(steps.reward, steps.group_reward).tolist()
            for row, (agent, reward) in enumerate(zip(steps.agent_id.tolist(), rewards)):
                counted = tally.counts(key := (game, team, agent))
                timed_out = steps is ended and bool(ended.interrupted[row])
                tally.note(key, reward, steps is ended, player.costs(steps.obs, row), timed_out)
                if recorder is not None and (counted or tally.counts(key)):
                    recorder.note(key, spec, steps[agent], taken, row)


@contextlib.contextmanager
def connected(
    options: GameOptions, model: Model, parameters: Mapping[str, ParameterRandomizationSettings], match: Match
) -> Iterator[Games]:
    """The game runs as the `model`'s run had it, where the `options` say nothing else."""
    logging_util.set_log_level(logging_util.WARNING)  # With none set, ML-Agents lets a build print to our stdout.
    connect_through_ours({None: channels_last(model.source, model.behavior)})
    trained_with = {key: each for key, each in engine_settings(model.source).items() if key in ENGINE_SETTINGS}
    options = replace(options, **{key: each for key, each in trained_with.items() if getattr(options, key) is None})
    with host_flags(options) as flags, contextlib.ExitStack() as closing:
        settings, copies = parse_command_line(flags), {}
        if not settings.env_settings.env_path:
            match.tell("Press Play in the Unity Editor.")
        for worker in range(options.num_envs):
            engine, stats, channel = EngineConfigurationChannel(), StatsSideChannel(), EnvironmentParametersChannel()
            engine.set_configuration_parameters(
                **{key: getattr(settings.engine_settings, key) for key in ENGINE_SETTINGS}
            )
            for number, (name, sampler) in enumerate(parameters.items()):
                sampler.seed = options.seed + worker * len(parameters) + number
                sampler.apply(name, channel)
            game = environment_factory(settings)(worker, [engine, stats, channel])
            copies[closing.enter_context(contextlib.closing(game))] = stats
        yield Games(copies, match, model, is_ours=options.game is not None)


def _wait_for(
    name: str, game: BaseEnv, stats: StatsSideChannel, match: Match, patience: int
) -> tuple[list[BehaviorIdentifiers], bool]:
    """Returns the game's teams once this behaviour and any opponent are among them, or after `patience` of its steps,
    and whether the game had to be stepped."""
    game.reset()
    news_at = time.monotonic() + SECONDS_BETWEEN_NEWS
    for waited in range(patience + 1):
        teams = list(map(BehaviorIdentifiers.from_name_behavior_id, game.behavior_specs))
        names, has_opponent = {team.brain_name for team in teams}, len({team.team_id for team in teams}) > 1
        if waited == patience or (name in names and (match.opponent is None or has_opponent)):
            break
        if time.monotonic() > news_at:
            awaited = "a second team" if name in names else f"the behaviour '{name}'. --behavior names another"
            match.tell(f"The game has {', '.join(sorted(names))} so far. Waiting for {awaited}.")
            news_at = math.inf
        stats.get_and_reset_stats()
        game.step()
    return teams, waited > 0


def _chosen(
    name: str, teams: list[BehaviorIdentifiers], match: Match, may_be_another: bool, patience: int
) -> tuple[str, int]:
    """Returns the behaviour that the model plays, and the first of its teams."""
    names = sorted({team.brain_name for team in teams})
    if name not in names and not (may_be_another and len(names) == 1):
        longer = f" If it appears after more than {patience:,} decisions, raise --max-decisions." * bool(patience)
        raise Refusal(
            f"The game has no behaviour '{name}', only: {', '.join(names)}.{did_you_mean(name, names)} Name the one "
            f"that the model is to play with --behavior.{longer}"
        )
    if match.opponent is not None and len({team.team_id for team in teams}) == 1:
        raise Refusal(
            "The game has only one team, so --opponent has nobody to play. Give the other side's agents another Team "
            "Id in Behavior Parameters."
        )
    name = name if name in names else names[0]
    return name, min(team.team_id for team in teams if team.brain_name == name)
