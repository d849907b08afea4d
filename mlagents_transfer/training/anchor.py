"""A frozen copy of a skilled agent, which its training is held near."""

import copy

import torch
from torch import nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.anchor import PartialAnchor
from mlagents_transfer.transfer.action_changes import ActionChanges

EPISODES_PER_VERDICT = 20


class Anchor(nn.Module):
    """A skilled agent's experience holds successes alone. Its critic then forgets what fails, and the policy follows
    the critic's noise until it fails again. A real gain outweighs the anchor's pull; noise does not.

    The anchor moves up to the agent whenever the score has risen, so it sets no ceiling. It leaves added actions free.
    """

    def __init__(self, graph: Graph, changes: ActionChanges | None = None) -> None:
        super().__init__()
        self._graph = graph
        self.encoder, self.policy = copy.deepcopy((graph.encoder, graph.policy))
        self.requires_grad_(False)
        origins = () if changes is None else changes.continuous + changes.options
        self._held = torch.tensor([float(was is not None) for was in origins]) if None in origins else None
        self._scores: list[float] = []
        self._last_verdict: float | None = None

    @torch.no_grad()
    def forward(self, batch: Batch) -> ActionDistribution:
        """What the anchor would do at each of the batch's steps."""
        z = self.encoder([batch.now(frames) for frames in batch.observations])
        would, _ = self.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
        return would if self._held is None else PartialAnchor(would.mean, would.log_sigma, would.branches, self._held)

    def note_score(self, score: float, is_telling: bool = True) -> None:
        """Where the score is not telling, as under self-play, the anchor moves up at every verdict."""
        self._scores.append(score)
        if len(self._scores) == EPISODES_PER_VERDICT:
            verdict = sum(self._scores) / len(self._scores)
            if self._last_verdict is not None and (verdict > self._last_verdict or not is_telling):
                self.encoder.load_state_dict(self._graph.encoder.state_dict())
                self.policy.load_state_dict(self._graph.policy.state_dict())
            self._scores, self._last_verdict = [], verdict
