from types import SimpleNamespace

import numpy as np
import pytest

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.survey.action_options import action_options, effects


def likeliest(old, new, was, now):
    return next(iter(action_options(match_actions(old, new, may_guess=True), np.array(was), np.array(now))))


@pytest.mark.parametrize(
    ("was", "now", "order", "inverted"),
    [
        ([[9, 0], [0, 9]], [[0, 7], [7, 0]], (1, 0), set()),
        ([[9, 0], [0, 9]], [[7, 0], [0, -7]], (0, 1), {1}),
        ([[9, 0], [0, 9]], [[0, 0], [7, 0], [0, 7]], (None, 0, 1), set()),  # a new actuator that sorts first
        ([[9, 0, 0], [0, 9, 0], [0, 0, 9]], [[7, 0, 0], [0, 0, 7]], (0, 2), set()),
        ([[9, 0], [0, 0]], [[0, 0], [7, 0]], (1, 0), set()),  # one shows nothing, and takes the place that is left
        ([[-3, 0], [-20, 20]], [[0, 0], [-14, 13]], (0, 1), set()),  # a weak action is a little like a strong one
        ([[9, 9], [9, 9]], [[7, 7], [7, 7]], (0, 1), set()),
    ],
)
def test_the_order_that_effects_show(was, now, order, inverted):
    found = likeliest(Actions(len(was)), Actions(len(now)), was, now)
    assert (found.continuous, found.inverted) == (order, inverted)


def test_the_options_that_effects_show():
    was = 9 * np.eye(4)
    assert likeliest(Actions(0, (4,)), Actions(0, (3,)), was, was[[3, 0, 2]]).options == (3, 0, 2)


def test_actions_that_move_nothing_are_not_reordered_by_chance():
    rng, actions = np.random.default_rng(0), Actions(6)

    def chance_effects():
        play = SimpleNamespace(steps=np.arange(299), actions=rng.uniform(-1, 1, (300, 6)))
        return effects(play, rng.normal(size=(300, 4)))

    assert not any(likeliest(actions, actions, chance_effects(), chance_effects()).words for _ in range(20))


def test_branches_that_changed_places_are_known_by_their_sizes():
    changes = match_actions(Actions(0, (3, 3, 2)), Actions(0, (2, 3, 3)))
    assert [branch.old for branch in changes.branches] == [2, 0, 1]
