"""What the command line said, which the host tells no trainer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlagents.trainers.settings import CheckpointSettings, RunOptions, TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.locate import Source, locate_source

logger = get_logger(__name__)

_command_line = CheckpointSettings()


def remember(options: RunOptions) -> None:
    global _command_line
    _command_line = options.checkpoint_settings


def find_source(settings: TrainerSettings, own: BehaviorFolder) -> Source | None:
    # The host turns --initialize-from into init_path for named behaviours only, and drops it for default_settings.
    from_host = settings.init_path or _command_line.maybe_init_path
    from_config = settings.hyperparameters.transfer_from
    if from_host and from_config:
        logger.warning(f"`transfer_from: {from_config}` is not used: --initialize-from and init_path win over it.")
    if not (from_host or from_config):
        return None
    source = locate_source(from_host or from_config, own.path.name, Path(_command_line.results_dir))
    if own.path.resolve() == source.path.resolve().parent or own.export.resolve() == source.path.resolve():
        raise Refusal("A run cannot be its own source. Give this one a new --run-id, or continue it with --resume.")
    return source


@contextmanager
def retry_advice(resuming: bool) -> Iterator[None]:
    """By the time a trainer can refuse, the host has made the run's folder, and would refuse the same command next."""
    try:
        yield
    except Refusal as refusal:
        if resuming or _command_line.force:
            raise
        raise Refusal(f"{refusal}\nThis run id is now taken: add --force when you try it again.") from None
