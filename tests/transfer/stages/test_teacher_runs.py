"""The teacher method, and changed actions, in the host's loop."""

import logging
import shutil

import numpy as np
import pytest

from mlagents_transfer.cli.scores import exports, score
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training.algorithms import ppo
from mlagents_transfer.transfer.distillation import student
from tests.builders import MEMORY, frames_for, same
from tests.host import TRAINERS, files_of, has_drawn, seeded, stage_of, tiny, train
from tests.sources import GRID, WIDE
from tests.storage.test_onnx_source import UNITY_MODELS

PPO, SAC = TRAINERS


@pytest.fixture(autouse=True)
def short_phases(monkeypatch, caplog):
    monkeypatch.setattr(budgets, "STUDENT_ROUND", budgets.Budget(0, 400))
    monkeypatch.setattr(budgets, "SCORE_ROUND", budgets.Budget(0, 300))
    monkeypatch.setattr(budgets, "KICKSTART", budgets.Budget(0, 300))
    monkeypatch.setattr(student, "VECTOR_UPDATES", 300)
    caplog.set_level(logging.INFO)


@pytest.fixture
def transfer(tmp_path):
    shutil.copytree(GRID.run, tmp_path / "v1")

    def run(
        trainer, sensors, steps=20_000, run_id="v2", source="v1", actions="usual", flags=None, network=WIDE, **keys
    ):
        config = tiny(trainer, steps, network, transfer_from=source, probe_steps=100, **keys)
        return train(
            tmp_path, run_id, config, world=World("grid", sensors, seed=seeded(1), actions=actions), **flags or {}
        )

    return run


def steps_after_the_hand_over(steps):
    done = []

    def until(trainer):
        if not done and stage_of(trainer) == "training" and trainer.run.teacher is None:
            done.append(trainer.get_step)
        return bool(done) and trainer.get_step >= done[0] + steps

    return {"until": until}


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.statistical
def test_the_student_gets_the_skill_and_its_export_has_no_teacher_sensor(
    transfer, tmp_path, operators, caplog, trainer
):
    before = files_of(tmp_path / "v1")
    taught = transfer(trainer, "mixed,teacher/state,extra_after", flags=steps_after_the_hand_over(1200))
    spec = World("grid", "mixed,extra_after").spec
    assert contract_breaches(taught.folder.export, operators, spec) == []
    assert taught.folder.newest().manifest.blueprint.spec == spec and not taught.folder.newest().has("teacher")
    assert score(taught.folder.export, "grid", "mixed,extra_after", 300) > 0.65
    assert taught.curves["Losses/Policy Loss"] and taught.curves["Teacher/Cumulative Reward"]
    assert taught.curves["Teacher/Imitation Error"][-1] < 0.3
    assert files_of(tmp_path / "v1") == before
    for line in ["for training alone", "why      the sensor VectorSensor_size4 [4] is left to", "hand-over is done"]:
        assert line in caplog.text


@pytest.mark.statistical
def test_the_teacher_plays_first_and_its_score_is_not_the_students(transfer, monkeypatch):
    monkeypatch.setattr(budgets, "FIRST_LESSONS", budgets.Budget(0, 10_000))
    taught = transfer(PPO, "camera:side=20,teacher/state", 600, train_policy=False)
    assert np.mean(taught.curves["Teacher/Cumulative Reward"]) > 0.3
    assert not taught.curves["Environment/Cumulative Reward"] and not taught.trainer.reward_buffer
    assert same(taught.folder.newest().read("policy"), taught.trainer._origin.read("policy"))


def test_ppo_learns_from_no_action_but_its_own(transfer, monkeypatch):
    actors, heard = set(), []
    add, loss = ppo.Rollout.add, ppo.ppo_loss

    def until(trainer):
        heard.append(trainer.optimizer.algorithm)
        return finished(trainer)

    def watched_add(rollout, chunk):
        if rollout is heard[0].rollout:
            actors.update(chunk.steps["actor"].tolist())
        return add(rollout, chunk)

    def watched_loss(graph, batch, policy_z, *rest):
        if not gaps and "policy" in graph.learning:  # Each action has the chance that this very policy gives it.
            now, _ = graph.policy(batch.now(policy_z), batch.now(batch.allowed), None)
            gaps.append((now.log_prob(batch.extras["sample"], batch.discrete) - batch.extras["log_prob"]).abs().max())
        return loss(graph, batch, policy_z, *rest)

    finished, gaps = steps_after_the_hand_over(600)["until"], []
    monkeypatch.setattr(ppo.Rollout, "add", watched_add)
    monkeypatch.setattr(ppo, "ppo_loss", watched_loss)
    transfer(PPO, "mixed,teacher/state", flags={"until": until}, load_value=False, network={**WIDE, "normalize": False})
    assert actors == {Actor.POLICY} and gaps[0] < 1e-4


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_critic_learns_while_the_student_is_taught(transfer, tmp_path, monkeypatch, trainer):
    monkeypatch.setattr(budgets, "STUDENT_ROUND", budgets.Budget(0, 10_000))
    monkeypatch.setattr(student, "VECTOR_UPDATES", 10)
    shutil.copy(GRID.export, tmp_path / "Lone.onnx")
    taught = transfer(trainer, "state", source="Lone.onnx", flags={"until": has_drawn("Losses/Value Loss")})
    assert stage_of(taught.trainer) == "distillation"
    assert taught.graph.learning >= {"trunk", "value", "forward"} and not taught.graph.learning & {"encoder", "policy"}


