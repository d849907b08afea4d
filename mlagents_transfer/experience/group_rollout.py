"""A rollout that also holds each step's team-mates."""

from typing import NamedTuple

import numpy as np

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import AgentSpec

_COLUMNS = {"squad": int, "moment": int, "group_reward": np.float32, "mates_reward": np.float32, "is_outlived": bool}


class Chains(NamedTuple):
    rewards: np.ndarray
    links: np.ndarray
    terminal: np.ndarray


class GroupRollout(Rollout):
    """A team-mate is stored as its latent and its action, so a large group costs little memory even with cameras."""

    def __init__(self, spec: AgentSpec, memory_size: int, capacity: int, feature_size: int) -> None:
        super().__init__(spec, memory_size, capacity)
        self.data.update({name: np.zeros(capacity, kind) for name, kind in _COLUMNS.items()})
        self._steps += _COLUMNS
        self.data["mates"] = np.zeros((capacity, 1, mate_size(spec, feature_size)), np.float32)

    def add(self, chunk: Chunk) -> np.ndarray:
        """The chunk's team-mates must have their `features`."""
        steps = super().add(chunk)
        by_frame, stored = chunk.mates_by_frame, self.data["mates"]
        counts = np.array(list(map(len, by_frame)))
        if (lacking := counts.max() - stored.shape[1]) > 0:
            stored = self.data["mates"] = np.pad(stored, [(0, 0), (0, lacking), (0, 0)])
        frames = np.zeros((len(by_frame), *stored.shape[1:]), np.float32)
        if counts.any():
            frames[np.arange(stored.shape[1]) < counts[:, None]] = [each.features for some in by_frame for each in some]
        stored[np.append(steps, self.data["next"][steps[-1]])] = frames
        return steps

    def chains_of_credit(self) -> Chains:
        """Returns the steps as the group's return sees them. An agent is paid its team-mates' own rewards too.

        The last step of an agent that its group outlives leads on to a survivor's next frame, so that its return holds
        what the group really goes on to earn. Where the rollout has no such frame, it is bootstrapped from its own.
        """
        links, moments, is_outlived = self["next"], self["moment"], self["is_outlived"] & (self["next"] != NO_ROW)
        chains = Chains(self["reward"] + self["mates_reward"], links.copy(), self["terminal"] & ~is_outlived)
        until = np.where(links[links] == NO_ROW, np.inf, moments[links])
        for row in np.flatnonzero(is_outlived):
            spans_death = (moments <= moments[row]) & (moments[row] < until) & (links > links[row])
            for heir in np.flatnonzero(spans_death & (self["squad"] == self["squad"][row]) & ~is_outlived)[:1]:
                chains.links[row], chains.terminal[row] = links[heir], self["terminal"][heir]
                chains.rewards[row] += self["group_reward"][heir] - self["group_reward"][row]
        return chains


def mate_size(spec: AgentSpec, feature_size: int) -> int:
    return 1 + feature_size + spec.actions.continuous + spec.actions.options
