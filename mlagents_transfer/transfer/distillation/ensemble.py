"""Several old models as one teacher. At each step, the one that has scored best from such states gives the label.

A blend of their actions would be none of theirs. This is the max-aggregation of Cheng et al. (2020).
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.objectives.ppo import advantages
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.checkpoint import within
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.matching.actions import ActionChanges, match_actions

SWEEPS, UPDATES_PER_SWEEP, BATCH, RATE, LAMBDA = 6, 40, 64, 3e-3, 0.97


class Ensemble(Teacher):
    def __init__(self, members: Sequence[Teacher], student: Blueprint, kept: Sequence[int]) -> None:
        """`kept` says which of the game's sensors are the student's."""
        super().__init__(members[0].source, members[0].feeds, members[0].actions)
        self._members, self._student, self._kept = members, student, kept
        plain = {"squash": "none", "use_var_encoder": False, "goal_conditioning_type": "none"}
        sizes = replace(student.sizes, feature_size=len(members), encoder_layers=1, normalize=True, **plain)  # type: ignore[arg-type]
        self._values = Encoder(replace(student, sizes=sizes))  # each member's return
        self.steps_taught = np.zeros(len(members))

    def fit(self, plays: Sequence[Rollout], gamma: float, rng: np.random.Generator) -> Iterator[None]:
        """Learns each member's λ-returns from its own play. It yields after each update, for the game to go on."""
        for frames in (frames for play in plays for frames in play.all_observations()):
            self._values.record([each.numpy(force=True) for each in frames])
        self._values.refresh()
        adam = torch.optim.Adam(self._values.parameters(), RATE)
        steps = [np.flatnonzero(play["next"] != NO_ROW) for play in plays]
        unit = np.concatenate([_returns(play, np.zeros(play.rows), gamma) for play in plays]).std() + 1e-8
        for _ in range(SWEEPS):
            with torch.no_grad():
                values = [torch.cat(list(map(self._values, play.all_observations()))) for play in plays]
            returns = [
                _returns(play, unit * each[:, index].numpy(force=True), gamma) / unit
                for index, (play, each) in enumerate(zip(plays, values))
            ]
            for _ in range(UPDATES_PER_SWEEP):
                adam.zero_grad()
                for index, play in enumerate(plays):
                    rows = rng.choice(steps[index], BATCH)
                    miss = self._values(play.observations(rows))[:, index] - to_tensor(returns[index][rows])
                    miss.square().mean().backward()
                adam.step()
                yield

    def share_latent_with(self, student: Blueprint) -> None:
        """Does nothing, since each member's latent means something else."""

    def label(self, agents: Sequence[str], observations: list[np.ndarray], allowed: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            best = (
                self._values([to_tensor(observations[index]) for index in self._kept]).argmax(dim=1).numpy(force=True)
            )
        self.steps_taught += np.bincount(best, minlength=len(self._members))
        return np.stack([each.label(agents, observations, allowed) for each in self._members])[best, range(len(best))]

    def end_episode(self, agent: str) -> None:
        for each in self._members:
            each.end_episode(agent)

    def state(self) -> dict[str, Any]:
        members = [
            {**each.state(), "old": asdict(replace(each.actions.old, actuators=())), "map": each.actions.as_map}
            for each in self._members
        ]
        return {"members": members, "blueprint": self._student.to_json(), "kept": list(self._kept)}

    def tensors(self) -> dict[str, Tensor]:
        parts = {
            "values": self._values.state_dict(),
            **{str(at): each.tensors() for at, each in enumerate(self._members)},
        }
        return {f"{prefix}/{name}": each for prefix, part in parts.items() for name, each in part.items()}

    @staticmethod
    def restore(state: dict[str, Any], tensors: dict[str, Tensor], actions: ActionChanges) -> Teacher:
        """Reads back a lone teacher too."""
        if "members" not in state:
            return Teacher.restore(state, tensors, actions)
        members = [
            Teacher.restore(
                each,
                within(tensors, f"{index}/"),
                match_actions(Actions.from_json(each["old"]), actions.new, each["map"]),
            )
            for index, each in enumerate(state["members"])
        ]
        ensemble = Ensemble(members, Blueprint.from_json(state["blueprint"]), state["kept"])
        ensemble._values.load_state_dict(within(tensors, "values/"))
        return ensemble


def _returns(play: Rollout, values: np.ndarray, gamma: float) -> np.ndarray:
    chains = play["next"], play["terminal"], np.zeros(play.rows, bool)
    return (values + advantages(play["reward"], values, *chains, gamma, LAMBDA)).astype(np.float32)
