"""A source with real skill, in games where it helps and games where it does not."""

import logging

import pytest

from benchmarks.support.common import exporting_config
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.transfer.guarding.guard import Guard, Outcome, Verdict
from tests import sources
from tests.builders import same
from tests.host import TRAINERS, reopened, seeded, stage_of, tiny, train
from tests.race import Agent, run_until

PPO, SAC = TRAINERS
POLE = Agent("pole", "state")
OPPOSITE = POLE.but(rules=Rules(reward_scale=-1))
SKILLED = 16  # of 20. Random play scores about 1.


@pytest.fixture
def source():
    return sources.POLE


@pytest.fixture
def judged(source, caplog):
    caplog.set_level(logging.INFO)

    def has_settled(trainer):
        return trainer.run.is_checked and trainer.run.guard is None and stage_of(trainer) != "alignment"

    def run(agent, trainer=PPO, path=source.path, **hyperparameters):
        return run_until(
            has_settled, trainer, agent.world(seeded(1)), seeded(1), str(path), {"hyperparameters": hyperparameters}
        ).run

    return run


def test_the_models_error_is_in_the_manifest(tmp_path):
    trained = train(tmp_path, "v1", tiny(PPO), "pole")
    assert trained.folder.newest().manifest.model_error == trained.trainer.run.model_error.error > 0
    assert trained.curves["Model/Multi-step Error"][-1] > 0


@pytest.mark.parametrize("rules", [Rules(), Rules(reward_scale=0.1), Rules(step_reward=-0.05), Rules(pace=1.2)])
@pytest.mark.statistical
def test_a_useful_policy_is_kept(judged, caplog, rules):
    run = judged(POLE.but(rules=rules))
    assert run.plan.method == "surgery" and run.inherited_steps
    assert "dropped" not in caplog.text


@pytest.mark.statistical
def test_an_opposite_reward_starts_afresh_with_no_teacher(judged, caplog):
    run = judged(OPPOSITE)
    assert caplog.text.count("The old model is dropped, and the agent starts afresh.") == 1
    assert not run.plan.loaded and not run.inherited_steps and "imitates" not in caplog.text
    assert run.source["dropped_at"] < 6000


@pytest.mark.parametrize(("may_misread", "method"), [(True, "align"), (False, None)])
def test_a_lost_source_is_aligned_only_if_the_game_moves_otherwise(source, monkeypatch, may_misread, method):
    monkeypatch.setattr(Guard, "_look", lambda guard: Verdict(Outcome.LOST, "it is lost", may_misread=may_misread))
    run = run_until(lambda each: each.run.plan.method != "surgery", PPO, POLE.world(0), 0, str(source.path)).run
    assert run.plan.method == method and run.source["path"].startswith(source.path.as_posix())
    assert ("dropped_at" in run.source) != may_misread


def test_a_source_that_lost_part_of_its_score_teaches_fresh_weights_and_ships_meanwhile(source, tmp_path, monkeypatch):
    lost = Verdict(Outcome.LOST, "it has lost much", beats_random=True)
    monkeypatch.setattr(Guard, "_look", lambda guard: lost if guard.play_off.played > 1500 else None)
    config = exporting_config(PPO, 3200, 2000)
    config["default_settings"]["hyperparameters"].update(
        transfer_from=str(source.path), probe_steps=200, buffer_size=512
    )
    trained = train(tmp_path, "v2", config, world=POLE.world(seeded(1)))
    folder, kickstart = trained.folder, trained.trainer.controller.stage.kickstart
    assert not trained.trainer.run.plan.loaded and trained.trainer.optimizer.algorithm.mode.explores
    assert kickstart.weight > 0.5 and trained.curves["Losses/Imitation Loss"]
    assert POLE.score(folder.best_export) > SKILLED > POLE.score(folder.export)
    resumed = reopened(trained, config)
    assert resumed.stage.kickstart == kickstart and same(
        resumed.run.teacher.tensors(), trained.trainer.run.teacher.tensors()
    )


@pytest.mark.statistical
def test_many_agents_that_are_paid_only_at_the_end_keep_their_source(tmp_path, source, caplog):
    caplog.set_level(logging.INFO)
    late = World("pole", "state,noise", 64, rules=Rules(pays_at_end=True))
    run = run_until(lambda each: each.run.guard is None, PPO, late, seeded(1), str(source.path)).run
    assert run.plan.method == "surgery" and run.inherited_steps and "dropped" not in caplog.text


@pytest.mark.parametrize("kind", ["checkpoint", "onnx"])
@pytest.mark.statistical
def test_a_teacher_that_misleads_is_dropped(judged, source, caplog, kind):
    run = judged(OPPOSITE.but(sensors="mixed,teacher/state"), path=source.export if kind == "onnx" else source.path)
    assert "The old model is dropped, and the agent starts afresh." in caplog.text
    assert run.plan.method is None and run.method.stages == ("training",)


@pytest.mark.parametrize(
    ("key", "value"), [("transfer_method", "surgery"), ("train_policy", False), ("load_policy", True)]
)
@pytest.mark.statistical
def test_what_the_user_set_is_never_overridden(judged, caplog, key, value):
    assert judged(OPPOSITE, **{key: value}).plan.method == "surgery"
    assert f"stays, since the config has `{key}: {str(value).lower()}`" in caplog.text


@pytest.mark.statistical
def test_a_frozen_part_outlasts_the_drop(judged, source):
    run = judged(OPPOSITE, train_model=False)
    assert run.plan.method is None and "reward" not in run.plan.trainable
    assert same(run.graph.reward.state_dict(), source.newest().read("reward"))
