"""A transfer is a resume: it makes the same next update, whatever the trainer and its other critics."""

import functools

import pytest
import torch

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.networks.blueprint import TARGETS
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.checkpoint import within
from mlagents_transfer.training.algorithms import off_policy
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.builders import ALGORITHMS, BRANCHES, chunk_for, in_mode, optimizer_for, same, snapshot
from tests.host import parse, reopened, tiny, train

PPO, POCA, SAC, DQN = TRAINERS = ["ppo_transfer", "poca_transfer", "sac_transfer", "dqn_transfer"]
GAMES = {PPO: "hybrid_collector", POCA: "escape", SAC: "hybrid_collector", DQN: "collector"}
CURIOUS = {"reward_signals": {"curiosity": {"strength": 0.1}}}
STEADY = {"learning_rate_schedule": "constant", "probe_steps": 0}


def config_of(trainer, **keys):
    return tiny(trainer, 900, top=CURIOUS if trainer != DQN else {}, **STEADY, **keys)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    @functools.cache
    def trained(trainer):
        return train(tmp_path_factory.mktemp("source"), "v1", config_of(trainer), GAMES[trainer], "state")

    return trained


def transferred(trained, trainer, sensors="state", actions="usual", **keys):
    spec, settings = World(GAMES[trainer], sensors, actions=actions).spec, parse(config_of(trainer, **keys))
    builder = run_builder(
        "A", GameSensors(spec.sensors), spec.actions, settings.default_settings, ALGORITHMS[trainer], 0
    )
    (controller := TransferController(builder)).start(trained.folder.newest())
    return controller.run


def resumed(trained, trainer):
    return reopened(trained, config_of(trainer)).run


def batch_of(trained):
    """One of the source's own, so that it has all that the algorithm reads."""
    algorithm = trained.trainer.optimizer.algorithm
    return algorithm.draw() if hasattr(algorithm, "replay") else algorithm.last_batch


@pytest.fixture(scope="module", autouse=True)
def keep_last_batch():
    def batches(algorithm):
        for batch in plain(algorithm):
            algorithm.last_batch = batch
            yield batch

    plain = ALGORITHMS[PPO].batches
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ALGORITHMS[PPO], "batches", batches)
        yield


def after_updates(run, batch, count):
    run.graph.let_learn(run.plan.trainable)
    torch.manual_seed(1)
    for _ in range(count):
        assert run.optimizer.update(batch)
    signals = {each.part: within(each.state(), "critic.") for each in run.optimizer.algorithm.signals}
    return snapshot(run.graph) | signals


