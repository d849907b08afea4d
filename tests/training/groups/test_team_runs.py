"""poca_transfer in ML-Agents' loop, with real group ids on the wire."""

import json
import logging
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import yaml
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.settings import RewardSignalSettings
from mlagents.trainers.torch_entities.components.reward_providers import ExtrinsicRewardProvider

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.host.trajectories import TrajectoryReader
from mlagents_transfer.transfer.guarding.guard import SelfPlayGuard
from tests.builders import MEMORY, changed, same, snapshot
from tests.host import has_drawn, reopened, stage_of, tiny, train
from tests.short_stages import shorten_stages

POCA, PPO = "poca_transfer", "ppo_transfer"
GROUP_REWARD = "Environment/Group Cumulative Reward"


@pytest.fixture
def read(monkeypatch):
    """Each trajectory, with the chunk that was made of it."""
    pairs, original = [], TrajectoryReader.read

    def spy(reader, trajectories):
        for trajectory, found in zip(trajectories, original(reader, trajectories)):
            pairs.append((trajectory, found[0]))
            yield found

    monkeypatch.setattr(TrajectoryReader, "read", spy)
    return pairs


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    results = tmp_path_factory.mktemp("teams")
    train(results, "team", tiny(POCA, 1000, probe_steps=600), "push")
    train(results, "lone", tiny(PPO, 300), world=World("push", team_size=1))
    stock = {"trainer_type": "poca", "max_steps": 100, "network_settings": {"hidden_units": 8}}
    train(results, "stock", {"default_settings": stock}, "push")
    return results


@pytest.mark.parametrize(("game", "irregular"), [("push", False), ("escape", True)])
def test_rewards_mix_and_are_logged_as_in_stock(tmp_path, read, caplog, game, irregular):
    run = train(tmp_path, "v1", tiny(POCA, 1200, probe_steps=0), world=World(game, team_size=3), irregular=irregular)
    stock, totals, groups = ExtrinsicRewardProvider(None, RewardSignalSettings()), defaultdict(float), []
    stock.add_groupmate_rewards = True
    for trajectory, chunk in read:
        buffer, steps = trajectory.to_agentbuffer(), chunk.steps
        np.testing.assert_allclose(steps["reward"] + steps["mates_reward"], stock.evaluate(buffer), atol=1e-6)
        assert list(map(len, steps["mates"])) == [len(each.group_status) for each in trajectory.steps]
        totals[chunk.agent, chunk.episode] += np.sum(buffer[BufferKey.GROUP_REWARD])
        if trajectory.done_reached and trajectory.all_group_dones_reached:
            groups.append(totals[chunk.agent, chunk.episode])
    assert any(groups) and run.curves[GROUP_REWARD] == pytest.approx(groups, abs=1e-5)
    assert any(chunk.steps["is_outlived"].any() for _, chunk in read) == (game == "escape")
    assert run.curves["Losses/Baseline Loss"] and run.curves["Policy/Extrinsic Baseline Estimate"]
    assert "POCA trainer" not in caplog.text


def test_a_group_of_two_behaviours_has_each_credited_apart_as_in_stock(tmp_path, read):
    worlds = [World(game, agents=agents, rules=Rules(group_reward=0.1)) for game, agents in [("grid", 3), ("pole", 2)]]
    run = train(tmp_path, "v1", tiny(POCA, 300), world=worlds[0], player=Academies(worlds, 0))
    most = {
        name: max(len(m) for t, c in read if name in t.behavior_id for m in c.steps["mates"])
        for name in ("Grid", "Pole")
    }
    assert most == {"Grid": 2, "Pole": 1} and not run.has_failed


