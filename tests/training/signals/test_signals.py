"""Curiosity, RND, GAIL and behavioural cloning."""

import numpy as np
import pytest
import torch
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.trajectory import ObsUtil

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.critics.twin_q import ATOMS, OUTER_ATOMS
from mlagents_transfer.player.recorder import record_demo
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.signals.cloning import _Actor
from mlagents_transfer.training.signals.stock import as_agent_buffer
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.builders import MEMORY, batch_for, changed, chunk_for, graph_for, optimizer_for, same, scramble, snapshot
from tests.host import TRAINERS, files_of, reopened, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)
SMALL = {"network_settings": {"hidden_units": 8, "normalize": True}}


def demo_of(folder, game="vault", sensors=None):
    record_demo(path := folder / f"{game}.demo", World(game, sensors), 2)
    return str(path)


def everything(demo):
    gail = {"demo_path": demo, "use_actions": True, "use_vail": True, **SMALL}
    return {
        "reward_signals": {"curiosity": {**SMALL}, "rnd": {**SMALL}, "gail": gail},
        "behavioral_cloning": {"demo_path": demo, "num_epoch": 1, "steps": 5000},
    }


def with_signal(trainer, kind, **settings):
    optimizer = optimizer_for(trainer, top={"reward_signals": {kind: {**SMALL, **settings}}})
    optimizer.add_signals(GameSensors(optimizer.graph.blueprint.spec.sensors))
    return optimizer, optimizer.algorithm.signals[0]


@both
def test_all_at_once_have_stocks_curves_and_resume_exactly(tmp_path, trainer):
    config = tiny(trainer, 400, MEMORY, everything(demo_of(tmp_path)), probe_steps=0)
    stock_config = tiny(trainer, 400, MEMORY, everything(demo_of(tmp_path)))
    stock_config["default_settings"]["trainer_type"] = trainer.removesuffix("_transfer")
    for own in ("transfer_method", "first_buffer_size", "entcoef_learning_rate"):
        stock_config["default_settings"]["hyperparameters"].pop(own, None)
    stock, ours = train(tmp_path, "stock", stock_config, "vault"), train(tmp_path, "v1", config, "vault")
    real = stock.curves.keys() - {"Policy/Continuous Entropy Coeff"}  # stock has it also without such actions
    assert "Policy/Gail Reward" in real and real <= ours.curves.keys()
    saved, restored = ours.trainer.controller.parts(), reopened(ours, config).parts()
    assert {"signal_curiosity", "signal_rnd", "signal_gail", "cloning"} <= saved.keys() <= restored.keys()
    assert all(same(saved[part], restored[part]) for part in saved)


def test_the_hosts_buffer_holds_the_real_steps_alone():
    graph = graph_for(network=MEMORY)
    batch = batch_for(graph, width=10, length=4)
    batch.mask[-3:] = 0
    buffer = as_agent_buffer(batch)
    assert buffer.num_experiences == 37
    np.testing.assert_array_equal(buffer[ObsUtil.get_name_at_next(0)], batch.observations[0][10:47])
    np.testing.assert_array_equal(buffer[BufferKey.DISCRETE_ACTION], batch.discrete[:37])


def test_a_signal_has_its_own_gamma_and_strength_and_outlasts_an_episode():
    optimizer, signal = with_signal("ppo_transfer", "rnd", gamma=0.5, strength=3.0, network_settings={})
    optimizer.algorithm.hyperparameters.lambd = 1.0
    optimizer.algorithm.add(
        chunk_for(optimizer.graph.blueprint.spec, 2, ended=True, terminal=[False, True], reward=[1.0, 2.0])
    )
    rollout = optimizer.algorithm.rollout
    raw = signal._provider.evaluate(as_agent_buffer(rollout.batch(np.arange(2))))
    last_value = signal.critic(optimizer.graph.encoder(rollout.observations(np.array([2])))).item()
    found = optimizer.algorithm.targets(rollout.positions())
    assert found["Rnd"][0] == pytest.approx(3 * raw[0] + 0.5 * 3 * raw[1] + 0.25 * last_value, rel=1e-4)
    assert found["return"][0] == pytest.approx(1 + 0.99 * 2, rel=1e-4)


def test_sacs_policy_follows_a_signals_critic():
    optimizer, signal = with_signal("sac_transfer", "curiosity")
    graph, batch, gradients = optimizer.graph, batch_for(optimizer.graph), []
    z, value_z = graph.latents(batch.observations)
    for _ in range(2):
        torch.manual_seed(0)
        loss, _ = optimizer.algorithm.algorithm_loss(optimizer.algorithm.completed(batch), z, value_z, value_z)
        gradients.append(torch.autograd.grad(loss, graph.policy.logits[0].bias)[0])
        signal.critic.head_bias.data[:, ATOMS - OUTER_ATOMS - 1] += 50  # The first option gets a return of 5.
    assert gradients[1][0] < gradients[0][0] - 0.5


