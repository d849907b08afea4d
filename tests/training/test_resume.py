import shutil

import pytest
import torch
from mlagents.trainers.training_status import GlobalTrainingStatus

from mlagents_transfer.errors import Refusal
from mlagents_transfer.transfer import surgery
from mlagents_transfer.transfer.method import Method
from tests.builders import EVERY_SWITCH, batch_for, same, snapshot
from tests.host import TRAINERS, files_of, reopened, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)


@both
@pytest.mark.parametrize("settling", [None, 200, 5000])
def test_a_resumed_run_makes_the_same_next_update(tmp_path, trainer, settling, monkeypatch):
    monkeypatch.setattr(surgery, "SETTLING_STEPS", settling)
    config = tiny(trainer, 900, **EVERY_SWITCH, **({"save_replay_buffer": True} if "sac" in trainer else {}))
    trained = train(tmp_path, "v1", config)
    if settling:
        trained = train(tmp_path, "v2", config, sensors="state,extra_after", initialize_from="v1")
    runs = [trained.trainer.run, reopened(trained, config)]
    assert (runs[1].optimizer.anchor is not None, runs[1].optimizer.warms_up) == (settling == 200, settling == 5000)
    assert runs[0].manifest(1, None, {}) == runs[1].manifest(1, None, {})
    saved, restored = (run.parts() for run in runs)
    assert saved.keys() == restored.keys() and all(same(saved[part], restored[part]) for part in saved)
    for run in runs:
        torch.manual_seed(1)
        run.optimizer.step, run.optimizer._anchor_weight = 100, 1.0  # each rollout sets PPO's anew
        run.graph.let_learn(run.plan.trainable)
        run.optimizer.update(batch_for(run.graph))
    first, second = (snapshot(run.graph) for run in runs)
    assert all(same(first[part], second[part]) for part in first)


@both
def test_resuming_goes_on_from_the_step_and_probes_no_more(tmp_path, trainer):
    before = train(tmp_path, "v1", tiny(trainer, 600, probe_steps=100)).folder.newest()
    resumed = train(tmp_path, "v1", tiny(trainer, 1000, probe_steps=100), resume=True)
    after = resumed.folder.newest()
    assert resumed.trainer.policy.decisions < 700 and after.manifest.step > 1000
    assert after.manifest.run_uuid == before.manifest.run_uuid
    assert torch.equal(after.read("probe")["obs_0"], before.read("probe")["obs_0"])


@both
@pytest.mark.parametrize(
    ("sensors", "network", "message"),
    [("more_state", {}, "(?s)sensors changed.*--initialize-from=v1"), ("state", {"hidden_units": 8}, "hidden_units")],
)
def test_a_bad_resume_leaves_the_run_as_it_was(tmp_path, trainer, sensors, network, message):
    train(tmp_path, "v1", tiny(trainer, 100))
    before = files_of(tmp_path)
    with pytest.raises(Refusal, match=message):
        train(tmp_path, "v1", tiny(trainer, network=network), sensors=sensors, resume=True)
    assert files_of(tmp_path) == before


def test_ctrl_c_saves_the_run_wherever_it_strikes(tmp_path, monkeypatch):
    def interrupt(method, final=False):
        if method.steps > 300 and not final:
            raise KeyboardInterrupt

    monkeypatch.setattr(Method, "update", interrupt)
    assert 300 < train(tmp_path, "v1", tiny("ppo_transfer")).folder.newest().manifest.step < 600


def test_resuming_nothing_is_no_fresh_start(tmp_path):
    with pytest.raises(Refusal, match="nothing to resume"):
        train(tmp_path, "v1", tiny("ppo_transfer"), resume=True)


def test_resuming_a_copy_prunes_the_copy_alone(tmp_path):
    top = {"checkpoint_interval": 200, "keep_checkpoints": 2}
    train(tmp_path, "v1", tiny("ppo_transfer", top=top))
    shutil.copytree(tmp_path / "v1", tmp_path / "copy")
    before = files_of(tmp_path / "v1")
    kept = train(tmp_path, "copy", tiny("ppo_transfer", 1200, top=top), resume=True).folder.checkpoints()
    assert files_of(tmp_path / "v1") == before and len(kept) == 2 and min(kept) > 900
    assert [each["steps"] for each in GlobalTrainingStatus.saved_state["3DBall"]["checkpoints"]] == list(kept)


def test_force_leaves_none_of_the_earlier_runs_checkpoints(tmp_path):
    train(tmp_path, "v1", tiny("ppo_transfer", top={"checkpoint_interval": 100}))
    folder = train(tmp_path, "v1", tiny("ppo_transfer", 450), force=True).folder
    (step,) = folder.checkpoints()
    assert {path.name for path in folder.path.iterdir()} == {
        f"3DBall-{step}.onnx",
        f"3DBall-{step}.parts",
        "checkpoint.pt",
    }
