"""Trains each of Unity's sample configs with only trainer_type changed, until every behaviour has had its updates."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchmarks.support.common import add_unity_samples, parse_arguments, print_table
from benchmarks.support.in_process import train
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.training.trainer import TransferTrainer

UPDATES = 40


@dataclass(frozen=True)
class Scene:
    game: str
    sensors: str
    behaviors: tuple[str, ...]


_BALL = Scene("3dball", "state", ("3DBall",))
_HARD = Scene("3dball", "pose_start,pose_rest", ("3DBallHard",))
_HALLWAY = Scene("grid", "rays:per_direction=3:stack=3,state:keep=0:stack=3:name=Time", ("Hallway",))
_PYRAMIDS = Scene("grid", "rays,wide_rays,state", ("Pyramids",))
PLAYERS = {
    "imitation-Hallway.yaml": _HALLWAY,
    "ppo-3DBall.yaml": _BALL,
    "ppo-3DBall_randomize.yaml": _BALL,
    "ppo-3DBallHard.yaml": _HARD,
    "ppo-Hallway.yaml": _HALLWAY,
    "ppo-Pyramids.yaml": _PYRAMIDS,
    "ppo-PyramidsRND.yaml": _PYRAMIDS,
    "ppo-Visual3DBall.yaml": Scene("3dball", "camera", ("Visual3DBall",)),
    "ppo-WallJump_curriculum.yaml": Scene("collector", "rays,state", ("BigWallJump", "SmallWallJump")),
    "sac-3DBall.yaml": _BALL,
    "sac-3DBallHard.yaml": _HARD,
    "sac-GridWorld.yaml": Scene("grid", "camera,extra_after:goal=true", ("GridWorld",)),
    "sac-Hallway.yaml": _HALLWAY,
}


def worlds_for(config: str) -> list[World]:
    scene = PLAYERS[config]
    worlds = [World(scene.game, scene.sensors) for _ in scene.behaviors]
    for world, behavior in zip(worlds, scene.behaviors):
        world.game.behavior = behavior
    return worlds


def with_our_trainer(config: Path) -> dict[str, Any]:
    return yaml.safe_load(re.sub(r"trainer_type: \w+", r"\g<0>_transfer", config.read_text(encoding="utf-8")))


def _updates(trainer: TransferTrainer) -> int:
    moments = trainer.optimizer.state()["optimizer"]
    return max((int(each) for name, each in moments.items() if name.endswith("/step")), default=0)


def run(samples: Path, name: str) -> list[list[str]]:
    """In the working folder, since a config's demo_path counts from there."""
    config, worlds, run_id = with_our_trainer(samples / "configs" / name), worlds_for(name), Path(name).stem
    for demo in map(Path, re.findall(r"demo_path: (\S+)", yaml.safe_dump(config))):
        demo.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(samples / "demos" / demo.name, demo)
    updates = dict.fromkeys(config["behaviors"], 0)

    def have_learnt(trainer: TransferTrainer) -> bool:
        updates[trainer.brain_name] = _updates(trainer)
        return min(updates.values()) >= UPDATES

    train(Path(), run_id, config, world=worlds[0], player=Academies(worlds, 0), until=have_learnt)
    operators, rows = (samples / "operators.txt").read_text().split(), []
    for world in worlds:
        folder = BehaviorFolder(Path(run_id, behavior := world.game.behavior))
        breaches = "; ".join(contract_breaches(folder.export, operators, world.spec)) or "none"
        rows.append([name, behavior, f"{max(folder.checkpoints()):,}", f"{updates[behavior]:,}", breaches])
    return rows


def main() -> None:
    options = parse_arguments(__doc__, "unity_configs", add_unity_samples)
    samples = options.unity_samples.resolve()
    options.results_dir.mkdir(parents=True)
    os.chdir(options.results_dir)
    rows = [row for name in PLAYERS for row in run(samples, name)]
    print_table(["config", "behaviour", "steps", "updates", "the export's faults"], rows)


if __name__ == "__main__":
    main()
