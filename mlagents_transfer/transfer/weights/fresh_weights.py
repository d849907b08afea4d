"""Distils an agent into freshly initialised weights, which restores the plasticity that long training costs."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.adam import NamedAdam, rate_share
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.networks.value import TwinQ
from mlagents_transfer.objectives.anchor import anchor_loss

CLOSE_ENOUGH = 0.05  # KL divergence on held-out play. A closer copy would inherit the loss of plasticity too.
FARTHEST = 1.0  # the largest augmentation, as a multiple of the difference between two random observations
RATE, BATCH, HELD_OUT = 1e-3, 128, 512
UPDATES_PER_LOOK, MOST_LOOKS, CRITIC_UPDATES = 20, 40, 200


def distilled(old: Graph, play: Rollout, rng: np.random.Generator) -> Graph | None:
    """Returns the distilled copy, or None if it does not get close enough. The agent must have no memory."""
    new = Graph(old.blueprint)
    for was, now in zip(old.encoder.fronts, new.encoder.fronts):
        now.normaliser.load_state_dict(was.normaliser.state_dict())
    if old.policy.log_sigma is not None and new.policy.log_sigma is not None:
        new.policy.log_sigma.data.copy_(old.policy.log_sigma)
    for name, units in old.value.named_buffers():
        new.value.get_buffer(name).copy_(units)
    steps = np.flatnonzero(play["next"] != NO_ROW)
    lessons, held_out = steps[:-HELD_OUT], _augmented(play.batch(steps[-HELD_OUT:]), rng)
    adam = NamedAdam({name: new.parts[name] for name in ("encoder", "policy", "value")}, rate_share)

    def divergence(batch: Batch) -> Tensor:
        with torch.no_grad():
            wanted = _policy(old, batch)
        return anchor_loss(wanted, _policy(new, batch), batch.mask)

    for _ in range(MOST_LOOKS):
        for _ in range(UPDATES_PER_LOOK):
            divergence(_augmented(play.batch(rng.choice(lessons, BATCH)), rng)).backward()
            adam.step({"encoder": RATE, "policy": RATE})
        if divergence(held_out).item() <= CLOSE_ENOUGH:
            break
    else:
        return None
    _distil_critic(old, new, [play.batch(rng.choice(steps, BATCH)) for _ in range(len(steps) // BATCH)], adam)
    new.copy_to_targets()
    return new


def _augmented(batch: Batch, rng: np.random.Generator) -> Batch:
    """Augments the observations with noise, since skilled play seldom visits the states that need a recovery."""
    rows = len(batch.observations[0])
    first, second = (to_tensor(rng.permutation(rows)).long() for _ in range(2))
    reach = to_tensor(rng.uniform(0, FARTHEST, rows).astype(np.float32))
    moved = [each + ((each[first] - each[second]).movedim(0, -1) * reach).movedim(-1, 0) for each in batch.observations]
    return replace(batch, observations=moved)


def _distil_critic(old: Graph, new: Graph, batches: list[Batch], adam: NamedAdam) -> None:
    with torch.no_grad():
        lessons = [
            (_latent(new, each), each.continuous, _values(old, _latent(old, each), each.continuous)) for each in batches
        ]
        if isinstance(new.value, TwinQ):  # it has no return normalisation, so its bias starts at the mean target
            new.value.biases[-1] += lessons[0][2].mean()
    for update in range(CRITIC_UPDATES):
        z, action, wanted = lessons[update % len(lessons)]
        (_values(new, z, action) - wanted).square().mean().backward()
        adam.step({"value": 3 * RATE})


def _latent(graph: Graph, batch: Batch) -> Tensor:
    return graph.encoder([batch.now(frames) for frames in batch.observations])


def _policy(graph: Graph, batch: Batch) -> ActionDistribution:
    return graph.policy(_latent(graph, batch), batch.now(batch.allowed), batch.policy_memory)[0]


def _values(graph: Graph, z: Tensor, action: Tensor) -> Tensor:
    return graph.value(z, action) if isinstance(graph.value, TwinQ) else graph.value(z)
