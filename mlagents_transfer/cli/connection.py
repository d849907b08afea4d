"""Where the game runs: in the Editor, as a build, or in our player. The flags are those of mlagents-learn."""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from pathlib import Path

from mlagents.trainers.learn import create_environment_factory
from mlagents.trainers.settings import RunOptions
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException, UnityTimeOutException
from mlagents_envs.side_channel import SideChannel

from mlagents_transfer.cli.command import at_least
from mlagents_transfer.cli.learn import last_words, player_build
from mlagents_transfer.cli.ports import PORTS_PER_RUN, reserved_ports
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.training.connection.port import addresses

ENGINE_SETTINGS = ("time_scale", "capture_frame_rate", "target_frame_rate", "width", "height", "quality_level")
_PASSED_ON = ("env", "base_port", "timeout_wait", "seed", "num_areas", *ENGINE_SETTINGS)
_SWITCHES = ("no_graphics", "no_graphics_monitor")
# These mean nothing without training. They are accepted, so that a training command's flags can be pasted.
_IGNORED_SWITCHES = ("--resume", "--force", "--inference", "--debug")
_IGNORED_OPTIONS = (
    "--initialize-from",
    "--torch-device",
    "--max-lifetime-restarts",
    "--restarts-rate-limit-n",
    "--restarts-rate-limit-period-s",
)


@dataclass(frozen=True, kw_only=True)
class GameOptions:
    """Each field is the flag of the same name. With neither `env` nor `game`, the game is the Unity Editor."""

    env: str | Path | None = None
    game: str | None = None
    sensors: str | None = None
    env_args: Sequence[str] = ()
    num_envs: int = 1
    num_areas: int | None = None
    no_graphics: bool = False
    no_graphics_monitor: bool = False
    time_scale: float | None = None
    capture_frame_rate: int | None = None
    target_frame_rate: int | None = None
    width: int | None = None
    height: int | None = None
    quality_level: int | None = None
    base_port: int | None = None
    timeout_wait: int | None = None
    seed: int = 0

    @staticmethod
    def of(arguments: argparse.Namespace) -> "GameOptions":
        return GameOptions(**{each.name: getattr(arguments, each.name) for each in fields(GameOptions)})


def add_game_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the game", "With neither --env nor --game, it waits for Play in the Editor.")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--env", help="a build")
    where.add_argument("--game", help="one of our player's, such as 3dball or gym:Hopper-v5")
    group.add_argument("--sensors", help="for --game (docs/tools.md)")
    group.add_argument("--num-envs", type=at_least(1), default=1, help="copies of the build (default: %(default)s)")
    group.add_argument("--num-areas", type=at_least(1), help="for a Training Area Replicator")
    group.add_argument("--no-graphics", action="store_true", help="runs a build without rendering")
    group.add_argument("--no-graphics-monitor", action="store_true", help="renders only the first copy")
    group.add_argument("--time-scale", type=float, help="default: as in training")
    for key in ENGINE_SETTINGS[1:]:
        group.add_argument(f"--{key.replace('_', '-')}", type=int, help="default: as in training")
    group.add_argument("--base-port", type=at_least(1), help="a build's (default: any that is free)")
    group.add_argument("--timeout-wait", type=at_least(1), help="seconds to wait for the game (default: 60)")
    group.add_argument("--seed", type=at_least(0), default=0, help="default: %(default)s")
    group.add_argument("--env-args", nargs=argparse.REMAINDER, default=[], help="all that follows goes to the game")
    group.add_argument(*_IGNORED_SWITCHES, dest="ignored", action="store_true", help=argparse.SUPPRESS)
    group.add_argument(*_IGNORED_OPTIONS, dest="ignored", help=argparse.SUPPRESS)


@contextmanager
def host_flags(options: GameOptions) -> Iterator[list[str]]:
    """Yields mlagents-learn's flags for one copy of the game. Whatever ML-Agents writes goes to a temporary folder."""
    if options.sensors and not options.game:
        raise Refusal("--sensors are for our player. Name one of its games with --game, or leave them out.")
    if not 1 <= options.num_envs <= (PORTS_PER_RUN if options.env or options.game else 1):
        raise Refusal(f"--num-envs is {options.num_envs}. Give 1 for the Editor, or up to {PORTS_PER_RUN} with --env.")
    addresses()  # A wrong one is refused before any waiting.
    needs_port = options.base_port is None and (options.env or options.game)  # A training run may have the default.
    ports = reserved_ports() if needs_port else nullcontext(options.base_port)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ports as base_port:
        given, for_the_game = {key: getattr(options, key) for key in _PASSED_ON}, list(options.env_args)
        if options.game:
            World(options.game, options.sensors, agents=1)  # a wrong name is refused before any waiting
            given["env"] = player_build(Path(scratch))
            sensors = ["--sensors", options.sensors] if options.sensors else []
            for_the_game = ["--game", options.game, *sensors, *for_the_game]
        given["base_port"] = base_port
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items() if value is not None]
        flags += [f"--{key.replace('_', '-')}" for key in _SWITCHES if getattr(options, key)]
        flags += [f"--results-dir={scratch}", "--run-id=scratch", "--num-envs=1"]
        try:
            yield [*flags, "--env-args", *for_the_game] if for_the_game else flags
        except UnityTimeOutException:
            raise Refusal(
                "The game did not answer in time. Press Play once this command waits, with an agent whose Behavior "
                "Type is Default; or raise --timeout-wait."
            ) from None
        except UnityException as error:
            raise Refusal(f"{error}{last_words(Path(scratch))}") from None


def environment_factory(options: RunOptions) -> Callable[[int, list[SideChannel]], UnityEnvironment]:
    game, engine, logs = options.env_settings, options.engine_settings, Path(options.checkpoint_settings.run_logs_dir)
    logs.mkdir(parents=True, exist_ok=True)
    return create_environment_factory(
        env_path=game.env_path,
        no_graphics=engine.no_graphics,
        no_graphics_monitor=engine.no_graphics_monitor,
        seed=game.seed,
        num_areas=game.num_areas,
        timeout_wait=game.timeout_wait,
        start_port=game.base_port if game.env_path else None,
        env_args=game.env_args,
        log_folder=str(logs.resolve()),
    )
