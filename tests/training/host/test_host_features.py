"""The host's other keys and flags."""

import tracemalloc

import numpy as np
import pytest
import torch
from mlagents.trainers.settings import EncoderType

from benchmarks.unity_configs import PLAYERS, with_our_trainer, worlds_for
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.recent import RecentPlay
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.controller import TransferController
from tests.builders import HYBRID, VECTOR, chunk_for, graph_for, same, scramble
from tests.host import TRAINERS, files_of, parse, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)
GOAL = Sensor("GoalSensor", (2,), is_goal=True)


@pytest.mark.parametrize("name", PLAYERS)
def test_unitys_config_trains(tmp_path, unity, name):
    """With smaller buffers. benchmarks.unity_configs runs the files as they are."""
    config = with_our_trainer(unity / "configs" / name)
    for settings in config["behaviors"].values():
        options = settings["hyperparameters"]
        options.update(batch_size=64, buffer_size=128, **({"buffer_init_steps": 0} if "tau" in options else {}))
        settings["max_steps"] = 300
        if gail := settings["reward_signals"].get("gail"):
            gail["demo_path"] = str(unity / "demos" / "ExpertHallway.demo")
    worlds = worlds_for(name)
    trained = train(tmp_path, "v1", config, world=worlds[0], player=Academies(worlds, 0))
    assert trained.curves["Losses/Policy Loss"]
    expected = {behavior + ending for behavior in config["behaviors"] for ending in ("", "-best")}
    assert {path.stem for path in (tmp_path / "v1").glob("*.onnx")} == expected


def test_every_one_of_unitys_configs_has_a_player(unity):
    assert {path.name for path in (unity / "configs").iterdir()} == PLAYERS.keys()


@pytest.mark.parametrize(("trainer", "kind"), list(zip(TRAINERS * 3, [each.value for each in EncoderType])))
def test_every_camera_encoder_trains_and_transfers(tmp_path, trainer, kind):
    def config(steps):
        return tiny(trainer, steps, {"vis_encode_type": kind}, batch_size=8, buffer_size=32, probe_steps=0)

    first = train(tmp_path, "v1", config(170), "grid", "camera:side=36")
    second = train(tmp_path, "v2", config(10), "grid", "camera:side=36,state", initialize_from="v1")
    frames = [torch.from_numpy(each) for each in World("grid", "camera:side=36,state").observations]
    assert first.curves["Losses/Policy Loss"]
    torch.testing.assert_close(second.graph.encoder(frames), first.graph.encoder(frames[:1]))


@pytest.mark.parametrize("layers", [0, 2])
def test_a_goal_alone_chooses_the_weights(operators, layers):
    graph = graph_for(sensors=(GOAL, VECTOR), encoder_layers=layers)
    chosen = []
    graph.encoder.goal.hyper.hypernet.register_forward_hook(lambda _, __, weights: chosen.append(weights))
    graph.encoder([torch.tensor([[1.0, 0], [1, 0], [0, 1]]), torch.randn(3, 5)])
    assert torch.allclose(chosen[0][0], chosen[0][1], atol=1e-6) and not torch.allclose(chosen[0][0], chosen[0][2])
    assert contract_breaches(export_onnx(scramble(graph)), operators, graph.blueprint.spec) == []


def test_no_hypernetwork_without_a_goal_or_under_none():
    assert graph_for().encoder.goal is None
    assert graph_for(sensors=(GOAL, VECTOR), network={"goal_conditioning_type": "none"}).encoder.goal is None


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("state", "state,extra_after:goal=true"),
        ("state,extra_after:goal=true", "extra_before,state,extra_after:goal=true"),
        ("state,extra_after:goal=true", "state:goal=true,extra_after"),
    ],
)
def test_surgery_stays_exact_as_goals_come_and_go(tmp_path, was, now):
    first = train(tmp_path, "v1", tiny("ppo_transfer", 400), "ball_target", was)
    second = train(tmp_path, "v2", tiny("ppo_transfer", 10), "ball_target", now, initialize_from="v1")
    assert second.graph.encoder.goal is not None and first.curves["Losses/Policy Loss"]
    actions = [
        OnnxPolicy(run.folder.export).run(World("ball_target", sensors).observations)[
            "deterministic_continuous_actions"
        ]
        for run, sensors in [(first, was), (second, now)]
    ]
    np.testing.assert_allclose(*actions, atol=1e-5)


@both
def test_a_group_gets_stocks_warning(tmp_path, trainer, caplog):
    train(tmp_path, "v1", tiny(trainer, 200), world=World("grid", rules=Rules(group_reward=0.1)))
    assert caplog.text.count("Please use the POCA trainer") == 1


def test_ours_as_the_default_beside_a_stock_behaviour(tmp_path):
    config = {**tiny("ppo_transfer", 200), "behaviors": {"Pole": {"trainer_type": "poca"}}}
    worlds = [World("grid"), World("pole")]
    train(tmp_path, "v1", config, world=worlds[0], player=Academies(worlds, 0))
    assert BehaviorFolder(tmp_path / "v1" / "Pole").is_stock and BehaviorFolder(tmp_path / "v1" / "Grid").newest()
    assert parse(config).behaviors["Pole"].hyperparameters.buffer_size == 128


