import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.group_rollout import GroupRollout
from mlagents_transfer.spec import AgentSpec
from tests.builders import HYBRID, VECTOR, chunk_for

SPEC = AgentSpec((VECTOR,), HYBRID)
EPISODES = st.tuples(st.integers(1, 3), st.integers(0, 9), st.integers(1, 6), st.integers(1, 3), st.booleans())


@given(st.lists(EPISODES, min_size=1, max_size=12))
def test_a_deaths_heir_is_the_first_survivors_step_that_was_under_way(episodes):
    rollout = GroupRollout(SPEC, 0, 1, 2)
    for number, (squad, began, steps, period, dies) in enumerate(episodes):
        last, nobody = np.arange(steps) == steps - 1, np.fromiter(([] for _ in range(steps)), object)
        columns = {"squad": [squad] * steps, "moment": began + period * np.arange(steps), "is_outlived": last & dies}
        columns |= {"group_reward": number + np.arange(steps), "mates_reward": [0] * steps, "terminal": last}
        rollout.add(chunk_for(SPEC, steps, episode=number, ended=True, mates=nobody, next_mates=nobody, **columns))
    chains, links, moments = rollout.chains_of_credit(), rollout["next"], rollout["moment"]

    def may_inherit(step, death):
        is_under_way = links[links[step]] == NO_ROW or moments[death] < moments[links[step]]
        is_mate = rollout["squad"][step] == rollout["squad"][death] and not rollout["is_outlived"][step]
        return is_mate and links[step] > links[death] and moments[step] <= moments[death] and is_under_way

    for row in np.flatnonzero(links != NO_ROW):
        dies = rollout["is_outlived"][row]
        heir = next((step for step in range(rollout.rows) if dies and may_inherit(step, row)), row)
        gain = rollout["group_reward"][heir] - rollout["group_reward"][row]
        assert chains.links[row] == links[heir] and np.isclose(chains.rewards[row], rollout["reward"][row] + gain)
        assert chains.terminal[row] == (rollout["terminal"][heir] and not rollout["is_outlived"][heir])
