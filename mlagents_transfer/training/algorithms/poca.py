"""Multi-agent posthumous credit assignment (Cohen et al., 2021): PPO, with a critic that sees the agent's group."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk, Mate
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.group_rollout import GroupRollout
from mlagents_transfer.experience.rollout import ROWS_PER_PASS
from mlagents_transfer.networks.critics.value import StateValue
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.poca import group_critic_loss
from mlagents_transfer.training.algorithms.algorithm import AlgorithmSettings
from mlagents_transfer.training.algorithms.ppo import PPO, Stream


class POCA(PPO):
    value_form = "group"
    shares_credit = True
    small_rollout_lambda = 0.6  # The baseline takes out the team-mates' chance actions only at a return's first step.

    rollout: GroupRollout

    def __init__(self, graph: Graph, settings: AlgorithmSettings, seed: int) -> None:
        super().__init__(graph, settings, seed)
        # By squad: the last chunks of agents that have died, which belong in the same rollout as a survivor's next.
        self._fallen: dict[float, list[Chunk]] = {}
        self._overdue: set[float] = set()

    def _empty_rollout(self) -> GroupRollout:
        blueprint, sizes = self.graph.blueprint, self.graph.blueprint.sizes
        return GroupRollout(blueprint.spec, sizes.memory_size, self._rows, sizes.trunk_size, blueprint.privileged)

    def add(self, chunk: Chunk) -> None:
        if unseen := [mate for some in chunk.mates_by_frame for mate in some if mate.features is None]:
            self._encode(unseen)
        if chunk.steps["is_outlived"][-1]:
            self._fallen.setdefault(chunk.steps["squad"][-1], []).append(chunk)
        else:
            self._add_fallen(np.unique(chunk.steps["squad"]) if self._fallen else ())
            super().add(chunk)

    def _add_fallen(self, squads: Iterable[float]) -> None:
        for squad in squads:
            for chunk in self._fallen.pop(squad, ()):
                super().add(chunk)

    def batches(self) -> Iterator[Batch]:
        self._add_fallen(sorted(self._overdue))  # A reset of the game may have cut their survivors off.
        self._overdue = set(self._fallen)
        return super().batches()

    def forget_policy(self) -> None:
        self._fallen.clear()
        super().forget_policy()

    @torch.no_grad()
    def _encode(self, mates: list[Mate]) -> None:
        """Is done once for all of the group. So the critic's gradient reaches its trunk through the agent alone."""
        actions, per_pass = self.graph.policy.actions, self.rollout.rows_per_pass
        for some in (mates[first : first + per_pass] for first in range(0, len(mates), per_pass)):
            frames = [to_tensor(np.array(each)) for each in zip(*(mate.observations for mate in some))]
            chosen = np.array([mate.discrete for mate in some], int).T
            one_hots = [np.eye(size)[choices] for size, choices in zip(actions.branches, chosen)]
            seen = (self.graph.trunk or self.graph.encoder)(frames).cpu().numpy()
            columns = np.ones((len(some), 1)), seen, [mate.continuous for mate in some]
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
