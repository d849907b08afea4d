"""Whether a source's skill arrives, scored on the export."""

import pytest

from mlagents_transfer.cli.scores import score
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.onnx.export import export_onnx
from tests import sources
from tests.builders import same
from tests.host import TRAINERS, seeded, tiny, train
from tests.race import run_until
from tests.sources import WIDE
from tests.transfer.stages.test_guard_runs import POLE, REORDERED, SKILLED

PPO, SAC = TRAINERS


def from_the_pole(until, agent):
    return run_until(until, PPO, agent.world(seeded(1)), seeded(1), str(sources.POLE.path)).run


def test_the_first_export_has_half_of_the_skill_with_no_old_sensor_and_no_training():
    agent = POLE.but(sensors="poses:name=PoseSensor")
    run = from_the_pole(lambda each: each.controller.stage.is_worth_saving, agent)
    assert run.plan.method == "align"
    assert same(run.graph.policy.state_dict(), sources.POLE.newest().read("policy"))
    assert agent.score(export_onnx(run.graph)) > 10  # of 20. It is the first fit, which the rounds then improve.


def test_columns_that_were_reordered_are_found_again():
    run = from_the_pole(lambda each: each.run.method.fits and each.controller.stage.name != "alignment", REORDERED)
    assert REORDERED.score(export_onnx(run.graph)) > SKILLED


@pytest.mark.parametrize(
    ("trainer", "model", "sensors"),
    [(PPO, "3DBall", "state"), (SAC, "3DBall", "poses,teacher/state"), (PPO, "3DBallHard", "pose_start,pose_rest")],
)
def test_unitys_ball_models_teach_their_skill(unity, tmp_path, monkeypatch, trainer, model, sensors):
    monkeypatch.setattr(budgets, "STUDENT_ROUND", budgets.Budget(0, 3000))
    config = tiny(trainer, 3000, WIDE, transfer_from=str(unity / "models" / f"{model}.onnx"))
    taught = train(tmp_path, "v1", config, sensors=sensors)
    assert score(taught.folder.export, "3dball", sensors.removesuffix(",teacher/state"), 20) > 75
