"""What becomes of edits in a game that names nothing, with no map in the config. Nothing is timed."""

import json
import logging
import tempfile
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
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.trainer import TransferTrainer

SOURCE_STEPS, STEPS = 40_000, 15_000
LOOK, GOAL = 2500, 0.9  # A run is scored every so many steps, until it has this share of the old model's gain.
EPISODES = {"3dball": 24, "collector": 300}


@dataclass(frozen=True)
class Agent:
    game: str
    sensors: str
    actions: str = "usual"
    config: dict[str, Any] = field(default_factory=dict)  # under hyperparameters

    def world(self, seed: int, agents: int | None = None) -> World:
        return World(self.game, self.sensors, agents, seed, self.actions, sends_layout=False)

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

    told: list[str] = []  # the warnings before the run is stopped

    def is_done(trainer: TransferTrainer) -> bool:
        steps, is_busy = trainer.policy.decisions, not trainer.run.is_checked or trainer.controller.is_searching
        if steps >= STEPS or (not is_busy and steps >= LOOK * (1 + (looks[-1][0] // LOOK if looks else 0))):
            told[:] = [each.getMessage() for each in warnings]
            looks.append((steps, (agent.score(export_onnx(trainer.run.graph)) - random) / (source[1] - random)))
        return bool(looks) and (looks[-1][1] >= GOAL or steps >= STEPS)

    logging.disable(logging.INFO)
    with warnings_heard() as warnings, tempfile.TemporaryDirectory() as folder:
        train(Path(folder), "run", config, world=agent.world(seed + 100), seed=seed, until=is_done)
    return {"steps": looks[-1][0], "share": looks[-1][1], "has_warned": bool(told), "warnings": told}


def common_edits(results: Path, seed: int) -> dict[str, Any]:
    return {name: transfer(source_of(results, old, seed), new, seed) for name, (old, new) in COMMON_EDITS.items()}


def main() -> None:
    options = parse_arguments(__doc__, "matching")
    (found,), rows = measure_all(common_edits, [()], options, options.jobs).values(), []
    for name, runs in found.items():
        steps, shares, warned = ([each[figure] for each in runs] for figure in ("steps", "share", "has_warned"))
        reached = sum(share >= GOAL for share in shares)
        rows.append([name, str(reached), f"{max(steps):,}", f"{min(shares):.0%}", str(sum(warned))])
    print_table(["edit", f"runs with {GOAL:.0%}", "most steps", "lowest share", "runs with a warning"], rows)


if __name__ == "__main__":
    main()
