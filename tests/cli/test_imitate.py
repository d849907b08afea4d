import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml

from mlagents_transfer import Refusal, imitate, inspect
from mlagents_transfer.cli.imitate import cloning, imitation
from mlagents_transfer.cli.main import main
from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.recorder import expert_steps, record_demo
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.checks.memory_limits import Limit
from tests.builders import MEMORY
from tests.host import files_of, seeded, tiny, train
from tests.takes import as_unity_does, in_their_own_step, without_last_actions


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(cloning, "FEWEST_UPDATES", 200)


def recorded(path, game="lock", sensors="state", episodes=14):
    record_demo(path, World(game, sensors, 1), episodes)
    return path


@pytest.mark.statistical
def test_unitys_recording_of_3dball_is_enough_to_balance(unity, tmp_path):
    found = imitate(unity / "demos" / "Expert3DBall.demo", seed=seeded(), results_dir=tmp_path)
    assert score(Path(found.model), "3dball", "state", 50) >= 90 and found.held_out_episodes == 0


@pytest.mark.parametrize("name", ["3DBallHard", "Basic"])
def test_unitys_other_recordings_beat_a_blind_model(unity, tmp_path, name):
    found = imitate(unity / "demos" / f"Expert{name}.demo", results_dir=tmp_path)
    assert found.error < 0.9 and inspect(found.run).behaviors[0].unity.loads


@pytest.mark.parametrize("trainer", ["ppo_transfer", "sac_transfer", "dqn_transfer"])
def test_a_later_run_starts_with_what_was_imitated(tmp_path, briefly, capsys, trainer):
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump(tiny(trainer, 60, {"hidden_units": 64})))
    main(["imitate", str(recorded(tmp_path / "a.demo")), f"--config={config}", f"--results-dir={tmp_path}"])
    assert "On 2 episodes, which it did not learn from" in capsys.readouterr().out
    later = train(tmp_path, "v2", yaml.safe_load(config.read_text()), "lock", initialize_from="imitation")
    world, name = World("lock", agents=50), later.folder.behavior
    was, now = (
        OnnxPolicy(tmp_path / run / f"{name}.onnx", True)(world.observations, None)[1] for run in ("imitation", "v2")
    )
    assert later.trainer.run.plan.method == "surgery" and np.array_equal(was, now)


@pytest.mark.parametrize("sensors", ["state", "state,rays"])
def test_play_that_is_worse_than_the_recordings_is_no_change_of_sensors(unity, tmp_path, briefly, caplog, sensors):
    """The expert never lets the ball near the edge, so random play leaves the range of every recorded value."""
    imitate(unity / "demos" / "Expert3DBall.demo", behavior="3DBall", results_dir=tmp_path)
    config = tiny("ppo_transfer", 600, {"hidden_units": 128})
    plan = train(tmp_path, "v2", config, "3dball", sensors, initialize_from="imitation").trainer.run.plan
    assert plan.method == "surgery" and [list(each.columns) for each in plan.sent.matches] == [[*range(8)]]
    assert "does not look like" not in caplog.text


def test_the_error_is_of_episodes_that_it_never_learnt_from(tmp_path, monkeypatch, briefly):
    """The recorded choices are coin flips, which it could only learn by heart."""
    world = World("lock", "state,noise", 1)
    monkeypatch.setattr(world.game, "expert", lambda who: world.game.rng.integers(3, size=(len(who), 1)))
    record_demo(tmp_path / "a.demo", world, 8)
    assert imitate(tmp_path / "a.demo", results_dir=tmp_path).error > 0.9


def test_an_agent_with_memory_learns_what_a_sign_said(tmp_path, briefly):
    (config := tmp_path / "config.yaml").write_text(
        yaml.safe_dump(tiny("ppo_transfer", network={**MEMORY, "memory": {"memory_size": 32, "sequence_length": 8}}))
    )
    found = imitate(recorded(tmp_path / "a.demo", "recall", episodes=42), config=config, results_dir=tmp_path)
    assert score(Path(found.model), "recall", "state", 50) > 0.8


@pytest.mark.parametrize("write", [as_unity_does, in_their_own_step, without_last_actions])
def test_each_kind_of_file_gives_the_experts_skill(tmp_path, briefly, write):
    world, news = World("vault", seed=1), []
    write(tmp_path / "a.demo", world.spec.actions, list(expert_steps(world, 14)))
    found = imitate(tmp_path / "a.demo", results_dir=tmp_path, tell=news.append)
    assert ("record late" in news[0]) == (write is not in_their_own_step) and found.warnings == []
    assert found.accuracy == 1 and score(Path(found.model), "vault", "state", 50) > 0.9


def test_a_model_that_is_no_better_than_a_blind_one_is_not_offered_for_the_game(tmp_path, briefly, capsys):
    recorded(tmp_path / "a.demo", "vault", "extra_after:keep=0:name=Way,cells:tags=2:name=Wall")
    main(["imitate", str(tmp_path / "a.demo"), f"--results-dir={tmp_path}"])
    printed = capsys.readouterr().out
    assert "no better than one that sees nothing. Nothing ever changes in Wall [1x20x20]." in printed
    assert "for your game" not in printed


def test_frames_are_held_as_bytes_and_too_many_are_refused_unread(tmp_path, monkeypatch):
    recorded(tmp_path / "0.demo", "vault", "camera:side=84", 5)
    peaks = []

    def measure(*_):
        peaks.append(tracemalloc.get_traced_memory()[1])
        raise KeyboardInterrupt

    monkeypatch.setattr(imitation, "clone", measure)
    for copies in (range(1, 10), range(10, 20)):
        for number in copies:
            shutil.copy(tmp_path / "0.demo", tmp_path / f"{number}.demo")
        tracemalloc.start()
        with pytest.raises(KeyboardInterrupt):
            imitate(tmp_path, results_dir=tmp_path)
        tracemalloc.stop()
    assert 0.8 < (peaks[1] - peaks[0]) / (10 * 5 * 21 * 3 * 84 * 84) < 1.3  # bytes for each added value

    monkeypatch.setattr(imitation, "tightest_limit", lambda: Limit("It has", 10**8, 10**8, 10**8))
    monkeypatch.setattr(imitation, "read_takes", None)
    with pytest.raises(Refusal, match="(?s)needs about 0.3 GB of memory.*2,100 recorded steps.*Move some"):
        imitate(tmp_path, results_dir=tmp_path, force=True)


def test_bad_input_loses_nothing(tmp_path, briefly):
    demo = recorded(tmp_path / "a.demo")
    imitate(demo, results_dir=tmp_path)
    (tmp_path / "stock.yaml").write_text("behaviors: {A: {trainer_type: ppo}}")
    (tmp_path / "cut.demo").write_bytes(demo.read_bytes()[:40])
    before = files_of(tmp_path)
    for given, keys, message in [
        (demo, {}, "exists already"),
        (tmp_path / "b.demo", {}, "does not exist. Did you mean 'a.demo'"),
        (tmp_path / "cut.demo", {"force": True}, "no recording"),
        (demo, {"force": True, "config": tmp_path / "stock.yaml"}, "no trainer of ours"),
        (demo, {"force": True, "behavior": "../A"}, "cannot be that of a folder"),
    ]:
        with pytest.raises(Refusal, match=message):
            imitate(given, results_dir=tmp_path, **keys)
    assert files_of(tmp_path) == before
