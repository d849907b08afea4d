"""What a run gains by starting from several old models."""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.support.common import mean_and_error, print_chosen_tables, print_table
from benchmarks.support.goals import arrivals_in_words, config_with, median_arrival, run_to_goal
from benchmarks.support.jobs import measure_all, outcome
from benchmarks.support.real_cases import Task
from benchmarks.support.real_runs import Scorer
from mlagents_transfer.player.world import World

EPISODES, LONGEST = 16, 200_000
GOAL, MASTERY = 0.9, 0.97  # as shares of the best score's gain over random play


class Trial(NamedTuple):
    best: float  # the game's highest score
    half_trained: int  # steps


TRIALS = {
    "CartPole-v1": Trial(500, 7000),
    "InvertedPendulum-v5": Trial(1000, 6000),
}


class Levels(World):
    """Each episode is in one of these levels, which a sensor shows. In level 1, the controls are reversed."""

    def __init__(
        self, name: str, levels: str, agents: int | None = None, seed: int = 0, sensors: str = "state"
    ) -> None:
        self._levels = list(map(int, levels))
        self._level = np.zeros(agents or 8, int)
        super().__init__(f"gym:{name}", f"{sensors},extra_after:keep=0:name=WorldLevel", agents, seed)
        self.game.extra = lambda who: self._level[who, None].astype(float)  # type: ignore[method-assign]
        self.reset(self.everyone)

    def reset(self, who: np.ndarray) -> None:
        self._level[who] = self.game.rng.choice(self._levels, len(who))
        super().reset(who)

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> Any:
        is_turned, last = self._level[who, None] == 1, np.array(self.spec.actions.branches, int) - 1
        return super().step(
            who, np.where(is_turned, -continuous, continuous), np.where(is_turned, last - discrete, discrete)
        )


class LevelScorer:
    def __init__(self, name: str, levels: str, sensors: str = "state") -> None:
        self._scorers = [Scorer(Task(f"gym:{name}", {}, 1), "state") for _ in levels]
        for scorer, level in zip(self._scorers, levels):
            scorer.world = Levels(name, level, EPISODES // len(levels), 1000, sensors)
        self.random = self._scorers[0].of_random_play()
        self.goal, self.mastery = (self.random + each * (TRIALS[name].best - self.random) for each in (GOAL, MASTERY))

    def __call__(self, model: Path | bytes) -> float:
        return statistics.mean(score(model) for score in self._scorers)


def _looks(last: int) -> np.ndarray:
    """Each comes a tenth later than the one before."""
    return np.geomspace(2000, last, round(np.log(last / 2000) / np.log(1.1)))


def source(
    results: Path, seed: int, name: str, level: str, length: str, trainer: str = "ppo", sensors: str = "state"
) -> dict[str, Any]:
    run = results.resolve() / "-".join(["source", name, level, length, trainer, sensors.replace(",", "+"), str(seed)])
    looks = {"untrained": [600], "half_trained": [TRIALS[name].half_trained], "trained": range(5000, LONGEST, 5000)}[
        length
    ]
    score, world = LevelScorer(name, level, sensors), Levels(name, level, None, seed, sensors)
    run_to_goal(run, config_with(trainer, {}), world, seed, score, looks, score.mastery)
    return {"path": str(run), "export": str(run / f"{name.rpartition('-')[0]}.onnx")}


def _sources(results: Path, seed: int, name: str, arm: str) -> list[str]:
    def made(*case: str, kind: str = "path") -> str:
        return outcome(source, results, seed, (name, *case))[kind]

    if arm == "halves":
        return [made("0", "trained"), made("1", "trained")]
    good = [] if arm.startswith("fresh") else [made("0", "half_trained")]
    if arm != "four":
        return good
    untrained = made("1", "untrained", "sac"), made("0", "untrained", "ppo", "state,noise")
    return [made("1", "trained", kind="export"), untrained[0], *good, untrained[1]]


def transfer(results: Path, seed: int, name: str, arm: str) -> dict[str, Any]:
    levels, sources = "01" if arm.endswith("halves") else "0", _sources(results, seed, name, arm)
    score, world = LevelScorer(name, levels), Levels(name, levels, seed=seed + 100)
    with tempfile.TemporaryDirectory() as folder:
        config = config_with("ppo", {"transfer_from": sources})
        found = run_to_goal(Path(folder, "run"), config, world, seed + 100, score, _looks(LONGEST), score.goal)
    exports = [next(Path(each).glob("*.onnx")) for each in sources if arm != "four"]
    return {**found, "source": max(map(score, exports), default=score.random), "last": found["scores"][-1]}


def _compared(options: argparse.Namespace, arms: tuple[str, str], header: list[str]) -> None:
    found = measure_all(transfer, [(name, arm) for name in TRIALS for arm in arms], options, options.jobs)
    rows = []
    for name in TRIALS:
        baseline, listed = (found[name, arm] for arm in arms)
        ratio = median_arrival(listed["arrival"]) / median_arrival(baseline["arrival"])
        scores = max(baseline["source"], listed["source"], key=statistics.mean), listed["last"]
        arrivals = [arrivals_in_words(each["arrival"]) for each in (baseline, listed)]
        rows.append([name, *arrivals, f"{ratio:.2f}", *map(mean_and_error, scores)])
    print_table(["", *header, "ratio", "best source's score", "last score"], rows)


def one_of_four(options: argparse.Namespace) -> None:
    _compared(options, ("alone", "four"), ["steps from the good one", "from all four"])


def halves(options: argparse.Namespace) -> None:
    _compared(options, ("fresh-halves", "halves"), ["steps from nothing", "from both"])


def main() -> None:
    print_chosen_tables(__doc__, "several_sources", (one_of_four, halves))


if __name__ == "__main__":
    main()
