"""MA-POCA's critic loss. Its policy loss is PPO's."""

from collections.abc import Mapping

from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.critics.value import StateValue
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.ppo import critic_features, signal_losses, value_loss


def group_critic_loss(graph: Graph, batch: Batch, value_z: Tensor, others: Mapping[str, nn.Module]) -> Loss:
    """V(z) learns the return by itself, and the group's value and baseline learn what it leaves unexplained."""
    assert isinstance(critic := graph.value, StateValue) and graph.group_value is not None
    features, returns = critic_features(graph, batch, value_z), batch.extras["return"]
    own = critic(features)
    with_group = own.detach() + critic.scale * graph.group_value(features, batch.extras["mates"])
    alone, value, baseline = (value_loss(each, returns, critic.scale, batch.mask) for each in (own, *with_group))
    signals = signal_losses(features, batch, others)
    total = sum(signals, (alone + value + baseline) / 2)
    return Loss(total, {"value_loss": sum(signals, value), "baseline_loss": baseline})
