import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.transfer.kickstart import DEADLINE, Kickstart
from tests.builders import BRANCHES, batch_for, chunk_for, graph_for, kickstart, optimizer_for, scramble
from tests.host import TRAINERS, reopened, tiny, train

PPO, SAC = TRAINERS
FADED = budgets.KICKSTART.steps(1)


def weights_after(*scores, random=None):
    """Each score is that of one round, after the fading is over."""
    graph, evaluator, episodes, found = graph_for(), Evaluator(), iter(range(10**6)), []

    def play(actor, score):
        steps = {"reward": np.full(50, score / 50), "actor": np.full(50, actor)}
        for _ in range(budgets.SCORE_ROUND.steps(1) // 50):
            evaluator.observe(chunk_for(graph.blueprint.spec, 50, episode=next(episodes), ended=True, **steps))

    if random is not None:
        play(Actor.PROBE, random)
    teacher = Kickstart(graph, evaluator)
    teacher.steps = FADED
    for score in scores:
        play(Actor.POLICY, score)
        teacher.compare_scores()
        found.append(teacher.weight)
    return found


def test_the_weight_is_the_share_of_the_teachers_gain_that_the_student_lacks():
    assert weights_after(10, 7, 12, -5) == pytest.approx([0, 0.3, 0, 1])
    assert weights_after(-200, -400, random=-1000) == pytest.approx([0, 0.25])


def test_the_weight_fades_and_ends_at_a_deadline():
    teacher, found = Kickstart(graph_for(), Evaluator()), []
    for teacher.steps in (0, FADED // 4, FADED, DEADLINE * FADED):
        found.append((teacher.weight, teacher.is_over))
    assert found == [(1, False), (0.75, False), (0, False), (0, True)]


@pytest.mark.parametrize("trainer", [*TRAINERS, "dqn_transfer"])
def test_the_loss_holds_the_policy_near_its_teacher(trainer):
    def drift(weight):
        torch.manual_seed(0)
        optimizer = optimizer_for(
            trainer, actions=BRANCHES, learning_rate=0.01, **{"n_step": 1} if trainer != PPO else {}
        )
        batch = batch_for(scramble(optimizer.graph))
        kickstart(optimizer, weight / optimizer.algorithm.loss_per_nat)
        return [optimizer.update(batch) for _ in range(41)][-1]["Losses/Imitation Loss"]

    assert drift(100) < drift(0) / 10


@pytest.mark.parametrize(
    ("trainer", "keys", "is_held"),
    [(PPO, {}, False), (PPO, {"load_value": False}, True), (SAC, {}, True)],
    ids=["an exact graft", "a new critic", "an empty replay"],
)
def test_only_an_inexact_graft_is_kickstarted_and_that_resumes_and_ends(tmp_path, monkeypatch, trainer, keys, is_held):
    train(tmp_path, "v1", config := tiny(trainer, 800, probe_steps=0, **keys))
    second = train(tmp_path, "v2", config, initialize_from="v1")
    assert bool(second.curves["Losses/Imitation Loss"]) == second.folder.newest().has("kickstart") == is_held
    assert reopened(second, config).stage.state() == second.trainer.controller.stage.state()
    monkeypatch.setattr(budgets, "KICKSTART", budgets.Budget(0, 10))
    last = train(tmp_path, "v2", tiny(trainer, 1200), resume=True)
    assert last.curves["Losses/Policy Loss"]
    assert not last.curves["Losses/Imitation Loss"] and not last.folder.newest().has("kickstart")


@pytest.mark.parametrize("is_saved", [None, False])
def test_a_resume_is_kickstarted_only_without_its_replay(tmp_path, is_saved):
    config = tiny(SAC, 400, save_replay_buffer=is_saved)
    assert (reopened(train(tmp_path, "v1", config), config).stage.kickstart is None) == (is_saved is None)
