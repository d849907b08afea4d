"""The mlagents-transfer-player command."""

import argparse
import sys
import traceback
from pathlib import Path

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academy
from mlagents_transfer.player.actions import ACTION_EDITS
from mlagents_transfer.player.client import play
from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.sensors import SENSOR_SETS
from mlagents_transfer.player.world import World

EDITOR_PORT = 5004


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlagents-transfer-player",
        description="Stands in for Unity. Start it beside mlagents-learn, as you would press Play, or use --env.",
        allow_abbrev=False,
    )
    parser.add_argument("--game", default="3dball", help=f"one of {', '.join(GAMES)} (default: %(default)s)")
    parser.add_argument(
        "--sensors",
        help=f"any of {', '.join(SENSOR_SETS)}, with commas between them; teacher/<set> names one as a teacher's",
    )
    parser.add_argument("--actions", default="usual", help=f"one of {', '.join(ACTION_EDITS)} (default: %(default)s)")
    parser.add_argument("--agents", type=int, help="how many play at once")
    parser.add_argument("--irregular", action="store_true", help="agents join, leave and decide at different times")
    parser.add_argument("--mlagents-port", type=int, default=EDITOR_PORT, help="default: %(default)s, the Editor's")
    parser.add_argument("--wait", type=float, default=60, help="seconds to wait for the trainer (default: %(default)s)")
    # What mlagents-learn hands to every build.
    parser.add_argument("-logFile", "-logfile", dest="log_file", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("-nographics", "-batchmode", action="store_true", help=argparse.SUPPRESS)
    return parser


def main() -> None:
    options, unknown = _parser().parse_known_args()
    try:
        if unknown:
            raise Refusal(f"Unknown arguments: {' '.join(unknown)}. `mlagents-transfer-player --help` lists them all.")
        if options.agents is not None and options.agents < 1:
            raise Refusal(f"--agents is {options.agents}. Give 1 or more.")
        World(
            options.game, options.sensors, options.agents, 0, options.actions
        )  # refuses a wrong name before any waiting

        def make_academy(seed: int) -> Academy:
            world = World(options.game, options.sensors, options.agents, seed, options.actions)
            print(f"Playing {world.game.behavior} with {', '.join(map(str, world.spec.sensors))}.", flush=True)
            return Academy(world, seed, options.irregular)

        play(options.mlagents_port, options.wait, make_academy)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if options.log_file:  # mlagents-learn throws a build's output away
            report = f"{error}\n" if isinstance(error, Refusal) else traceback.format_exc()
            options.log_file.write_text(report, encoding="utf-8")
        raise
