"""Where the game runs: in the Editor, as a build, or in our player. The flags are those of mlagents-learn."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mlagents.trainers.learn import create_environment_factory
from mlagents.trainers.settings import RunOptions
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException, UnityTimeOutException
from mlagents_envs.side_channel import SideChannel

from mlagents_transfer.cli.command import at_least
from mlagents_transfer.cli.learn import free_port, last_words, player_build
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World

ENGINE_SETTINGS = ("time_scale", "capture_frame_rate", "target_frame_rate", "width", "height", "quality_level")
_HOSTS_OWN = ("env", "base_port", "timeout_wait", "seed", *ENGINE_SETTINGS)


def add_game_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the game", "With neither --env nor --game, it waits for Play in the Editor.")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--env", help="a build")
    where.add_argument("--game", help="one of our player's, such as 3dball or gym:Hopper-v5")
    group.add_argument("--sensors", help="for --game (docs/tools.md)")
    group.add_argument("--no-graphics", action="store_true", help="runs a build without rendering")
    group.add_argument("--time-scale", type=float, help="default: as in training")
    for key in ENGINE_SETTINGS[1:]:
        group.add_argument(f"--{key.replace('_', '-')}", type=int, help="default: as in training")
    group.add_argument("--base-port", type=at_least(1), help="a build's (default: any that is free)")
    group.add_argument("--timeout-wait", type=at_least(1), help="seconds to wait for the game (default: 60)")
    group.add_argument("--seed", type=at_least(0), default=0, help="default: %(default)s")
    group.add_argument("--env-args", nargs=argparse.REMAINDER, default=[], help="all that follows goes to the game")


@contextmanager
def host_flags(options: argparse.Namespace) -> Iterator[list[str]]:
    """Yields flags for mlagents-learn's parser. Whatever ML-Agents writes goes to a temporary folder."""
    if options.sensors and not options.game:
        raise Refusal("--sensors are for our player. Name one of its games with --game, or leave them out.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        given, for_the_game = {key: getattr(options, key) for key in _HOSTS_OWN}, options.env_args
        if options.game:
            World(options.game, options.sensors, agents=1)  # a wrong name is refused before any waiting
            given["env"] = player_build(Path(scratch))
            sensors = ["--sensors", options.sensors] if options.sensors else []
            for_the_game = ["--game", options.game, *sensors, *for_the_game]
        given["base_port"] = given["base_port"] or free_port()  # a training run may be using the default port
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items() if value is not None]
        flags += [
            f"--results-dir={scratch}",
            "--run-id=scratch",
            "--num-envs=1",
            *["--no-graphics"] * options.no_graphics,
        ]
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