@pytest.mark.parametrize("trainer", TRAINERS)
def test_with_nothing_changed_it_makes_the_updates_of_a_resume(source, trainer):
    trained = source(trainer)
    runs, batch = (resumed(trained, trainer), transferred(trained, trainer)), batch_of(trained)
    assert runs[0].optimizer.algorithm.age == runs[1].optimizer.algorithm.age > 900
    assert runs[1].teacher is None
    torch.testing.assert_close(*(after_updates(run, batch, 3) for run in runs), rtol=0, atol=0)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_with_inputs_added_the_old_weights_make_the_first_update_of_a_resume(source, trainer):
    trained = source(trainer)
    old, new = resumed(trained, trainer), transferred(trained, trainer, "state,extra_before")
    for run in (old, new):
        run.optimizer.algorithm.update_count = 2 * (run.optimizer.algorithm.update_count // 2)  # SAC's policy moves.
    batch, added = batch_of(trained), new.graph.blueprint.spec.sensors[0].size
    wider = type(batch)(**vars(batch) | {"observations": [torch.randn(len(batch.allowed), added), *batch.observations]})
    # Curiosity's own networks read the sensors, and so start anew. Its critic goes on, and gets the same rewards here.
    paid = old.optimizer.algorithm.completed(batch).extras
    new.optimizer.algorithm.completed = lambda batch: batch.with_extras(paid)
    before = old.graph.encoder.skip.weight.clone()
    was, now = after_updates(old, batch, 1), after_updates(new, wider, 1)
    for part, weights in was.items():
        for name, expected in weights.items():
            if not name.startswith("sensors."):
                found = now[part][name]
                torch.testing.assert_close(found if found.shape == expected.shape else found[:, added:], expected)
    usual_step = (old.graph.encoder.skip.weight - before).abs().max()
    assert 0 < new.graph.encoder.skip.weight[:, :added].abs().max() < 3 * usual_step


def test_a_new_column_starts_with_its_rows_second_moment(source):
    saved = source(PPO).folder.newest().read("optimizer")
    moved = transferred(source(PPO), PPO, "state,extra_after").optimizer.state()["optimizer"]
    (means, old_means), (squares, old_squares) = (
        [each[f"main/encoder.skip.weight/{key}"] for each in (moved, saved)] for key in ("exp_avg", "exp_avg_sq")
    )
    old = old_means.shape[1]
    assert torch.equal(means[:, :old], old_means) and not means[:, old:].any()
    torch.testing.assert_close(squares[:, -1], old_squares.mean(dim=1))


@pytest.mark.parametrize("trainer", [PPO, SAC])
def test_moments_and_other_critics_follow_changed_actions(source, trainer):
    saved = source(trainer).folder.newest()
    run = transferred(
        source(trainer),
        trainer,
        actions="added_branch",
        action_map={"branches": [{"from": 0, "options": [2, 1, 0]}, "new"]},
    )
    moved, name = run.optimizer.state(), "main/policy.logits.0.weight/exp_avg"
    assert torch.equal(moved["optimizer"][name], saved.read("optimizer")[name].flip(0))
    deep = "critic.layers.1" if trainer == SAC else "critic.head.weight"
    assert torch.equal(moved["signal_curiosity"][deep], saved.read("signal_curiosity")[deep])


def test_a_part_that_is_not_loaded_has_no_moments(source):
    moments = transferred(source(PPO), PPO, load_value=False).optimizer.state()["optimizer"]
    assert within(moments, "main/policy.") and not within(moments, "main/value.")


def test_a_target_keeps_its_lag(source):
    saved, graph = source(SAC).folder.newest(), transferred(source(SAC), SAC).graph
    assert same(graph.target_value.state_dict(), saved.read("target_value"))
    assert not same(saved.read("target_value"), saved.read(TARGETS["target_value"]))


@pytest.mark.parametrize("trainer", [SAC, DQN])
def test_a_resume_keeps_the_replay_by_default(source, trainer):
    before, after = source(trainer).trainer.optimizer.algorithm, resumed(source(trainer), trainer).optimizer.algorithm
    assert same(before.replay.state(), after.replay.state()) and after.replay.steps > 900


def test_of_a_large_replay_the_newest_rows_are_saved(source, monkeypatch):
    algorithm = source(SAC).trainer.optimizer.algorithm
    monkeypatch.setattr(off_policy, "MOST_SAVED_BYTES", 100 * algorithm.replay.row_bytes)
    saved, whole = algorithm.state()["replay"], algorithm.replay.state()
    assert torch.equal(saved["obs_0"], whole["obs_0"][-100:])
    steps = saved["next"] != NO_ROW
    assert torch.equal(saved["obs_0"][saved["next"][steps]], whole["obs_0"][whole["next"][-100:][steps]])


def test_an_old_agent_fills_its_replay_before_it_learns():
    optimizer = optimizer_for(DQN, actions=BRANCHES, steps=10**6)
    in_mode(optimizer, inherited_steps=10**6)
    algorithm, spec = optimizer.algorithm, optimizer.graph.blueprint.spec
    algorithm.add(chunk_for(spec, off_policy.LONGEST_WAIT - 1))
    assert not algorithm.is_ready(100)
    algorithm.add(chunk_for(spec, 1))
    assert algorithm.is_ready(100)