@pytest.mark.parametrize(("even", "steps"), [(True, [300, 600, 900]), ("false", [900])])
def test_even_checkpoints(tmp_path, even, steps):
    config = tiny("ppo_transfer", 900, top={"even_checkpoints": even, "keep_checkpoints": 3})
    saved = []
    train(tmp_path, "v1", config, until=lambda trainer: saved.extend(trainer.model_saver.folder.checkpoints()))
    saved.extend(BehaviorFolder(tmp_path / "v1" / "3DBall").checkpoints())
    assert sorted({300 * round(step / 300) for step in saved}) == steps


@both
def test_inference_plays_the_student_alone_and_writes_nothing(tmp_path, trainer, monkeypatch):
    train(tmp_path, "v1", tiny(trainer))
    taught = train(tmp_path, "v2", tiny(trainer), sensors="mixed,teacher/state", initialize_from="v1")
    assert taught.folder.newest().has("teacher")
    before = files_of(tmp_path)
    monkeypatch.setattr(TransferController, "act", None)
    config = tiny(trainer, top={"behavioral_cloning": {"demo_path": "long gone.demo"}})
    played = train(
        tmp_path, "v2", config, sensors="mixed", resume=True, inference=True, until=lambda each: each.get_step > 1500
    )
    assert played.curves["Environment/Cumulative Reward"] and files_of(tmp_path) == before
    assert played.trainer.controller.label_size == 0


def test_no_path_reaches_an_export(tmp_path):
    source = train(tmp_path / "secret", "v1", tiny("ppo_transfer", 300)).folder.path
    export = train(tmp_path, "v2", tiny("ppo_transfer", 10, transfer_from=str(source))).folder.export.read_bytes()
    assert b"secret" not in export and b".py" not in export


@pytest.mark.parametrize("trainer", [*TRAINERS, "dqn_transfer"])
def test_deterministic_changes_nothing_of_training_and_says_so_once(tmp_path, trainer, caplog):
    def weights(run_id, **network):
        return train(tmp_path, run_id, tiny(trainer, 300, network), "grid").graph.policy.state_dict()

    assert same(weights("sampled"), weights("v1", deterministic=True))
    config = tiny(trainer, 300, {"deterministic": True})
    watched = train(tmp_path, "v1", config, "grid", resume=True, inference=True, until=lambda _: True)
    assert watched.trainer.policy.network_settings.deterministic and caplog.text.count("in spite of `determ") == 1


@pytest.mark.parametrize("top", [{}, {"self_play": {"window": 2}}])
def test_two_teams_without_self_play_get_one_warning(tmp_path, caplog, top):
    train(tmp_path, "v1", tiny("ppo_transfer", 50, top=top), world=World("nim", is_duel=True))
    assert caplog.text.count("add a `self_play` section") == (not top)


def test_a_buffer_that_cannot_fit_is_refused_with_its_size(tmp_path):
    config = tiny("sac_transfer", 10**10, buffer_size=10**9)
    with pytest.raises(
        Refusal, match=r"(?s)21,198\.\d GB for the buffer of 1,000,000,000 steps.*Lower buffer_size to \d+"
    ):
        train(tmp_path, "v1", config, "grid", "camera:side=84")


def test_agents_that_have_left_take_no_memory():
    spec = AgentSpec((VECTOR,), HYBRID)
    recent, chunk = RecentPlay(spec, 0), chunk_for(spec, 16, ended=True)

    def play(agents):
        for agent in agents:
            recent.observe(type(chunk)(**{**vars(chunk), "agent": f"agent {agent}"}))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = play(range(2000)), play(range(2000, 6000))
    tracemalloc.stop()
    assert late - early < 50_000


@pytest.mark.parametrize(
    ("top", "message"),
    [
        (
            {"network_settings": {"hiden_units": 8}},
            "`network_settings` has no key 'hiden_units'. Did you mean 'hidden_u",
        ),
        ({"network_settings": {"memory_size": 8}}, "Move it under `memory:`"),
        (
            {"network_settings": {"memory": {"sequence_lenght": 8, "sequence_length": 8}}},
            "Did you mean 'sequence_length'",
        ),
        ({"network_settings": {"normalize": "maybe"}}, "true or false"),
        ({"self_play": {"swap_step": 8}}, "Did you mean 'swap_steps'"),
        ({"self_play": {"window": 0}}, "window: 0"),
        ({"reward_signals": {"rnd": {"network_settings": {"layers": 1}}}}, "Did you mean 'num_layers'"),
        ({"behavioral_cloning": {"demo_path": "a.demo", "strenght": 1}}, "Did you mean 'strength'"),
    ],
)
def test_a_key_that_the_host_would_drop_is_refused(tmp_path, top, message):
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "v1", tiny("ppo_transfer", top=top))


def test_false_in_quotes_is_false(tmp_path):
    config = tiny("ppo_transfer", 10, top={"threaded": "False"})
    config["behaviors"] = {"3DBall": {"network_settings": {"normalize": "false"}}}
    trained = train(tmp_path, "v1", config)
    assert not trained.trainer.threaded and not trained.graph.blueprint.sizes.normalize
