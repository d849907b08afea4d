"""The built-in trainers, each made from an algorithm and its settings class."""

from mlagents_transfer.settings import DQNTransferSettings, PPOTransferSettings, SACTransferSettings, TransferSettings
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.algorithms.table import ALGORITHMS
from mlagents_transfer.training.trainer import TransferTrainer


def trainer_for(name: str, algorithm: type[Algorithm], settings: type[TransferSettings]) -> type[TransferTrainer]:
    """Creates the trainer class that a config selects with `trainer_type: <name>`."""
    attributes = {"name": name, "settings_class": settings, "algorithm_class": algorithm}
    return type(f"{algorithm.__name__}TransferTrainer", (TransferTrainer,), attributes)


def _built_in(name: str, settings: type[TransferSettings]) -> type[TransferTrainer]:
    return trainer_for(name, ALGORITHMS[name], settings)


PPOTransferTrainer = _built_in("ppo_transfer", PPOTransferSettings)
SACTransferTrainer = _built_in("sac_transfer", SACTransferSettings)
DQNTransferTrainer = _built_in("dqn_transfer", DQNTransferSettings)
POCATransferTrainer = _built_in("poca_transfer", PPOTransferSettings)
