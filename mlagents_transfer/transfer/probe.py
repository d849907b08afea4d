"""Collects the random play that is saved with every checkpoint, as a baseline for scores and for aligning encoders."""

import torch
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.frame_blocks import needs_blocks

DEFAULT_STEPS = 3000
LEAST_USEFUL_STEPS = 600  # for the survey and `align` of a later transfer
EARLY_SHARE, LATE_SHARE = 1 / 8, 1 / 50  # of a skilled agent's steps, before and after it has that many


def probe_steps(asked: int | None, max_steps: int) -> int:
    return min(DEFAULT_STEPS, max_steps // 20) if asked is None else asked


class Probe:
    def __init__(self, graph: Graph, asked: int | None, max_steps: int, trickles: bool) -> None:
        """`asked` is the config's `probe_steps`. If it `trickles`, it is gathered on the side, and not first."""
        self.least_steps, self._steps = asked or 0, probe_steps(asked, max_steps)
        self.most_steps = max(self._steps, DEFAULT_STEPS)  # It also keeps the random play of others, up to this.
        blueprint, self.trickles = graph.blueprint, trickles
        self.experience = Rollout(blueprint.spec, blueprint.sizes.memory_size, capacity=self._steps + self._steps // 4)
        self.inherited: Rollout | None = None  # the source's, where the sensors and actions are still the same
        self.played = 0  # Its steps arrive later.

    @property
    def share(self) -> float:
        """Of the game's steps, for random play."""
        if self.played >= self._steps:
            return 0.0
        held = max(self.played, self.inherited.steps if self.inherited else 0)
        return (EARLY_SHARE if held < LEAST_USEFUL_STEPS else LATE_SHARE) if self.trickles else 1.0

    def observe(self, chunk: Chunk) -> None:
        for stretch in chunk.played_by(Actor.PROBE):
            if self.experience.steps < self.most_steps:
                self.experience.add(stretch)
        for stretch in chunk.played_by(Actor.SURVEY):
            if self.played < self._steps:
                self.experience.add(stretch)
                self.played += len(stretch)
        self._let_go_of_inherited()

    def _let_go_of_inherited(self) -> None:
        """A camera's can take hundreds of megabytes, so it is kept only for as long as a save would need it."""
        if self.inherited is not None and 2 * self.experience.steps >= self.inherited.steps:
            self.inherited = None

    @torch.no_grad()
    def state(self, encoder: Encoder) -> dict[str, Tensor]:
        """Returns the play with its latents. Those are left out if encoding so many frames would stall the game.

        A run that has gathered far less than its source hands the source's on, or a later `align` would lack it.
        """
        self._let_go_of_inherited()
        play = self.experience if self.inherited is None else self.inherited
        if needs_blocks(state := play.state()):
            return state
        latents = [encoder(observations) for observations in play.all_observations()]
        return {**state, "latent": torch.cat(latents) if latents else torch.zeros(0, 0)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.experience.restore(state)
        self.played = self.experience.steps
