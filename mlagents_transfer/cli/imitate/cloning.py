"""Behavioural cloning without a game: fits the encoder and the policy to recorded actions."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.cli.imitate.episodes import IS_KNOWN
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import PolicyNetwork
from mlagents_transfer.objectives.imitation import (
    Labels,
    blind_errors,
    imitation_errors,
    labelled_steps,
    relative_error,
)
from mlagents_transfer.objectives.latents import LastFrames, encode
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.objectives.model import model_loss, model_losses
from mlagents_transfer.transfer.fitter import HELD_OUT_BATCHES, Fitter, Lessons

BATCH, RATE = 128, 1e-3
EPOCHS, FEWEST_UPDATES, MOST_UPDATES = 60, 1000, 20_000
REPORTS = 5
ACTION_NOISE = 0.1  # A recording does not show how much to explore, and later training needs some.


@dataclass(frozen=True)
class Errors:
    error: float  # 0 for a perfect copy, and 1 for a model that sees nothing
    action_error: float | None  # the root mean square, for continuous actions
    accuracy: float | None  # for discrete actions


class Split(NamedTuple):
    """Each is a mask of the rows that hold its steps."""

    learnt: np.ndarray
    held_out: np.ndarray


class _Cloner(Fitter):
    def loss(self, batch: Batch) -> Tensor:
        """The world model learns too, since a later transfer asks it whether the game has changed."""
        latents = encode(self.graph, batch, reuse_encoder=True, last_frames=LastFrames.READ)
        model = model_losses(self.graph, batch, latents, attached=False, with_prior=False)
        model.pop("inverse_loss", None)  # It alone would move the encoder.
        return super().loss(batch) + model_loss(model)


def clone(
    graph: Graph, play: Rollout, split: Split, length: int, rng: np.random.Generator, tell: Callable[[str], None]
) -> Errors:
    """`length` is that of a sequence, for an agent with memory. Returns the errors on the held-out play."""
    choices = [np.eye(size)[play["discrete"][:, at]] for at, size in enumerate(graph.policy.actions.branches)]
    labels = np.hstack([play["continuous"], np.full_like(play["continuous"], ACTION_NOISE), *choices])
    labels, begins = (labels * play[IS_KNOWN][:, None]).astype(np.float32), play.positions() % length == 0
    lessons, held_out = (Lessons(play, np.flatnonzero(is_own & begins), length, labels) for is_own in split)
    parts = [name for name in graph.blueprint.own_parts if PARTS[name].group != "value" and name != "entropy"]
    _set_action_noise(graph.policy)
    fitter = _Cloner(graph, parts, BATCH, rng)
    updates = int(np.clip(EPOCHS * play[IS_KNOWN][split.learnt].sum() / BATCH, FEWEST_UPDATES, MOST_UPDATES))
    some = held_out.batch(rng.permutation(held_out.starts)[: max(HELD_OUT_BATCHES * BATCH // length, 4)])
    for update in fitter.fit([lessons], [some], updates, dict.fromkeys(parts, RATE)):
        if update % (updates // REPORTS) == 0:
            tell(f"{update / updates:.0%} done. The lowest error on held-out play so far is {fitter.error:.2f}.")
    return _errors(fitter, held_out, to_tensor(labels[split.held_out & (play[IS_KNOWN] > 0)]))


@torch.no_grad()
def _set_action_noise(policy: PolicyNetwork) -> None:
    """Gradient steps would take thousands of updates to lower it that far."""
    if (parameter := policy.log_sigma if policy.spread is None else policy.spread.bias) is not None:
        parameter.fill_(policy.parameter_for_spread(ACTION_NOISE))


@torch.no_grad()
def _errors(fitter: Fitter, test: Lessons, labels: Tensor) -> Errors:
    """`labels` are those of all the test's known steps."""
    policy, sums = fitter.graph.policy, defaultdict[str, Tensor](lambda: torch.zeros(()))
    for starts in np.array_split(test.starts, min(1 + len(labels) // BATCH, len(test.starts))):
        batch = test.batch(starts)
        z, known = fitter.latent(batch), labelled_steps(batch)
        found = imitation_errors(policy, batch, z)
        if policy.actions.branches:
            chosen = batch.on_steps(policy, z).likeliest_branches()
            found["right"] = masked_mean((chosen == batch.discrete).float().mean(dim=1), known)
        for name, mean in found.items():
            sums[name] += mean * known.sum() / len(labels)
    error = relative_error(sums, blind_errors(Labels.cut(labels, policy.actions), torch.ones(len(labels))))
    action_error = sums["action"].sqrt().item() if policy.actions.continuous else None
    return Errors(error, action_error, sums["right"].item() if policy.actions.branches else None)
