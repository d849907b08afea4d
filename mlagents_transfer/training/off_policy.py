"""The base class that the first release offered for an optimizer with a replay buffer."""

from mlagents_transfer.training.algorithms.off_policy import OffPolicy
from mlagents_transfer.training.optimizer import TransferOptimizer


class OffPolicyOptimizer(TransferOptimizer, OffPolicy):
    """A subclass brings `policy_form`, `value_form` and `algorithm_loss`."""
