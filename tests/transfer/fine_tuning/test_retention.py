"""The anchor's fading and the way back to good weights, on scores that are made to order."""

import itertools

import pytest

from mlagents_transfer.transfer.evaluation.evaluator import Evaluator
from mlagents_transfer.transfer.fine_tuning.retention import FADING_ROUNDS, MOST_ROLLBACKS, Retention
from tests.builders import batch_for, changed, in_mode, optimizer_for, same, snapshot
from tests.host import TRAINERS
from tests.streams import chunk


class Anchored:
    def __init__(self, trainer="ppo_transfer", goes_by_score=True):
        self.optimizer, self.evaluator, self._numbers = optimizer_for(trainer), Evaluator(), itertools.count()
        self.graph = self.optimizer.graph
        self.retention = Retention(self.graph, self.optimizer, self.evaluator, goes_by_score, None)
        self.retention.anchor_here()

    @property
    def strength(self):
        return self.retention.anchor.strength if self.retention.anchor else 0

    def round(self, reward, is_endless=False):
        """It learns, and plays 2,000 steps."""
        in_mode(self.optimizer, anchor=self.retention.anchor)
        self.optimizer.update(batch_for(self.graph))
        for number in itertools.islice(self._numbers, 20):
            place = {"episode": 0, "start": 100 * number, "ended": False} if is_endless else {"episode": number}
            self.evaluator.observe(chunk(rewards=[reward, reward * 1.1] * 50, **place))
        return self.retention.update()


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("is_endless", [False, True])
def test_the_pull_fades_to_nothing_while_the_score_holds(trainer, is_endless):
    run, strengths = Anchored(trainer), []
    for _ in range(FADING_ROUNDS):
        news = run.round(1, is_endless)
        strengths.append(run.strength)
    assert strengths == pytest.approx([2 / 3, 1 / 3, 0]) and "nothing pulls it" in news
    assert run.retention.anchor is None


def test_an_anchor_that_waits_for_a_score_moves_with_the_agent():
    run = Anchored()
    run.round(0, is_endless=True)
    assert run.strength == 1 and same(run.retention.anchor.policy.state_dict(), run.graph.policy.state_dict())


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_fall_goes_back_to_weights_that_have_played_a_good_round(trainer):
    run, weights = Anchored(trainer), []
    for _ in range(5):
        run.round(1)
        weights.append(snapshot(run.graph))
    assert "goes back to its last good weights" in run.round(0.5)
    assert not changed(weights[-2], run.graph) and run.strength == 1
    run.round(1)
    assert run.strength == pytest.approx(1 - 1 / (2 * FADING_ROUNDS))


def test_a_game_that_has_become_harder_is_rolled_back_once():
    run = Anchored()
    news = [run.round(reward) or "" for reward in [1, 1] + [0.5] * 8]
    assert sum("goes back" in each for each in news) == 1 and run.strength == 0


def test_rollbacks_come_to_an_end():
    run = Anchored()
    assert sum("goes back" in (run.round(reward) or "") for reward in [1, 0.5] * 6) == MOST_ROLLBACKS


def test_a_new_lesson_is_no_fall():
    run = Anchored()
    run.round(1)
    run.retention.forget_scores()
    assert run.round(0.2) is None


def test_a_score_that_says_nothing_of_skill_rolls_nothing_back():
    run = Anchored(goes_by_score=False)
    assert not any("goes back" in (run.round(reward) or "") for reward in (1, 0.1, 0.01)) and run.strength == 0


def test_a_resumed_run_fades_on_from_where_it_was():
    first, second = Anchored(), Anchored()
    first.round(1)
    second.retention.restore(first.retention.state())
    assert second.strength == first.strength < 1
