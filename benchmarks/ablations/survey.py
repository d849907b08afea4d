"""What each of the survey's constants buys, on randomly edited vectors and on swapped actions."""

import argparse
import math
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.ablations import Ablation, ablated
from benchmarks.matching import EDITS, GAMES, PROBE_STEPS, SOURCE_STEPS
from benchmarks.support.common import exporting_config, parse_arguments, print_table
from benchmarks.support.in_process import parse, train
from benchmarks.support.jobs import measure_all
from benchmarks.support.sources import PPO
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.algorithms.table import ALGORITHMS
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.transfer.matching.column_check import ColumnCheck
from mlagents_transfer.transfer.matching.sensors import SensorChanges, match_sensors
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

ABLATIONS: dict[str, Ablation] = {
    "as shipped": {},
    "no allowance for chance in a column's statistics": {"survey.column_statistics.CHANCE": 0},
    "no allowance for chance in its correlations": {"survey.column_statistics.CHANCE_AMONG_CORRELATIONS": 0},
    "no tie-break among like columns": {"survey.column_statistics.TIE_BREAK": 0, "survey.column_costs.TIE_BREAK": 0},
    "no products of a column and an action": {"survey.column_statistics.MOST_STEERING_ACTIONS": 0},
    "no correlations between columns": {"survey.comparison.MOST_CORRELATED_COLUMNS": 0},
    "no warning for lost correlations": {"survey.findings.DECORRELATED": math.inf},
    "no warning for an unlike column": {"survey.alignment.UNLIKE": math.inf},
    "no lead is asked of the best map": {"survey.findings.CLEAR": 0},
    "no allowance for chance in an action's effect": {"survey.action_order.CHANCE": 0},
    "an effect that all actions share counts in full": {"survey.action_order.COMMON_SHARE": 0},
    "no check of the dynamics": {"survey.motion.SURPRISE": math.inf},
    "no least error in that check": {"survey.motion.LEAST_ERROR": 0},
    "no products in that check": {"survey.motion.MOST_PRODUCTS": 0},
    "no margin on a column's range": {"column_check.RANGE_MARGIN": 0},
    "no check of the range": {"column_check.STRANGE_SHARE": 1, "survey.column_costs.STRANGE_SHARE": 1},
}
VERDICTS = [
    "right",
    "right, with a warning",
    "refused, with the right map",
    "refused",
    "wrong, with a warning",
    "wrong",
]


def recorded(world: World, budget: budgets.Budget, act: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Recording:
    recording, names = Recording(world.spec), list(map(str, world.everyone))
    while not recording.holds(budget):
        continuous, discrete = act(world.observations, world.allowed())
        recording.observe([each.copy() for each in world.observations])
        recording.note_actions(names, continuous, discrete)
        over = world.everyone[world.step(world.everyone, continuous, discrete)[1]]
        world.reset(over)
        for agent in over:
            recording.end_episode(str(agent))
    return recording


class Edit:
    """The play of one edited agent, which each ablation reads anew, as the planner would."""

    def __init__(self, source: Any, world: Callable[[], World], origins: list[int | None], is_swapped: bool) -> None:
        self._spec, self._origins, self._is_swapped = world().spec, origins, is_swapped
        settings, actions, rng = (
            parse(exporting_config(PPO, 1, 1)).default_settings,
            self._spec.actions,
            np.random.default_rng(0),
        )
        builder = run_builder("A", GameSensors(self._spec.sensors), actions, settings, ALGORITHMS[PPO], 0)
        self._old, self._analysis = source.newest().graph(), builder.survey_analysis(source.newest())

        def at_random(observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            rows = len(observations[0])
            allowed = np.ones((rows, actions.options), bool) if allowed is None else allowed
            return rng.uniform(-1, 1, (rows, actions.continuous)), actions.random_choices(allowed, rng)

        self._looks = [recorded(world(), budget, at_random) for budget in budgets.SURVEY_LOOKS]
        looks_unchanged = self._spec == self._old.blueprint.spec
        self._own = recorded(world(), budgets.COLUMN_CHECK, OnnxPolicy(source.export)) if looks_unchanged else None

    def verdict(self) -> str:
        analysis, old = self._analysis, self._old.blueprint.spec.sensors
        assert analysis is not None
        changes, action_map, has_warned = match_sensors(old, self._spec.sensors, None), None, False
        if self._own is None or analysis.suspicion(ColumnCheck(self._old.encoder, changes, self._own)):
            for recording in self._looks:
                request, findings = analysis.answer(recording)
                if not findings.may_clear_up:
                    break
            if findings.doubts:
                likeliest = match_sensors(old, self._spec.sensors, {**(request.sensor_map or {}), **findings.likeliest})
                return VERDICTS[2 if self._has_the_origins(likeliest) else 3]
            changes, action_map = match_sensors(old, self._spec.sensors, request.sensor_map), request.action_map
            has_warned = bool(findings.warnings) or not (self._is_swapped or self._origins != [*range(old[0].size)])
        is_right = self._has_the_origins(changes) and bool(action_map) == self._is_swapped
        return VERDICTS[has_warned if is_right else 5 - has_warned]

    def _has_the_origins(self, changes: SensorChanges) -> bool:
        return bool(changes.matches) and list(changes.matches[0].columns or ()) == self._origins


def verdicts(results: Path, seed: int, game: str, sensors: str) -> dict[str, Any]:
    rng = np.random.default_rng([seed, len(game), len(sensors)])
    spare, old = np.split(rng.permutation(World(game, sensors).spec.sensors[0].size), [2])
    olds, edits = sorted(old.tolist()), []

    def world(columns: list[int], seed: int, pace: float = 1.0, actions: str = "usual") -> Callable[[], World]:
        return lambda: World(
            game, f"{sensors}:keep={'+'.join(map(str, columns))}", None, seed, actions, Rules(pace=pace)
        )

    config = exporting_config(PPO, SOURCE_STEPS, SOURCE_STEPS)
    config["default_settings"]["hyperparameters"]["probe_steps"] = PROBE_STEPS
    with tempfile.TemporaryDirectory() as folder:
        source = train(Path(folder), "source", config, world=world(olds, seed)(), seed=seed).folder
        for pace in (1.0, 1.4):
            for inserted, removed in EDITS.values():
                news = sorted([*rng.permutation(olds)[removed:].tolist(), *spare[:inserted].tolist()])
                origins = [olds.index(column) if column in olds else None for column in news]
                edits.append(Edit(source, world(news, seed + 100, pace), origins, is_swapped=False))
            if game == "3dball":
                edits.append(
                    Edit(source, world(olds, seed + 100, pace, "swapped"), [*range(len(olds))], is_swapped=True)
                )
    found = {}
    for name, ablation in ABLATIONS.items():
        with ablated("mlagents_transfer.transfer.matching", ablation):
            found[name] = [edit.verdict() for edit in edits]
    return found


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "survey_ablations", add)
    found = measure_all(verdicts, GAMES, options, options.jobs).values()
    counts = {name: Counter(each for case in found for seed in case[name] for each in seed) for name in ABLATIONS}
    print_table(["", *VERDICTS], [[name, *(str(count[each]) for each in VERDICTS)] for name, count in counts.items()])


if __name__ == "__main__":
    main()
