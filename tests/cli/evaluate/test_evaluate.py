import json
import shutil
import struct
import subprocess

import numpy as np
import onnx
import pytest
import yaml
from mlagents_envs.communicator_objects.command_pb2 import RESET
from PIL import Image

from mlagents_transfer import PlayOptions, evaluate, inspect, load_model, rank
from mlagents_transfer.cli.evaluate import evaluation, games
from mlagents_transfer.cli.evaluate.tally import Tally
from mlagents_transfer.cli.learn import program
from mlagents_transfer.cli.main import main
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import MEMORY, graph_for, scramble
from tests.host import connect, tiny, train
from tests.sources import GRID


def command(*arguments):
    return subprocess.run([program("mlagents-transfer"), *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def played(serve):
    def play(model, worlds, episodes, deterministic=True, **options):
        serve(worlds)
        return evaluate(model, options=PlayOptions(episodes=episodes, deterministic=deterministic, **options))

    return play


@pytest.fixture
def in_json(serve, capsys):
    def run(*arguments):
        serve([World("grid", "state")])
        try:
            status = main(["evaluate", *map(str, arguments), "--json"]) or 0
        except SystemExit as ending:
            status = ending.code if isinstance(ending.code, int) else 1
        return status, json.loads(capsys.readouterr().out)

    return run


def untrained(path, game="grid", option=None):
    """With an `option`, it always picks that one."""
    spec = World(game).spec
    graph = graph_for(sensors=spec.sensors, actions=spec.actions)
    if option is not None:
        graph.policy.logits[0].bias.data[option] = 100
    path.write_bytes(export_onnx(graph))
    return path


def test_two_copies_of_a_build_through_grpc():
    done = command("evaluate", GRID.run, "--game=grid", "--episodes=30", "--json", "--num-envs=2", "--force")
    report = json.loads(done.stdout)
    score, scores = report["score"], report["scores"]
    assert len(scores) == 30 and score["low"] < score["value"] < score["high"]
    assert score["value"] == pytest.approx(sum(scores) / 30)


@pytest.mark.parametrize(("game", "network"), [("ball_target", MEMORY), ("pole", MEMORY), ("3dball", {})])
def test_it_scores_as_the_game_itself_does(played, tmp_path, game, network):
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
    tally = played(tmp_path / "Model.onnx", [world("state,teacher/rays"), World("grid")], 4, behavior=name)
    assert tally.scores == pytest.approx(expected, abs=1e-5) and len(set(expected)) > 1


def test_the_first_episodes_to_begin_count_and_not_the_first_to_end():
    tally = Tally(wanted=2, max_decisions=10)
    for _ in range(3):
        tally.note("slow", 1, ends=False)
        tally.note("quick", 0, ends=False)
        tally.note("quick", -1, ends=True)
    tally.note("slow", 1, ends=True)
    assert (tally.scores, tally.lengths, tally.is_whole) == ([-1, 3], [1, 3], True)


@pytest.mark.parametrize(("name", "sensors"), [("3DBall", "state"), ("3DBallHard", "pose_start,pose_rest")])
@pytest.mark.parametrize("deterministic", [False, True])
def test_unitys_models_play_and_endless_episodes_are_cut(played, unity, name, sensors, deterministic):
    model, world = unity / "models" / f"{name}.onnx", World("3dball", sensors, 6, rules=Rules(max_step=1e9))
    tally = played(model, [world], 6, max_decisions=60, deterministic=deterministic)
    assert tally.cut_short >= 4 and max(tally.scores) == pytest.approx(6)


@pytest.mark.parametrize(
    ("worlds", "message"),
    [([("grid", "more_state")], "does not fit the agent"), ([("grid",), ("pole",)], "only: Grid, Pole")],
)
def test_it_refuses_another_agent(played, tmp_path, worlds, message):
    with pytest.raises(Refusal, match=message):
        played(shutil.copy(GRID.export, tmp_path / "Model.onnx"), [World(*each) for each in worlds], 1)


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
def test_it_runs_the_game_as_training_did(tmp_path, monkeypatch, saved, flags, changed):
    """The keys are the side channel's: the screen's size, the quality, the time scale and the two frame rates."""
    sent, run = {}, shutil.copytree(GRID.run, tmp_path / "v1")
    if saved:
        (run / "configuration.yaml").write_text(yaml.safe_dump({"engine_settings": saved}))

    def start(_, channels):
        for message in channels[0].message_queue:
            (kind,) = struct.unpack_from("<i", message)
            sent[kind] = struct.unpack_from("<f" if kind == 2 else f"<{len(message) // 4 - 1}i", message, 4)
        return connect(Academies([World("grid", "state")], 0))

    monkeypatch.setattr(games, "environment_factory", lambda _: start)
    main(["evaluate", str(run), "--episodes=2", *flags])
    assert sent == {0: (84, 84), 1: (5,), 2: (20,), 3: (-1,), 4: (60,), **changed}


def test_the_gates_set_the_exit_status(in_json, tmp_path):
    weak = untrained(tmp_path / "Grid.onnx")
    for model, gate, status in [
        (GRID.run, "--min-score=0.5", 0),
        (weak, "--min-score=0.5", 1),
        (GRID.run, f"--baseline={weak}", 0),
        (GRID.run, f"--baseline={GRID.export}", 0),
        (weak, f"--baseline={GRID.run}", 1),
    ]:
        found = in_json(model, gate)
        assert (found[0], found[1]["passed"], len(found[1]["failures"])) == (status, not status, status)


def test_a_gate_that_cannot_tell_says_so_after_its_last_round(in_json, monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_ROUNDS", 3)
    status, found = in_json(GRID.run, f"--baseline={GRID.export}", "--tolerance=0.1%", "--episodes=5")
    assert (status, found["passed"], found["failures"], len(found["doubts"])) == (3, False, [], 1)
    assert len(found["scores"]) == len(found["baseline"]["scores"]) == 15


def test_a_run_means_the_model_that_it_says_to_ship_and_a_file_means_that_file(tmp_path):
    folder = train(tmp_path, "v1", tiny("ppo_transfer", 300)).folder
    paths = [load_model(each).path for each in (folder.run, folder.path, folder.export, folder.newest().path)]
    assert paths == [folder.best_export, folder.best_export, folder.export, folder.export]


def test_a_time_out_is_a_draw_whatever_its_last_reward():
    tally = Tally(2, 100)
    for agent, timed_out in enumerate((False, True)):
        tally.note(agent, 0, False)
        tally.note(agent, -0.01, True, timed_out=timed_out)
    assert tally.last_rewards == [-0.01, 0]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nowhere"], 2, "does not exist"),
        ([], 2, "Name the model"),
        ([GRID.run, "--episodes=many"], 2, "--episodes: it is many"),
        ([GRID.run, "--parameter=height"], 2, "wall_height=4.5"),
        ([GRID.run, "--min-score=nan"], 2, "Give a number"),
        ([GRID.run, "--num-envs=2"], 2, "Give 1 for the Editor"),
        ([GRID.run, f"--opponent={GRID.run}"], 2, "only one team"),
        ([GRID.run, "--levels", "0.9", "0.3"], 2, "three rising shares"),
    ],
)
def test_json_gives_an_error_where_there_is_no_result(in_json, arguments, status, message):
    found = in_json(*arguments)
    assert found[0] == status and message in found[1]["error"]


def test_a_model_whose_weights_are_not_numbers_fails(played, tmp_path):
    model = onnx.load(str(path := untrained(tmp_path / "3DBall.onnx", "3dball")))
    weights = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    weights.raw_data = np.full(len(weights.raw_data) // 4, np.nan, np.float32).tobytes()
    onnx.save(model, str(path))
    with pytest.raises(Refusal, match="broken|cannot be played"):
        played(path, [World("3dball")], 2)


def test_a_run_is_played_in_its_lesson_unless_a_parameter_is_given(serve, tmp_path):
    criteria = {"measure": "progress", "behavior": "Pole", "threshold": 0.3}
    lessons = [{"name": "Cheap", "value": 1, "completion_criteria": criteria}, {"name": "Dear", "value": 100}]
    config = {**tiny("ppo_transfer"), "environment_parameters": {"reward_scale": {"curriculum": lessons}}}
    config["behaviors"] = {"Pole": {}}
    (tmp_path / "v1" / "run_logs").mkdir(parents=True)
    run = train(tmp_path, "v1", config, "pole").folder

    def scored(model, **parameters):
        serve([World("pole", seed=1)])
        return evaluate(model, options=PlayOptions(episodes=8, deterministic=True, parameters=parameters))

    own, plain = scored(run.run), scored(run.export, reward_scale=1)
    assert own.parameters == {"reward_scale": "100, from the lesson 'Dear'"} and not own.warnings
    assert own.scores == pytest.approx([100 * each for each in plain.scores], abs=1e-3)
    assert scored(run.export).scores == own.scores and "reward_scale" in scored(run.run, reward_scal=1).warnings[0]
    assert inspect(run.run).behaviors[0].lesson_names == {"reward_scale": "Dear"}
    (run.run / "configuration.yaml").unlink()
    assert scored(shutil.copy(run.best_export, tmp_path / "Copy.onnx")).scores == scored(run.run).scores == own.scores
    bare = onnx.load(run.export)
    del bare.metadata_props[:]
    onnx.save(bare, run.export)
    assert "Give --parameter reward_scale=" in scored(run.export).warnings[0]


def test_all_exports_are_ranked_over_one_connection(serve, tmp_path):
    run = shutil.copytree(GRID.run, tmp_path / "v1")
    untrained(run / "Grid" / "Grid-99999.onnx")
    connections = serve([World("grid", "state")])
    first, second = rank(run, min_score=0.5)
    assert len(connections) == 1 and (second.step, first.passed, second.passed) == (99999, True, False)


@pytest.mark.parametrize(("own", "other"), [(0, 2), (2, 0)])
def test_an_opponent_plays_the_other_team(serve, tmp_path, own, other):
    def scored(opponent):
        serve(Duels(World("nim", agents=4, seed=0), 0))
        return evaluate(untrained(tmp_path / "Nim.onnx", "nim", own), options=PlayOptions(opponent=opponent))

    against_itself, found = (scored(untrained(tmp_path / "Other.onnx", "nim", each)) for each in (own, other))
    assert found.scores != against_itself.scores
    assert found.outcomes == {"wins": found.scores.count(1), "draws": 0, "losses": found.scores.count(-1)}


def test_a_score_and_a_win_count_the_groups_reward(serve, tmp_path):
    serve(player_for([World("football", is_duel=True)], 0))
    model = untrained(tmp_path / "Football.onnx", "football")
    found = evaluate(model, options=PlayOptions(opponent=model))
    assert max(found.scores) > 1 and min(found.scores) < -1
    assert found.outcomes["wins"] >= sum(each > 0.5 for each in found.scores) > 0


def test_a_recording_holds_the_scored_episodes_and_a_film(tmp_path):
    done = command(
        "evaluate", GRID.run, "--game=grid", "--episodes=9", "--json", f"--record={tmp_path / 'a b' / 'v1.2'}"
    )
    report = json.loads(done.stdout)
    demo, film = report["recordings"]
    (found,) = inspect(demo).recordings
    assert (found.behavior, found.episodes, found.steps) == ("Grid", 9, sum(report["lengths"]) + 9)
    assert found.mean_reward == pytest.approx(report["score"]["value"]) and Image.open(film).n_frames > 2


def test_a_loaded_model_decides_as_its_file_does():
    model, world = load_model(GRID.run), World("grid", "state")
    decision = model.act(world.observations, world.allowed(), deterministic=True)
    assert (decision.discrete == OnnxPolicy(GRID.export, True)(world.observations, world.allowed())[1]).all()
    with pytest.raises(Refusal, match="each agent's row"):
        model.act([np.zeros((2, 3))])


def test_each_cost_is_reported_and_is_no_input_of_the_model(tmp_path, played):
    model = untrained(tmp_path / "Fork.onnx", "fork", option=0)  # It goes left twice, and stays at the wall.
    sensors = "cost:name=Cost/Far:above=0.6,state,cost:name=Cost/Aside:above=0.1"
    found = played(model, [World("fork", sensors, rules=Rules(max_step=5))], 10)
    assert found.costs == {"Far": 4, "Aside": 5}


class LateBoss:
    """Minions, which earn a hundred times as much, play from each reset on, and the Boss joins them later."""

    def __init__(self, after):
        self._after, worlds = after, [World("grid", rules=Rules(reward_scale=100)), World("grid")]
        worlds[0].game.behavior, worlds[1].game.behavior = "Minion", "Boss"
        self._minions, self._boss = Academies(worlds, 0)._each

    def answer(self, command):
        self._age = 0 if command.command == RESET else self._age + 1
        output = self._minions.answer(command)
        if self._age >= self._after:
            output.MergeFrom(self._boss.answer(type(command)(command=RESET) if self._age == self._after else command))
        return output


@pytest.mark.parametrize("behavior", [None, "Boss"])
def test_it_waits_for_the_behaviour_that_the_model_is_of(played, tmp_path, behavior):
    found = played(shutil.copy(GRID.export, tmp_path / "Boss-best.onnx"), LateBoss(300), 20, behavior=behavior)
    assert 0.5 < found.score.value <= 1 and found.warnings == []


def test_only_a_file_outside_its_run_may_play_another_behaviour_and_it_says_so(played, tmp_path):
    with pytest.raises(Refusal, match="no behaviour 'Grid', only: Minion.*raise --max-decisions"):
        played(GRID.export, LateBoss(300), 5, max_decisions=100)
    found = played(shutil.copy(GRID.export, tmp_path / "final.onnx"), LateBoss(300), 5, max_decisions=100)
    assert "played the game's only one, Minion" in found.warnings[0]


def test_a_cost_that_is_no_number_is_reported_as_not_known(tmp_path, played, monkeypatch):
    broken = SensorSet("Cost/Hits", lambda game, who: np.where(who == 0, np.nan, 0)[:, None])
    monkeypatch.setitem(SENSOR_SETS, "cost", broken)
    assert played(GRID.export, [World("grid", "state,cost")], 10).costs == {"Hits": None}
