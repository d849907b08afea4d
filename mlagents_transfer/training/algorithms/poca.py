"""Multi-agent posthumous credit assignment (Cohen et al., 2021): PPO, with a critic that sees the agent's group."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk, Mate
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.group_rollout import GroupRollout
from mlagents_transfer.experience.rollout import ROWS_PER_PASS
from mlagents_transfer.networks.value import StateValue
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.poca import group_critic_loss
from mlagents_transfer.training.algorithms.ppo import PPO, Stream


class POCA(PPO):
    value_form = "group"
    shares_credit = True

    rollout: GroupRollout

    def _empty_rollout(self) -> GroupRollout:
        spec, sizes = self.graph.blueprint.spec, self.graph.blueprint.sizes
        return GroupRollout(spec, sizes.memory_size, self._rows, sizes.feature_size)

    def add(self, chunk: Chunk) -> None:
        present = (mate for some in (*chunk.steps["mates"], chunk.steps["next_mates"][-1]) for mate in some)
        if unseen := [mate for mate in present if mate.features is None]:
            self._encode(unseen)
        super().add(chunk)

    @torch.no_grad()
    def _encode(self, mates: list[Mate]) -> None:
        """Is done once for all of the group. So the critic's gradient reaches the encoder through the agent alone."""
        actions, per_pass = self.graph.policy.actions, self.rollout.rows_per_pass
        for some in (mates[first : first + per_pass] for first in range(0, len(mates), per_pass)):
            frames = [to_tensor(np.array(each)) for each in zip(*(mate.observations for mate in some))]
            chosen = np.array([mate.discrete for mate in some], int).T
            one_hots = [np.eye(size)[choices] for size, choices in zip(actions.branches, chosen)]
            columns = np.ones((len(some), 1)), self.graph.encoder(frames).cpu().numpy(), [m.continuous for m in some]
            for mate, features in zip(some, np.hstack([*columns, *one_hots]).astype(np.float32)):
                mate.features = features

    def _extrinsic(self, features: Tensor) -> Stream:
        value, group, rollout = self.graph.value, self.graph.group_value, self.rollout
        assert isinstance(value, StateValue) and group is not None
        parts = (slice(first, first + ROWS_PER_PASS) for first in range(0, rollout.rows, ROWS_PER_PASS))
        added = torch.cat([group(features[rows], to_tensor(rollout["mates"][rows])) for rows in parts], dim=1)
        values, baselines = (value(features) + value.scale * added).cpu().numpy()
        self.metrics["Extrinsic.baseline_estimate"] = float(baselines[rollout["next"] != NO_ROW].mean())
        rewards, links, terminal = rollout.chains_of_credit()
        return Stream("Extrinsic", value, values, baselines, self.strength * rewards, links, terminal, self.gamma)

    def targets(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        value, group = self.graph.value, self.graph.group_value
        assert isinstance(value, StateValue) and group is not None
        scale, found = value.scale.clone(), super().targets(positions)
        group.multiply(scale / value.scale)
        return {**found, "mates": self.rollout["mates"]}

    def _critic_loss(self, batch: Batch, value_z: Tensor, others: Mapping[str, nn.Module]) -> Loss:
        return group_critic_loss(self.graph, batch, value_z, others)
