import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.priorities import BLOCK, EXPONENT, PrioritizedReplay
from mlagents_transfer.spec import AgentSpec
from tests.builders import BRANCHES, VECTOR, chunk_for

SPEC = AgentSpec((VECTOR,), BRANCHES)


class EvenLots:
    """Every pair of lots on a fine grid, so that the shares are exact."""

    def __init__(self, side):
        self._lots = iter(each.ravel() for each in np.meshgrid(*[(np.arange(side) + 0.5) / side] * 2))

    def random(self, _):
        return next(self._lots)


@pytest.mark.parametrize("correction", [0, 0.5, 1])
def test_steps_are_drawn_by_their_misses_and_weighted_against_that(correction):
    replay = PrioritizedReplay(SPEC, 0, 2 * BLOCK)
    rows = replay.add(chunk_for(SPEC, BLOCK + 2))
    replay._set(rows, 0.0)
    chosen, priorities = rows[[0, 7, BLOCK + 1]], np.array([0.25, 0.75, 1.0])
    replay.update_priorities(chosen, priorities ** (1 / EXPONENT))
    batch = replay.weighted_sample(EvenLots(8), 64, 1, correction)
    drawn, weights = batch.extras["row"].numpy(), batch.mask.numpy()
    assert [np.mean(drawn == row) for row in chosen] == [1 / 8, 3 / 8, 4 / 8]
    pulls = priorities ** (1 - correction)  # in full, every step counts alike
    assert [weights[drawn == row].sum() / 64 for row in chosen] == pytest.approx(pulls / pulls.sum())


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 9), st.booleans()), min_size=1, max_size=12))
def test_every_step_can_be_drawn_and_nothing_else_also_after_a_restore(chunks):
    replay, restored = PrioritizedReplay(SPEC, 0, 24), PrioritizedReplay(SPEC, 0, 20)
    places = dict.fromkeys("ab", (0, 0))
    for agent, steps, ended in chunks:
        episode, start = places[agent]
        rows = replay.add(chunk_for(SPEC, steps, agent=agent, episode=episode, start=start, ended=ended))
        replay.update_priorities(rows[:1], np.array([np.nan]))
        places[agent] = (episode + 1, 0) if ended else (episode, start + steps)
    restored.restore(replay.state())
    for each in (replay, restored):
        np.testing.assert_array_equal(each.priorities[: each.capacity] > 0, each.data["next"] != NO_ROW)
        assert each.weighted_sample(np.random.default_rng(0), 16, 1, 1.0).mask.all()
