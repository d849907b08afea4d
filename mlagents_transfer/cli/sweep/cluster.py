"""Runs jobs on a Dask cluster. Workers need no shared folder, since a run's files are sent with the job."""

import io
import shutil
import tempfile
import threading
import time
import uuid
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

from mlagents_transfer.cli.sweep.file import Job
from mlagents_transfer.cli.sweep.launch import NOTES, POLL_SECONDS, Tell, launch, log_of
from mlagents_transfer.errors import Refusal

CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise Refusal('--scheduler needs Dask. Run `pip install ".[dask]"` in the project\'s folder.') from None
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"No Dask scheduler answers at {address} ({error}). Start `dask scheduler` first.") from None
        self._distributed = distributed

    @property
    def places(self) -> int:
        """How many runs it takes at once: one for each thread of each worker."""
        return sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def launch(
        self,
        job: Job,
        results: Path,
        source: Path | None,
        tell: Tell,
        must_stop: Callable[[], bool],
    ) -> str | None:
        name = f"{job.run_id}-{uuid.uuid4().hex}"
        stop, has_begun = self._distributed.Event(name, self._client), threading.Event()
        self._client.subscribe_topic(name, lambda event: has_begun.set() if event[1] is None else tell(*event[1]))
        own, earlier = _packed(results, _files_of(job, results)), source and _packed(source, source.rglob("*"))
        future = self._client.submit(_on_a_worker, job, own, earlier, name, key=name)
        while not future.done():
            if must_stop():
                stop.set()
                if not has_begun.is_set():
                    future.cancel()
                    return "It was stopped."
            time.sleep(POLL_SECONDS)
        reason, files = future.result()
        _replace_run(job, results, files)
        return reason


def _on_a_worker(job: Job, own: bytes, source: bytes | None, name: str) -> tuple[str | None, bytes]:
    import distributed

    worker, stop = distributed.get_worker(), distributed.Event(name)
    worker.log_event(name, None)  # None signals that the job has started. Later events hold a step and a score.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        results, earlier = Path(scratch, "results"), Path(scratch, job.after or "source")
        _unpack(own, results)
        if source is not None:
            _unpack(source, earlier)
        try:
            reason = launch(
                job, results, earlier if source else None, lambda *summary: worker.log_event(name, summary), stop.is_set
            )
        except Refusal as refusal:  # a SystemExit, which would end the worker
            reason = str(refusal)
        return reason, _packed(results, _files_of(job, results))


def _files_of(job: Job, results: Path) -> list[Path]:
    return [*(results / job.run_id).rglob("*"), log_of(job, results)]


def _packed(root: Path, paths: Iterable[Path]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for path in filter(Path.is_file, paths):
            archive.write(path, path.relative_to(root))
    return content.getvalue()


def _unpack(content: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(folder)


def _replace_run(job: Job, results: Path, content: bytes) -> None:
    """Replaces the run's folder only once the new one is fully unpacked, so that a failure loses nothing."""
    with tempfile.TemporaryDirectory(dir=results / NOTES) as scratch:
        _unpack(content, staged := Path(scratch))
        if (staged / job.run_id).is_dir():
            if (results / job.run_id).exists():
                (results / job.run_id).rename(staged / "older")
            (staged / job.run_id).rename(results / job.run_id)
        if log_of(job, staged).is_file():
            shutil.copy(log_of(job, staged), log_of(job, results))
