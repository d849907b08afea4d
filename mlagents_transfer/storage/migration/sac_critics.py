"""SAC's critic used to give one number, behind LayerNorms. Today's has other layers, so it is fitted to that one."""

import itertools
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.critics.twin_q import LEAST_UNIT, USUAL_RETURN, TwinQ
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.layers import Memory
from mlagents_transfer.objectives.sac import taken_logits

Tensors = dict[str, Tensor]

UPDATES, BATCH, RATE = 400, 128, 1e-2
MOST_ROWS = 2048  # of each kind of saved play
RANDOM_SHARE = 0.25  # of the actions, since the policy asks about those that it did not take too
AGE = 4096  # updates, for which the fitted unit counts


@torch.no_grad()
def saved_inputs(blueprint: Blueprint, encoder: Tensors, value: Tensors, plays: list[Tensors]) -> tuple[Tensor, Tensor]:
    """Returns what the critics read in the saved play, and its continuous actions. Without any, they are random."""
    sizes, found = blueprint.sizes, []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        trunk, memory = Encoder(blueprint), Memory(sizes.feature_size, sizes.memory_size)
        unseen = 2 * torch.rand(BATCH, memory.outputs) - 1, torch.zeros(BATCH, blueprint.spec.actions.continuous)
    trunk.load_state_dict(encoder)
    memory.load_state_dict({name: value[f"memory.{name}"] for name in memory.state_dict()})
    for saved in filter(None, plays):
        (play := Rollout(blueprint.spec, sizes.memory_size, 1)).restore(saved)
        rows = np.arange(play.rows)[:: 1 + play.rows // MOST_ROWS]
        for batch in (play.batch(rows[first : first + BATCH]) for first in range(0, len(rows), BATCH)):
            z = trunk(list(map(batch.now, batch.observations)))
            found.append((memory(z, batch.value_memory)[0], batch.continuous))
    features, continuous = map(torch.cat, zip(*found or [unseen]))
    return features, continuous


@torch.enable_grad()
def refitted(blueprint: Blueprint, old: Tensors, features: Tensor, continuous: Tensor) -> Tensors:
    """Returns the state of a critic that values these steps as the `old` one did. Its memory is kept as it is."""
    old, branches = {name: each.to(features.device) for name, each in old.items()}, blueprint.spec.actions.branches
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sizes = replace(blueprint.sizes, trunk_size=features.shape[1], memory_size=0)
        adam = NamedAdam({"value": (critic := TwinQ(replace(blueprint, sizes=sizes)))})
        for update in range(UPDATES):
            rows = torch.randint(len(features), (BATCH,))
            is_random = torch.rand(BATCH, 1) < RANDOM_SHARE
            inputs = features[rows], torch.where(is_random, 2 * torch.rand_like(continuous[rows]) - 1, continuous[rows])
            discrete = torch.stack([torch.randint(size, (BATCH,)) for size in branches or (1,)], dim=1)
            values = _old_values(old, *inputs, discrete, branches)
            if update == 0:
                size = values.square().mean().sqrt().clamp(min=LEAST_UNIT)
                critic.unit.copy_(size / USUAL_RETURN)
                critic.sizes.start_at(size, 0 * size, torch.tensor(AGE))
            critic.reach.copy_(critic.reach.fmax(values.abs().max()))
            wanted = torch.stack([critic.projected(twin[None], torch.ones_like(twin[None])) for twin in values])
            logits, statistics = critic.batch_logits(*inputs, slice(None))
            (-(taken_logits(logits, discrete, branches).log_softmax(dim=1) * wanted).sum() / BATCH).backward()
            adam.step({"value": RATE * (1 - update / UPDATES)})
            critic.keep_unit_length()
            critic.follow(statistics, 0.1)
    memory = {name: each for name, each in old.items() if name.startswith("memory.")}
    return {name: each.cpu() for name, each in (critic.state_dict() | memory).items()}


def _old_values(
    old: Tensors, features: Tensor, continuous: Tensor, discrete: Tensor, branches: tuple[int, ...]
) -> Tensor:
    """Returns [twins, rows]. Each option had an output, and the branches' values added up."""
    x = torch.cat([features, continuous], dim=1)
    for index in itertools.takewhile(lambda index: f"weights.{index}" in old, itertools.count()):
        x = torch.nn.functional.layer_norm(x, x.shape[-1:]).relu() if index else x
        x = x @ old[f"weights.{index}"] + old[f"biases.{index}"]
    return taken_logits(x.mT[:, :, None], discrete, branches)[:, 0]
