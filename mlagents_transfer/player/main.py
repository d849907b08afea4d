"""The mlagents-transfer-player command."""

import argparse
import sys
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Player
from mlagents_transfer.player.actions import ACTION_EDITS
from mlagents_transfer.player.client import play
from mlagents_transfer.player.film import Film
from mlagents_transfer.player.games import ANY_DOOM_GAME, ANY_GYM_GAME, GAMES
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.schedules import Staggered, StoppedAfter
from mlagents_transfer.player.sensors import SENSOR_SETS
from mlagents_transfer.player.world import Rules, World

EDITOR_PORT = 5004
DEMO_EPISODES = 10
LONGEST_STEP_MS = 60_000  # ML-Agents gives up on a game that is silent for a minute


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlagents-transfer-player",
        description="Stands in for Unity. Start it beside mlagents-learn, as you would press Play, or use --env.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--game",
        default="3dball",
        help=f"one of {', '.join(GAMES)}, Gymnasium's {ANY_GYM_GAME}, or ViZDoom's {ANY_DOOM_GAME} "
        "(default: %(default)s)",
    )
    parser.add_argument(
        "--sensors",
        help=f"any of {', '.join(SENSOR_SETS)}, with commas between them; teacher/<set> names one as a teacher's, "
        "and <set>:<option>=<value> edits it (docs/tools.md)",
    )
    parser.add_argument("--actions", default="usual", help=f"one of {', '.join(ACTION_EDITS)} (default: %(default)s)")
    parser.add_argument(
        "--no-layout", action="store_true", help="names no value or action, as without our Unity package"
    )
    parser.add_argument("--agents", type=int, help="how many play at once")
    parser.add_argument("--team-size", type=int, help="how many agents form a group, in push, escape and football")
    parser.add_argument("--behavior", help="another name for the game's behaviour")
    parser.add_argument("--second", metavar="GAME", help="a second behaviour, which plays this game as it comes")
    parser.add_argument("--second-behavior", help="another name for the second behaviour, or for a duel's second team")
    parser.add_argument("--duel", action="store_true", help="two teams play each other, as self-play needs")
    parser.add_argument("--record", type=Path, metavar="DEMO", help="writes an expert's play to this file, and ends")
    parser.add_argument("--film", type=Path, metavar="GIF", help="draws the first agent's play since the last reset")
    parser.add_argument("--group-reward", type=float, default=0, help="all agents form a group, which gets this")
    parser.add_argument("--reward-scale", type=float, default=1, help="multiplies every reward")
    parser.add_argument("--step-reward", type=float, default=0, help="is added to each decision's reward")
    parser.add_argument("--max-step", type=int, help="the decisions after which an episode times out; 0 for never")
    parser.add_argument("--endless", action="store_true", help="the game starts again without ending the episode")
    parser.add_argument("--pay-at-end", action="store_true", help="all rewards are paid when the game is over")
    parser.add_argument("--pace", type=float, default=1, help="the time between two decisions, against the usual")
    parser.add_argument("--step-ms", type=float, default=0, help="sleeps this long at each step, as a heavy game would")
    parser.add_argument("--irregular", action="store_true", help="agents join, leave and decide at different times")
    parser.add_argument("--stagger", type=int, default=1, metavar="PERIOD", help="agents decide in so many turns")
    parser.add_argument("--stop-after", type=int, metavar="MESSAGES", help="then it quits, as at the Editor's Stop")
    parser.add_argument("--mlagents-port", type=int, default=EDITOR_PORT, help="default: %(default)s, the Editor's")
    parser.add_argument("--wait", type=float, default=60, help="seconds to wait for the trainer (default: %(default)s)")
    # mlagents-learn passes these arguments to the builds that it launches.
    parser.add_argument("-logFile", "-logfile", dest="log_file", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("-nographics", "-batchmode", action="store_true", help=argparse.SUPPRESS)
    return parser


def _worlds(options: argparse.Namespace, seed: int) -> list[World]:
    for flag, fewest in {"agents": 1, "max_step": 0, "stagger": 1, "stop_after": 1}.items():
        if (value := getattr(options, flag)) is not None and value < fewest:
            raise Refusal(f"--{flag.replace('_', '-')} is {value}. Give {fewest} or more.")
    if not 0 <= options.step_ms <= LONGEST_STEP_MS:
        raise Refusal(f"--step-ms is {options.step_ms}. Give 0 to {LONGEST_STEP_MS}.")
    if not options.pace > 0:
        raise Refusal(f"--pace is {options.pace}. Give more than 0.")
    if options.record and options.endless and not options.max_step:
        raise Refusal("--record writes whole episodes, and with --endless none would end. Add --max-step.")
    rules = Rules(
        options.reward_scale,
        options.step_reward,
        options.max_step,
        options.pace,
        options.group_reward,
        options.endless,
        options.pay_at_end,
    )
    kind = options.team_size, options.duel, not options.no_layout
    worlds = [World(options.game, options.sensors, options.agents, seed, options.actions, rules, *kind)]
    worlds[0].game.behavior = options.behavior or worlds[0].game.behavior
    if options.second:
        worlds.append(World(options.second, seed=seed, sends_layout=not options.no_layout))
        worlds[1].game.behavior = options.second_behavior or worlds[1].game.behavior
        if worlds[0].game.behavior == worlds[1].game.behavior:
            raise Refusal(f"Both behaviours are called {worlds[0].game.behavior}. Rename the first with --behavior.")
    return worlds


def main() -> None:
    options, unknown = _parser().parse_known_args()
    try:
        if unknown:
            raise Refusal(f"Unknown arguments: {' '.join(unknown)}. `mlagents-transfer-player --help` lists them all.")
        worlds = _worlds(options, 0)  # reports bad options before waiting for the trainer
        if options.record:
            from mlagents_transfer.player.recorder import record_demo  # imported late, since it loads torch

            record_demo(options.record, worlds[0], DEMO_EPISODES)
            print(f"Recorded {DEMO_EPISODES} episodes in {options.record}.")
            return
        player_for(worlds, 0, options.irregular)

        def make_academy(seed: int) -> Player:
            worlds = _worlds(options, seed)
            for world in worlds:
                print(f"Playing {world.game.behavior} with {', '.join(map(str, world.spec.sensors))}.", flush=True)
            player = player_for(worlds, seed, options.irregular, options.second_behavior)
            player = Staggered(player, options.stagger) if options.stagger > 1 else player
            player = StoppedAfter(player, options.stop_after) if options.stop_after else player
            return filming.enter_context(closing(Film(player, worlds[0], options.film))) if options.film else player

        with ExitStack() as filming:
            play(options.mlagents_port, options.wait, make_academy, options.step_ms / 1000)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if options.log_file:  # mlagents-learn throws a build's output away
            report = f"{error}\n" if isinstance(error, Refusal) else traceback.format_exc()
            options.log_file.write_text(report, encoding="utf-8")
        raise
