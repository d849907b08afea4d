"""The total of a whole episode, however long that is. The Evaluator takes a long episode to be endless."""

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.score import Basis, Score

BLOCK = 1000  # decisions


class EpisodeTotals:
    """Gives an Evaluator a block of decisions as one step, so its episodes may be a thousand times as long."""

    def __init__(self) -> None:
        self._evaluator = Evaluator()
        self._open: dict[str, tuple[float, bool]] = {}  # by agent: its block's sum, and if the policy alone played it

    def note(self, chunk: Chunk, amounts: np.ndarray, agents: int) -> None:
        earlier = self._open.pop(chunk.agent, None)
        total, is_own = earlier if earlier and chunk.start else (0.0, True)
        total, is_own = total + float(amounts.sum()), is_own and bool((chunk.steps["actor"] == Actor.POLICY).all())
        if chunk.ended or (chunk.start + len(chunk)) // BLOCK > chunk.start // BLOCK:
            step = {"reward": total, "actor": Actor.POLICY if is_own else Actor.PERTURBED, "terminal": False}
            steps = {name: np.array([each]) for name, each in step.items()}
            self._evaluator.note_agents(agents)
            self._evaluator.observe(Chunk(chunk.agent, chunk.episode, chunk.start // BLOCK, [], steps, chunk.ended))
        else:
            self._open[chunk.agent] = total, is_own

    def total(self) -> Score | None:
        """It is whole only once episodes have ended."""
        evaluator = self._evaluator
        score = evaluator.current(Actor.POLICY, evaluator.steps[Actor.POLICY] - evaluator.agents)
        return None if score is None or score.basis == Basis.RATE else score
