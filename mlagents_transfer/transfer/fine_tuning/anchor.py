"""A frozen copy of a skilled agent, which is the reference policy of the KL penalty."""

import copy

import torch
from torch import nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import STYLE
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.networks.styles import for_policy
from mlagents_transfer.objectives.anchor import PartialAnchor
from mlagents_transfer.transfer.matching.actions import ActionChanges


class Anchor(nn.Module):
    """A skilled agent's experience holds only successes, so its critic forgets what fails, and the policy then follows
    the critic's noise until it fails again. A real advantage outweighs the KL penalty, but noise does not.

    Newly added actions are not penalised. `Retention` updates the copy from the agent, and decays its `strength`.
    """

    def __init__(self, graph: Graph, changes: ActionChanges | None = None) -> None:
        super().__init__()
        self._graph = graph
        self.encoder, self.policy, self.styles = copy.deepcopy((graph.encoder, graph.policy, graph.styles))
        self.requires_grad_(False)
        origins = () if changes is None else changes.continuous + changes.options
        self._held = torch.tensor([float(was is not None) for was in origins]) if None in origins else None
        self.strength = 1.0

    @property
    def leaves_actions_free(self) -> bool:
        return self._held is not None

    @torch.no_grad()
    def forward(self, batch: Batch) -> ActionDistribution:
        """Returns the reference policy's action distribution at each step of the batch."""
        z = self.encoder([batch.now(frames) for frames in batch.observations])
        z = for_policy(self.styles, z, batch.extras.get(STYLE))
        would, _ = self.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
        return would if self._held is None else PartialAnchor(would.mean, would.log_sigma, would.branches, self._held)

    def move_up(self) -> None:
        self.encoder.load_state_dict(self._graph.encoder.state_dict())
        self.policy.load_state_dict(self._graph.policy.state_dict())
        if self.styles is not None:
            self.styles.load_state_dict(self._graph.parts["styles"].state_dict())
