"""Both trainers in the host's loop."""

import numpy as np
import pytest
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.algorithms.ppo import PPO
from tests.builders import EVERY_SWITCH, MEMORY, same, tensors
from tests.host import TRAINERS, tiny, train

pytestmark = pytest.mark.parametrize("trainer", TRAINERS)
NEVER_UPDATES = {
    "ppo_transfer": {"buffer_size": 5000, "first_buffer_size": None},
    "sac_transfer": {"buffer_init_steps": 5000},
}


def experience_of(trained):
    optimizer = trained.trainer.optimizer
    store = optimizer.algorithm.rollout if isinstance(optimizer.algorithm, PPO) else optimizer.algorithm.replay
    return {name: column[: store.rows] for name, column in store.data.items()}


@pytest.mark.parametrize(
    ("game", "sensors", "network"),
    [
        ("3dball", "poses", {}),
        ("grid", "state,camera", {}),
        ("hybrid_collector", "state,rays,camera,entities", {}),
        ("hybrid_collector", "rays", MEMORY),
    ],
)
def test_trains_and_exports_with_agents_that_come_and_go(tmp_path, trainer, game, sensors, network):
    trained = train(tmp_path, "v1", tiny(trainer, network=network, **EVERY_SWITCH), game, sensors, irregular=True)
    losses = ["Policy", "Value", "Forward", "Forward Sigma", "Reward", "Done", "Inverse", "KL", "Bisimulation", "Model"]
    for loss in losses:
        assert len(trained.curves[f"Losses/{loss} Loss"]) > 3
    assert all(np.isfinite(values).all() for values in trained.curves.values())
    world = World(game, sensors)
    outputs = OnnxPolicy(trained.folder.export).run(world.observations)
    with torch.no_grad():
        z, options = trained.graph.encoder(tensors(world.observations)), world.spec.actions.options
        distribution, _ = trained.graph.policy(z, torch.ones(len(z), options), torch.zeros(len(z), 8))
    if options:
        np.testing.assert_array_equal(outputs["deterministic_discrete_actions"], distribution.likeliest_branches())
    else:
        expected = trained.graph.policy.to_game(distribution.mean)
        np.testing.assert_allclose(outputs["deterministic_continuous_actions"], expected, atol=1e-5)


class RecordingWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.game.max_decisions = 25
        self.steps = {}

    def step(self, who, continuous, discrete):
        before = self.observations[0][who]
        reward, over, timed_out = super().step(who, continuous, discrete)
        for row, after in enumerate(self.observations[0][who]):
            self.steps[after.tobytes()] = before[row], continuous[row], reward[row], over[row], timed_out[row]
        return reward, over, timed_out


@pytest.mark.parametrize("irregular", [False, True])
def test_experience_is_what_happened_in_the_game(tmp_path, trainer, irregular):
    world = RecordingWorld("3dball")
    config = tiny(trainer, 1500, probe_steps=0, **NEVER_UPDATES[trainer])
    data = experience_of(train(tmp_path, "v1", config, world=world, irregular=irregular))
    rows = np.flatnonzero(data["next"] != NO_ROW)
    endings = []
    for row, following in zip(rows, data["next"][rows]):
        before, action, reward, over, timed_out = world.steps[data["obs_0"][following].tobytes()]
        np.testing.assert_array_equal(data["obs_0"][row], before)
        np.testing.assert_array_equal(data["continuous"][row], action)
        assert data["reward"][row] == np.float32(reward)
        assert data["terminal"][row] == (over and not timed_out)
        if over:  # the true last observation, which starts no other step
            assert data["next"][following] == NO_ROW
            endings.append(timed_out)
    assert len(rows) >= 1500 and any(endings) and not all(endings)
    assert len(np.unique(data["obs_0"], axis=0)) == len(data["obs_0"])  # each frame once