@pytest.mark.parametrize(("trainer", "source"), [(PPO, "Lone.onnx"), (SAC, "v1")])
@pytest.mark.statistical
def test_a_run_resumes_its_teaching_without_the_source(transfer, tmp_path, caplog, trainer, source):
    shutil.copy(GRID.export, tmp_path / "Lone.onnx")
    edit = {
        "source": source,
        "actions": "reversed",
        "action_map": {"branches": [{"from": 0, "options": [4, 3, 2, 1, 0]}]},
    }
    transfer(trainer, "mixed,teacher/state", 600, **edit)
    assert "still being taught" in caplog.text
    shutil.rmtree(tmp_path / "v1")
    (tmp_path / "Lone.onnx").unlink()
    with pytest.raises(Refusal, match="still being taught, and its teacher sensors changed"):
        transfer(trainer, "mixed", actions="reversed", flags={"resume": True})
    resumed = transfer(
        trainer, "mixed,teacher/state", actions="reversed", flags={"resume": True, **steps_after_the_hand_over(0)}
    )
    assert np.mean(resumed.curves["Teacher/Cumulative Reward"]) > 0.3
    assert score(resumed.folder.export, "grid", "mixed", 300, "reversed") > 0.65
    last = transfer(trainer, "mixed", resumed.trainer.get_step + 300, actions="reversed", flags={"resume": True})
    assert last.curves["Losses/Policy Loss"] and not last.curves["Teacher/Imitation Error"]


@pytest.mark.statistical
def test_a_chain_of_different_changes_from_ppo_to_sac_and_back(transfer, caplog):
    transfer(SAC, "state", run_id="v2", actions="added_branch", flags=steps_after_the_hand_over(200))
    edit = {"actions": "added_option", "action_map": {"branches": [0]}}
    transfer(PPO, "mixed,teacher/state", run_id="v3", source="v2", flags=steps_after_the_hand_over(200), **edit)
    last = transfer(PPO, "mixed,teacher/state,extra_after", 700, "v4", "v3", "added_option")
    assert last.trainer.run.plan.method == "surgery" and "for the critic alone, and not in the export" in caplog.text
    assert score(last.folder.export, "grid", "mixed,extra_after", 300, "added_option") > 0.6


@pytest.mark.statistical
def test_an_added_option_under_surgery_keeps_the_skill_and_resumes(transfer, caplog):
    edit = {"actions": "added_option", "action_map": {"branches": [{"from": 0, "options": [0, 1, 2, 3, 4, "new"]}]}}
    carried = transfer(PPO, "state", 700, **edit)
    assert score(next(iter(exports(carried.folder.path).values())), "grid", "state", 300, "added_option") > 0.65
    resumed = transfer(PPO, "state", 2300, actions="added_option", flags={"resume": True})
    assert resumed.graph.blueprint.option_generations == (0, 0, 0, 0, 0, 1)
    transfer(PPO, "state", 50, "v3", "v2", **edit)
    assert "the old model's own run had this action_map" in caplog.text


@pytest.mark.statistical
def test_a_student_that_cannot_see_is_warned_of_and_starts_afresh(transfer, caplog):
    taught = transfer(PPO, "extra_after,teacher/state", flags={"until": lambda each: each.run.plan.method is None})
    assert "learns no more from its teacher" in caplog.text
    assert not taught.trainer.run.inherited_steps and taught.trainer.get_step < 15_000


@pytest.mark.parametrize("trainer", TRAINERS)
def test_values_in_another_linear_form_are_copied_from_the_first_lessons(tmp_path, trainer):
    source = train(tmp_path, "v1", tiny(trainer, 1000)).folder
    flags = {"initialize_from": "v1", "until": lambda each: stage_of(each) == "training"}
    taught = train(tmp_path, "v2", tiny(trainer, 5000), sensors="shuffled_state,teacher/state", **flags)
    frames = sorted(World("3dball", "shuffled_state,teacher/state").observations, key=lambda each: each.shape[1])
    was, now = (
        OnnxPolicy(folder.export, deterministic=True)([each], None)[0]
        for folder, each in zip((source, taught.folder), frames)
    )
    np.testing.assert_allclose(now, was, atol=1e-3)
    assert taught.trainer.get_step < 700


