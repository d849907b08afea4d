"""Behavioural cloning without a game: fits the encoder and the policy to recorded actions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from mlagents_transfer.cli.imitate.episodes import IS_KNOWN
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import PolicyNetwork
from mlagents_transfer.objectives.imitation import Labels, blind_errors, imitation_errors, imitation_loss
from mlagents_transfer.objectives.latents import encode
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.objectives.model import model_loss, model_losses
from mlagents_transfer.transfer.fitter import Fitter

BATCH, RATE = 128, 1e-3
EPOCHS, FEWEST_UPDATES, MOST_UPDATES = 60, 1000, 20_000
CHECKS = 20  # on the held-out episodes. The weights with the least error among them are kept.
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


class _Labelled:
    def __init__(self, play: Rollout, is_own: np.ndarray, graph: Graph, length: int) -> None:
        self._play, self._length = play, length
        self.steps = np.flatnonzero(is_own & (play[IS_KNOWN] > 0))
        choices = [np.eye(size)[play["discrete"][:, at]] for at, size in enumerate(graph.policy.actions.branches)]
        noise = np.full_like(play["continuous"], ACTION_NOISE)
        self.labels = np.hstack([play["continuous"], noise, *choices]).astype(np.float32)
        self.sequences = np.flatnonzero(is_own & (play.positions() % length == 0))

    def batch(self, starts: np.ndarray) -> Batch:
        return self._play.batch(starts, self._length, {"label": self.labels})


def _known(batch: Batch) -> Batch:
    return replace(batch, mask=batch.mask * batch.extras[IS_KNOWN])


def clone(
    graph: Graph, play: Rollout, split: Split, length: int, rng: np.random.Generator, tell: Callable[[str], None]
) -> Errors:
    """`length` is that of a sequence, for an agent with memory. Returns the errors on the held-out play."""
    lessons, test = (_Labelled(play, is_own, graph, length) for is_own in split)
    blind = blind_errors(Labels.cut(to_tensor(lessons.labels[lessons.steps]), graph.policy.actions))
    # The world model learns too, since a later transfer asks it whether the game has changed.
    parts = [name for name in graph.blueprint.own_parts if PARTS[name].group != "value" and name != "entropy"]
    _set_action_noise(graph.policy)

    def learn() -> None:
        batch = lessons.batch(rng.choice(lessons.sequences, max(BATCH // length, 4)))
        latents = encode(graph, batch, reuse_encoder=True, last_frames_learn=False)
        model = model_losses(graph, batch, latents, attached=False, reuse_encoder=True, with_prior=False)
        model.pop("inverse_loss", None)  # It alone would move the encoder.
        (imitation_loss(imitation_errors(graph, _known(batch)), blind) + model_loss(model)).backward()

    fitter, best = Fitter(graph, parts), _errors(graph, test)
    fitter.note_error(best.error)
    updates = int(np.clip(EPOCHS * len(lessons.steps) / BATCH, FEWEST_UPDATES, MOST_UPDATES))
    for update in fitter.updates(learn, dict.fromkeys(parts, RATE), updates):
        if update % (updates // CHECKS) == 0:
            errors = _errors(graph, test)
            best = errors if fitter.note_error(errors.error) else best
            if update % (4 * (updates // CHECKS)) == 0:
                tell(f"{update / updates:.0%} done. The lowest error on held-out play so far is {best.error:.2f}.")
    fitter.finish()
    return best


@torch.no_grad()
def _set_action_noise(policy: PolicyNetwork) -> None:
    """Gradient steps would take thousands of updates to lower it that far."""
    if (parameter := policy.log_sigma if policy.spread is None else policy.spread.bias) is not None:
        parameter.fill_(policy.parameter_for_spread(ACTION_NOISE))


@torch.no_grad()
def _errors(graph: Graph, test: _Labelled) -> Errors:
    sums, actions = {"action": 0.0, "choice": 0.0, "right": 0.0}, graph.policy.actions
    for starts in np.array_split(test.sequences, min(1 + len(test.steps) // BATCH, len(test.sequences))):
        batch = _known(test.batch(starts))
        share, z = batch.mask.sum().item() / len(test.steps), graph.encoder(list(map(batch.now, batch.observations)))
        found = imitation_errors(graph, batch)
        if actions.branches:
            policy, _ = graph.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
            found["right"] = masked_mean(
                (policy.likeliest_branches() == batch.discrete).float().mean(dim=1), batch.mask
            )
        sums = {name: total + share * float(found.get(name, 0)) for name, total in sums.items()}
    blind = blind_errors(Labels.cut(to_tensor(test.labels[test.steps]), actions))
    shares = [
        sums[name] / blind[name] for name, has in [("action", actions.continuous), ("choice", actions.branches)] if has
    ]
    return Errors(
        sum(shares) / len(shares),
        sums["action"] ** 0.5 if actions.continuous else None,
        sums["right"] if actions.branches else None,
    )
