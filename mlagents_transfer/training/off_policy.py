"""A base class for third-party optimizers that learn from a replay buffer."""

from mlagents_transfer.training.algorithms.off_policy import OffPolicy
from mlagents_transfer.training.optimizer import TransferOptimizer


class OffPolicyOptimizer(TransferOptimizer, OffPolicy):
    """A subclass defines `policy_form`, `value_form` and `algorithm_loss`."""