def test_a_run_that_is_kickstarted_resumes_with_its_teacher_or_without_its_sensor(transfer, tmp_path):
    flags = {"until": lambda each: stage_of(each) == "training"}
    assert transfer(PPO, "mixed,teacher/state", flags=flags).folder.newest().has("teacher")
    for sensors in ("mixed,teacher/state", "mixed"):
        resumed = transfer(PPO, sensors, flags={"resume": True, "until": lambda each: each.policy.decisions})
        assert (resumed.trainer.run.teacher is not None) == ("teacher" in sensors) and not resumed.has_failed


def test_a_teacher_sensor_with_other_values_is_refused(tmp_path):
    train(tmp_path, "v2", tiny(PPO, 700, probe_steps=600), sensors="more_state")

    class Renamed(World):
        def _describe(self, sensor_set):
            sensor = super()._describe(sensor_set)
            return type(sensor)("Teacher/Old", sensor.shape) if sensor.size == 10 else sensor

    with pytest.raises(Refusal, match="Teacher/Old .* does not look like the old model's"):
        train(tmp_path, "v3", tiny(PPO, 900), world=Renamed("3dball", "shifted_state,rays"), initialize_from="v2")
    assert not files_of(tmp_path / "v3")


def test_without_a_source_only_the_critic_reads_a_teacher_sensor(tmp_path, caplog):
    trained = train(tmp_path, "v1", tiny(PPO, 300), sensors="teacher/poses,rays")
    assert OnnxPolicy(trained.folder.export).inputs == {"obs_0": (55,)}
    assert "Only the critic reads StackingSensor_size9_Teacher/VectorSensor_size5" in caplog.text


def test_inference_cannot_teach(transfer):
    with pytest.raises(Refusal, match="--inference trains nothing"):
        transfer(PPO, "mixed,teacher/state", flags={"inference": True})


@pytest.fixture
def early_look(monkeypatch):
    for budget in ("FIRST_LESSONS", "COLUMN_CHECK"):
        monkeypatch.setattr(budgets, budget, budgets.Budget(0, 40))
    for updates in ("VECTOR_UPDATES", "PICTURE_UPDATES"):
        monkeypatch.setattr(student, updates, 2)


class Noise(World):
    """Any agent's sensors and actions, with nothing behind them."""

    def __init__(self, spec):
        super().__init__("grid", agents=4)
        self.spec, self._rng = spec, np.random.default_rng(0)
        self.reset(self.everyone)

    def reset(self, who):
        if hasattr(self, "_rng"):
            self.observations = [each.clip(0, 1) for each in frames_for(self.spec.sensors, 4, self._rng)]

    def step(self, who, continuous, discrete):
        over = self._rng.random(len(who)) < 0.05
        return np.zeros(len(who)), over, np.zeros_like(over)

    def allowed(self):
        return np.tile(np.arange(self.spec.actions.options) != 1, (4, 1)) if self.spec.actions.branches else None


@pytest.mark.parametrize("name", UNITY_MODELS)
def test_each_of_unitys_models_moves_in_and_becomes_a_full_source(unity, operators, tmp_path, early_look, name):
    model = unity / "models" / f"{name}.onnx"
    spec, trainer = OnnxSource(model).spec, TRAINERS[len(name) % 2]
    spec = AgentSpec(tuple(type(each)(f"Sensor{n}", each.shape) for n, each in enumerate(spec.sensors)), spec.actions)
    network = MEMORY if name == "Hallway" else None
    taught = train(tmp_path, "v1", tiny(trainer, 80, network, transfer_from=str(model)), world=Noise(spec))
    assert contract_breaches(taught.folder.export, operators, spec) == [] and taught.curves["Teacher/Imitation Error"]
    carried = train(tmp_path, "v2", tiny(trainer, 10, network), world=Noise(spec), initialize_from="v1")
    assert carried.trainer.run.plan.loaded == set(carried.graph.blueprint.own_parts)


@pytest.mark.parametrize("stock", ["ppo", "sac"])
def test_a_real_stock_export_with_every_kind_of_input_teaches(tmp_path, early_look, stock):
    network = {"hidden_units": 16, "normalize": True, **MEMORY}
    game = {"game": "hybrid_collector", "sensors": "state,camera:side=20,entities"}
    train(
        tmp_path,
        "v1",
        {"default_settings": {"trainer_type": stock, "max_steps": 30, "network_settings": network}},
        **game,
    )
    config = {**tiny(PPO, 1000, MEMORY), "behaviors": {"HybridCollector": {}}}
    taught = train(tmp_path, "v2", config, initialize_from="v1", until=has_drawn("Teacher/Imitation Error"), **game)
    source = taught.trainer._origin
    assert (source.memory_size, source.spec.actions) == (8, taught.graph.policy.actions)
    answer = source.answer(World(**game, agents=1).observations, np.ones((1, 3)), np.zeros((1, 8)))
    assert answer.spread.min() > 0.1 and answer.chances.max() < 0.9 and taught.curves["Teacher/Imitation Error"]
