"""Runs one job as a real mlagents-learn on this machine."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import yaml

from mlagents_transfer.cli.learn import ONE_THREAD, PLAIN_OUTPUT, last_words, player_build, program, progress_of
from mlagents_transfer.cli.ports import reserved_ports
from mlagents_transfer.cli.sweep.file import Job
from mlagents_transfer.storage.behavior_folder import has_saved
from mlagents_transfer.storage.host_logs import has_finished
from mlagents_transfer.training.checks.retry import TAKEN
from mlagents_transfer.training.connection.port import LISTEN_ON, LOOPBACK
from mlagents_transfer.training.host.environment import launchable

NOTES = "sweep_logs"  # a folder beside the runs, with each one's config and output
POLL_SECONDS, SECONDS_TO_HEAR, SECONDS_TO_SAVE = 0.2, 1.5, 20
HEARD_CTRL_C = "Learning was interrupted"

Tell = Callable[[int, float | None], None]  # hears each summary's step and score


def log_of(job: Job, results: Path) -> Path:
    return results / NOTES / f"{job.run_id}.log"


def launch(job: Job, results: Path, source: Path | None, tell: Tell, must_stop: Callable[[], bool]) -> str | None:
    """Starts or resumes the job's run. Returns None if it finished, and otherwise the reason."""
    log, config = log_of(job, results), results / NOTES / f"{job.run_id}.yaml"
    if (earlier := _process_with(config)) is not None:
        return f"An earlier sweep's process, {earlier}, is still training it. Let that end, and sweep again."
    log.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(yaml.safe_dump(job.config, sort_keys=False), encoding="utf-8")
    environ = {**ONE_THREAD, LISTEN_ON: LOOPBACK, **os.environ, **PLAIN_OUTPUT}
    # Output goes to a file rather than a pipe, so that the run survives if the sweep is killed.
    with (
        reserved_ports(job.base_port) as port,
        open(log, "ab") as output,
        open(log, encoding="utf-8", errors="replace") as tail,
    ):
        tail.seek(0, os.SEEK_END)
        command, printed, patience = _command(job, config, results, source, port), "", SECONDS_TO_HEAR
        with subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environ) as process:
            while process.poll() is None:
                time.sleep(POLL_SECONDS)
                printed = (printed + (news := tail.read()))[-10_000:]
                for step, score in _summaries(news).items():
                    tell(step, score)
                patience -= POLL_SECONDS * must_stop()
                if patience < 0 and HEARD_CTRL_C not in printed:  # a run that got the Ctrl-C is already saving
                    _stop(process)
        printed += tail.read()
    if process.returncode == 0 and has_finished(results / job.run_id):
        return None
    return _reason(printed, process) + (last_words(results / job.run_id) if job.game else "")


def _summaries(printed: str) -> dict[int, float | None]:
    """Our trainers' current score replaces ML-Agents' mean, which leaves out the episodes that are still running."""
    scores = dict(filter(None, map(progress_of, printed.splitlines())))
    for step, score in re.findall(r", step (\d+): score (?:ELO )?(-?[\d,]+(?:\.\d+)?(?:e-?\d+)?)", printed):
        scores[int(step)] = float(score.replace(",", ""))
    return scores


def _command(job: Job, config: Path, results: Path, source: Path | None, port: int) -> list[str]:
    command = [program("mlagents-learn"), str(config.resolve()), f"--run-id={job.run_id}", f"--results-dir={results}"]
    command += [f"--seed={job.seed}", f"--base-port={port}", *job.flags]
    if has_saved(results / job.run_id):
        command.append("--resume")
    else:
        command += ["--force", *([f"--initialize-from={source.resolve()}"] if source else [])]
    env, for_the_game = job.env, job.env_args
    if job.game:
        env = player_build(results / NOTES / job.run_id)
        for_the_game = ["--game", job.game, *(["--sensors", job.sensors] if job.sensors else []), *for_the_game]
    return [
        *command,
        *([f"--env={launchable(env)}"] if env else []),
        *(["--env-args", *for_the_game] if for_the_game else []),
    ]


def _process_with(config: Path) -> int | None:
    named = str(config.resolve())
    return next((each.pid for each in psutil.process_iter(["cmdline"]) if named in (each.info["cmdline"] or ())), None)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Terminates the run, which lets our trainers save, and then kills any games that it has left running."""
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
        for end in (process.terminate, process.kill):
            end()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_SAVE)
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()


def _reason(printed: str, process: subprocess.Popen[bytes]) -> str:
    if errors := re.findall(r"^\[ERROR\] (.*(?:\n(?!\[).*)*)", printed, re.MULTILINE):
        return errors[-1].partition(TAKEN)[0].strip()
    if process.returncode == 0:
        return "It ended before max_steps: it was stopped, or the game quit."
    last = printed.strip().rpartition("\n")[2] if "Traceback" in printed else ""
    return last or f"mlagents-learn ended with status {process.returncode}."
