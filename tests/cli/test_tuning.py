"""The search, on runs whose curves are made to order. test_sweep.py has it train for real."""

import math

import pytest
import yaml

from mlagents_transfer.cli.sweep.file import SweepFile
from mlagents_transfer.cli.sweep.launch import _summaries
from mlagents_transfer.cli.sweep.tuning import BEST_CONFIG, Tuning
from mlagents_transfer.errors import Refusal
from tests.cli.test_compare import write_run
from tests.host import parse

RATES = {"hyperparameters": {"learning_rate": {"low": "1e-5", "high": 0.1, "log": True}}}


def search(folder, trials=20, tune=RATES, **keys):
    sweep = {"config": "ppo_transfer", "game": "grid", "settings": {"max_steps": 1000}, "trials": trials, "tune": tune}
    (folder / "search.yaml").write_text(yaml.safe_dump({**sweep, **keys}))
    return Tuning(SweepFile(folder / "search.yaml"), folder / "results")


class Runs:
    """The best learning rate is 0.001."""

    def __init__(self):
        self.steps = {}

    def __call__(self, job, results, source, tell, must_stop):
        rate = job.config["default_settings"]["hyperparameters"]["learning_rate"]
        curve = {step: step / 100 - abs(math.log10(rate) + 3) for step in range(100, 1001, 100)}
        for step, score in curve.items():
            self.steps[job.run_id] = step
            tell(step, score)
            if must_stop():
                return "It was stopped."
        write_run(results / job.run_id, curve)


def test_it_prunes_poor_trials_and_writes_the_best_config(tmp_path):
    (tuning := search(tmp_path)).run(runs := Runs(), 1)
    pruned = [each["name"] for each in tuning.trials if each["state"] == "pruned"]
    assert len(runs.steps) == 20 and pruned and {runs.steps[f"{name}-seed0"] for name in pruned} == {300}
    best = parse(yaml.safe_load((tuning.results / BEST_CONFIG).read_text())).default_settings.hyperparameters
    assert (
        best.learning_rate == tuning.best["settings"]["hyperparameters.learning_rate"]
        and 3e-4 < best.learning_rate < 3e-3
    )


def test_a_larger_budget_goes_on_and_another_range_is_refused(tmp_path):
    search(tmp_path, 2, seeds=2).run(Runs(), 2)
    search(tmp_path, 3, seeds=2).run(runs := Runs(), 2)
    assert list(runs.steps) == ["trial2-seed0", "trial2-seed1"]
    with pytest.raises(Refusal, match="has changed"):
        search(tmp_path, tune={"time_horizon": [8, 16]}, seeds=2)


def test_a_mistake_in_the_file_does_not_use_up_the_budget(tmp_path):
    (tuning := search(tmp_path)).run(lambda *_: "There is no key 'lamda'.", 1)
    assert [each["state"] for each in tuning.trials] == ["failed"] * 3 and tuning.best is None
    search(tmp_path, 2).run(runs := Runs(), 1)
    assert len(runs.steps) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tune": {"time_horizon": 64}}, "nothing to choose from"),
        ({"tune": {"time_horizon": {"min": 1, "max": 9}}}, "`low` and `high`"),
        ({"tune": {"time_horizon": {"low": 9, "high": 1}}}, "the lower one first"),
        ({"tune": {"time_horizon": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ({"variants": {"a": None}}, "both `variants` and `tune`"),
        ({"trials": 0}, "1 or more"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, keys, message):
    with pytest.raises(Refusal, match=message):
        search(tmp_path, **keys)


def test_our_current_score_replaces_the_mean_of_the_episodes_that_ended():
    printed = """[INFO] A. Step: 100. Time Elapsed: 1.0 s. Mean Reward: 4.800. Std of Reward: 1.0. Training.
[INFO] A, step 100: score 1,095 so far in episodes that are still running. 9 steps a second, and 0:00:01 left.
[INFO] B. Step: 200. Time Elapsed: 2.0 s. Mean Reward: -1.500. Std of Reward: 1.0. Training."""
    assert _summaries(printed) == {100: 1095, 200: -1.5}
