"""What a source that does not help costs against a fresh start, and how often the guard drops one that does."""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from benchmarks.agents import Agent, trained
from benchmarks.align import GOAL, PPO_CAP, baseline, edited
from benchmarks.common import exporting_config, median_and_range, parse_arguments, print_table
from benchmarks.in_process import train
from benchmarks.jobs import measure_all
from benchmarks.old_agents import OLD_AGENTS, old_agent
from benchmarks.race import Race, run_until
from benchmarks.sources import PPO, SAC
from mlagents_transfer.player.world import Rules
from mlagents_transfer.training.trainer import TransferTrainer

BALL, POLE, GRID, COLLECTOR = (OLD_AGENTS[name] for name in ("3dball", "pole", "grid", "collector"))
OPPOSITE_GRID = GRID.but(rules=Rules(reward_scale=-1, step_reward=0.02))  # a step still costs 0.01
WATCHED_STEPS, UNTRAINED_STEPS = 12_000, 4_500


@dataclass(frozen=True)
class Trap:
    source: str
    game: str  # the old agent whose score sets the goal
    sensors: str
    teacher_sensors: str = ""


TRAPS = {
    "opposite reward": Trap("opposite_grid", "grid", "more_state"),
    "opposite reward and new sensors": Trap("opposite_grid", "grid", "mixed"),
    "misleading teacher": Trap("opposite_grid", "grid", "mixed", ",teacher/more_state"),
    "untrained teacher": Trap("untrained_grid", "grid", "mixed", ",teacher/more_state"),
    "another game with a vector of the same name": Trap("pole", "grid", "more_state"),
    "another game with other sensors": Trap("pole", "collector", "shuffled"),
    "reordered columns": Trap("pole", "pole", "reordered"),
}
# The source's trainer is the new run's, too.
GOOD = {
    "rewards times 5": ("grid", PPO, GRID.but(rules=Rules(reward_scale=5))),
    "a step costs 0.02": ("collector", PPO, COLLECTOR.but(rules=Rules(step_reward=-0.02))),
    "a fifth faster": ("3dball", PPO, BALL.but(rules=Rules(pace=1.2))),
    "shorter episodes": ("pole", PPO, POLE.but(rules=Rules(max_step=60))),
    "a teacher": ("collector", PPO, COLLECTOR.but(sensors="mixed,teacher/more_state")),
    "rewards halved under SAC": ("3dball", SAC, BALL.but(rules=Rules(reward_scale=0.5))),
}


def _source(results: Path, name: str, seed: int) -> str:
    if name == "untrained_grid":  # it has gathered its probe, and no update has come yet
        folder = results / f"source-{name}-{seed}"
        if not folder.exists():
            config = exporting_config(PPO, UNTRAINED_STEPS, UNTRAINED_STEPS)
            config["default_settings"]["hyperparameters"].update(GRID.hyperparameters)
            train(results, folder.name, config, world=GRID.world(seed), seed=seed)
        return str(folder.resolve())
    agents = {**OLD_AGENTS, "opposite_grid": OPPOSITE_GRID}
    return trained(results, PPO, name, agents[name], seed).folder


def _watched(until: Any, trainer: str, agent: Agent, seed: int, source: str) -> dict[str, Any]:
    """With the run's first warning, whoever gave it. One about being stopped here does not count."""
    said: list[str] = []

    def listening(each: TransferTrainer) -> bool:
        said[:] = [call.args[0] for call in warning.call_args_list]
        return until(each)

    with patch.object(logging.Logger, "warning") as warning:
        run = run_until(listening, trainer, agent.world(seed), seed, source).run
    return {"said": said[0] if said else "", "dropped": run.plan.method is None}


def trap(results: Path, seed: int, name: str) -> dict[str, Any]:
    case = TRAPS[name]
    old, agent = edited(results, seed, case.game, case.sensors)
    race = Race(lambda model: old.share(agent.score(model)), GOAL, PPO_CAP, first_look=2000)
    misled = agent.but(sensors=agent.sensors + case.teacher_sensors)
    verdict = _watched(race, PPO, misled, seed, _source(results, case.source, seed))
    return {"steps": race.steps, "reached": race.reached, **verdict}


def good_source(results: Path, seed: int, name: str) -> dict[str, Any]:
    source, trainer, agent = GOOD[name]

    def until(each: TransferTrainer) -> bool:
        has_judged = each.run.method.is_checked and each.run.method.guard is None
        return has_judged or each.policy.decisions >= WATCHED_STEPS

    return _watched(until, trainer, agent, seed, old_agent(results, trainer, source, seed).folder)


def print_traps(options: argparse.Namespace) -> None:
    traps = measure_all(trap, [(name,) for name in TRAPS], options, options.jobs)
    fresh = {name: (case.game, case.sensors, "ppo") for name, case in TRAPS.items()}
    baselines, rows = measure_all(baseline, list(set(fresh.values())), options, options.jobs), []
    for name in TRAPS:
        misled, afresh = traps[name,], baselines[fresh[name]]
        steps = [median_and_range(each["steps"], ",.0f") for each in (misled, afresh)]
        ratio = median(misled["steps"]) / median(afresh["steps"])
        rows.append([name, str(sum(map(bool, misled["said"]))), *steps, f"{ratio:.2f}"])
    print_table(["source", "reported", "steps with it", "steps afresh", "ratio"], rows)


def print_good(options: argparse.Namespace) -> None:
    rows = [
        [*case, str(sum(map(bool, found["said"]))), str(sum(found["dropped"]))]
        for case, found in measure_all(good_source, [(name,) for name in GOOD], options, options.jobs).items()
    ]
    print_table(["change", "warned", "dropped"], rows)


PARTS = {"traps": print_traps, "good": print_good}


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("parts", nargs="+", choices=list(PARTS))
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "align", add)
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
