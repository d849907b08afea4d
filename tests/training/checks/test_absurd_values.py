import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.outliers import OutlierFilter
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.builders import EVERY_SWITCH, VECTOR, batch_for, changed, optimizer_for, same, snapshot
from tests.host import TRAINERS, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)


class GlitchingWorld(World):
    def __init__(self, size, at):
        super().__init__("3dball", "state,extra_after")
        self.size, self.at, self.steps = size, at, 0

    def step(self, who, continuous, discrete):
        reward, over, timed_out = super().step(who, continuous, discrete)
        self.steps += 1
        if self.steps == self.at:
            self.observations[1][0, 1], reward[1] = self.size, -self.size
        return reward, over, timed_out


@both
@pytest.mark.parametrize(("size", "normalize", "at"), [(1e30, True, 1), (1e30, False, 30), (1e8, True, 30)])
def test_one_absurd_value_poisons_nothing(tmp_path, trainer, size, normalize, at, caplog):
    config = tiny(trainer, network={"normalize": normalize}, top={"reward_signals": {"rnd": {"strength": 0.01}}})
    world = GlitchingWorld(size, at)
    trained = train(tmp_path, "v1", config, world=world)
    assert caplog.text.count(f"The sensor WorldSensor [2] of 3DBall was {size:.3g} at position 1") == 1
    assert caplog.text.count("A reward of 3DBall") == 1 and "skipped" not in caplog.text
    for part, tensors in trained.trainer.controller.parts().items():
        assert all(each.double().abs().max() < 1e5 for each in tensors.values() if each.numel()), part
    assert all(np.abs(values).max() < 1e5 for values in trained.curves.values())
    assert np.isfinite(OnnxPolicy(trained.folder.export).run(world.observations)["continuous_actions"]).all()


@given(start=st.floats(1e-3, 1e9), growth=st.floats(0.5, 2))
def test_large_values_that_a_game_means_are_left_alone(start, growth):
    screen = OutlierFilter("A", [VECTOR])
    for step in range(18):
        frames = np.full((3, 5), start * growth**step, np.float32)
        assert screen.frames(0, frames) is frames


def test_a_leap_that_stays_is_taken_for_real():
    screen = OutlierFilter("A", [VECTOR])
    screen.frames(0, np.ones((16, 5), np.float32))
    assert [screen.frames(0, np.full((8, 5), 1e7, np.float32)).max() for _ in range(3)] == [10, 1e7, 1e7]


def test_sacs_critic_takes_any_reward_as_its_last_atom():
    def weights_after(reward):
        torch.manual_seed(0)
        optimizer = optimizer_for("sac_transfer", predict_return=False)
        (batch := batch_for(optimizer.graph)).reward[0] = reward
        assert optimizer.update(batch)
        return {name: each for name, each in optimizer.graph.value.state_dict().items() if name != "reach"}

    assert same(weights_after(1e30), weights_after(1e5))


@pytest.mark.parametrize(("trainer", "value"), [*((each, float("nan")) for each in TRAINERS), (TRAINERS[0], 1e30)])
def test_an_absurd_loss_changes_nothing(trainer, value, caplog):
    optimizer = optimizer_for(trainer, **EVERY_SWITCH, top={"reward_signals": {"rnd": {}}})
    optimizer.add_signals(GameSensors((VECTOR,)))
    graph, (signal,) = optimizer.graph, optimizer.algorithm.signals
    batch = batch_for(graph)
    batch.extras["Rnd"] = batch.extras["return"]
    optimizer.update(batch), optimizer.update(batch), signal.learn(batch)  # SAC's next one is for all its parts.
    before, moments = snapshot(graph), {name: each.clone() for name, each in optimizer._adam.state("").items()}
    batch.reward[0] = batch.extras["return"][0] = value
    batch.observations[0][0] = float("nan") if np.isnan(value) else batch.observations[0][0]
    optimizer.algorithm.hyperparameters.use_bisim = np.isnan(value)  # it reads no reward, and so would learn as usual
    optimizer.update(batch)
    assert not changed(before, graph) and same(moments, optimizer._adam.state(""))
    assert "An update was skipped" in caplog.text
    if np.isnan(value):
        provider = {name: each.clone() for name, each in signal.state().items()}
        signal.learn(batch)
        assert same(provider, signal.state())


def test_ruined_weights_are_never_saved(tmp_path):
    def ruin(trainer):
        if trainer.get_step > 300:
            with torch.no_grad():
                next(trainer.run.graph.forward.parameters()).fill_(float("nan"))

    with pytest.raises(Refusal, match="'forward' holds values that are not numbers"):
        train(tmp_path, "v1", tiny("ppo_transfer", 900, top={"checkpoint_interval": 250}), until=ruin)
    assert all(int(path.stem.split("-")[1]) <= 300 for path in (tmp_path / "v1" / "3DBall").glob("*.parts"))
    assert (tmp_path / "v1" / "3DBall.onnx").is_file()


def test_under_self_play_a_goal_below_the_first_elo_is_refused(tmp_path):
    config = tiny(TRAINERS[0], top={"self_play": {"window": 2}}, stop_at_score=0.9)
    with pytest.raises(Refusal, match="the ELO, which starts at 1200"):
        train(tmp_path, "v1", config, world=World("nim", is_duel=True))