def test_probe_counts_as_steps_but_not_in_the_score(tmp_path, trainer):
    trained = train(tmp_path, "v1", tiny(trainer, 500, probe_steps=10_000), "grid")
    assert trained.trainer.get_step > 500 and trained.curves["Environment/Episode Length"]
    assert not trained.curves["Environment/Cumulative Reward"] and not trained.trainer.reward_buffer
    assert trained.folder.newest().manifest.score is None


def test_probe_stays_out_of_ppos_experience_only(tmp_path, trainer):
    trained = train(tmp_path, "v1", tiny(trainer, 900, probe_steps=300, **NEVER_UPDATES[trainer]))
    kept = np.count_nonzero(experience_of(trained)["next"] != NO_ROW)
    left_out = 300 if trainer == "ppo_transfer" else 0
    assert 900 < kept + left_out <= min(trained.trainer.get_step, 916)


def test_probe_is_saved_with_the_latents_of_the_saved_encoder(tmp_path, trainer):
    checkpoint = train(tmp_path, "v1", tiny(trainer, 900, probe_steps=300)).folder.newest()
    probe = checkpoint.read("probe")
    actions = probe["continuous"][probe["next"] != NO_ROW]
    assert len(actions) == 300 and actions.std() == pytest.approx(3**-0.5, abs=0.04)  # uniform in [-1, 1]
    assert torch.equal(probe["latent"], checkpoint.graph().encoder([probe["obs_0"]]))


def test_reported_score_is_the_whole_episodes(tmp_path, trainer):
    curves = train(tmp_path, "v1", tiny(trainer, probe_steps=0)).curves
    lengths = np.array(curves["Environment/Episode Length"])  # the host's count, without the fall
    scores = curves["Environment/Cumulative Reward"]
    assert lengths.max() > 16 and len(scores) > len(lengths) - 12  # the game's very last step is not read
    np.testing.assert_allclose(scores, 0.1 * lengths[: len(scores)] - 1, atol=1e-5)


def test_a_curriculums_reset_breaks_the_chains_and_its_lesson_is_saved(tmp_path, trainer):
    config = tiny(trainer, probe_steps=0, **NEVER_UPDATES[trainer])
    criteria = {"measure": "progress", "behavior": "3DBall", "threshold": 0.2, "require_reset": True}
    lessons = [{"name": "a", "value": 1.0, "completion_criteria": criteria}, {"name": "b", "value": 2.0}]
    config["environment_parameters"] = {"mass": {"curriculum": lessons}}
    world = RecordingWorld("3dball")
    trained = train(tmp_path, "v1", config, world=world)
    data = experience_of(trained)
    for row in np.flatnonzero(data["next"] != NO_ROW):
        np.testing.assert_array_equal(data["obs_0"][row], world.steps[data["obs_0"][data["next"][row]].tobytes()][0])
    assert trained.folder.newest().manifest.lesson == {"mass": 1}


def test_a_seed_repeats_however_often_it_saves(tmp_path, trainer):
    first = train(tmp_path, "a", tiny(trainer))
    second = train(tmp_path, "b", tiny(trainer, top={"checkpoint_interval": 200}))
    assert same(first.graph.policy.state_dict(), second.graph.policy.state_dict())


def test_a_run_without_an_update_says_so(tmp_path, trainer, caplog):
    train(tmp_path, "v1", tiny(trainer, 200, **NEVER_UPDATES[trainer]))
    assert "without one update" in caplog.text


@pytest.mark.parametrize(
    ("top", "named"),
    [
        ({"behavioral_cloning": {"demo_path": "a.demo"}}, "a.demo` does not exist"),
        ({"reward_signals": {"extrinsic": {"gamma": 1.5}}}, "gamma: 1.5"),
        ({"time_horizon": 0}, "time_horizon: 0"),
        ({"network_settings": {"vis_encode_type": "nature_cnn"}}, r"CameraSensor \[3x32x32\] is too small"),
    ],
)
def test_what_cannot_work_is_refused_and_saves_nothing(tmp_path, trainer, top, named):
    with pytest.raises(Refusal, match=named):
        train(tmp_path, "v1", tiny(trainer, top=top), "grid", "camera")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
