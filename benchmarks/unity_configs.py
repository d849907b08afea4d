"""Trains each of Unity's sample configs with only trainer_type changed, in the real mlagents-learn.

Each run goes on until every behaviour has written a summary with its losses, and is then stopped with Ctrl-C. It needs
Linux or macOS for that.
"""

import os
import re
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.common import parse_arguments, print_table
from mlagents_transfer.cli.learn import Learn
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder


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


def _updates(folder: BehaviorFolder) -> int:
    checkpoint = folder.newest()
    moments = checkpoint.read("optimizer") if checkpoint else {}
    return max((int(each) for name, each in moments.items() if name.endswith("/step")), default=0)


def run(samples: Path, name: str) -> list[list[str]]:
    """In the working folder, since a config's demo_path counts from there."""
    scene, run_id = PLAYERS[name], Path(name).stem
    config = yaml.safe_load(re.sub(r"trainer_type: \w+", r"\g<0>_transfer", (samples / "configs" / name).read_text()))
    for demo in map(Path, re.findall(r"demo_path: (\S+)", yaml.safe_dump(config))):
        demo.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(samples / "demos" / demo.name, demo)
    first, *others = scene.behaviors
    flags = [
        "--behavior",
        first,
        *(word for other in others for word in ("--second", scene.game, "--second-behavior", other)),
    ]
    summaries = dict.fromkeys(scene.behaviors, 0)
    with Learn(Path("results"), run_id, config, scene.game, scene.sensors, player_flags=flags).start() as process:
        for line in process.stdout or ():
            if (summary := re.search(r"(\w+)\. Step: ", line)) and summaries:
                curves = Path("results", run_id, summary[1]).glob("events.*")
                if any(b"Losses/Policy Loss" in each.read_bytes() for each in curves):
                    summaries.pop(summary[1], None)
                if not summaries:
                    process.send_signal(signal.SIGINT)
    folders = [BehaviorFolder(Path("results", run_id, behavior)) for behavior in scene.behaviors]
    return [
        [
            name,
            each.path.name,
            str(process.returncode),
            f"{max(each.checkpoints(), default=0):,}",
            f"{_updates(each):,}",
        ]
        for each in folders
    ]


def main() -> None:
    default = os.environ.get("UNITY_SAMPLES")
    options = parse_arguments(
        __doc__,
        "unity_configs",
        lambda parser: parser.add_argument("--unity-samples", type=Path, default=default, required=not default),
    )
    samples = options.unity_samples.resolve()
    options.results_dir.mkdir(parents=True)
    os.chdir(options.results_dir)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass "ignore" on to the runs
    rows = []
    for name in PLAYERS:
        rows += run(samples, name)
        print(rows[-1], flush=True)
    print_table(["config", "behaviour", "exit status", "steps", "updates"], rows)


if __name__ == "__main__":
    main()
