import pytest

from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.training.progress.stopping import Stopping


def stops_at(scores, at_score=None, plateau=None, error=0.0, basis=Basis.EPISODES, last_lesson_from=0):
    """There is a score every 1,000 steps."""
    stopping = Stopping(at_score, plateau)
    steps = range(1000, 1000 * len(scores) + 1, 1000)
    ends = (
        step
        for step, each in zip(steps, scores)
        if stopping.observe(step, Score(each, error, basis), step >= last_lesson_from)
    )
    return next(ends, None)


@pytest.mark.parametrize(
    ("case", "step"),
    [
        ({"scores": [1, 9, 2, 9, 9, 9], "at_score": 9}, 5000),  # one round may be luck
        ({"scores": [-9, -3, -2], "at_score": -3}, 3000),
        ({"scores": [sum([0.1] * 1000)] * 2, "at_score": 100}, 2000),
        ({"scores": [9] * 6, "at_score": 9, "last_lesson_from": 4000}, 5000),
        ({"scores": [0] * 6, "at_score": -1, "basis": Basis.STRETCH}, None),  # the costs are still to come
        ({"scores": [1, 2, 3, 3, 3, 3, 3], "plateau": 3000}, 6000),
        ({"scores": [1, 2, 3, 4, 5, 6, 7], "plateau": 2000}, None),
        ({"scores": [1, 2, 3, 4, 5, 6, 7], "plateau": 3000, "error": 1}, None),  # small gains add up
        ({"scores": [5, 5.5, 4.5, 5.9, 5], "plateau": 4000, "error": 1}, 5000),
        ({"scores": [9, 9, 9, 1, 2, 3, 3, 3], "plateau": 2000, "last_lesson_from": 4000}, 8000),
        ({"scores": [1, 1, 1, 1]}, None),
    ],
)
def test_when_a_run_stops(case, step):
    assert stops_at(**case) == step


@pytest.mark.parametrize(
    ("scores", "answer"), [([1], None), ([1, 2, 3, 4], True), ([1, 2, 2, 2], False), ([1, 1], False)]
)
def test_whether_it_was_still_improving(scores, answer):
    stopping = Stopping(None, None)
    for number, each in enumerate(scores, start=1):
        stopping.observe(1000 * number, Score(each, 0, Basis.EPISODES), True)
    assert stopping.is_improving(1000 * len(scores)) is answer


def test_a_gain_in_a_play_off_counts_though_the_elo_falls():
    stopping = Stopping(None, 2000)
    for step in (1000, 2000, 3000, 4000):
        stopping.note_gain(step - 500)
        assert stopping.observe(step, Score(1200 - step / 100, 0, Basis.ELO), True) is None
    assert stopping.observe(6000, Score(1100, 0, Basis.ELO), True)
