"""The built-in algorithms, by their trainer_type."""

from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.algorithms.dqn import DQN
from mlagents_transfer.training.algorithms.poca import POCA
from mlagents_transfer.training.algorithms.ppo import PPO
from mlagents_transfer.training.algorithms.sac import SAC

ALGORITHMS: dict[str, type[Algorithm]] = {
    "ppo_transfer": PPO,
    "sac_transfer": SAC,
    "dqn_transfer": DQN,
    "poca_transfer": POCA,
}
