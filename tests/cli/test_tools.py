"""inspect and plan."""

import json
import shutil
import subprocess
from importlib import metadata

import numpy as np
import onnx
import pytest
import yaml

from mlagents_transfer import inspect
from mlagents_transfer.cli.inspect.latents import latent_map
from mlagents_transfer.cli.learn import program
from mlagents_transfer.cli.main import COMMANDS, main
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.player.recorder import record_demo
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS
from tests.builders import MEMORY
from tests.host import files_of, tiny, train


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    train(home / "results", "v1", tiny("ppo_transfer", 1500), "grid", "state")
    train(home / "results", "v2", tiny("ppo_transfer"), "grid", "state,extra_after", initialize_from="v1")
    (home / "config.yaml").write_text(yaml.safe_dump(tiny("ppo_transfer", 50_000)))
    return home


def command(home, *arguments):
    return subprocess.run([program("mlagents-transfer"), *arguments], cwd=home, capture_output=True, text=True)


def inspected(capsys, path, status=0):
    try:
        main(["inspect", str(path), "--json"])
    except SystemExit as ending:
        assert ending.code == status
    else:
        assert status == 0
    return json.loads(capsys.readouterr().out)["behaviors"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name, capsys):
    with pytest.raises(SystemExit) as ending:
        main([name, "--help"])
    assert ending.value.code == 0 and ("--json" in capsys.readouterr().out) == (name != "demo")


def test_inspect_a_transferred_run_by_any_of_its_names(home, capsys):
    run = home / "results" / "v2"
    (facts,) = inspected(capsys, run)
    assert [each["name"] for each in facts["sensors"]] == ["VectorSensor_size4", "WorldSensor"]
    assert facts["actions"]["branches"] == [5] and facts["source"]["method"] == "surgery"
    assert facts["parts"]["policy"] == {"weights": 16 * 16 + 16 + 16 * 5 + 5, "loaded": True}
    assert facts["unity"] == {"model": str(run / "Grid.onnx"), "loads": True, "problems": []}
    for name in (run / "Grid", run / "Grid.onnx", facts["path"]):
        assert inspected(capsys, name) == [facts]
    main(["inspect", "v2", f"--results-dir={run.parent}"])
    assert "by surgery" in (printed := capsys.readouterr().out) and "has the form that Unity loads" in printed


def test_inspect_says_why_unity_will_not_load_a_model(home, tmp_path, capsys):
    run = shutil.copytree(home / "results" / "v2", tmp_path / "v2")
    shutil.copy(home / "results" / "v1" / "Grid.onnx", run)
    assert "are not the agent's sensors" in inspected(capsys, run, 1)[0]["unity"]["problems"][0]
    model = onnx.load(str(run / "Grid.onnx"))
    model.graph.node.append(onnx.helper.make_node("Det", ["obs_0"], ["unused"]))
    onnx.save(model, str(tmp_path / "odd.onnx"))
    assert "Det" in inspected(capsys, tmp_path / "odd.onnx", 1)[0]["unity"]["problems"][0]
    (tmp_path / "odd.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    assert "git lfs pull" in inspected(capsys, tmp_path / "odd.onnx", 1)[0]["unity"]["problems"][0]


def test_inspect_takes_each_model_that_runs_in_unity(unity, operators, capsys):
    assert [each["unity"]["loads"] for each in inspected(capsys, unity / "models")] == [True] * 7
    assert operators == UNITY_OPERATORS


def test_inspect_draws_the_latents(home, tmp_path, capsys):
    main(["inspect", str(home / "results" / "v1"), "--latent", "--json", f"--out={tmp_path / 'new' / 'v1.2'}"])
    assert json.loads(capsys.readouterr().out)["picture"] == str(picture := tmp_path / "new" / "v1.2.png")
    assert picture.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="no saved latents"):
        main(["inspect", str(shutil.copy(home / "results" / "v1" / "Grid.onnx", tmp_path)), "--latent"])