def test_cloning_reads_the_hosts_sequences_in_their_order():
    graph = scramble(graph_for(actions=Actions(branches=(3,)), network=MEMORY))
    frames, actor = torch.randn(8, 5), _Actor(graph)

    def chances(rows):
        stats = actor.get_action_and_stats([rows], torch.ones(len(rows), 3), torch.zeros(1, len(rows) // 4, 8), 4)[1]
        return stats["log_probs"].all_discrete_tensor

    torch.testing.assert_close(chances(frames), torch.cat([chances(frames[:4]), chances(frames[4:])]))


@both
def test_cloning_gives_the_game_the_experts_action_and_spares_frozen_parts(trainer, unity, tmp_path):
    demo = {"demo_path": str(unity / "demos" / "Expert3DBall.demo"), "num_epoch": 12}
    config = tiny(trainer, 10, top={"behavioral_cloning": demo}, learning_rate=0.01)
    run = train(tmp_path, "v1", config).trainer.run
    graph, expert = run.graph, run.optimizer.cloning._module.demonstration_buffer
    graph.let_learn({"policy"})
    before = snapshot(graph)
    list(run.optimizer.clone())
    assert changed(before, graph) == {"policy"}
    graph.let_learn({"encoder", "policy"})
    list(run.optimizer.clone())
    assert all(each.grad is None for each in graph.policy.parameters())
    wanted = torch.tensor(np.array(expert[BufferKey.CONTINUOUS_ACTION]), dtype=torch.float32)
    z = graph.encoder([torch.tensor(np.array(expert[ObsUtil.get_name_at(0)]))])
    given = graph.policy.to_game(graph.policy(z, None, None)[0].mean)
    assert 0.75 < (given * wanted).sum() / given.square().sum() < 1.3  # stock PPO's export gives a third of it


def test_cloning_moves_dqns_advantages_towards_the_experts_choice(tmp_path):
    cloning = {"behavioral_cloning": {"demo_path": demo_of(tmp_path), "num_epoch": 10}}
    run = train(tmp_path, "v1", tiny("dqn_transfer", 10, top=cloning, learning_rate=0.01), "vault").trainer.run
    run.graph.let_learn({"encoder", "policy"})
    losses = [curves["Losses/Pretraining Loss"] for _ in range(8) for curves in run.optimizer.clone()]
    assert losses[-1] < losses[0] / 2


@both
@pytest.mark.parametrize("recorded", ["state", "state,teacher/extra_before"])
def test_a_teachers_sensors_reach_no_signal(tmp_path, trainer, recorded):
    train(tmp_path, "v1", tiny(trainer, 300), "vault", "extra_before")
    config = tiny(trainer, 200, top=everything(demo_of(tmp_path, sensors=recorded)))
    taught = train(tmp_path, "v2", config, "vault", "state,teacher/extra_before", initialize_from="v1")
    optimizer = taught.trainer.optimizer
    assert taught.trainer.controller.stage.name == "distillation"
    assert OnnxPolicy(taught.folder.export).inputs["obs_0"] == (9,)
    assert not list(optimizer.clone())  # the policy is the teacher's to change
    taught.graph.let_learn({"policy"})
    assert np.isfinite(optimizer.cloning.update(0)["Losses/Pretraining Loss"])
    assert all(
        np.isfinite([*signal.learn(batch_for(taught.graph)).values()]).all() for signal in optimizer.algorithm.signals
    )


def test_signals_come_and_go_between_runs(tmp_path):
    def config(steps, **signals):
        return tiny("ppo_transfer", steps, top={"reward_signals": signals}, probe_steps=0)

    train(tmp_path, "v1", config(200), "lock")
    first = train(tmp_path, "v1", config(500, rnd=SMALL), "lock", resume=True).folder.newest().read("signal_rnd")
    second = (
        train(tmp_path, "v2", config(50, rnd=SMALL), "lock", initialize_from="v1").folder.newest().read("signal_rnd")
    )
    weights = [name for name in first if name.startswith("networks.") and name.endswith("weight")]
    assert weights and all(torch.equal(first[name], second[name]) for name in weights)
    before = files_of(tmp_path)
    with pytest.raises(Refusal, match="reward signal rnd changed"):
        train(tmp_path, "v1", config(600, rnd={}), "lock", resume=True)
    assert files_of(tmp_path) == before
    assert not train(tmp_path, "v1", config(900), "lock", resume=True).folder.newest().has("signal_rnd")


def test_gail_alone_is_not_judged_by_the_score(tmp_path):
    config = tiny("ppo_transfer", 300)
    config["default_settings"]["reward_signals"] = {"gail": {"demo_path": demo_of(tmp_path)}}
    trained = train(tmp_path, "v1", config, "vault")
    assert trained.trainer.optimizer.algorithm.strength == 0 and not trained.trainer.run.goes_by_score
    assert trained.curves["Losses/GAIL Loss"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("{}/valut.demo", "does not exist. Did you mean 'vault.demo'"),
        ("{}/lock.demo", r"(?s)another agent.*recorded: VectorSensor_size11 \[11\].*now: VectorSensor_size9"),
        ("{}/empty.demo", "cannot be read"),
        ("{}/text.demo", "cannot be read"),
        ("demos\run.demo", "control character"),
    ],
)
def test_a_bad_demonstration_is_refused(tmp_path, typed, message):
    demo_of(tmp_path), demo_of(tmp_path, "lock")
    (tmp_path / "empty.demo").touch()
    (tmp_path / "text.demo").write_text("version https://git-lfs.github.com/spec/v1\n" * 4)
    with pytest.raises(Refusal, match=message):
        train(
            tmp_path,
            "v1",
            tiny("ppo_transfer", top={"behavioral_cloning": {"demo_path": typed.format(tmp_path)}}),
            "vault",
        )


@pytest.mark.parametrize("typed", ["~/mes démos/vault.demo", "~\\mes démos\\", "~/mes dÃ©mos/"])
def test_a_demo_path_as_people_type_it(tmp_path, monkeypatch, typed):
    (tmp_path / "mes démos").mkdir()
    demo_of(tmp_path / "mes démos")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    trained = train(tmp_path, "v1", tiny("ppo_transfer", 10, top={"behavioral_cloning": {"demo_path": typed}}), "vault")
    assert trained.trainer.optimizer.cloning._module.demonstration_buffer.num_experiences == 2 * 20
