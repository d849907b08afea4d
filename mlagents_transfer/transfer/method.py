"""What a transfer method is. It knows nothing of the algorithm that trains beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.recent import RecentPlay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.evaluation.evaluator import Evaluator
from mlagents_transfer.transfer.evaluation.model_error import ModelErrorTracker
from mlagents_transfer.transfer.evaluation.source_scores import SourceScores
from mlagents_transfer.transfer.guard import Guard, Outcome, Verdict
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.probe import Probe

ACTING_PARTS = {"encoder", "policy", "entropy"}


@dataclass
class Decisions:
    """The policy's answer to the agents that asked. A method may overwrite rows, and marks them in `actor`."""

    agents: Sequence[str]
    observations: list[np.ndarray]  # all that the game sent, a teacher's sensors included
    allowed: np.ndarray
    continuous: np.ndarray  # as the game gets it
    discrete: np.ndarray
    actor: np.ndarray
    label: np.ndarray  # `label_size` numbers of the method's own, which come back with the step in a chunk


class Method:
    """As it stands, a fresh start. The class attributes shape the plan; the hooks run beside training."""

    summary: ClassVar[str] = "a fresh start"
    automatic: ClassVar[bool] = False  # whether `auto` may pick it
    needs: ClassVar[tuple[str, ...]] = ()  # parts without which it is pointless
    loads: ClassVar[tuple[str, ...]] = ()  # groups, where load_* is unset
    freezes: ClassVar[tuple[str, ...]] = ()  # groups, where train_* is unset
    attaches_model: ClassVar[bool] = False  # whether the forward and reward losses move the encoder
    teaches: ClassVar[bool] = False  # whether the source plays: it then needs its sensors, and none of its parts
    fits: ClassVar[bool] = False  # whether it finds the source's latent without its sensors

    behavior = ""
    label_size = 0
    goes_by_score = True  # False where the score says nothing of skill, as under self-play

    def __init__(
        self, graph: Graph, trainable: frozenset[str], probe: Probe, check: ColumnCheck | None, seed: int
    ) -> None:
        self.graph = graph
        self.trainable = trainable
        self.probe = probe
        self.recent = RecentPlay(graph.blueprint.spec, graph.blueprint.sizes.memory_size)
        self.steps = 0
        self.curves: dict[str, float] = {}  # by their TensorBoard names, until the trainer takes them
        self.foresight = ModelErrorTracker(graph)
        self.evaluator = Evaluator()
        self.guard: Guard | None = None  # until it has given its verdict
        self.verdict: Verdict | None = None  # until the trainer takes it
        self.is_released = False  # by the guard: the source's policy is worth no anchor
        self.check = check
        self.recording = None if check is None else check.recording
        self._rng = np.random.default_rng([seed, 2])

    @property
    def is_checked(self) -> bool:
        """Until then, nothing is trained or saved."""
        return self.check is None

    @property
    def is_worth_saving(self) -> bool:
        """The run is saved at the moment when this becomes true: the agent has what the source could give."""
        return self.is_checked

    @property
    def is_teaching(self) -> bool:
        """While it is, the policy is the method's to change."""
        return False

    @property
    def source_actor(self) -> Actor:
        """Who shows the source's skill now."""
        return Actor.POLICY

    @property
    def is_fitting(self) -> bool:
        """While it is, the encoder is the method's to change."""
        return False

    @property
    def wants_random_play(self) -> bool:
        """From every agent, now."""
        return False

    @property
    def is_skilled(self) -> bool:
        """Whether the warm-up ends with a policy that is worth an anchor."""
        return False

    @property
    def warms_up(self) -> bool:
        """While it does, the algorithm fits its critic and the world model, and leaves the policy alone."""
        return self.is_teaching

    @property
    def warms_up_on_policy(self) -> bool:
        """Whether the newest play of the warm-up is that of the policy with which it ends."""
        return False

    def take_over(self, earlier: "Method") -> None:
        """From the method that played before the plan was settled, or before the guard's verdict."""
        self.steps, self.evaluator = earlier.steps, earlier.evaluator.with_random_play_alone()
        self.probe.restore(earlier.probe.experience.state())

    def act(self, decisions: Decisions) -> None:
        if self.wants_random_play:
            self._play_at_random(decisions, self.probe.choose_all(decisions.agents), Actor.PROBE)
        elif self.guard is not None and self.guard.wants_random_play:
            self._play_at_random(decisions, self.probe.choose_episodes(decisions.agents, self.evaluator), Actor.PROBE)
        elif not self.probe.is_whole:
            self._play_at_random(decisions, self.probe.choose(decisions.agents), Actor.PROBE)
        elif self.guard is not None:
            self.probe.note_playing(decisions.agents)
        self._record(decisions)

    def _play_at_random(self, decisions: Decisions, rows: np.ndarray, actor: Actor) -> None:
        decisions.actor[rows] = actor
        decisions.continuous[rows] = self._rng.uniform(-1, 1, decisions.continuous[rows].shape)
        decisions.discrete[rows] = self.graph.blueprint.spec.actions.random_choices(decisions.allowed[rows], self._rng)

    def _record(self, decisions: Decisions) -> None:
        if self.recording is not None:
            self.recording.observe(decisions.observations)
            self.recording.note_actions(decisions.agents, decisions.continuous, decisions.discrete)

    def end_episode(self, agent: str) -> None:
        self.probe.end_episode(agent)
        if self.recording is not None:
            self.recording.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        self.steps += len(chunk)
        self.evaluator.observe(chunk)
        self.probe.observe(chunk)
        self.recent.observe(chunk)
        if self.foresight.observe(chunk) and self.foresight.error is not None:
            self.curves["Model/Multi-step Error"] = self.foresight.error
        if self.guard is not None:
            self.guard.observe(chunk, self.source_actor)

    def update(self, final: bool = False) -> None:
        """The method's own work, between two of the game's steps. `final`: no more experience will come."""
        if self.check is not None and (final or self.check.is_due):
            self.check.conclude()
            self.check = self.recording = None
        if self.guard is not None and self.is_checked and not final and (verdict := self.guard.verdict(self.evaluator)):
            self.guard, self.verdict = self.guard if verdict.outcome == Outcome.WAIT else None, verdict

    def may_train(self) -> frozenset[str]:
        """The parts that the algorithm may change now."""
        return self.trainable if self.is_checked else frozenset()

    def state(self) -> dict[str, Any]:
        """What resuming needs, as JSON."""
        return {
            "steps": self.steps,
            "guard": self.guard and self.guard.state(),
            "released": self.is_released,
            "foresight": self.foresight.sums.tolist(),
        }

    def parts(self) -> dict[str, dict[str, Tensor]]:
        """What resuming needs, as tensors."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self.is_released = state["steps"], state.get("released", False)
        self.foresight.sums = np.array(state.get("foresight", self.foresight.sums))
        if (guard := state.get("guard")) and self.goes_by_score:  # it watches anew, and by the score alone
            self.guard = Guard(self.graph, self.probe.experience, SourceScores.from_json(guard["record"]), None)
