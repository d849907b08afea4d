"""Every command in the manual, in one folder and in the manual's order. The runs are cut short, and our player stands
in for the Editor. No other test file may use the Editor's port."""

import argparse
import importlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request

import pytest
import yaml
from PIL import Image

from mlagents_transfer.cli.demo.command import FEWEST_STEPS
from mlagents_transfer.cli.learn import PLAYER, free_port, player_build, program
from mlagents_transfer.cli.main import main
from mlagents_transfer.cli.sweep.file import SweepFile
from tests.docs.pages import PAGES, ROOT, blocks, commands
from tests.host import TRAINERS, tiny

ELSEWHERE = {
    r"pip install": ".ci/installed.py installs from a wheel and from git, and run.py from the folder",
    r"python run.py (test|setup)$": "it is what runs this",
    r"dask |.* --scheduler ": "test_sweep.py runs a cluster, and keeps it on loopback",
    r"mlagents-transfer evaluate .* --(levels|min-score|min-stat)": "tests/cli/evaluate runs these, with skill",
    r"mlagents-transfer sweep search.yaml": "test_tuning.py runs searches",
    r"<Unity> ": "test_sample.py calls the method",
}
COMMANDS = list(dict.fromkeys(each for page in PAGES for each in commands(page)))
BENCHMARKS = [each for each in COMMANDS if " -m benchmarks" in each]
STEPS = 600


def words_of(command):
    return shlex.split(re.sub(r"^python run.py (?=demo)", "mlagents-transfer ", command).removeprefix("python run.py "))


def finished(words):
    executable = sys.executable if words[0] == "python" else program(words[0])
    done = subprocess.run([executable, *words[1:]], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, (words, done.stdout, done.stderr)
    return done.stdout


def beside_the_editor(words, editor):
    with subprocess.Popen([program(PLAYER), *editor]) as player:
        try:
            printed = finished(words)
            assert player.wait(60) == 0
        finally:
            player.kill()
    return printed


def learn(words, home):
    run = home / "results" / next(each for each in words if each.startswith("--run-id=")).partition("=")[2]
    shutil.rmtree(run, ignore_errors=True)  # several pages begin with v1
    if any(each.startswith("--env=") for each in words):
        flags = [f"--env={player_build(home)}" if each.startswith("--env=") else each for each in words[1:]]
        printed = finished([words[0], f"--base-port={free_port()}", *flags])
    else:
        (editor,) = [words_of(each)[1:] for each in COMMANDS if each.startswith(f"python run.py {PLAYER}")]
        printed = beside_the_editor(words, editor)
        assert "Listening on port 5004" in printed
    assert (run / "3DBall.onnx").is_file() and ("Transfer plan" in printed) == ("--initialize-from=v1" in words)


def demo(words, home, capsys):
    (home / "results" / "demo").mkdir(parents=True)  # an earlier one is never overwritten
    capsys.readouterr()
    main([*words[1:], f"--steps={FEWEST_STEPS}"])
    printed = capsys.readouterr().out
    assert "teacher (picked by auto)" in printed and "step  1,000" in printed and "a second" not in printed
    plot, model = (home / line.split(": ")[1].strip() for line in printed.splitlines()[-2:])
    assert Image.open(plot).width > 500 and model.is_file() and plot.parent.name == "demo-2"


def tensorboard(words):
    command = [
        program(words[0]),
        *words[1:],
        "--host=127.0.0.1",
        f"--port={(port := free_port())}",
        "--load_fast=false",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stderr)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"results" in direct.open(f"http://127.0.0.1:{port}/data/environment").read()
        finally:
            server.kill()


def write_inputs(home):
    (home / "config").mkdir(exist_ok=True)
    (home / "config" / "transfer.yaml").write_text(yaml.safe_dump(tiny(TRAINERS[0], STEPS, probe_steps=300)))
    (home / "my_game.yaml").write_text("behaviors:\n  3DBall:\n    trainer_type: ppo\n")
    sweep = yaml.safe_load(blocks("tools.md", "yaml")[0])
    sweep.update(seeds=1, settings={"max_steps": 300, "summary_freq": 100, "hyperparameters": {"probe_steps": 0}})
    (home / "camera.yaml").write_text(yaml.safe_dump(sweep, sort_keys=False))


def test_each_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("mlagents_transfer.cli.demo.command.EPISODES", 2)
    monkeypatch.setattr("mlagents_transfer.cli.demo.command.EXPORTS", 3)
    monkeypatch.chdir(tmp_path)
    here = [each for each in COMMANDS if each not in BENCHMARKS and not any(re.match(way, each) for way in ELSEWHERE)]
    assert len(here) > 15
    for words in dict.fromkeys(tuple(words_of(each)) for each in here):
        write_inputs(tmp_path)
        match words:
            case ["mlagents-learn", *_]:
                learn(words, tmp_path)
            case ["mlagents-transfer", "demo"]:
                demo(words, tmp_path, capsys)
            case ["mlagents-transfer", "evaluate", _, "--baseline", shipped, *_]:
                (tmp_path / shipped).parent.mkdir(parents=True)
                shutil.copy(tmp_path / "results" / "v2" / "3DBall.onnx", shipped)
                assert json.loads(beside_the_editor(words, []))["passed"]
            case ["mlagents-transfer", "imitate", demos, *_]:
                (tmp_path / demos).mkdir(parents=True)
                finished([PLAYER, "--game=recall", f"--record={demos}/Expert.demo"])
                main(words[1:])
            case ["mlagents-transfer", "plan" | "evaluate", *_]:
                beside_the_editor(words, [])
            case ["mlagents-transfer", "init"]:
                shutil.rmtree(tmp_path / "config")
                main(words[1:])
            case ["mlagents-transfer", "init" | "inspect" | "compare" | "sweep", *_]:
                main(words[1:])  # which saves the seconds of an import
            case ["tensorboard", *_]:
                tensorboard(words)
            case _ if words[0] != PLAYER:
                finished(words)
    exec(*blocks("tools.md", "python"), example := {})
    assert len(example["result"].scores) == 20


def test_the_example_of_a_search_is_taken(tmp_path):
    (tmp_path / "search.yaml").write_text(blocks("tools.md", "yaml")[1])
    assert len(SweepFile(tmp_path / "search.yaml").ranges) == 2


class Understood(Exception):
    pass


@pytest.mark.parametrize("command", BENCHMARKS)
def test_a_benchmark_takes_its_arguments(command, monkeypatch):
    """They run for hours."""
    _, _, module, *arguments = words_of(command)
    parse_args = argparse.ArgumentParser.parse_args

    def only_parse(parser):
        raise Understood(parse_args(parser, arguments))

    benchmark = importlib.import_module(module if "." in module else f"{module}.__main__")
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", only_parse)
    with pytest.raises(Understood):
        benchmark.main()


def test_the_batch_mode_method_exists():
    (method,) = (each.rpartition(" ")[2] for each in COMMANDS if "-executeMethod" in each)
    space, owner, name = method.rsplit(".", 2)
    code = next((ROOT / "unity_envs").rglob(f"{owner}.cs")).read_text()
    assert f"namespace {space}\n" in code and f"public static void {name}()" in code