def test_memory_a_camera_curiosity_and_a_curriculum_and_then_a_resume(tmp_path):
    config = tiny(POCA, 500, MEMORY, {"reward_signals": {"curiosity": {}}}, probe_steps=0)
    done = {"measure": "progress", "behavior": "Escape", "threshold": 0.5}
    lessons = [{"name": "slow", "value": 0.5, "completion_criteria": done}, {"name": "usual", "value": 1}]
    config["environment_parameters"] = {"pace": {"curriculum": lessons}}
    run = train(tmp_path, "v1", config, "escape", "state,camera:side=20")
    manifest = json.loads((run.folder.newest().path / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["lesson"]) == (6, {"pace": 1}) and run.curves[
        "Policy/Curiosity Reward"
    ]
    again = reopened(run, config).run
    assert not changed(saved := snapshot(run.graph), again.graph)
    assert same(again.optimizer.state()["optimizer"], run.trainer.optimizer.state()["optimizer"])
    config["default_settings"]["max_steps"] = 900
    resumed = train(tmp_path, "v1", config, "escape", "state,camera:side=20", resume=True)
    assert changed(saved, resumed.graph) == set(resumed.graph.parts)


@pytest.mark.parametrize(
    ("source", "trainer", "changes"),
    [
        ("team", POCA, {"sensors": "state,extra_after"}),
        ("team", POCA, {"team_size": 4}),
        ("team", PPO, {"team_size": 1}),
        ("lone", POCA, {}),
    ],
)
def test_the_first_export_acts_as_the_source_and_training_goes_on(
    sources, tmp_path, monkeypatch, source, trainer, changes
):
    monkeypatch.setattr(budgets, "COLUMN_CHECK", budgets.Budget(0, 300))
    config, world = tiny(trainer, 3000, transfer_from=str(sources / source)), World("push", **changes)
    run = train(tmp_path, "v2", config, world=world, until=has_drawn("Losses/Policy Loss"))
    first = min(run.folder.path.glob("*.onnx"), key=lambda each: int(each.stem.rpartition("-")[2]))
    new, old = (OnnxPolicy(each, deterministic=True) for each in (first, sources / source / "Push.onnx"))
    as_before = world.observations[0] * np.float32([1] * 4 + [source == "team"] * 2)  # A lone agent saw no team-mate.
    np.testing.assert_allclose(new(world.observations, None)[0], old([as_before], None)[0], atol=1e-5)
    assert run.trainer.run.plan.method == "surgery" and run.curves["Losses/Policy Loss"]


@pytest.mark.parametrize(
    ("source", "method", "changes"),
    [
        ("team", "teacher", {"sensors": "mixed,teacher/state"}),
        ("team", "align", {"sensors": "mixed"}),
        ("team", "surgery", {"actions": "added_branch"}),
        ("stock", "teacher", {}),
    ],
)
def test_a_whole_group_plays_for_one_actor(sources, tmp_path, read, monkeypatch, caplog, source, method, changes):
    caplog.set_level(logging.INFO)
    shorten_stages(monkeypatch)
    monkeypatch.setattr(budgets, "STUDENT_ROUND", budgets.Budget(0, 100))
    config = tiny(POCA, 20_000, transfer_from=str(sources / source), probe_steps=400)

    def is_done(trainer):
        is_training = stage_of(trainer) == "training" and trainer.run.probe.experience.steps
        return is_training and has_drawn("Losses/Policy Loss")(trainer)

    run = train(tmp_path, "v2", config, world=World("push", **changes), until=is_done)
    actors = defaultdict(set)
    for steps in (chunk.steps for _, chunk in read):
        for squad, moment, actor in zip(steps["squad"], steps["moment"], steps["actor"]):
            actors[squad, moment].add(actor)
    assert max(map(len, actors.values())) == 1 and set.union(*actors.values()) >= {Actor.POLICY, Actor.PROBE}
    assert f"{method} (picked by auto)" in caplog.text and "counts group rewards as its own" not in caplog.text
    assert stage_of(run.trainer) == "training" and run.curves["Losses/Baseline Loss"]


def test_the_score_and_the_best_model_count_the_groups_reward(tmp_path):
    run = train(tmp_path, "v1", tiny(POCA, 2500, probe_steps=0), "escape")
    assert not any(run.curves["Environment/Cumulative Reward"]) and run.trainer.progress.best.score.value > 0


def test_format_4_resumes_and_transfers_for_good(tmp_path):
    """The release that brought POCA saved this transfer under self-play, before its verdict. Never make it again."""
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format_4" / "football", tmp_path / "v2")
    config = yaml.safe_load((tmp_path / "v2" / "config.yaml").read_bytes())
    config["default_settings"]["max_steps"] *= 2
    saved = snapshot(BehaviorFolder(tmp_path / "v2" / "Football").newest().graph())
    for run_id, flags in [("v3", {"initialize_from": "v2"}), ("v2", {"resume": True})]:
        world = World("football", "state,extra_after", is_duel=True)
        run = train(
            tmp_path, run_id, config, world=world, until=lambda each: each.policy.decisions, **flags
        ).trainer.run
        assert run.rival is not None and isinstance(run.guard, SelfPlayGuard)
        todays_critic = {"trunk", "value", "group_value"} if run_id == "v3" else ()
        assert changed(saved, run.graph) <= {"target_encoder", *todays_critic}
