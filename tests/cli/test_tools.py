"""inspect, plan and evaluate."""

import json
import shutil
import struct
import subprocess
from argparse import Namespace

import numpy as np
import onnx
import pytest
import yaml
from mlagents.trainers.cli_utils import DetectDefault
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from mlagents_transfer.cli.evaluate import command as evaluate
from mlagents_transfer.cli.inspect.latents import latent_map
from mlagents_transfer.cli.learn import program
from mlagents_transfer.cli.main import COMMANDS, main
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx_export import export_onnx
from mlagents_transfer.storage.onnx_run import OnnxPolicy
from mlagents_transfer.storage.onnx_source import OnnxSource
from mlagents_transfer.storage.unity_operators import UNITY_OPERATORS
from tests.builders import MEMORY, graph_for, scramble
from tests.host import connect, files_of, tiny, train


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
    assert facts["actions"] == {"continuous": 0, "branches": [5]} and facts["source"]["method"] == "surgery"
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
        if "sac" in trainer.name:
            weights = value.weights[-1]
        for head in trainer.run.graph.policy.logits:
            head.weight.data[:] = head.bias.data[:] = 0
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
    assert "a moment of random play" in said and "Transfer plan for Grid" in done.stderr
    assert files_of(home) == before and "Exported" not in done.stderr


def test_plan_refuses_what_the_run_would_and_takes_no_run_id(home):
    done = command(home, "plan", "v1", "config.yaml", "--game=grid", "--sensors=camera,teacher/rays")
    assert (
        done.returncode == 1 and done.stderr.startswith("[ERROR] The teacher sensor") and "--force" not in done.stderr
    )


def test_evaluate_through_grpc(home):
    done = command(home, "evaluate", "v1", "--game=grid", "--episodes=30", "--json")
    report = json.loads(done.stdout)
    score, scores = report["score"], report["scores"]
    assert len(scores) == 30 and score["low"] < score["value"] < score["high"]
    assert score["value"] == pytest.approx(sum(scores) / 30)


def played(model, worlds, episodes, name="Model", max_decisions=10_000, irregular=False, **options):
    options = Namespace(**{"behavior": None, "deterministic": True, "seed": 0, **options})
    game, tally = connect(Academies(worlds, 0, irregular)), evaluate.Tally(episodes, max_decisions)
    evaluate.play(game, StatsSideChannel(), model, name, options, tally)
    return tally


@pytest.mark.parametrize(("game", "network"), [("ball_target", MEMORY), ("pole", MEMORY), ("3dball", {})])
def test_evaluate_scores_as_the_game_itself_does(tmp_path, game, network):
    def world(sensors="state"):
        return World(game, sensors, agents=1, seed=4)

    spec = world().spec
    model = export_onnx(scramble(graph_for(sensors=spec.sensors, actions=spec.actions, network=network)))
    (tmp_path / "Model.onnx").write_bytes(model)
    direct, expected = world(), []
    for _ in range(4):
        direct.reset(direct.everyone)
        expected += play_episodes(direct, OnnxPolicy(model, deterministic=True)).tolist()
    name = direct.game.behavior
    tally = played(OnnxSource(tmp_path / "Model.onnx"), [world("state,teacher/rays"), World("grid")], 4, name)
    assert tally.scores == pytest.approx(expected, abs=1e-5) and len(set(expected)) > 1


def test_the_first_episodes_to_begin_count_and_not_the_first_to_end():
    tally = evaluate.Tally(wanted=2, max_decisions=10)
    for _ in range(3):
        tally.note("slow", 1, ends=False)
        tally.note("quick", 0, ends=False)
        tally.note("quick", -1, ends=True)
    tally.note("slow", 1, ends=True)
    assert (tally.scores, tally.lengths, tally.is_whole) == ([-1, 3], [1, 3], True)


@pytest.mark.parametrize(("name", "sensors"), [("3DBall", "state"), ("3DBallHard", "pose_start,pose_rest")])
@pytest.mark.parametrize("deterministic", [False, True])
def test_unitys_models_play_and_endless_episodes_are_cut(unity, name, sensors, deterministic):
    model, world = OnnxSource(unity / "models" / f"{name}.onnx"), World("3dball", sensors, 6, rules=Rules(max_step=1e9))
    tally = played(model, [world], 6, max_decisions=60, deterministic=deterministic)
    assert tally.cut_short >= 4 and max(tally.scores) == pytest.approx(6)


@pytest.mark.parametrize(
    ("worlds", "message"),
    [([("grid", "more_state")], "does not fit the agent"), ([("grid",), ("pole",)], "only: Grid, Pole")],
)
def test_evaluate_refuses_another_agent(home, worlds, message):
    with pytest.raises(Refusal, match=message):
        played(OnnxSource(home / "results" / "v1" / "Grid.onnx"), [World(*each) for each in worlds], 1)


@pytest.mark.parametrize(
    ("saved", "flags", "changed"),
    [
        (None, [], {}),
        (
            {"capture_frame_rate": 0, "width": 640, "time_scale": 2.5},
            ["--width=320"],
            {0: (320, 84), 2: (2.5,), 4: (0,)},
        ),
    ],
)
def test_evaluate_runs_the_game_as_training_did(home, tmp_path, monkeypatch, saved, flags, changed):
    """The keys are the side channel's: the screen's size, the quality, the time scale and the two frame rates."""
    sent, run = {}, shutil.copytree(home / "results" / "v1", tmp_path / "v1")
    if saved:
        (run / "configuration.yaml").write_text(yaml.safe_dump({"engine_settings": saved}))

    def start(_, channels):
        for message in channels[0].message_queue:
            (kind,) = struct.unpack_from("<i", message)
            sent[kind] = struct.unpack_from("<f" if kind == 2 else f"<{len(message) // 4 - 1}i", message, 4)
        return connect(Academies([World("grid", "state")], 0))

    monkeypatch.setattr(evaluate, "environment_factory", lambda _: start)
    monkeypatch.setattr(DetectDefault, "non_default_args", set())
    main(["evaluate", str(run), "--episodes=2", *flags])
    assert sent == {0: (84, 84), 1: (5,), 2: (20,), 3: (-1,), 4: (60,), **changed}