@pytest.mark.parametrize(
    ("trainer", "options"),
    [
        ("ppo_transfer", {"network": MEMORY}),
        ("sac_transfer", {"feature_size": 1}),
        ("dqn_transfer", {"feature_size": 2}),
    ],
)
def test_the_latent_map_holds_the_saved_latents_and_the_critics_values(tmp_path, trainer, options):
    def expect_seven(trainer):
        *_, weights, bias = (value := trainer.run.graph.value).parameters()
        for head in trainer.run.graph.policy.logits:
            head.weight.data[:] = head.bias.data[:] = 0
        if "sac" in trainer.name:  # All of the chance is on the atom at 1.
            value.head.data[:], value.unit[:] = 0, 7
            value.head_bias.data[:] = 100.0 * (value.atoms == 1).repeat(value.options)[:, None]
        else:
            weights.data[:], bias.data[:] = 0, 7

    config = tiny(trainer, 100, probe_steps=50, learning_rate=0, **options)
    checkpoint = train(tmp_path, "v1", config, "grid", until=expect_seven).folder.newest()
    found, probe = latent_map(checkpoint), checkpoint.read("probe")
    assert [np.unique(each.round(4)).tolist() for each in found.values.values()] == [[7], [7]]
    saved, places = probe["latent"][probe["next"] != NO_ROW].numpy(), found.places["random play"]
    distances = [np.linalg.norm(each - each[0], axis=1) for each in (saved, places)]
    if "feature_size" in options:  # so that nothing is lost in the plane
        np.testing.assert_allclose(*distances, atol=1e-5)
        assert sum(found.shares) == pytest.approx(1, abs=1e-4)
    assert (distances[1] <= distances[0] + 1e-5).all() and found.shares[0] >= found.shares[1]


def test_plan_looks_at_the_games_data_and_writes_nothing(home):
    before = files_of(home)
    done = command(home, "plan", "v1", "config.yaml", "--json", "--game=grid", "--sensors=shifted_state")
    report = json.loads(done.stdout)
    plan, said = report["behaviors"]["Grid"], " ".join(each["text"] for each in report["messages"])
    assert (done.returncode, plan["method"], plan["is_checked"], plan["new"]) == (0, "surgery", True, [])
    assert "`extra` is new" in said and "Transfer plan for Grid" in done.stderr
    assert files_of(home) == before and "Exported" not in done.stderr


def test_plan_refuses_what_the_run_would_and_takes_no_run_id(home):
    done = command(home, "plan", "v1", "config.yaml", "--game=grid", "--sensors=camera,teacher/rays")
    assert (
        done.returncode == 1 and done.stderr.startswith("[ERROR] The teacher sensor") and "--force" not in done.stderr
    )


def test_inspect_describes_a_recording_of_unitys(unity, capsys):
    (found,) = inspect(unity / "demos" / "Expert3DBall.demo").recordings
    assert (found.behavior, found.steps, found.episodes, found.actions.continuous) == ("3DBallLearning", 549, 1, 2)
    main(["inspect", str(unity / "demos")])
    assert capsys.readouterr().out.count("recorded  steps: ") == len(list((unity / "demos").glob("*.demo"))) > 3


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1", bytes(range(256))])
def test_inspect_refuses_what_is_no_recording(tmp_path, content):
    (tmp_path / "a.demo").write_bytes(content)
    with pytest.raises(Refusal, match="a.demo (is empty|has version)"):
        inspect(tmp_path / "a.demo")


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"mlagents-transfer {metadata.version('mlagents-transfer')}\n"


def test_inspect_lists_the_good_takes_and_names_the_others(tmp_path, caplog):
    record_demo(tmp_path / "Take.demo", World("lock"), 2)
    (tmp_path / "Take_1.demo").touch()
    assert [each.episodes for each in inspect(tmp_path).recordings] == [2] and "Take_1.demo is empty" in caplog.text


@pytest.mark.parametrize("named", ["", "Paddle", "Paddle/Paddle-500.ckpt.index"])
def test_a_run_of_a_tensorflow_release_is_called_that(tmp_path, named):
    (tmp_path / "Paddle").mkdir()
    for file in ("Paddle.nn", "Paddle/Paddle-500.nn", "Paddle/Paddle-500.ckpt.index"):
        (tmp_path / file).write_text("weights")
    with pytest.raises(Refusal, match="TensorFlow releases.*cannot be read"):
        inspect(tmp_path / named)
