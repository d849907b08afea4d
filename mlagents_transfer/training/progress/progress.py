"""Follows one behaviour's run, and tells the user how it is going."""

import time
from datetime import timedelta
from typing import Any

from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.budgets import LONGEST_EPISODE, RESHAPING
from mlagents_transfer.scoring.episode_totals import EpisodeTotals
from mlagents_transfer.scoring.play import RATE_HORIZON
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.host import lessons
from mlagents_transfer.training.progress.best_model import BestModel
from mlagents_transfer.training.progress.stopping import Stopping
from mlagents_transfer.training.shaping.shaping import Shaping
from mlagents_transfer.transfer.controller import TransferController

logger = get_logger(__name__)


class Progress:
    def __init__(self, controller: TransferController, settings: TrainerSettings, step: int) -> None:
        self._controller, self._max_steps = controller, settings.max_steps
        self.best = BestModel(controller, is_self_play=settings.self_play is not None)
        options = settings.hyperparameters
        self._stopping = Stopping(options.stop_at_score, options.stop_after_plateau, options.endless_episodes)
        keys = [key for key in ("stop_at_score", "cost_limit") if getattr(options, key) is not None]
        self._keys_per_episode = [] if options.endless_episodes else keys
        self._episodes, self._lessons, self._has_told_unit = EpisodeTotals(), lessons.current_lessons(), False
        self.why_stopped: str | None = None
        self._summarised = step, time.monotonic()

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
        if today != self._lessons:
            self._episodes, self._lessons = EpisodeTotals(), today
        self._tell_unit()
        has_settled = run.reshaped_at is None or run.steps - run.reshaped_at >= RESHAPING.steps(run.evaluator.agents)
        self.best.is_eligible, self.best.findings = shaping.is_met and has_settled, shaping.findings
        if score := self.best.update(step, today):
            is_in_last_stage = self._controller.stage.name == run.method.stages[-1]
            may_stop = is_in_last_stage and lessons.is_at_last_lesson() and self.best.is_eligible
            self.why_stopped = self._stopping.observe(step, score, may_stop, self._per_episode(score))

    def summarise(self, step: int, shaping: Shaping) -> tuple[dict[str, float], str]:
        """Returns the metrics for a summary, and the line that follows it in the log."""
        (earlier, then), self._summarised = self._summarised, (step, time.monotonic())
        speed = (step - earlier) / max(self._summarised[1] - then, 1e-3)
        left = timedelta(seconds=round(max(self._max_steps - step, 0) / max(speed, 1e-3)))
        metrics, words = {"steps_per_second": speed}, "not known yet, since the agent has hardly played by itself"
        if score := self.best.current():
            metrics["score"], words = score.value, str(score)
            if (per_episode := self._per_episode(score)) and per_episode.is_whole:
                words += f" ({per_episode} an episode)"
            # The source's score is of whole episodes, so a part of one would make a perfect copy look poor.
            if score.is_whole and (share := self._share_of_source(score)) is not None:
                metrics["share_of_source"] = share
                words += f", which is {share:.0%} of the old model's skill"
        behavior = self._controller.run.behavior
        line = f"{behavior}, step {step}: score {words}. {speed:,.0f} steps a second, and {left} left."
        return {**metrics, **shaping.curves}, "\n  ".join([line, *shaping.findings])

    def _source_score(self) -> float | None:
        """An ONNX file brings none, and another's may be out of date. What it scored as the teacher then stands in."""
        run = self._controller.run
        if run.source is None or not run.goes_by_score:
            return None
        if run.source.get("score") is not None and not run.source.get("has_other_scale"):
            return run.source["score"]
        taught = run.evaluator.current(Actor.TEACHER, since=0) if run.method.teaches else None
        return taught.value if taught and taught.is_whole else None

    def _share_of_source(self, score: Score) -> float | None:
        """Returns the share of the source's gain over random play. Where that play is not scored yet, 0 stands in."""
        source, random = self._source_score(), self._controller.run.evaluator.current(Actor.PROBE, since=0)
        floor = random.value if random and random.is_whole else 0.0
        return (score.value - floor) / (source - floor) if source is not None and source > floor else None

    def conclude(self, folder: BehaviorFolder, step: int) -> None:
        best, newest, source = self.best, self.best.current(), self._source_score()
        is_best_saved = best.score is not None and best.unsaved is None
        lines = [f"The model for your game is {folder.best_export if is_best_saved else folder.newest_model(step)}"]
        if is_best_saved and best.score is not None:
            lines.append(f"It is from step {best.step:,}, and in training it scored {best.score}.")
            lines += best.its_findings
            if best.step != step and newest:
                lines.append(f"The newest model is {folder.newest_model(step)}, and it scored {newest}.")
        else:
            lines.append(f"It scored {newest}." if newest else "It has played too little to have a score.")
        if (styles := self._controller.run.graph.blueprint.sizes.styles) > 1:
            lines.append(f"Its styles are beside it, as {folder.style(1).name} to {folder.style(styles).name}.")
        if source is not None:
            lines.append(f"The old model scored {figure(source)}.")
        logger.info("\n  ".join([*lines, self._outlook(step)]))

    def _outlook(self, step: int) -> str:
        if self.why_stopped:
            return f"It has stopped, since {self.why_stopped}."
        way_on = "--resume" if step < self._max_steps else "a higher max_steps and --resume"
        if not self.best.is_eligible:
            return (
                f"Its shaping had not settled at what you asked for, so training on with {way_on} may make it better."
            )
        is_improving, gained_at = self._stopping.is_improving(step), self._stopping.gained_at
        if is_improving is None:
            return "The run was too short to tell whether it was still improving."
        if is_improving:
            return f"It was still improving, so training on with {way_on} may make it better."
        return f"Its score had not risen since step {gained_at:,}." if gained_at else "Its score never clearly rose."

    def state(self) -> dict[str, Any]:
        current = self.best.current()
        return {"score": current and current.to_json(), "stopping": self._stopping.state()}

    def restore(self, newest: Manifest, best: Checkpoint | None) -> None:
        if state := newest.transfer.get("progress"):  # A run that `imitate` made has none.
            self._stopping.restore(state["stopping"])
        if best is not None:
            self.best.restore(best.manifest, lessons.todays_lessons(best))
