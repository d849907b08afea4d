"""What all the stages of a run share. A new plan makes a new run, with networks of its own."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.recent import RecentPlay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.scoring.model_error import ModelErrorTracker
from mlagents_transfer.storage.locate import Source
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.guarding.guard import Guard
from mlagents_transfer.transfer.learner import Learner
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.planning.plan import Plan
from mlagents_transfer.transfer.probe import Probe
from mlagents_transfer.transfer.saved_play import SavedPlay
from mlagents_transfer.transfer.weights.replay_graft import LEAST_TODAY, OldReplay

logger = get_logger(__name__)


@dataclass(frozen=True)
class Origin:
    """The source, as a method's first stage needs it."""

    model: Graph | OnnxSource
    play: SavedPlay | None = None


@dataclass
class Sources:
    """The old models that `transfer_from` lists, by the names that it gives them."""

    listed: Mapping[str, Source]
    teachers: dict[str, Callable[[Recording], Teacher]] = field(default_factory=dict)  # for those that can play
    need_survey: bool = False  # whether only random play can tell how to match one of them
    best: str = ""  # The rest is what their play-off has found.
    ensemble: Teacher | None = None
    lessons: list[Chunk] = field(default_factory=list)  # the ensemble's own play


@dataclass(frozen=True)
class LostSource:
    """A source that has lost much of its score in today's game, but still beats random play."""

    graph: Graph
    age: int


@dataclass
class Run:
    behavior: str
    game_sensors: GameSensors
    plan: Plan
    graph: Graph
    method: type[Method]
    probe: Probe
    rng: np.random.Generator
    optimizer: Learner
    goes_by_score: bool  # False where the score says nothing of skill, as under self-play
    plays_itself: bool  # under self-play, where only a score against a fixed opponent does
    recent: RecentPlay
    model_error: ModelErrorTracker
    evaluator: Evaluator = field(default_factory=Evaluator)
    shaping: Mapping[str, Any] = field(default_factory=dict)  # the config's keys that shape the agent's play

    run_uuid: str = field(default_factory=lambda: str(uuid.uuid4()))
    steps: int = 0
    curves: dict[str, float] = field(default_factory=dict)  # metrics, until the trainer takes them
    source: dict[str, Any] | None = None  # as the manifest gives it
    action_map: Any = None  # as it was when the run began

    sources: Sources | None = None  # while they play for their place, and until their ensemble begins to teach
    origin: Origin | None = None  # until the first stage has begun
    lost: LostSource | None = None  # the same, in a run that starts afresh in its place
    check: ColumnCheck | None = None  # until the first observations have been held against the source's
    recording: Recording | None = None  # during a survey, and until the first observations have been checked
    announce: Callable[[], None] | None = None  # prints the plan, which waits until the game's data have confirmed it
    old_replay: OldReplay | None = None  # until there is enough of today's play to graft it
    guard: Guard | None = None  # until it has given its verdict
    teacher: Teacher | None = None  # It labels each step, until kickstarting ends.
    rival: Teacher | None = None  # the source as an opponent in self-play, if its sensors are at hand

    inherited_steps: int = 0  # that its sources had trained for. It is 0 unless the policy has their skill.
    reshaped_at: int | None = None  # the step since which a skilled agent has learnt under other `shaping` than it had

    @property
    def is_checked(self) -> bool:
        """Until the game's data have confirmed the plan, nothing is trained or saved."""
        return self.recording is None

    @property
    def trades_score(self) -> bool:
        """Whether a fall of the score may be the price of what the user asked for."""
        return self.reshaped_at is not None

    def note_shaping_of(self, saved: Mapping[str, Any]) -> None:
        """`saved` is the `transfer` of the manifest that this run goes on from."""
        if self.shaping and self.shaping != saved.get("shaping"):
            self.reshaped_at = self.steps

    def observe(self, chunk: Chunk) -> None:
        self.steps += len(chunk)
        self.evaluator.observe(chunk)
        self.probe.observe(chunk)
        self.recent.observe(chunk)
        if self.model_error.observe(chunk) and self.model_error.error is not None:
            self.curves["model_error"] = self.model_error.error

    def graft_replay(self) -> None:
        """The source's rewards are no longer learnt from once the guard doubts that they still hold."""
        algorithm, doubts = self.optimizer.algorithm, self.guard is not None and self.guard.has_doubts
        if (replay := algorithm.replayed) is None:
            return
        if doubts:
            self.old_replay = None
            replay.forget_inherited()
        if self.old_replay is not None and self.is_checked and replay.steps >= LEAST_TODAY:
            if rows := self.old_replay.grafted(replay.state(), self.rng):
                algorithm.inherit_replay(rows)
            self.old_replay = None

    def take_over(self, earlier: "Run") -> None:
        """Goes on from the run that played before the plan was settled, or before the guard's verdict."""
        self.steps = earlier.steps
        if earlier.sources is not None and self.inherited_steps:  # Their play-off must not count towards its age.
            self.inherited_steps = max(self.inherited_steps - earlier.steps, 1)
        if not self.plays_itself:  # Otherwise, that random play was against another opponent.
            self.evaluator.take_random_play(earlier.evaluator)
        self.probe.restore(earlier.probe.experience.state())

    def say(self, news: str, warning: bool = False) -> None:
        (logger.warning if warning else logger.info)(f"{self.behavior}, step {self.steps}: {news}")
