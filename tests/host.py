"""Configs and runs that are small enough for a test."""

import contextlib

from mlagents.torch_utils import default_device, set_torch_config
from mlagents.trainers.settings import TorchSettings, deep_update_dict
from mlagents.trainers.stats import StatsReporter

from benchmarks.support import in_process
from benchmarks.support.in_process import connect, parse
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.training.checks import resuming
from mlagents_transfer.training.host.device import settle_device
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

__all__ = [
    "TRAINERS",
    "connect",
    "files_of",
    "has_drawn",
    "on_device",
    "parse",
    "reopened",
    "seeded",
    "stage_of",
    "tiny",
    "train",
]

TRAINERS = ["ppo_transfer", "sac_transfer"]  # which learn any actions. DQN has tests of its own.
ON_POLICY = ["ppo_transfer", "poca_transfer"]
SEED = 0  # pytest's --seed sets it


def seeded(seed=0):
    return SEED + seed


def train(*arguments, seed=0, **keywords):
    return in_process.train(*arguments, seed=seeded(seed), **keywords)


def tiny(trainer, steps=600, network=None, top=None, **hyperparameters):
    """The shipped config, shrunk so that a few hundred steps hold several updates."""
    config = shipped_config(trainer)
    pace = {"buffer_size": 128, "num_epoch": 1} if trainer in ON_POLICY else {"steps_per_update": 30}
    changes = {
        "hyperparameters": {"batch_size": 32, **pace, **hyperparameters},
        "network_settings": {"hidden_units": 16, **(network or {})},
        "max_steps": steps,
        "summary_freq": 200,
        **(top or {}),
    }
    deep_update_dict(config["default_settings"], changes)
    return config


@contextlib.contextmanager
def on_device(name):
    """As --torch-device does."""

    def choose(device):
        set_torch_config(TorchSettings(device=device))
        settle_device()

    before = str(default_device())
    choose(name)
    try:
        yield
    finally:
        choose(before)


def has_drawn(curve):
    """For `until`: it ends a run as soon as that curve has a point."""
    return lambda trainer: bool(StatsReporter.writers[0].values.get(curve))


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reopened(trained, config):
    settings, checkpoint = parse(config).default_settings, trained.folder.newest()
    algorithm = trained.trainer.algorithm_class
    spec = checkpoint.manifest.blueprint.spec
    builder = run_builder(checkpoint.manifest.behavior, GameSensors(spec.sensors), spec.actions, settings, algorithm, 0)
    resuming.resume(controller := TransferController(builder), checkpoint)
    return controller


def stage_of(trainer):
    return trainer.controller.stage.name
