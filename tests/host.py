"""The host's real training loop against our player, in this process: all of mlagents-learn but gRPC."""

import copy
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.directory_utils import setup_init_path
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.settings import RunOptions, TrainerSettings, deep_update_dict
from mlagents.trainers.simple_env_manager import SimpleEnvManager
from mlagents.trainers.stats import StatsReporter, StatsWriter
from mlagents.trainers.trainer import TrainerFactory
from mlagents.trainers.trainer_controller import TrainerController
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents_envs.communicator import Communicator
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

from mlagents_transfer import plugin
from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.messages import greeting
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder

CONFIGS = Path(__file__).parents[1] / "config"
TRAINERS = ["ppo_transfer", "sac_transfer"]

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    register_trainer_plugins()


def shipped(trainer):
    return yaml.safe_load(
        (CONFIGS / ("transfer.yaml" if trainer == "ppo_transfer" else "transfer_sac.yaml")).read_text()
    )


def tiny(trainer, steps=600, network=None, top=None, **hyperparameters):
    """The shipped config, shrunk so that a few hundred steps hold several updates."""
    config = shipped(trainer)
    pace = {"buffer_size": 128, "num_epoch": 1} if trainer == "ppo_transfer" else {"steps_per_update": 30}
    changes = {
        "hyperparameters": {"batch_size": 32, **pace, **hyperparameters},
        "network_settings": {"hidden_units": 16, **(network or {})},
        "max_steps": steps,
        "summary_freq": 200,
        **(top or {}),
    }
    deep_update_dict(config["default_settings"], changes)
    return config


def parse(config, **checkpoint_settings):
    TrainerSettings.default_override = None
    return RunOptions.from_dict({**copy.deepcopy(config), "checkpoint_settings": checkpoint_settings})


class Curves(StatsWriter):
    def __init__(self):
        self.values = defaultdict(list)

    def on_add_stat(self, category, key, value, aggregation=None):
        self.values[key].append(value)

    def write_stats(self, category, values, step):
        pass


class DirectLine(Communicator):
    def __init__(self, academy):
        self.academy = academy

    def initialize(self, inputs, poll_callback=None):
        return greeting()

    def exchange(self, inputs, poll_callback=None):
        return self.academy.answer(inputs.rl_input)

    def close(self):
        pass


def connect(academy, side_channels=()):
    class Environment(UnityEnvironment):
        @staticmethod
        def _get_communicator(*_):
            return DirectLine(academy)

        def set_actions(self, behavior_name, action):
            if action:  # as mlagents-learn's own worker does for a message of `done` records alone
                super().set_actions(behavior_name, action)

    return Environment(side_channels=list(side_channels))


@dataclass
class Trained:
    trainer: object
    folder: BehaviorFolder
    curves: dict

    @property
    def graph(self):
        return self.trainer.run.graph


def train(results, run_id, config, game="3dball", sensors=None, *, seed=0, irregular=False, world=None, **flags):
    options = parse(config, results_dir=str(results), run_id=run_id, **flags)
    checkpoints = options.checkpoint_settings
    if checkpoints.maybe_init_path:
        setup_init_path(options.behaviors, checkpoints.maybe_init_path)
    plugin.stats_writers(options)
    GlobalTrainingStatus.saved_state.clear()
    StatsReporter.stats_dict.clear()
    StatsReporter.writers[:] = [curves := Curves()]

    world = world or World(game, sensors, seed=seed)
    channel = EnvironmentParametersChannel()
    manager = SimpleEnvManager(connect(Academy(world, seed, irregular), [channel]), channel)
    lessons = EnvironmentParameterManager(options.environment_parameters, seed)
    training = not checkpoints.inference
    factory = TrainerFactory(options.behaviors, checkpoints.write_path, training, checkpoints.resume, seed, lessons)
    controller = TrainerController(factory, checkpoints.write_path, run_id, lessons, training, seed)
    try:
        controller.start_learning(manager)
    finally:
        manager.close()
    behavior = world.game.behavior
    return Trained(controller.trainers[behavior], BehaviorFolder(Path(results, run_id, behavior)), curves.values)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
