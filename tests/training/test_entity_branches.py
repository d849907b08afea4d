"""`entity_branches` in whole runs and transfers."""

import logging

import numpy as np
import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.source import OnnxSource
from tests.builders import MEMORY
from tests.host import parse, stage_of, tiny, train
from tests.short_stages import shorten_stages

PPO, POCA, SAC, DQN = TRAINERS = ["ppo_transfer", "poca_transfer", "sac_transfer", "dqn_transfer"]
ONE, THREE = {0: "Things"}, dict.fromkeys(range(3), "Things")


class Watched(World):
    """Notes each choice, and whether its row was empty."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.choices, self.empty_rows = [], 0

    def step(self, who, continuous, discrete):
        is_empty = np.pad(~self.game.listed(who).any(axis=2), [(0, 0), (0, 1)])
        self.empty_rows += np.take_along_axis(is_empty, discrete, axis=1).sum()
        self.choices += discrete.tolist()
        return super().step(who, continuous, discrete)


def chances(model, frames):
    source, agents = OnnxSource(None, model), len(frames[0])
    return source.answer(frames, np.ones((agents, source.spec.actions.options)), np.zeros((agents, 0))).chances


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    results = tmp_path_factory.mktemp("sources")
    for trainer in (PPO, SAC, DQN):
        train(results, trainer, tiny(trainer, entity_branches=ONE), "targets")
    train(results, "plain", tiny(PPO), "targets")
    return results


@pytest.mark.parametrize(("trainer", "network"), [*((each, {}) for each in TRAINERS), (PPO, MEMORY), (SAC, MEMORY)])
def test_nobody_in_a_run_picks_an_empty_row_or_one_twice(tmp_path, caplog, trainer, network):
    world = Watched("shop")
    world.game.fewest, world.game._reward = 3, lambda who, discrete: (discrete[:, 0] == 0).astype(float)
    trained = train(tmp_path, "run", tiny(trainer, 400, network, entity_branches=THREE, probe_steps=100), world=world)
    assert world.empty_rows == 0 and {len(set(slate)) for slate in world.choices} == {3}
    assert trained.trainer.optimizer.algorithm.update_count > 1 and "skipped" not in caplog.text


@pytest.mark.statistical
def test_it_learns_to_pick_the_weakest(tmp_path):
    config = tiny(DQN, 1200, {"hidden_units": 32}, entity_branches=ONE, steps_per_update=4)
    trained, world = train(tmp_path, "run", config, "few_targets"), World("few_targets", agents=200)
    picks = chances(export_onnx(trained.graph), world.observations).argmax(axis=1)
    assert world.step(world.everyone, np.zeros((200, 0)), picks[:, None])[0].mean() > 0.6  # Chance has 0.17.


@pytest.mark.parametrize("trainer", [PPO, SAC, DQN])
@pytest.mark.parametrize("game", ["few_targets", "many_targets"])
def test_a_larger_or_smaller_sensor_keeps_the_skill_exactly(tmp_path, sources, caplog, trainer, game):
    caplog.set_level(logging.INFO)
    config = tiny(trainer, entity_branches=ONE, transfer_from=str(sources / trainer / "Targets.onnx"))
    world = World(game, sends_layout=trainer == PPO)
    moved = train(tmp_path, "run", config, world=world, until=lambda running: running.policy.decisions > 0)
    things, state = World("few_targets", agents=50).observations

    def in_the_first_rows(model, rows):
        return chances(model, [np.pad(things, [(0, 0), (0, rows - 8), (0, 0)]), state])[:, [*range(8), rows]]

    before = in_the_first_rows((sources / trainer / "Targets.onnx").read_bytes(), 12)
    assert np.allclose(in_the_first_rows(export_onnx(moved.graph), world.game.rows), before, atol=1e-4)
    assert moved.trainer.run.plan.loaded >= {"encoder", "policy", "value"}
    assert f"branch `branch 0` chooses among {world.game.rows} rows, where it had 12" in caplog.text or trainer != PPO


def test_a_resized_run_trains_on_and_resumes(tmp_path, sources):
    config = tiny(PPO, 900, entity_branches=ONE, transfer_from=str(sources / PPO))
    first = train(tmp_path, "run", config, "few_targets").folder.newest().manifest.step
    config["default_settings"]["max_steps"] = 1300
    assert train(tmp_path, "run", config, "few_targets", resume=True).folder.newest().manifest.step > first


def test_a_column_that_is_added_to_the_rows_starts_without_weight(tmp_path):
    config = tiny(PPO, 300, entity_branches=ONE)
    old = train(tmp_path, "old", config, "targets", "state,things:keep=0-1")
    config["default_settings"]["hyperparameters"]["sensor_map"] = {"Things": {"inserted": [0]}}
    world = World("targets", "state,things:keep=2+0+1", 50)
    new = train(tmp_path, "new", config, world=world, initialize_from="old", until=lambda it: it.policy.decisions > 0)
    things, state = world.observations
    things[np.square(things[..., 1:]).sum(axis=2) < 0.01] = 0  # ML-Agents' attention would overlook these.
    before = chances(export_onnx(old.graph), [things[..., 1:], state])
    assert np.allclose(chances(export_onnx(new.graph), [things, state]), before, atol=1e-4)


@pytest.mark.parametrize(
    ("source", "keys", "why"), [("plain", ONE, "now chooses among the rows of Things"), (SAC, None, "has left")]
)
def test_turning_the_key_on_or_off_lets_the_old_model_teach(tmp_path, sources, monkeypatch, caplog, source, keys, why):
    caplog.set_level(logging.INFO)
    shorten_stages(monkeypatch)
    config = tiny(PPO if keys else SAC, 9000, entity_branches=keys, transfer_from=str(sources / source))
    moved = train(tmp_path, "run", config, "targets", until=lambda running: stage_of(running) == "training")
    assert moved.trainer.run.plan.method == "teacher" and "encoder" in moved.trainer.run.plan.loaded
    assert f"branch 0 {why}" in caplog.text and stage_of(moved.trainer) == "training"


def test_a_resume_without_the_key_is_refused(sources):
    with pytest.raises(Refusal, match="entity_branches changed"):
        train(sources, PPO, tiny(PPO, 900), "targets", resume=True)


@pytest.mark.parametrize(("keys", "times"), [(None, 1), (ONE, 0)])
def test_a_run_without_the_key_suggests_it_once(tmp_path, caplog, keys, times):
    caplog.set_level(logging.INFO)
    train(tmp_path, "run", tiny(PPO, 200, entity_branches=keys), "targets")
    assert caplog.text.count("`entity_branches: {0: Things}`") == times


@pytest.mark.parametrize(
    ("game", "sensors", "keys", "message"),
    [
        ("targets", None, {1: "Things"}, "Name one of its branches"),
        ("targets", None, {0: "Thing"}, "Did you mean 'Things'"),
        ("targets", None, {0: "VectorSensor_size1"}, "no Buffer Sensor of that name"),
        ("targets", "state", ONE, "Give it one"),
        ("targets", "state,teacher/things", {0: "Teacher/Things"}, "Give it one"),
        ("collector", "entities", {0: "BufferSensor"}, "has 3 options and the sensor has"),
    ],
)
def test_a_wrong_sensor_branch_or_length_is_refused(tmp_path, game, sensors, keys, message):
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "run", tiny(PPO, entity_branches=keys), game, sensors)


def test_the_key_is_read_as_people_type_it():
    assert parse(tiny(PPO, entity_branches={"0 ": " Things"})).default_settings.hyperparameters.entity_branches == ONE
    for wrong in ("Things", ["Things"], {"Things": 0}, {-1: "Things"}, {0: None}):
        with pytest.raises(Refusal, match="as in {0: Targets}"):
            parse(tiny(PPO, entity_branches=wrong))
