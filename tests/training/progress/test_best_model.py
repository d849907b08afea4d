"""The best model is picked from play whose rewards are made to order."""

from types import SimpleNamespace

import numpy as np

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.training.progress.best_model import BestModel
from tests.streams import chunk

ROUND = 2000


class Training:
    stage = SimpleNamespace(is_worth_saving=True)

    def __init__(self, source=None):
        self.step = 0
        self.begin_run(source)
        self.best, self._episodes = BestModel(self, is_self_play=False), iter(range(10**6))

    def begin_run(self, source=None):
        self.run = SimpleNamespace(evaluator=Evaluator(), is_checked=True, recent=SimpleNamespace(state=dict))
        self.run.graph, self.run.shaping, self.run.inherited_steps = [source], {}, int(source is not None)
        return self

    def manifest(self, step, score, lesson):
        return Manifest("", "", "", step, None, lesson, score, None, {})

    def play(self, *rounds, lesson=0, actor=Actor.POLICY):
        """Each round is its episodes' score, or scores that take turns. The "weights" are the rounds so far."""
        for scores in rounds:
            self.run.graph.append(scores)
            for score in np.resize(scores, ROUND // 10):
                self.run.evaluator.observe(chunk(next(self._episodes), [0] * 9 + [score], actor=actor))
                self.step += 10
                self.best.update(self.step, {"wall": lesson})
        return self

    @property
    def chosen(self):
        self.best.finish(self.step)
        return self.best.unsaved.graph[-1]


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
    earlier, resumed = Training().play(9, 9, 9), Training()
    resumed.best.restore(earlier.best.unsaved.manifest, {"wall": 0})
    resumed.play(3, 3, 3).best.finish(resumed.step)
    assert resumed.best.unsaved is None and resumed.play(10, 10, 10).chosen == 10


def test_weights_that_miss_the_users_aims_are_the_best_only_until_others_meet_them():
    training = Training()
    training.best.is_eligible = False
    assert training.play(9, 9, 5, 5).best.unsaved.graph[-1] == 5
    training.best.is_eligible, training.best.findings = True, ["kept"]
    training.play(3, 3, 3)
    training.best.is_eligible, training.best.findings = False, ["not kept"]
    assert training.play(8, 8, 8).chosen == 3 and training.best.its_findings == ["kept"]
