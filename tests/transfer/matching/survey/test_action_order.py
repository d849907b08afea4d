from types import SimpleNamespace

import numpy as np
import pytest

from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.survey.action_order import PROOF, effects, find_order


@pytest.mark.parametrize(
    ("was", "now", "found"),
    [
        ([[9, 0], [0, 9]], [[0, 7], [7, 0]], [1, 0]),
        ([[9, 0], [0, 9]], [[0, 0], [7, 0], [0, 7]], [None, 0, 1]),  # a new actuator that sorts first
        ([[9, 0], [0, 0]], [[0, 0], [7, 0]], [1, 0]),  # one shows nothing, and takes the place that is left
        ([[-3, 0], [-20, 20]], [[0, 0], [-14, 13]], None),  # a weak action is a little like a strong one
        ([[9, 9], [9, 9]], [[7, 7], [7, 7]], None),
    ],
)
def test_the_order_that_effects_show(was, now, found):
    usual = {"continuous": [0, 1, None][: len(now)], "branches": []}
    order = find_order(Actions(len(was)), Actions(len(now)), np.array(was), np.array(now), usual, PROOF)
    assert order == (found and {"continuous": found})


def test_actions_that_move_nothing_are_not_reordered_by_chance():
    rng, usual = np.random.default_rng(0), {"continuous": list(range(6)), "branches": []}

    def chance_effects():
        play = SimpleNamespace(steps=np.arange(299), actions=rng.uniform(-1, 1, (300, 6)))
        return effects(play, rng.normal(size=(300, 4)))

    assert not any(
        find_order(Actions(6), Actions(6), chance_effects(), chance_effects(), usual, PROOF) for _ in range(20)
    )


def test_branches_that_changed_places_are_known_by_their_sizes():
    changes = match_actions(Actions(0, (3, 3, 2)), Actions(0, (2, 3, 3)))
    assert [branch.old for branch in changes.branches] == [2, 0, 1]
