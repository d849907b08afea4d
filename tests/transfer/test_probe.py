import pytest

from mlagents_transfer.transfer.probe import Probe
from tests.builders import graph_for


def test_a_fresh_run_probes_first_and_exactly_as_much_as_asked():
    probe = Probe(graph_for(), 10, trickle=False)
    assert [len(probe.choose(list("abcd"))) for _ in range(4)] == [4, 4, 2, 0] and probe.is_whole


@pytest.mark.parametrize("agents", [1, 12, 100])
@pytest.mark.parametrize("episode", [20, 1000, None])
def test_a_skilled_run_probes_later_and_a_little_at_a_time(agents, episode):
    probe, names = Probe(graph_for(), 3000, trickle=True), [str(agent) for agent in range(agents)]
    counts = []
    while not probe.is_whole and len(counts) * agents < 120_000:
        counts.append(len(probe.choose(names)))
        if episode and len(counts) % episode == 0:
            for name in names:
                probe.end_episode(name)
    assert counts[0] == 0 and sum(counts) == 3000 and max(counts) <= max(1, agents // 4)
    if episode == 20:
        assert sum(counts) / (agents * len(counts)) == pytest.approx(0.05, abs=0.01)
