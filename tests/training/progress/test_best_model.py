"""The best model is picked from play whose rewards are made to order."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.progress.best_by_score import BestByScore
from mlagents_transfer.training.progress.best_in_self_play import BestInSelfPlay
from mlagents_transfer.training.progress.contest import Contest
from tests.streams import chunk

ROUND = 2000


class Training:
    stage = SimpleNamespace(is_worth_saving=True)
    is_resting = False

    def __init__(self, source=None, kind=BestByScore):
        self.step = self.lesson = 0
        self.begin_run(source)
        self.contest = Contest(self, 0, 0)
        self.best, self._episodes = kind(self, self.contest, self.manifest), iter(range(10**6))

    def begin_run(self, source=None):
        self.run = SimpleNamespace(evaluator=Evaluator(), is_checked=True, recent=SimpleNamespace(state=dict))
        self.run.graph, self.run.shaping, self.run.inherited_steps = [source], {}, int(source is not None)
        self.run.game_sensors, self.run.behavior = SimpleNamespace(cost_names=["Cost/Hits"]), "Nobody"
        return self

    def manifest(self, step):
        return Manifest("", "", "", step, None, {"wall": self.lesson}, None, None, {})

    def record(self, entrant, score, cost=0):
        for _ in range(50):
            each = chunk(next(self._episodes), [0] * 9 + [score])
            each.steps["Cost/Hits"] = np.full(10, cost / 10)
            entrant.record.note(each, 1)
        return self

    def bout(self, learner, yardstick):
        self.best.begin_bout()
        self.record(self.contest.cast[Actor.POLICY], learner).record(self.best.rival, yardstick)
        self.best.end_bout(self.step)
        return self

    def resumed(self):
        later = Training(kind=type(self.best))
        later.best.restore(self.best.unsaved, {"wall": 0}, self.step)
        return later

    def play(self, *rounds, lesson=0, actor=Actor.POLICY):
        """Each round is its episodes' score, or scores that take turns. The "weights" are the rounds so far."""
        self.lesson = lesson
        for scores in rounds:
            self.run.graph.append(scores)
            for score in np.resize(scores, ROUND // 10):
                self.run.evaluator.observe(chunk(next(self._episodes), [0] * 9 + [score], actor=actor))
                self.step += 10
                self.best.update(self.step, {"wall": lesson})
        return self

    @property
    def chosen(self):
        self.best.finish(self.step, None)
        return self.best.snapshot.graph[-1]


def test_the_weights_from_before_a_collapse_are_kept():
    training = Training().play(1, 5, 20, 20, 20, 5, 5, 5)
    assert training.chosen == 20 and training.best.score.value > 19.9


def test_the_sources_own_weights_are_kept_if_training_only_harms_them():
    training = Training(source="grafted")
    training.best.update(0, {"wall": 0})
    assert training.play(20, 5, 5, 5).chosen == "grafted"


def test_a_dropped_source_is_the_best_until_its_successor_scores_more():
    assert Training(source="grafted").play(6).begin_run().play(1, 2, 2).chosen == 6
    assert Training(source="grafted").play(6).begin_run().play(1, 8, 8).chosen == 8


def test_the_last_weights_win_where_they_are_clearly_better():
    assert Training().play(1, 1, 1, 9).chosen == 9


def test_a_lucky_window_does_not_shut_out_steady_play():
    lucky = [3000] + [0] * 199
    assert Training().play(5, 5, lucky, 5, 8, 8, 8).chosen == 8


def test_the_teachers_play_counts_for_nothing():
    training = Training().play(2, 2, 2).play(99, 99, 99, actor=Actor.TEACHER).play(3, 3, 3)
    assert training.chosen == 3 and training.best.score.value < 3.1


def test_the_furthest_lesson_wins_though_it_pays_less():
    training = Training().play(9, 9, 9).play(1, 2, 2, 1, 1, lesson=1)
    assert training.chosen == 2 and training.best.unsaved.manifest.lesson == {"wall": 1}


def test_a_resumed_run_has_to_beat_the_saved_best():
    resumed = Training().play(9, 9, 9).resumed()
    assert resumed.play(3, 3, 3).chosen == 9 and resumed.best.unsaved is None and resumed.best.measured is None
    assert resumed.play(10, 10, 10).chosen == 10


@pytest.mark.parametrize(("today", "chosen"), [(1, 3), (9, 9)])
def test_a_saved_best_must_show_its_score_again(today, chosen):
    resumed = Training().play(9, 9, 9).resumed()
    assert not resumed.play(3).best.is_clearly_ahead
    assert resumed.record(resumed.best.rival, today).play(3, 3).chosen == chosen
    assert resumed.best.is_clearly_ahead == (chosen == 9)


def test_a_best_that_was_the_newest_is_scored_by_the_learners_own_play():
    earlier = Training().play(1, 1, 1, 9)
    assert earlier.chosen == 9
    resumed = earlier.resumed()
    assert resumed.best.rival is None and resumed.play(2, 3, 3).chosen == 3


def test_its_own_play_corrects_a_best_that_was_lucky_or_breaks_its_limit():
    for score, cost, chosen in [(20, 1, 20), (4, 1, 5), (20, 3, 5)]:
        training = Training().play(20, 20, 20, 5, 5)
        training.best.cost_limits = {"Cost/Hits": 2}
        assert training.record(training.best.rival, score, cost).play(5, 5).chosen == chosen


def test_the_saved_score_is_that_of_its_own_play():
    training = Training().play(20, 20, 20, 5, 5)
    training.best.note_saved()
    assert training.best.unsaved is None
    saved = training.record(training.best.rival, 19).best.unsaved.manifest
    claim = saved.transfer["progress"]["measured"]
    assert saved.score == pytest.approx(19) and claim["low"] < 19 < claim["high"] and claim["episodes"] == 50


def test_under_self_play_the_newest_ships_unless_an_earlier_one_has_beaten_it():
    training = Training(kind=BestInSelfPlay).play(1).bout(learner=1, yardstick=0).play(2)
    assert training.best.gained_at == ROUND and training.best.snapshot is None
    assert training.bout(learner=0, yardstick=1).play(3).chosen == 1 and training.best.is_clearly_ahead
    assert training.resumed().play(4).chosen == 1
    assert training.bout(learner=1, yardstick=0.5).play(5).chosen == 5


def test_weights_that_miss_the_users_aims_are_the_best_only_until_others_meet_them():
    training = Training()
    training.best.is_eligible = False
    assert training.play(9, 9, 5, 5).best.unsaved.graph[-1] == 5
    training.best.is_eligible = True
    training.play(3, 3, 3)
    training.best.is_eligible = False
    assert training.play(8, 8, 8).chosen == 3


@pytest.mark.parametrize(("later", "meets_aims", "stays"), [(0.1, True, True), (2.0, True, False), (0.1, False, False)])
def test_in_a_first_long_episode_a_source_that_meets_the_aims_gives_way_only_to_a_better_pace(later, meets_aims, stays):
    training = Training("source")
    training.best.is_eligible = meets_aims
    for start in range(0, 1000, 10):
        training.run.graph[0] = "source" if start < 600 else "learner"
        for agent in range(8):
            rewards = [1.0 if start < 600 else later] * 10
            training.run.evaluator.note_agents(8)
            training.run.evaluator.observe(
                replace(chunk(agent, rewards), agent=str(agent), start=start, ended=start == 990)
            )
            training.step += 10
            training.best.update(training.step, {"wall": 0})
    assert (training.chosen == "source") == stays
