"""The check that a sensor's values still move as they did for the source."""

import numpy as np
import pytest

from mlagents_transfer.transfer.matching.survey.motion import moves_otherwise
from mlagents_transfer.transfer.matching.survey.recording import Play

ROUGH_START = 60  # decisions


def motion(seed, episodes, length, order=(0, 1)):
    """Each of two values follows an action of its own. A body that is dropped into a level settles after a while."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, (episodes, length, 2))
    noise = np.where(np.arange(length) < ROUGH_START, 0.2, 0.01)[:, None] * rng.normal(size=actions.shape)
    values = np.zeros_like(actions)
    for age in range(length - 1):
        values[:, age + 1] = 0.9 * values[:, age] + actions[:, age] + noise[:, age]
    values, actions = values.reshape(-1, 2)[:, order], actions.reshape(-1, 2)
    return Play([values], actions, np.tile(np.arange(length), episodes)), values, actions


@pytest.mark.parametrize("agents, decisions", [(8, 60), (64, 16)])
def test_the_rough_start_of_a_long_episode_is_no_change_but_swapped_values_are(agents, decisions):
    source = [motion(0, episodes=6, length=500)]
    assert not moves_otherwise(source, motion(1, agents, decisions))
    assert moves_otherwise(source, motion(1, agents, decisions, order=(1, 0)))
