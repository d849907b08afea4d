"""A rollout that also holds each step's team-mates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import AgentSpec, Sensor

_COLUMNS = {"squad": int, "moment": int, "group_reward": np.float32, "mates_reward": np.float32, "is_outlived": bool}


class Chains(NamedTuple):
    rewards: np.ndarray
    links: np.ndarray
    terminal: np.ndarray


class GroupRollout(Rollout):
    """A team-mate is stored as its features and its action, so a large group costs little memory even with cameras."""

    def __init__(
        self, spec: AgentSpec, memory_size: int, capacity: int, feature_size: int, privileged: Sequence[Sensor] = ()
    ) -> None:
        super().__init__(spec, memory_size, capacity, privileged)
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
        links, is_outlived = self["next"], self["is_outlived"] & (self["next"] != NO_ROW)
        chains = Chains(self["reward"] + self["mates_reward"], links.copy(), self["terminal"] & ~is_outlived)
        deaths, heirs = self._heirs(is_outlived)
        chains.links[deaths], chains.terminal[deaths] = links[heirs], self["terminal"][heirs]
        chains.rewards[deaths] += self["group_reward"][heirs] - self["group_reward"][deaths]
        return chains

    def _heirs(self, is_outlived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the deaths that have an heir, and for each the first survivor's step that was under way then."""
        links, span = self["next"], self["moment"].max(initial=0) + 1
        times = self["squad"] * span + self["moment"]  # On this axis, each squad's moments lie together.
        deaths = np.flatnonzero(is_outlived)
        deaths, steps = deaths[np.argsort(times[deaths])], np.flatnonzero((links != NO_ROW) & ~is_outlived)
        following = links[steps]
        until = self["squad"][steps] * span + np.where(links[following] == NO_ROW, span, self["moment"][following])
        first, stop = np.searchsorted(times[deaths], [times[steps], until])
        counts = np.maximum(stop - first, 0)
        spanned = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        candidates, heirs = np.repeat(steps, counts), np.full(len(deaths), self.rows)
        is_later = links[candidates] > links[deaths[spanned]]
        np.minimum.at(heirs, spanned[is_later], candidates[is_later])
        return deaths[heirs < self.rows], heirs[heirs < self.rows]


def mate_size(spec: AgentSpec, feature_size: int) -> int:
    return 1 + feature_size + spec.actions.continuous + spec.actions.options
