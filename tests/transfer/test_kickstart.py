import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.transfer.kickstart import DEADLINE, Kickstart
from tests.builders import BRANCHES, batch_for, in_mode, labelled, optimizer_for, scramble
from tests.host import TRAINERS, reopened, tiny, train
from tests.streams import chunk

PPO, SAC = TRAINERS
FADED = budgets.KICKSTART.steps(1)


def begun(kickstart, goes_by_score=True):
    kickstart.begin(evaluator := Evaluator(), goes_by_score)
    return kickstart, evaluator


def after_a_round(student, teacher, random=None, ended=True, holds=False):
    kickstart, evaluator = begun(Kickstart(holds))
    scores = {Actor.POLICY: student, Actor.TEACHER: teacher} | ({} if random is None else {Actor.PROBE: random})
    for number in range(200):
        for actor, score in scores.items():
            evaluator.observe(chunk(10 * number + actor, [score / 10] * 10, ended=ended, actor=actor))
    kickstart.compare_scores()
    return kickstart


@pytest.mark.parametrize(
    ("scores", "weight"), [((10, 10), 0), ((7, 10), 0.3), ((12, 10), 0), ((-5, 10), 1), ((-400, -200, -1000), 0.25)]
)
def test_the_weight_is_the_share_of_the_teachers_gain_that_the_student_lacks(scores, weight):
    kickstart = after_a_round(*scores)
    assert kickstart.weight == pytest.approx(weight, abs=0.01) and kickstart.is_over == (not weight)


def test_a_part_of_an_episode_can_raise_the_weight_but_not_end_it():
    assert after_a_round(5, 10, ended=False).weight and not after_a_round(10, 10, ended=False).is_over


def test_it_holds_the_policy_for_as_long_as_no_reward_has_come():
    (kickstart := after_a_round(0, 0, ended=False, holds=True)).note_steps(DEADLINE * FADED)
    assert kickstart.weight == 1 and not kickstart.is_over


def test_without_scores_the_weight_fades():
    kickstart, found = begun(Kickstart.of_fresh_weights(0), goes_by_score=False)[0], []
    for kickstart.steps in (0, FADED // 4, FADED):
        found.append((kickstart.weight, kickstart.is_over))
    assert found == [(1, False), (0.75, False), (0, True)]


@pytest.mark.parametrize(("age", "deadline"), [(0, DEADLINE * FADED), (10**7, 10**6)])
def test_fresh_weights_that_never_catch_up_are_let_go_at_a_deadline(age, deadline):
    kickstart, found = begun(Kickstart.of_fresh_weights(age))[0], []
    for kickstart.steps in (deadline - 1, deadline):
        found.append((kickstart.weight, kickstart.is_over))
    assert found == [(1, False), (1, True)]


@pytest.mark.parametrize("trainer", [*TRAINERS, "dqn_transfer"])
def test_the_loss_holds_the_policy_near_its_teacher(trainer):
    def drift(weight):
        torch.manual_seed(0)
        optimizer = optimizer_for(
            trainer, actions=BRANCHES, learning_rate=0.01, **{"n_step": 1} if trainer != PPO else {}
        )
        batch = labelled(scramble(optimizer.graph), batch_for(optimizer.graph))
        in_mode(optimizer, imitation_weight=weight / optimizer.algorithm.imitation_scale)
        return [optimizer.update(batch) for _ in range(41)][-1]["Losses/Imitation Loss"]

    assert drift(5000) < drift(1e-6) / 10


@pytest.mark.parametrize(
    ("trainer", "keys", "is_held"),
    [
        (PPO, {}, False),
        (PPO, {"load_value": False}, True),
        (SAC, {}, False),
        (SAC, {"save_replay_buffer": False}, True),
    ],
    ids=["an exact graft", "a new critic", "a grafted replay", "an empty replay"],
)
def test_only_an_inexact_graft_is_kickstarted_and_that_resumes_and_ends(tmp_path, monkeypatch, trainer, keys, is_held):
    train(tmp_path, "v1", config := tiny(trainer, 800, probe_steps=0, **keys))
    second = train(tmp_path, "v2", config, initialize_from="v1")
    assert second.folder.newest().has("kickstart") == is_held
    assert bool(second.curves["Losses/Imitation Loss"]) == (
        "load_value" in keys
    )  # A critic that is whole gets no help unasked.
    assert reopened(second, config).stage.state() == second.trainer.controller.stage.state()
    monkeypatch.setattr(budgets, "KICKSTART", budgets.Budget(0, 10))
    last = train(tmp_path, "v2", tiny(trainer, 1200), resume=True)
    assert last.curves["Losses/Policy Loss"]
    assert not last.curves["Losses/Imitation Loss"] and not last.folder.newest().has("kickstart")


@pytest.mark.parametrize("is_saved", [None, False])
def test_a_resume_is_kickstarted_only_without_its_replay(tmp_path, is_saved):
    config = tiny(SAC, 400, save_replay_buffer=is_saved)
    assert (reopened(train(tmp_path, "v1", config), config).stage.kickstart is None) == (is_saved is None)
