"""A transfer's whole life. The controller owns a behaviour's run and its stage, and alone changes either.

1. Match. The planner finds which old sensors and actions the new ones are. Where the game's names leave that open, or
   the first observations or the score contradict it, the run waits for a search, in which play picks the map.
2. Graft. The builder moves all that fits into new networks. If that is everything, the run goes on as a resume would.
3. Kickstart. If not, a student is fitted to a teacher, who reads the old sensors or what `align` has recovered of them.
   Ordinary training then imitates that teacher for as long as the agent scores less.
4. Play-off. The guard holds the agent against random play. If the skill is lost, a run with fresh weights takes over,
   and is kickstarted by whatever is left.

Where there are several sources, a play-off first picks the best one, or their ensemble, which goes straight to step 3.
"""

import contextlib
import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring.turns import Shares, Turns
from mlagents_transfer.spec import Sensor
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.transfer import saving
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.guarding.guard import Outcome, Verdict
from mlagents_transfer.transfer.planning.planner import Planner, Start
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import LostSource, Run
from mlagents_transfer.transfer.search import MapSearch
from mlagents_transfer.transfer.stages.stage import Stage
from mlagents_transfer.transfer.stages.table import STAGES
from mlagents_transfer.transfer.weights.graft import graft_trunk


class TransferController:
    run: Run  # These two exist after `start` or `resume`.
    stage: Stage

    def __init__(self, builder: RunBuilder) -> None:
        self.builder = builder
        self.has_settled_plan = False  # After that, the game's data can no longer get the run refused.
        self.frozen_share = 0.0  # of the steps, for a frozen model whose score is being measured
        self.is_resting = False  # If set, nothing learns or changes any more, and the stage's players sit out.
        self._turns = Turns()
        self._playing: set[str] = set()  # Agents may decide at different times, so no one message need hold them all.
        self._planner = Planner(builder, None, self._playing)

    def start(self, source: Start) -> None:
        self._planner = Planner(self.builder, source, self._playing)
        self._begin(self._planner.first_run())

    def resume(self, checkpoint: Checkpoint) -> None:
        self.run, self.stage = saving.restore(self.builder, checkpoint)
        self.has_settled_plan = True
        self.apply_mode()

    def manifest(self, step: int, score: float | None, lesson: dict[str, int]) -> Manifest:
        return saving.manifest(self.stage, self.builder.trainer_type, step, score, lesson)

    def parts(self) -> dict[str, Tensors]:
        return saving.parts(self.stage)

    # What the policy asks at each of the game's steps

    @property
    def label_size(self) -> int:
        return self.run.teacher.label_size if self.run.teacher else 0

    @property
    def _search(self) -> MapSearch | None:
        return None if self.is_resting else self._planner.search

    @property
    def is_searching(self) -> bool:
        return self._search is not None

    @property
    def shares(self) -> Shares:
        """Says who plays besides the policy and a frozen model."""
        return {} if self.is_resting else self._search.shares if self._search else self.stage.shares()

    def act(self, decisions: Decisions) -> None:
        run = self.run
        self._playing.update(decisions.agents)
        run.evaluator.note_agents(len(self._playing))
        frozen: Shares = {} if self._search else {Actor.FROZEN: self.frozen_share}
        decisions.actor[:] = self._turns.choose(decisions.squads, {**self.shares, **frozen}, run.evaluator.is_endless)
        if (at_random := np.flatnonzero((decisions.actor == Actor.PROBE) | (decisions.actor == Actor.SURVEY))).size:
            decisions.play_at_random(at_random, run.graph, run.rng)
            run.probe.played += np.count_nonzero(decisions.actor == Actor.PROBE)
        if run.teacher is not None:
            labels = run.teacher.label(decisions.agents, decisions.observations, decisions.allowed)
            decisions.label[:, : labels.shape[1]] = labels
            decisions.play_by(labels, decisions.actor == Actor.TEACHER, run.graph, run.rng)
        (self._search or self.stage).act(decisions)
        if run.recording is not None:
            run.recording.observe(decisions.observations)
            run.recording.note_actions(decisions.agents, decisions.continuous, decisions.discrete)

    def end_episode(self, agent: str) -> None:
        self._playing.discard(agent)
        run = self.run
        for listener in (run.recording, run.teacher, run.rival, self._search, self.stage):
            if listener is not None:
                listener.end_episode(agent)

    def end_turns(self, squads: Iterable[str]) -> None:
        for squad in squads:
            self._turns.end(squad)

    def cut_turns_short(self) -> None:
        self._turns.cut_short()

    # What the trainer tells it between those steps

    def observe(self, chunk: Chunk) -> None:
        self.run.observe(chunk)
        self.stage.observe(chunk)

    @property
    def needs_teacher_sensors(self) -> bool:
        return not self.has_settled_plan or self.stage.name == "distillation"

    def do_without(self, gone: Sequence[Sensor]) -> None:
        """Goes on without sensors that were only for training. An old model cannot stay an opponent without its own."""
        run = self.run
        run.say(f"it goes on without {' and '.join(map(str, gone))}, which the agent itself never read.")
        if set(gone).intersection(run.graph.blueprint.privileged):
            graft_trunk(copy.deepcopy(run.graph), run.graph, gone=gone)
        if run.method.teaches and not set(gone).isdisjoint(run.game_sensors.teacher_sensors):
            run.teacher = run.teacher if run.teacher and run.teacher.is_copy else None
            if run.rival is not None:
                run.rival = run.guard = None

    def advance(self, final: bool = False) -> None:
        """Lets the stage work, and moves on where it is done. With `final`, no more experience will come."""
        if self.is_resting and not final:
            return
        while self._advance_search(final) if self._planner.search else self._advance_run(final):
            pass
        self.has_settled_plan |= self.run.is_checked
        self._judge_source(final)
        self.run.graft_replay()
        self.apply_mode()

    def apply_mode(self) -> None:
        mode = self.stage.mode()
        self.run.optimizer.set_mode(replace(mode, learning=frozenset()) if self.is_resting or self._search else mode)

    def _advance_search(self, final: bool) -> bool:
        """Returns whether it has ended."""
        run, search = self.run, self._planner.search
        if search is None or (finding := search.advance(final)) is None:
            return False
        if successor := self._planner.conclude(run, finding, final):
            successor.run_uuid = run.run_uuid
            self._begin(successor, run)
        return True

    def _advance_run(self, final: bool) -> bool:
        return self._check_sensors(final) or self._advance_stage(final)

    def _check_sensors(self, final: bool) -> bool:
        """Returns whether the first observations were so unlike the source's that a search has begun."""
        run, check = self.run, self.run.check
        if check is None or not (final or check.is_due):
            return False
        if not final and self._planner.search_if_suspicious(run, check):
            return True
        self.announce()
        check.conclude()
        run.check = run.recording = None
        return False

    def _advance_stage(self, final: bool) -> bool:
        """Returns whether another stage or a search has begun."""
        run, stages = self.run, self.run.method.stages
        if not self.stage.advance(final):
            return False
        if later := stages[stages.index(self.stage.name) + 1 :]:
            self._enter(later[0])
            return True
        if planned := self._planner.planned():  # Only a stand-in ends without a stage to follow it.
            self._begin(planned, run)
        else:
            self._planner.ask_the_game(run)
        return True

    def _judge_source(self, final: bool) -> None:
        run = self.run
        if run.trades_score and "policy" in self.stage.mode().learning:
            run.guard = None
        if run.guard is None or final or not run.is_checked or self.stage.trains_policy_itself or self._search:
            return
        verdict = run.guard.verdict()
        if (run.guard.has_lost_score and self._planner.search_for_lost_score(run)) or verdict is None:
            return
        if verdict.outcome != Outcome.WAIT:
            run.guard = None
        if verdict.has_other_scale:
            run.probe.inherited = None
        if verdict.outcome == Outcome.LOST:
            self._replace_source(verdict)
        elif verdict.why:
            run.say(f"{verdict.why}. The old model is kept.")

    def _replace_source(self, verdict: Verdict) -> None:
        run = self.run
        if key := self.builder.request.key_that_keeps_policy:
            advice = f"The old model seems to hurt, but stays, since the config has `{key}`. Remove that."
            run.say(f"{verdict.why}. {advice}", warning=True)
            return
        successor, fate = self._successor(verdict)
        run.say(f"{verdict.why}. {fate}", warning=True)
        successor.run_uuid = run.run_uuid
        successor.optimizer.algorithm.take_over(run.optimizer.algorithm)
        self._begin(successor, run)

    def _successor(self, verdict: Verdict) -> tuple[Run, str]:
        run, source = self.run, self._planner.checkpoint
        if verdict.may_misread and source is not None:
            with contextlib.suppress(Refusal):  # for example, if the source saved no random play
                fate = "Values may have been reordered or rescaled, so `align` takes over."
                return self.builder.realigned(source, run.action_map), fate
        successor = self.builder.without_source(run)
        fate = "The old model is dropped, and the agent starts afresh."
        if verdict.beats_random:
            successor.lost = LostSource(run.graph, run.inherited_steps)
            fate += " It imitates the old model, which also stays the one to ship, until it has that score."
        if kept := sorted(successor.plan.loaded):
            fate += f" The config keeps these parts: {', '.join(kept)}."
        return successor, fate

    def _begin(self, run: Run, earlier: Run | None = None) -> None:
        if earlier is not None:
            run.take_over(earlier)
        self.run = run
        if run.is_checked or not self.builder.trains:
            self.announce()
        self._enter(run.method.stages[0])
        run.origin = run.lost = None  # A source's saved play can take hundreds of megabytes.
        run.optimizer.algorithm.start_parts(run.plan.trainable - run.plan.loaded)

    def announce(self) -> None:
        """Prints the plan, unless that has been done."""
        if self.run.announce is not None:
            self.run.announce()
        self.run.announce = None

    def _enter(self, name: str) -> None:
        self.stage = STAGES[name](self.run)
        self.stage.begin()
        if self.run.guard is not None:
            self.run.guard.play_off.restart()
        self.apply_mode()
