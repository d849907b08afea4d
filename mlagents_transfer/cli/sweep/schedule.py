"""Decides which runs are still to do, starts each once its source is done, and prints their progress."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from mlagents_transfer.cli.sweep.file import Job
from mlagents_transfer.cli.sweep.launch import NOTES, Tell
from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.behavior_folder import has_saved
from mlagents_transfer.storage.host_logs import has_finished

Launch = Callable[[Job, Path, Path | None, Tell, Callable[[], bool]], str | None]
DONE, FAILED, SKIPPED, WAITING = "done", "failed", "skipped", "waiting"
SECONDS_BETWEEN_NEWS = 10


class Schedule:
    def __init__(self, jobs: Sequence[Job], results: Path) -> None:
        self.jobs, self.results = jobs, results
        for job in jobs:
            self._refuse_to_mix(job)
        self.states = {job.run_id: DONE if has_finished(results / job.run_id) else WAITING for job in jobs}
        self.reasons: dict[str, str] = {}
        self._steps: dict[str, int] = {}  # of the runs that are training
        self._stop = threading.Event()

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    def _record(self, job: Job) -> tuple[Path, bytes]:
        """Returns the file that keeps the job's definition, and its content."""
        return self.results / NOTES / f"{job.run_id}.json", json.dumps(job.definition, indent=2, default=str).encode()

    def _refuse_to_mix(self, job: Job) -> None:
        folder, (file, definition) = self.results / job.run_id, self._record(job)
        if folder.exists() and not file.is_file():
            raise Refusal(f"{folder} is no run of this sweep. Move it away, or choose another --results-dir.")
        if has_saved(folder) and json.loads(file.read_bytes()) != json.loads(definition):
            raise Refusal(
                f"The variant {job.variant} has changed since {folder} was trained, and the two would be mixed. "
                f"Give it a new name, or delete the folders {job.variant}-seed*."
            )

    def run(self, launch: Launch, at_once: int) -> None:
        self._tell(f"{self._count(WAITING)} runs are to do in {self.results}, {at_once} at a time")
        running: dict[Future[str | None], Job] = {}
        with ThreadPoolExecutor(at_once) as pool:
            try:
                self._keep_busy(lambda job: pool.submit(self._run_one, launch, job), running, at_once)
            except KeyboardInterrupt:
                print("Stopping, once the runs have saved.", flush=True)
            finally:
                if running:
                    self._stop.set()
        for future, job in running.items():
            self.states[job.run_id] = WAITING if future.result() else DONE

    def _keep_busy(
        self, start: Callable[[Job], Future[str | None]], running: dict[Future[str | None], Job], at_once: int
    ) -> None:
        told, told_at = "", time.monotonic()
        while True:
            for job in self._ready(running)[: at_once - len(running)]:
                running[start(job)] = job
            if not running:
                return
            for future in wait(running, 1, FIRST_COMPLETED).done:
                self._conclude(running.pop(future), future.result())
            news = ", ".join(f"{name} is at step {step:,}" for name, step in self._steps.copy().items())
            if news and news != told and time.monotonic() > told_at + SECONDS_BETWEEN_NEWS:
                told, told_at = news, time.monotonic()
                self._tell(news)

    def _ready(self, running: dict[Future[str | None], Job]) -> list[Job]:
        waiting = [job for job in self.jobs if self.states[job.run_id] == WAITING and job not in running.values()]
        for job in waiting:
            if job.after and self.states[job.after] in (FAILED, SKIPPED):
                self.states[job.run_id], self.reasons[job.run_id] = SKIPPED, f"Its source, {job.after}, is not done."
        return [job for job in waiting if job.after is None or self.states[job.after] == DONE]

    def _run_one(self, launch: Launch, job: Job) -> str | None:
        source = self.results / job.after if job.after else Path(job.source) if job.source else None
        try:
            file, definition = self._record(job)
            file.parent.mkdir(parents=True, exist_ok=True)
            atomic.write_file(file, definition)
            return launch(job, self.results, source, lambda step, _: self._note_step(job, step), self._stop.is_set)
        except Exception as error:  # a full disk or a lost worker must not end the other runs
            return str(error) if isinstance(error, Refusal) else repr(error)

    def _note_step(self, job: Job, step: int) -> None:
        if self.states[job.run_id] == WAITING:
            self._steps[job.run_id] = step

    def _conclude(self, job: Job, reason: str | None) -> None:
        self.states[job.run_id] = FAILED if reason else DONE
        self._steps.pop(job.run_id, None)
        self.reasons.update({job.run_id: reason} if reason else {})
        self._tell(f"{job.run_id} failed: {reason}" if reason else f"{job.run_id} is done")

    def _count(self, state: str) -> int:
        return list(self.states.values()).count(state)

    def _tell(self, news: str) -> None:
        print(f"[{len(self.jobs) - self._count(WAITING)}/{len(self.jobs)}] {news}", flush=True)
