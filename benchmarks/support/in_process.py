"""The host's real training loop against our player, in this process: all of mlagents-learn but gRPC.

It takes one core and no start-up time, so the tests and the untimed benchmark use it.
"""

import atexit
import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.env_manager import EnvironmentStep
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.ghost.trainer import GhostTrainer
from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents.trainers.simple_env_manager import SimpleEnvManager
from mlagents.trainers.stats import StatsReporter, StatsWriter
from mlagents.trainers.trainer import TrainerFactory
from mlagents.trainers.trainer_controller import TrainerController
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents_envs.communicator import Communicator
from mlagents_envs.communicator_objects.command_pb2 import STEP
from mlagents_envs.exception import UnityCommunicatorStoppedException
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from mlagents_transfer import plugin
from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.player.academy import Player
from mlagents_transfer.player.messages import greeting
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.schedules import Stop
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.host_logs import STATUS
from mlagents_transfer.training.connection.manager import CarefulManager
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.ending import ending
from mlagents_transfer.training.host.environment import GameEnvironment, stated_channels
from mlagents_transfer.training.host.overlap import overlap
from mlagents_transfer.training.trainer import TransferTrainer

register_trainer_plugins()


def parse(config: dict[str, Any], **checkpoint_settings: Any) -> RunOptions:
    TrainerSettings.default_override = None
    return RunOptions.from_dict({**copy.deepcopy(config), "checkpoint_settings": checkpoint_settings})


class _Curves(StatsWriter):
    def __init__(self) -> None:
        self.values: dict[str, list[float]] = defaultdict(list)

    def on_add_stat(self, category: str, key: str, value: float, aggregation: Any = None) -> None:
        self.values[key].append(value)

    def write_stats(self, category: str, values: Any, step: int) -> None:
        pass


class _DirectLine(Communicator):
    def __init__(self, academy: Player, between_steps: Callable[[], None]) -> None:
        self.academy = academy
        self._between_steps = between_steps

    def initialize(self, inputs: Any, poll_callback: Any = None) -> Any:
        return greeting()

    def exchange(self, inputs: Any, poll_callback: Any = None) -> Any:
        if inputs.rl_input.command == STEP:
            overlap.work()
        self._between_steps()
        try:
            return self.academy.answer(inputs.rl_input)
        except Stop:
            return None


def connect(
    academy: Player, side_channels: Sequence[Any] = (), between_steps: Callable[[], None] = lambda: None, **given: Any
) -> GameEnvironment:
    class Environment(GameEnvironment):
        @staticmethod
        def _get_communicator(*_: Any) -> Communicator:
            return _DirectLine(academy, between_steps)

        def set_actions(self, behavior_name: str, action: Any) -> None:
            if action:  # as mlagents-learn's own worker does for a message of `done` records alone
                super().set_actions(behavior_name, action)

        def close(self) -> None:
            atexit.unregister(self._close)  # ML-Agents' hook would keep this run's trainers and buffers until the exit.
            super().close()

    return Environment(side_channels=list(side_channels), **given)


class _Restarting(SimpleEnvManager):
    """Connects to the next game whenever one stops, as ML-Agents' manager of subprocesses does."""

    def __init__(self, games: Iterator[GameEnvironment], channel: EnvironmentParametersChannel) -> None:
        super().__init__(next(games), channel)
        self._games, self._parameters = games, None

    def set_env_parameters(self, config: Any = None) -> None:
        super().set_env_parameters(config)
        self._parameters = config

    def _step(self) -> list[EnvironmentStep]:
        try:
            return super()._step()
        except UnityCommunicatorStoppedException:
            self.before_restart(0)
            if (game := next(self._games, None)) is None:
                raise
            self.env.close()
            self.env: GameEnvironment = game
            self.reset(self._parameters)
            self.after_restart()
            return _Restarting._step(self)


class _Manager(CarefulManager, _Restarting):
    pass


@dataclass
class Trained:
    trainer: TransferTrainer
    folder: BehaviorFolder
    curves: dict[str, list[float]]
    has_failed: bool  # mlagents-learn would exit with 1

    @property
    def graph(self) -> Graph:
        return self.trainer.run.graph


def train(
    results: Path,
    run_id: str,
    config: dict[str, Any],
    game: str = "3dball",
    sensors: str | None = None,
    *,
    seed: int = 0,
    irregular: bool = False,
    world: World | None = None,
    player: Player | None = None,
    later_players: Sequence[Player] = (),
    until: Callable[[TransferTrainer], bool] | None = None,
    **flags: Any,
) -> Trained:
    """`flags` are mlagents-learn's: initialize_from, resume, force. `until` is asked at each of the game's steps.

    A `player` plays in place of the `world` alone. What is given back is about the `world`'s behaviour. When
    one stops, the next of the `later_players` connects.
    """
    options = parse(config, results_dir=str(results), run_id=run_id, **flags)
    checkpoints = options.checkpoint_settings
    if checkpoints.maybe_init_path:
        launch.set_init_paths(options.behaviors, checkpoints.maybe_init_path)
    GlobalTrainingStatus.saved_state.clear()
    if checkpoints.resume and (status := Path(checkpoints.write_path, STATUS)).is_file():
        GlobalTrainingStatus.load_state(str(status))
    StatsReporter.stats_dict.clear()
    StatsReporter.writers[:] = [curves := _Curves(), *_prepared(options, config)]

    world = world or World(game, sensors, seed=seed)
    channel = EnvironmentParametersChannel()

    def press_ctrl_c_when_done() -> None:
        if until and any(until(_unwrapped(trainer)) for trainer in controller.trainers.values()):
            raise KeyboardInterrupt

    lessons = EnvironmentParameterManager(options.environment_parameters, seed, checkpoints.resume)
    training = not checkpoints.inference
    factory = TrainerFactory(options.behaviors, checkpoints.write_path, training, checkpoints.resume, seed, lessons)
    controller = TrainerController(factory, checkpoints.write_path, run_id, lessons, training, seed)
    academy, stated = player or player_for([world], seed, irregular), stated_channels(options)
    games = (
        connect(each, [channel], press_ctrl_c_when_done, channels_last=stated) for each in (academy, *later_players)
    )
    manager = _Manager(games, channel)
    overlap.begin()
    try:
        controller.start_learning(manager)
    finally:
        controller.kill_trainers = True  # their threads would outlive an error
        manager.close()
        has_failed = ending.settle()
    behavior = world.game.behavior
    folder = BehaviorFolder(Path(results, run_id, behavior), behavior)
    return Trained(_unwrapped(controller.trainers[behavior]), folder, curves.values, has_failed)


def _prepared(options: RunOptions, config: dict[str, Any]) -> list[StatsWriter]:
    try:
        return plugin.prepare(options, config)
    except Refusal:
        ending.settle()
        raise


def _unwrapped(trainer: Any) -> TransferTrainer:
    return trainer.trainer if isinstance(trainer, GhostTrainer) else trainer
