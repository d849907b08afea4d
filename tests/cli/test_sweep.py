"""Sweeps of the real mlagents-learn, here and on a real Dask cluster."""

import contextlib
import json
import os
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from mlagents_transfer.cli.learn import free_port, program
from mlagents_transfer.cli.main import main
from mlagents_transfer.cli.ports import reserved_ports
from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from tests.host import files_of, tiny

STOCK = {"behaviors": {"Grid": {"trainer_type": "ppo", "max_steps": 400, "summary_freq": 200}}}
CHAIN = {"old": None, "new": {"initialize_from": "old", "sensors": "more_state"}}


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "results" / "my sweep"


def write_sweep(variants, steps=400):
    with open("my sweep.yaml", "w") as file:
        config = tiny("ppo_transfer", steps)
        yaml.safe_dump({"config": config, "game": "grid", "seeds": [3], "variants": variants}, file, sort_keys=False)


def write_search(trials):
    tune = {"hyperparameters": {"learning_rate": {"low": "1e-4", "high": 0.01, "log": True}, "batch_size": [16, 32]}}
    with open("search.yaml", "w") as file:
        yaml.safe_dump({"config": tiny("ppo_transfer", 400), "game": "grid", "trials": trials, "tune": tune}, file)


@contextmanager
def started(*command):
    with subprocess.Popen([program(command[0]), *command[1:]], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def by_variant(printed):
    return {run["variant"]: run for run in json.loads(printed)["runs"]}


@pytest.fixture
def sweep(capsys):
    def run(*flags):
        try:
            status = main(["sweep", "my sweep.yaml", "--json", *flags]) or 0
        except SystemExit as ending:
            status = ending.code
        return status, by_variant(capsys.readouterr().out)

    return run


SLOW_GAME = """
import itertools, sys, time
if "--game" in sys.argv and "--mlagents-port" in sys.argv:
    sleep, steps = time.sleep, itertools.count()
    time.sleep = lambda seconds: sleep(seconds + (next(steps) > 80) / 2)
"""


@contextlib.contextmanager
def slow_games(folder):
    """Games crawl after their first steps, so that no run can end before it is stopped, however busy the machine is."""
    (folder / "sitecustomize.py").write_text(SLOW_GAME)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


def stopped_sweep(is_time):
    with started("mlagents-transfer", "sweep", "my sweep.yaml", "--json") as process:
        while process.poll() is None and not is_time():
            time.sleep(0.05)
        process.terminate()
        runs = by_variant(process.communicate()[0])
    return process.returncode, runs


def states(runs):
    return [run["state"] for run in runs.values()]


def test_it_survives_a_failed_run_and_goes_on_where_it_was(results, sweep, capsys):
    write_sweep({"typo": {"settings": {"hyperparameters": {"lamda": 1}}}, "stock": {"config": STOCK}})
    status, runs = sweep("--jobs=2")
    assert (status, states(runs)) == (1, ["failed", "done"]) and "Did you mean 'lambd'" in runs["typo"]["reason"]
    finished = files_of(results / "stock-seed3")

    write_sweep({"typo": None, "stock": {"config": STOCK}}, steps=2400)
    log = results / "sweep_logs" / "typo-seed3.log"
    with slow_games(results.parent):
        status, runs = stopped_sweep(lambda: "Step: 400" in log.read_text(encoding="utf-8"))
    assert (status, states(runs)) == (130, ["waiting", "done"])
    status, runs = sweep()
    assert (status, states(runs)) == (0, ["done", "done"]) and files_of(results / "stock-seed3") == finished
    assert 400 <= int(re.search(r"resumes from .* at step (\d+)", log.read_text(encoding="utf-8"))[1]) < 2400

    main(["compare", str(results), "--json"])
    groups = json.loads(capsys.readouterr().out)["behaviors"]["Grid"]["groups"]
    assert [(each["name"], each["steps"]) for each in groups] == [("stock", 400), ("typo", 2400)]
    main(["inspect", str(results / "stock-seed3"), "--json"])
    (facts,) = json.loads(capsys.readouterr().out)["behaviors"]
    assert (facts["trainer_type"], facts["unity"]["loads"]) == ("ppo", True) and facts["step"] >= 400


def test_the_same_on_a_scheduler_with_two_workers(results, sweep):
    write_sweep({**CHAIN, "broken": {"env_args": "--agents 0"}})
    address = f"127.0.0.1:{free_port()}"
    quiet = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as cluster:
        cluster.enter_context(started("dask", "scheduler", f"--port={address.partition(':')[2]}", *quiet))
        for _ in range(2):
            cluster.enter_context(started("dask", "worker", address, "--nthreads=1", "--no-nanny", *quiet))
        status, runs = sweep(f"--scheduler={address}", "--jobs=2")
        write_search(trials=1)
        main(["sweep", "search.yaml", f"--scheduler={address}"])
    assert (results.parent / "search" / "best_config.yaml").is_file()
    assert (status, states(runs)) == (1, ["done", "failed", "done"]) and "Give 1 or more" in runs["broken"]["reason"]
    old, new = (BehaviorFolder(results / f"{name}-seed3" / "Grid").newest().manifest for name in CHAIN)
    assert new.source["run_uuid"] == old.run_uuid and (results / "new-seed3" / "Grid.onnx").is_file()
    assert "Transfer plan" in (results / "sweep_logs" / "new-seed3.log").read_text(encoding="utf-8")


def test_a_search_trains_for_real_on_the_given_ports(results, capsys):
    write_search(trials=1)
    with reserved_ports() as port:
        pass
    main(["sweep", "search.yaml", "--json", f"--base-port={port}"])
    report, run = json.loads(capsys.readouterr().out), results.parent / "search" / "trial0-seed0"
    saved = yaml.load((run / "configuration.yaml").read_text(), yaml.BaseLoader)
    rate = report["best"]["settings"]["hyperparameters.learning_rate"]
    assert float(saved["default_settings"]["hyperparameters"]["learning_rate"]) == rate
    assert int(saved["env_settings"]["base_port"]) == port and -2 < report["best"]["score"] < 1


def test_a_scheduler_that_is_not_there(results, monkeypatch):
    from mlagents_transfer.cli.sweep import cluster

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with pytest.raises(Refusal, match="Start `dask scheduler` first"):
        cluster.Cluster(f"127.0.0.1:{free_port()}")
