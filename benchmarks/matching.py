"""What becomes of edits in a game that names nothing, with no map in the config. Nothing is timed."""

import argparse
import json
import logging
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from mlagents_transfer import converters
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.planning.plan import Plan

GAMES = [("3dball", "more_state"), ("3dball", "mixed"), ("hybrid_collector", "more_state"), ("grid", "more_state")]
EDITS = {"inserted": (2, 0), "removed": (0, 2), "both": (2, 1), "swapped for another": (1, 1), "none": (0, 0)}
PACES = (1.0, 1.4)
SOURCE_STEPS, STEPS = 40_000, 15_000
LOOK, GOAL = 2500, 0.9  # A run is scored every so many steps, until it has this share of the old model's gain.
EPISODES = {"3dball": 24, "hybrid_collector": 300, "collector": 300, "grid": 600}
VERDICTS = ["right", "right, with a warning", "wrong, with a warning", "wrong, in silence"]


@dataclass(frozen=True)
class Agent:
    game: str
    sensors: str
    actions: str = "usual"
    pace: float = 1.0
    config: dict[str, Any] = field(default_factory=dict)  # under hyperparameters

    def world(self, seed: int, agents: int | None = None) -> World:
        return World(self.game, self.sensors, agents, seed, self.actions, Rules(pace=self.pace), sends_layout=False)

    def score(self, model: bytes | Path | None) -> float:
        """Without a model, that of random play."""
        world, rng = self.world(SCORING_SEED, EPISODES[self.game]), np.random.default_rng(0)
        actions, agents = world.spec.actions, world.game.agents

        def at_random(_: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            allowed = np.ones((agents, actions.options)) if allowed is None else allowed
            return rng.uniform(-1, 1, (agents, actions.continuous)), actions.random_choices(allowed, rng)

        return float(np.mean(play_episodes(world, at_random if model is None else OnnxPolicy(model))))


RAYS, BALL = Agent("collector", "rays:tags=0+1"), Agent("3dball", "state")
COMMON_EDITS = {
    "a ray tag is added at the end": (RAYS, Agent("collector", "rays")),
    "a ray tag is added in the middle": (RAYS, Agent("collector", "rays:tags=0+2+1")),
    "two ray tags change places": (RAYS, Agent("collector", "rays:tags=1+0")),
    "the rays' spread grows by half": (RAYS, Agent("collector", "rays:tags=0+1:degrees=112")),
    "a branch's options are reversed": (RAYS, Agent("collector", "rays:tags=0+1", "inverted")),
    "two like values change places": (BALL, Agent("3dball", "state:keep=0-1+4+3+2+5-7")),
    "a stick is inverted": (BALL, Agent("3dball", "state", "inverted")),
    "an `action_map` is meant for another behaviour": (
        BALL,
        Agent("3dball", "state", config={"action_map": {"continuous": [1, 0]}}),
    ),
}


@contextmanager
def warnings_heard() -> Iterator[list[logging.LogRecord]]:
    handler, logger = BufferingHandler(1000), logging.getLogger("mlagents_transfer")
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def source_of(results: Path, agent: Agent, seed: int) -> tuple[str, float]:
    """Returns its folder and its score. It is trained once."""
    name = f"source-{agent.game}-{agent.sensors}-{seed}".replace(":", "_")
    if not (record := results / name / "score.json").exists():
        config = shipped_config("ppo_transfer")
        config["default_settings"].update(checkpoint_interval=10**9)

        def is_done(trainer: TransferTrainer) -> bool:
            return trainer.policy.decisions >= SOURCE_STEPS

        trained = train(results, name, config, world=agent.world(seed), seed=seed, force=True, until=is_done)
        record.write_text(json.dumps(agent.score(trained.folder.export)))
    return str((results / name).resolve()), json.loads(record.read_text())


def transfer(source: tuple[str, float], agent: Agent, seed: int) -> dict[str, Any]:
    config, random, looks = shipped_config("ppo_transfer"), agent.score(None), list[tuple[int, float]]()
    config["default_settings"].update(checkpoint_interval=10**9)
    config["default_settings"]["hyperparameters"].update(transfer_from=source[0], **agent.config)

    plans: deque[Plan] = deque(maxlen=1)
    told: list[str] = []  # the warnings before the run is stopped

    def is_done(trainer: TransferTrainer) -> bool:
        steps, is_busy = trainer.policy.decisions, not trainer.run.is_checked or trainer.controller.is_searching
        if trainer.run.plan.sent:  # A source that is dropped leaves no plan.
            plans.append(trainer.run.plan)
        if steps >= STEPS or (not is_busy and steps >= LOOK * (1 + (looks[-1][0] // LOOK if looks else 0))):
            told[:] = [each.getMessage() for each in warnings]
            looks.append((steps, (agent.score(export_onnx(trainer.run.graph)) - random) / (source[1] - random)))
        return bool(looks) and (looks[-1][1] >= GOAL or steps >= STEPS)

    logging.disable(logging.INFO)
    with warnings_heard() as warnings, tempfile.TemporaryDirectory() as folder:
        train(Path(folder), "run", config, world=agent.world(seed + 100), seed=seed, until=is_done)
    plan = plans[0] if plans else Plan(None, frozenset(), frozenset())
    return {
        "steps": looks[-1][0],
        "share": looks[-1][1],
        "columns": [list(each.columns or ()) for each in plan.sent.matches if not each.factors] if plan.sent else [],
        "actions": plan.actions and plan.actions.map_line,
        "has_warned": bool(told),
        "warnings": told,
    }


def random_edits(results: Path, seed: int, game: str, sensors: str) -> dict[str, Any]:
    """The source lacks two of the set's columns. Each edit puts some of those back, and takes others out."""
    rng = np.random.default_rng([seed, len(game), len(sensors)])
    spare, old = np.split(rng.permutation(World(game, sensors).spec.sensors[0].size), [2])
    olds, cases = sorted(old.tolist()), []

    def agent(columns: list[int], **more: Any) -> Agent:
        return Agent(game, f"{sensors}:keep={'+'.join(map(str, columns))}", **more)

    def case(edit: str, news: list[int], pace: float, actions: str = "usual") -> dict[str, Any]:
        origins, world = [olds.index(each) if each in olds else None for each in news], agent(news).world(0)
        found = transfer(source, agent(news, pace=pace, actions=actions), seed)
        order = list(range(world.spec.actions.continuous))[:: -1 if actions == "swapped" else 1]
        maps = {
            "sensor_map": {world.spec.sensors[0].name: entry_for(old_name, origins, len(olds))},
            "action_map": {"continuous": order, "branches": list(range(len(world.spec.actions.branches)))},
        }
        right = match_actions(world.spec.actions, world.spec.actions, converters.action_map(maps["action_map"]))
        is_right = found["columns"] == [origins] and found["actions"] == right.map_line
        # An edit may take away what the agent needs, whatever the map.
        told = (
            found
            if found["share"] >= GOAL
            else transfer(source, agent(news, pace=pace, actions=actions, config=maps), seed)
        )
        verdict = VERDICTS[found["has_warned"] if is_right else 3 - found["has_warned"]]
        return {**found, "edit": edit, "origins": origins, "pace": pace, "verdict": verdict, "told": told["share"]}

    source, old_name = source_of(results, agent(olds), seed), agent(olds).world(0).spec.sensors[0].name
    for pace in PACES:
        for edit, (inserted, removed) in EDITS.items():
            cases.append(
                case(edit, sorted([*rng.permutation(olds)[removed:].tolist(), *spare[:inserted].tolist()]), pace)
            )
        cases += [case("actions swapped", olds, pace, "swapped")] if game == "3dball" else []
    return {"cases": cases}


def common_edits(results: Path, seed: int) -> dict[str, Any]:
    return {name: transfer(source_of(results, old, seed), new, seed) for name, (old, new) in COMMON_EDITS.items()}


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("part", choices=["common", "random"])
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "matching", add)
    if options.part == "common":
        (found,) = measure_all(common_edits, [()], options, options.jobs).values()
        print_table(
            ["edit", f"runs with {GOAL:.0%}", "most steps", "lowest share", "runs with a warning"],
            [
                [name, str(sum(each["share"] >= GOAL for each in runs)), f"{max(each['steps'] for each in runs):,}"]
                + [f"{min(each['share'] for each in runs):.0%}", str(sum(each["has_warned"] for each in runs))]
                for name, runs in found.items()
            ],
        )
        return
    games = measure_all(random_edits, GAMES, options, options.jobs).values()
    cases, rows = [each for game in games for seed in game["cases"] for each in seed], []
    for edit in [*EDITS, "actions swapped", "all"]:
        some = [each for each in cases if edit in (each["edit"], "all")]
        counts = Counter(each["verdict"] for each in some)
        reached = [
            sum(each["share"] >= GOAL for each in some),
            sum(each["share"] >= GOAL * min(each["told"], 1) for each in some),
        ]
        rows.append([edit, *map(str, [len(some), *(counts[each] for each in VERDICTS), *reached])])
    print_table(
        ["values", "cases", *VERDICTS, f"with {GOAL:.0%}", f"with {GOAL:.0%} of what the right map gives"], rows
    )


if __name__ == "__main__":
    main()
