"""All of one run's shapers, as the optimizer, the policy and the log see them."""

from collections.abc import Callable, Sequence

import numpy as np

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.shaping.shaper import Shaper

TUNINGS_PER_ROUND = 4


class Shaping:
    def __init__(self, shapers: Sequence[Shaper] = (), steps_per_round: Callable[[], int] = lambda: 0) -> None:
        """`steps_per_round` gives the play that the algorithm gathers before its policy changes."""
        self.shapers, self._steps_per_round = shapers, steps_per_round
        self.is_active = False  # whether the policy learns. Until then, it plays as its source did.
        self.agents = 1  # the most that have played at one time
        self._untuned = 0

    def follow(self, policy_learns: bool, is_trained: bool) -> None:
        for shaper in self.shapers if policy_learns and not self.is_active else ():
            shaper.start(is_trained)
        self.is_active = policy_learns

    @property
    def penalised(self) -> list[Shaper]:
        return [each for each in self.shapers if each.has_penalty and self.is_active]

    @property
    def columns(self) -> list[str]:
        """The columns of a chunk that the shapers learn from, besides the usual ones."""
        return [name for shaper in self.shapers for name in shaper.columns]

    def acting_inputs(self, agents: Sequence[str]) -> dict[str, np.ndarray]:
        inputs = {}
        for shaper in self.shapers if self.is_active else ():
            inputs.update(shaper.acting_inputs(agents))
        return inputs

    def end_episode(self, agent: str) -> None:
        for shaper in self.shapers:
            shaper.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        for shaper in self.shapers:
            shaper.observe(chunk, self.agents)
        self._untuned += len(chunk)
        steps_per_round = max(budgets.SCORE_ROUND.steps(self.agents), self._steps_per_round())
        if TUNINGS_PER_ROUND * self._untuned >= steps_per_round:
            for shaper in self.shapers:
                shaper.tune(self.is_active * self._untuned / steps_per_round)
            self._untuned = 0

    @property
    def is_met(self) -> bool:
        return all(each.is_met for each in self.shapers)

    @property
    def findings(self) -> list[str]:
        return [line for each in self.shapers for line in each.findings]

    @property
    def curves(self) -> dict[str, float]:
        return {name: value for each in self.shapers for name, value in each.curves.items()}

    def state(self) -> dict[str, Tensors]:
        return {_part(each): state for each in self.shapers if (state := each.state())}

    def restore(self, checkpoint: Checkpoint) -> None:
        for shaper in self.shapers:
            if checkpoint.has(_part(shaper)):
                shaper.restore(checkpoint.read(_part(shaper)))


def _part(shaper: Shaper) -> str:
    return f"shaping_{shaper.key}"
