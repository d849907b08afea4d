import math

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.evaluator import Evaluator, compare
from mlagents_transfer.training.groups.squads import Squads
from tests.streams import chunk


def test_a_squad_takes_in_late_spawns_and_ends_with_its_founders():
    squads = Squads()
    (a, b, c, lone), _ = squads.muster(["a", "b", "c", "lone"], 0, [1, 1, 2, 0])
    assert a == b != c and lone == "lone" and squads.muster(["other copy"], 1, [1])[0] != [a]
    assert squads.muster(["late", "a"], 0, [1, 1])[0] == [a, a]
    assert [squads.leave(each) for each in ("a", "lone", "b")] == [None, "lone", a]
    assert (later := squads.muster(["late"], 0, [1])[0][0]) != a and squads.leave("late") == later


def test_team_mates_make_a_score_no_surer_than_one_of_them_does():
    def score(games, size):
        evaluator = Evaluator()
        for game in [*range(games)] * size:
            evaluator.observe(chunk(game, [0, game % 2]))
        return compare(evaluator.play(Actor.POLICY)).scores[0]

    assert math.isclose(score(10, 5).error, score(10, 1).error) and score(10, 5).value == 0.5
    assert score(1, 20).error == math.inf
