"""The trainer works while the game computes its next step."""

import multiprocessing
import threading

import numpy as np
import pytest
import torch
from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager

from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.world import World
from mlagents_transfer.training.host.overlap import OverlappingEnvManager, overlap
from mlagents_transfer.training.optimizer import TransferOptimizer
from tests.builders import MEMORY, chunk_for, optimizer_for, scramble
from tests.host import tiny, train


def test_work_is_done_once_the_actions_have_been_sent_and_then_the_games_answer_is_awaited(monkeypatch):
    events = []
    monkeypatch.setattr(overlap, "_deferred", None)
    monkeypatch.setattr(SubprocessEnvManager, "__init__", lambda *_: None)
    monkeypatch.setattr(SubprocessEnvManager, "_queue_steps", lambda _: events.append("sent"))
    overlap.defer(lambda: events.append("at once, in another program's loop"))
    manager = OverlappingEnvManager()
    manager.step_queue = multiprocessing.Queue()
    overlap.defer(lambda: events.append("learnt"))
    for answer in (1, 2):
        threading.Timer(0.05, manager.step_queue.put, [answer]).start()
        manager._queue_steps()
        assert manager.step_queue.get_nowait() == answer
    assert events == ["at once, in another program's loop", "sent", "learnt", "sent"]


def test_ppos_updates_are_spread_over_the_games_steps(tmp_path, monkeypatch):
    counts, update = [0], TransferOptimizer.update

    def counted(optimizer, batch):
        counts[-1] += 1
        return update(optimizer, batch)

    monkeypatch.setattr(TransferOptimizer, "update", counted)
    config = tiny("ppo_transfer", 1500, buffer_size=960, first_buffer_size=None, num_epoch=2, probe_steps=0)
    world = World("3dball")
    train(tmp_path, "v1", config, world=world, player=Academy(world, 0), until=lambda _: counts.append(0))
    assert sum(counts) >= 2 * 960 // 32 and max(counts) <= 4  # 60 updates or so, in 20 steps of 12 agents


def test_episodes_that_end_just_before_a_reset_count_in_full_but_not_for_the_next_lesson(tmp_path, monkeypatch):
    seen = []

    def reset_while_scores_wait(trainer):
        (queue,) = trainer.trajectory_queues
        if any(each.done_reached for each in queue._queue.queue):
            trainer.end_episode()
            seen.append((queue.empty(), len(trainer.reward_buffer)))
        return bool(seen)

    monkeypatch.setattr(overlap, "work", lambda: None)
    curves = train(tmp_path, "v1", tiny("ppo_transfer", probe_steps=0), "recall", until=reset_while_scores_wait).curves
    assert seen == [(True, 0)] and np.abs(curves["Environment/Cumulative Reward"]).tolist() == [1] * 8


def filled(**config):
    optimizer = optimizer_for(batch_size=8, buffer_size=32, first_buffer_size=None, **config)
    graph = scramble(optimizer.graph)
    for agent in "ab":
        optimizer.algorithm.add(
            chunk_for(graph.blueprint.spec, 17, memory_size=graph.blueprint.sizes.memory_size, agent=agent)
        )
    return optimizer


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_every_ratio_starts_at_one_whichever_policy_played(network):
    optimizer = filled(network=network)
    graph = optimizer.graph
    for batch in optimizer.algorithm.batches():
        z = batch.now(graph.encoder(batch.observations))
        policy, _ = graph.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
        gap = policy.log_prob(batch.extras["sample"], batch.discrete) - batch.extras["log_prob"]
        assert gap[batch.mask == 1].abs().max() < 1e-5


def test_a_step_counts_for_less_if_todays_policy_is_less_likely_to_take_it():
    optimizer = filled()
    rollout = optimizer.algorithm.rollout
    rollout["log_prob"][:] = optimizer.algorithm.targets(rollout.positions())["log_prob"]
    full = optimizer.algorithm.targets(rollout.positions())["advantage"]
    rollout["log_prob"][:2, 0] += torch.tensor([4.0, 0.25]).log().numpy()
    assert (optimizer.algorithm.targets(rollout.positions())["advantage"] / full)[:3] == pytest.approx(
        [0.25, 1, 1], rel=1e-4
    )


def test_new_weights_end_a_round_that_was_begun_for_the_old_ones():
    optimizer = filled()
    assert optimizer.is_update_due(1) and len(list(optimizer.updates())) == 1 and optimizer.is_in_round
    optimizer.algorithm.forget_policy()
    assert optimizer.is_update_due(100) and not list(optimizer.updates()) and not optimizer.is_in_round
