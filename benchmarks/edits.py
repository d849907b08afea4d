"""What each edit of an ordinary week keeps of the skill. Nothing is timed."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.support.agents import Agent, trained
from benchmarks.support.common import median_and_range, parse_arguments, print_table
from benchmarks.support.jobs import measure_all
from benchmarks.support.race import run_until
from benchmarks.support.sources import PPO, SAC
from mlagents_transfer.player.world import Rules
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.training.trainer import TransferTrainer

GOAL = 0.9
FIRST_LOOK, GROWTH = 400, 1.15  # of the steps from one look to the next, while a student learns
SPAN = {PPO: 15_000, SAC: 5_000}  # of ordinary training, after the settling or the hand-over
LOOKS = 4
LONGEST = 60_000  # for a student that is never handed over

BALL, COLLECTOR = Agent("3dball", "state"), Agent("collector", "rays")
CAMERA = Agent("grid", "painted_camera")
SOURCES = {
    "ball": BALL,
    "collector": COLLECTOR,
    "members": BALL.but(sensors="state:keep=0-3:name=A,state:keep=4-7:name=B"),
    "spare": BALL.but(sensors="state:stack=3,extra_after"),
    "one_tag": COLLECTOR.but(sensors="rays:tags=0"),
    "entities": COLLECTOR.but(sensors="entities:keep=0-3"),
    "cells": Agent("grid", "cells:tags=0+2"),
    "colour": CAMERA,
    "grey": CAMERA.but(sensors="painted_camera:grey=true"),
}
TAUGHT_SOURCES = {"entities", "cells", "colour", "grey"}


def rays(sensors: str, **stated: Any) -> Agent:
    return COLLECTOR.but(sensors=sensors, hyperparameters={"sensor_map": {"RayPerceptionSensor": {"rays": stated}}})


# Only the rays' tags and angles are stated. All else is left to be found.
EDITS = {
    "sensors added": ("ball", BALL.but(sensors="extra_before,state,rays")),
    "values appended": ("ball", BALL.but(sensors="more_state")),
    "values inserted": ("ball", BALL.but(sensors="more_state:keep=0-4+8-9+5-7")),
    "a ray tag added": ("one_tag", rays("rays:tags=1+0", tags={"old": ["food"], "new": ["poison", "food"]})),
    "more and wider rays": (
        "collector",
        rays("rays:per_direction=8:degrees=100", tags=3, degrees={"old": 75, "new": 100}),
    ),
    "rays reordered": ("collector", COLLECTOR.but(sensors="rays:alternating=false")),
    "more frames": ("ball", BALL.but(sensors="state:stack=3")),
    "a grid tag added": ("cells", Agent("grid", "cells:tags=0+2+1")),
    "entities widened": ("entities", COLLECTOR.but(sensors="entities")),
    "twin sensors renamed": ("members", BALL.but(sensors="state:keep=0-3:name=Z,state:keep=4-7:name=Y")),
    "continuous actuators renamed": ("ball", BALL.but(actions="swapped")),
    "discrete actuators renamed": ("collector", COLLECTOR.but(actions="swapped")),
    "rewards times 100": ("ball", BALL.but(rules=Rules(reward_scale=100))),
    "rewards times 0.01": ("collector", COLLECTOR.but(rules=Rules(reward_scale=0.01))),
    "rewards reshaped, Max Step cut": ("ball", BALL.but(rules=Rules(step_reward=-0.09, max_step=200))),
    "decision period 3 for 5": ("ball", BALL.but(rules=Rules(pace=0.6))),
    "decision period 7 for 5": ("ball", BALL.but(rules=Rules(pace=1.4))),
    "several at once": (
        "ball",
        Agent("3dball", "more_state:keep=8+0-7:stack=2,extra_before", rules=Rules(10), behavior="Renamed"),
    ),
    "hidden_units": ("ball", BALL.but(network={"hidden_units": 256})),
    "num_layers": ("collector", COLLECTOR.but(network={"num_layers": 3})),
    "feature_size": ("ball", BALL.but(hyperparameters={"feature_size": 32})),
    "memory": ("ball", BALL.but(network={"memory": {"memory_size": 32, "sequence_length": 8}})),
    "normalize": ("collector", COLLECTOR.but(network={"normalize": False})),
    "vis_encode_type": ("colour", CAMERA.but(network={"vis_encode_type": "fully_connected"})),
    "a finer camera": ("colour", CAMERA.but(sensors="painted_camera:side=40")),
    "a camera to colour": ("grey", CAMERA),
}
LOSSY_EDITS = {
    "a coarser camera": ("colour", CAMERA.but(sensors="painted_camera:side=24")),
    "a camera to grey": ("colour", SOURCES["grey"]),
    "values removed": ("ball", BALL.but(sensors="state:keep=0-2+4-5+7")),
    "a sensor removed, fewer frames": ("spare", BALL),
    "fewer rays": ("collector", rays("rays:per_direction=3", tags=3, degrees=75)),
}
EDITS.update(LOSSY_EDITS)
SAC_EDITS = [
    "sensors added",
    "values inserted",
    "more and wider rays",
    "rewards times 100",
    "rewards times 0.01",
    "rewards reshaped, Max Step cut",
    "decision period 7 for 5",
    "hidden_units",
    "values removed",
]


@dataclass
class Watch:
    """Serves as `until`. Looks from the first export until the goal, and then through some ordinary training."""

    score: Callable[[bytes], float]
    goal: float
    span: int
    curve: list[tuple[int, float]] = field(default_factory=list)
    method: str | None = None
    _free_since: int | None = None

    @property
    def arrival(self) -> int | None:
        return next((look for look, (_, score) in enumerate(self.curve) if score >= self.goal), None)

    def __call__(self, trainer: TransferTrainer) -> bool:
        stage, steps = trainer.controller.stage.name, trainer.policy.decisions
        if not trainer.run.is_checked:
            return False
        if self._free_since is None and stage == "training":
            self._free_since = steps
        self.method = trainer.run.plan.method
        over = steps >= (LONGEST if self._free_since is None else self._free_since + self.span)
        last = self.curve[-1][0] if self.curve else 0
        hurries = self.arrival is None and stage == "distillation"
        if over or not self.curve or steps >= (max(FIRST_LOOK, GROWTH * last) if hurries else last + self.span / LOOKS):
            self.curve.append((steps, self.score(export_onnx(trainer.run.graph))))
        return over


def edit(results: Path, seed: int, trainer: str, name: str) -> dict[str, Any]:
    source_name, agent = EDITS[name]
    old = trained(results, trainer, source_name, SOURCES[source_name], seed, source_name in TAUGHT_SOURCES)
    watch = Watch(agent.score, GOAL * old.score, SPAN[trainer])
    run_until(watch, trainer, agent.world(seed + 100), seed + 100, old.folder, agent.changes)
    shares = [score / old.score for _, score in watch.curve]
    steps = watch.curve[-1 if watch.arrival is None else watch.arrival][0]
    return {
        "method": watch.method,
        "source": old.score,
        "first": shares[0],
        "arrived": watch.arrival is not None,
        "steps": steps,
        "lowest": min(shares[watch.arrival or 0 :]),
        "last": shares[-1],
    }


def _row(case: tuple[str, ...], found: dict[str, list[Any]]) -> list[str]:
    taught = found["method"][0] == "teacher"
    steps = [each for each, arrived in zip(found["steps"], found["arrived"]) if arrived]
    missed = len(found["steps"]) - len(steps)
    return [
        *case,
        found["method"][0],
        "" if taught else median_and_range(found["first"], ".0%"),
        (median_and_range(steps, ",.0f") if steps else "none") + (f"; {missed} never" if missed else ""),
        f"{min(found['lowest']):.0%}",
        median_and_range(found["last"], ".0%"),
    ]


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--jobs", type=int, default=1)
        parser.add_argument("--only", nargs="+", choices=EDITS, default=list(EDITS), metavar="EDIT")

    options = parse_arguments(__doc__, "edits", add)
    cases = [(PPO, name) for name in options.only] + [(SAC, name) for name in options.only if name in SAC_EDITS]
    rows = [_row(case, found) for case, found in measure_all(edit, cases, options, options.jobs).items()]
    figures = ["first export", "steps to 90%", "lowest export after", "last export"]
    print_table(["trainer", "edit", "method", *figures], rows)


if __name__ == "__main__":
    main()
