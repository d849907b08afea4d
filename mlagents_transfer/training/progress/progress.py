"""Follows one behaviour's run, and tells the user how it is going."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

from mlagents.trainers.settings import TrainerSettings

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring.budgets import LONGEST_EPISODE, RESHAPING
from mlagents_transfer.scoring.episode_totals import EpisodeTotals
from mlagents_transfer.scoring.play import RATE_HORIZON
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.host import launch, lessons
from mlagents_transfer.training.progress.best_by_score import BestByScore
from mlagents_transfer.training.progress.best_in_self_play import BestInSelfPlay
from mlagents_transfer.training.progress.best_model import BestModel
from mlagents_transfer.training.progress.contest import Contest, Entrant
from mlagents_transfer.training.progress.measures import measures
from mlagents_transfer.training.progress.old_model import OldModel
from mlagents_transfer.training.progress.stopping import Stopping
from mlagents_transfer.training.shaping.cost_limit import limits_of
from mlagents_transfer.training.shaping.shaping import Shaping
from mlagents_transfer.transfer.controller import TransferController

LAST_BOUT_LEAD = 2.2  # episodes before the end: one that may have just begun, one to play, and a margin
MOST_VALUES = 10_000  # of a stop_measure, in one round


class Progress:
    def __init__(self, controller: TransferController, settings: TrainerSettings, resumed: Manifest | None) -> None:
        step, options = resumed.step if resumed else 0, settings.hyperparameters
        self._controller, self._max_steps = controller, settings.max_steps
        self.last_step: int = settings.max_steps  # A rule that stops the run lowers it.
        spent = resumed.progress.get("spent", 0) if resumed else 0
        self.contest = Contest(controller, step, spent)
        kind = BestByScore if settings.self_play is None else BestInSelfPlay
        self.best: BestModel = kind(controller, self.contest, self.manifest_at)
        if options.cost_limit is not None and controller.builder.trains:
            self.best.cost_limits = limits_of(options.cost_limit, controller.run.game_sensors.cost_names)
        self.old_model = OldModel(controller, self.contest, is_resumed=resumed is not None)
        self.newest: Entrant | None = None  # from the final on
        measured = options.stop_measure and measures.listen(controller.run.behavior, options.stop_measure, MOST_VALUES)
        self._stopping = Stopping(options.stop_at_score, options.stop_after_plateau, options.endless_episodes, measured)
        keys = [key for key in ("stop_at_score", "cost_limit") if getattr(options, key) is not None]
        self._keys_per_episode = [] if options.endless_episodes else keys
        self._episodes, self._lessons, self._has_told_unit = EpisodeTotals(), lessons.current_lessons(), False
        self.why_stopped: str | None = None
        self._has_looked_ahead = False  # to whether a final will be of any use
        self._summarised = step, time.monotonic()

    def manifest_at(self, step: int, score: float | None = None) -> Manifest:
        manifest = self._controller.manifest(step, score, lessons.current_lessons())
        return replace(lessons.with_lesson_values(manifest), run_id=launch.run_folder().name)

    def observe(self, chunk: Chunk) -> None:
        if "stop_at_score" in self._keys_per_episode:
            self._episodes.note(chunk, chunk.steps["reward"], self._controller.run.evaluator.agents)

    def _per_episode(self, score: Score) -> Score | None:
        return self._episodes.total() if score.basis == Basis.RATE else None

    def _tell_unit(self) -> None:
        run = self._controller.run
        if run.evaluator.is_endless and self._keys_per_episode and not self._has_told_unit:
            self._has_told_unit = True
            run.say(
                f"an episode has lasted over {LONGEST_EPISODE:,} decisions, so the log now gives the score for "
                f"{RATE_HORIZON:,}. What you set in {' and '.join(self._keys_per_episode)} is still for a whole "
                f"episode. If episodes never end, set `endless_episodes: true` to make it for {RATE_HORIZON:,} too.",
                warning=True,
            )

    def update(self, step: int, shaping: Shaping) -> None:
        run, today = self._controller.run, lessons.current_lessons()
        self.old_model.update(is_new_lesson=today != self._lessons)
        if today != self._lessons:
            self._episodes, self._lessons = EpisodeTotals(), today
            if self.contest.is_final:  # What it has shown so far is of another lesson.
                self.best.update(step, today)
                self.newest = self.contest.begin_final(None)
        if self.contest.is_final:
            return
        self._tell_unit()
        has_settled = run.reshaped_at is None or run.steps - run.reshaped_at >= RESHAPING.steps(run.evaluator.agents)
        self.best.is_eligible = shaping.is_met and has_settled
        is_in_last_stage = self._controller.stage.name == run.method.stages[-1]
        if score := self.best.update(step, today):
            self._stopping.note_gain(self.best.gained_at)
            may_stop = is_in_last_stage and lessons.is_at_last_lesson() and self.best.is_eligible
            self.why_stopped = self._stopping.observe(step, score, may_stop, self._per_episode(score))
        length = RATE_HORIZON if run.evaluator.is_endless else self.best.episode_length
        if self.why_stopped:
            final = self.contest.final_steps(step, length) if length and not self.best.is_settled else 0
            is_useful = final and self.contest.would_show_whole_episodes(final)
            self.last_step = min(step + final, self._max_steps) if is_useful else step
        if length and is_in_last_stage and run.is_checked and step < self.last_step:
            self._measure(step, length)

    def _measure(self, step: int, episode_length: float) -> None:
        contest, best = self.contest, self.best
        final = 0 if best.is_settled else contest.final_steps(self.last_step, episode_length)
        one_episode_each = episode_length * self._controller.run.evaluator.agents
        is_near = self.last_step - contest.played(step) <= LAST_BOUT_LEAD * one_episode_each
        if 0 < final < one_episode_each and is_near and not (self._has_looked_ahead or self.why_stopped):
            self._has_looked_ahead = True
            if not contest.would_show_whole_episodes(final):
                return self._begin_last_bout(step, final, episode_length)
        if final and (self.why_stopped or contest.played(step) >= self.last_step - final):
            self._end_bout(step)
            self.newest = contest.begin_final(best.rival_in_final())
            best.begin_final(self.newest)
        elif contest.guest is not None:
            if contest.is_bout_over or contest.guest not in (best.rival, best.entrant, self.old_model.entrant):
                self._end_bout(step)
        elif not best.is_settled and (steps := contest.bout_steps(step, episode_length)):
            rival, source = best.rival, self.old_model.entrant
            wishes = {rival: steps} if rival and not contest.is_full(rival) else {}
            if source and not contest.is_full(source) and (wanted := self.old_model.steps_wanted(episode_length)):
                wishes[source] = min(wanted, steps)
            if guest := min(wishes, key=lambda each: each.record.steps, default=None):
                contest.begin_bout(guest, wishes[guest], episode_length)
                best.begin_bout()

    def _begin_last_bout(self, step: int, steps: int, episode_length: float) -> None:
        self._end_bout(step)
        self.best.is_settled = True
        if (guest := self.best.rival or self.best.entrant) and not self.contest.is_full(guest):
            self.contest.begin_last_bout(guest, steps, episode_length)
            self.best.begin_bout()

    def _end_bout(self, step: int) -> None:
        if self.contest.guest is not None:
            self.contest.dismiss()
            self.best.end_bout(step)

    def finish(self, step: int) -> None:
        self.best.finish(step, self.newest)

    def summarise(self, step: int, shaping: Shaping) -> tuple[dict[str, float], str]:
        """Returns the metrics for a summary, and the line that follows it in the log."""
        (earlier, then), self._summarised = self._summarised, (step, time.monotonic())
        speed = (step - earlier) / max(self._summarised[1] - then, 1e-3)
        left = timedelta(seconds=round(max(self.last_step - step, 0) / max(speed, 1e-3)))
        metrics, words = {"steps_per_second": speed}, "not known yet, since the agent has hardly played by itself"
        if score := self.best.current():
            metrics["score"], words = score.value, str(score)
            if (per_episode := self._per_episode(score)) and per_episode.is_whole:
                words += f" ({per_episode} an episode)"
            if (share := self._share_of_source(score)) is not None:
                metrics["share_of_source"] = share
                words += f", which is {share:.0%} of the old model's skill"
        behavior = self._controller.run.behavior
        lines = [f"{behavior}, step {step}: score {words}. {speed:,.0f} steps a second, and {left} left."]
        if isinstance(self.best, BestInSelfPlay) and self.best.lead is not None:
            metrics["lead"] = self.best.lead[0].value
            lines.append(self.best.lead_in_words)
        return {**metrics, **shaping.curves}, "\n  ".join([*lines, *shaping.findings])

    def _share_of_source(self, score: Score) -> float | None:
        """Returns the share of the source's gain over random play. Where that play is not scored yet, 0 stands in."""
        if (source := self.old_model.score) is None or source.basis != score.basis:
            return None
        random = self._controller.run.evaluator.current(Actor.PROBE, since=0)
        floor = random.value if random and random.is_whole else 0.0
        return (score.value - floor) / (source.value - floor) if source.low > floor else None

    @property
    def has_limits_in_other_unit(self) -> bool:
        """Whether the cost limits are for a whole episode, while episodes are so long that only rates are measured."""
        return self._controller.run.evaluator.is_endless and "cost_limit" in self._keys_per_episode

    def outlook(self, step: int) -> str:
        if self.why_stopped:
            return f"It has stopped, since {self.why_stopped}."
        way_on = "--resume" if step < self._max_steps else "a higher max_steps and --resume"
        if not self.best.is_eligible:
            return (
                f"Its shaping had not settled at what you asked for, so training on with {way_on} may make it better."
            )
        if self.best.is_clearly_ahead:
            return "The run has got worse since that model's step."
        self._stopping.note_gain(self.best.gained_at)
        is_improving, gained_at = self._stopping.is_improving(step), self._stopping.gained_at
        if is_improving is None:
            return "The run was too short to tell whether it was still improving."
        if is_improving:
            return f"It was still improving, so training on with {way_on} may make it better."
        return f"Its score had not risen since step {gained_at:,}." if gained_at else "Its score never clearly rose."

    def state(self) -> dict[str, Any]:
        current, measured = self.best.current(), self.contest.total(self.newest)
        return {
            "score": current and current.to_json(),
            "measured": measured.as_claim() if measured and not self._controller.run.plays_itself else None,
            "is_behind_best": self.best.is_clearly_ahead,
            "spent": self.contest.spent,
        }
