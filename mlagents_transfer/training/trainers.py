"""The built-in trainers, each made from an algorithm and its settings class."""

from mlagents_transfer.settings import DQNTransferSettings, PPOTransferSettings, SACTransferSettings, TransferSettings
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.algorithms.dqn import DQN
from mlagents_transfer.training.algorithms.poca import POCA
from mlagents_transfer.training.algorithms.ppo import PPO
from mlagents_transfer.training.algorithms.sac import SAC
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.trainer import TransferTrainer


def trainer_for(name: str, algorithm: type[Algorithm], settings: type[TransferSettings]) -> type[TransferTrainer]:
    """Creates the trainer class that a config selects with `trainer_type: <name>`."""
    optimizer = type(f"{algorithm.__name__}TransferOptimizer", (TransferOptimizer, algorithm), {})
    attributes = {"name": name, "settings_class": settings, "optimizer_class": optimizer}
    return type(f"{algorithm.__name__}TransferTrainer", (TransferTrainer,), attributes)


PPOTransferTrainer = trainer_for("ppo_transfer", PPO, PPOTransferSettings)
SACTransferTrainer = trainer_for("sac_transfer", SAC, SACTransferSettings)
DQNTransferTrainer = trainer_for("dqn_transfer", DQN, DQNTransferSettings)
POCATransferTrainer = trainer_for("poca_transfer", POCA, PPOTransferSettings)

PPOTransferOptimizer = PPOTransferTrainer.optimizer_class
SACTransferOptimizer = SACTransferTrainer.optimizer_class
DQNTransferOptimizer = DQNTransferTrainer.optimizer_class
