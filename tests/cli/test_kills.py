"""A quick, seeded part of benchmarks.kills, and what a refused resume leaves."""

import shlex
import subprocess
import sys

import pytest

from benchmarks.kills import endure
from mlagents_transfer.cli.learn import Learn
from tests.host import files_of, tiny

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a POSIX shell's quoting")


def test_a_run_resumes_on_its_port_however_it_ends(tmp_path):
    outcomes = endure(tmp_path, "sac with its buffer", ["kill -9", "kill -9", "Ctrl-C twice"])
    assert [(each.status, each.losses) for each in outcomes] == [(-9, []), (-9, []), (0, [])]
    assert "resumes from" in outcomes[-1].printed and "The model for your game" in outcomes[-1].printed
    assert not any("Traceback" in each.printed or "status file not found" in each.printed for each in outcomes)


def test_a_refused_resume_writes_nothing_and_its_command_works(tmp_path):
    Learn(tmp_path, "v1", tiny("ppo_transfer"), "3dball", "state").run()
    before = files_of(tmp_path / "v1")
    with Learn(tmp_path, "v1", tiny("ppo_transfer", 700), "3dball", "more_state", flags=["--resume"]).start() as learn:
        printed = learn.stdout.read()
    assert learn.returncode == 1 and "sensors changed" in printed and "Traceback" not in printed
    assert files_of(tmp_path / "v1") == before
    transfer = subprocess.run(shlex.split(printed.splitlines()[-1]), capture_output=True, text=True)
    assert transfer.returncode == 0 and "surgery" in transfer.stdout and files_of(tmp_path / "v1") == before


def test_a_failure_that_could_not_be_raised_sets_the_exit_status(tmp_path):
    (status := tmp_path / "run_logs" / "training_status.json").parent.mkdir()
    status.write_text('{"half')
    code = f"""
from pathlib import Path
from mlagents_transfer.training.host.ending import ending
ending.watch(Path({str(tmp_path)!r}))
ending.on_add_stat("Any", "Step", 1)
ending.has_failed = True
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 1 and not status.exists()
