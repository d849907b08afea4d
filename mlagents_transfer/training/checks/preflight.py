"""The checks before a behaviour's first step. Each group of checks reports all its faults at once."""

from mlagents.trainers.settings import TrainerSettings

from mlagents_transfer.errors import Faults
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, check_name
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.training.algorithms.table import ALGORITHMS
from mlagents_transfer.training.checks.memory_check import MemoryCheck
from mlagents_transfer.training.checks.resuming import checkpoint_to_resume
from mlagents_transfer.training.configuration import demo_paths
from mlagents_transfer.training.host import launch
from mlagents_transfer.training.host.device import settle_device
from mlagents_transfer.training.host.environment import GameSpec
from mlagents_transfer.training.shaping.table import asked_for
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.transfer.planning.planner import Start
from mlagents_transfer.transfer.planning.run_builder import RunBuilder


def find_origin(folder: BehaviorFolder, settings: TrainerSettings, resuming: bool) -> tuple[Checkpoint | None, Start]:
    """Returns the checkpoint to resume, if any, and what the behaviour starts from. It needs no data from the game."""
    faults = Faults()
    with faults.gathered():
        launch.connect(folder.behavior, settings)
    if getattr(settings.hyperparameters, "meta_learning", False) and not launch.samples_parameters():
        faults.add(
            "`meta_learning: true` learns to adapt to settings of the game, but the config samples none. Give a "
            "parameter under `environment_parameters` a sampler, or remove meta_learning."
        )
    with faults.gathered():
        settle_device()
    with faults.gathered():
        check_name(folder.behavior)
        resumed = checkpoint_to_resume(folder) if resuming else None
        origin = resumed or launch.find_source(settings, folder)
    faults.refuse()
    return resumed, origin


def memory_check(builder: RunBuilder, settings: TrainerSettings, rows: int, game: GameSpec) -> MemoryCheck:
    sensors, blueprint = builder.game_sensors, builder.make_blueprint(None)
    places = sensors.places([*sensors.kept, *sensors.for_teacher])[: len(blueprint.critic_sensors)]
    floats = [index for index, place in enumerate(places) if place in game.floats]
    return MemoryCheck(builder.behavior, blueprint, settings, rows, floats)


def faults_of_demonstrations(builder: RunBuilder, settings: TrainerSettings) -> Faults:
    """Checks the demonstrations early, since otherwise they are read only once the transfer plan has no faults."""
    faults = Faults()
    for path in demo_paths(settings) if builder.trains else ():
        with faults.gathered():
            Demonstrations.find(path, builder.game_sensors, builder.actions)
    return faults


def check_shaping(builder: RunBuilder, settings: TrainerSettings, algorithm: type[Algorithm]) -> None:
    faults = Faults()
    for kind, value in asked_for(settings.hyperparameters).items() if builder.trains else ():
        if not issubclass(algorithm, kind.algorithms):
            takers = [name for name, each in ALGORITHMS.items() if issubclass(each, kind.algorithms)]
            faults.add(
                f"{kind.key} does not work under {settings.trainer_type}. Remove it, or set trainer_type to "
                f"{' or '.join(takers)}."
            )
            continue
        with faults.gathered():
            kind.check(value, builder.game_sensors, builder.actions)
    faults.refuse()
