"""The play that a source saved with its checkpoint."""

from functools import cached_property

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.storage.checkpoint import Checkpoint


class SavedPlay:
    """Either part may be empty."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    @cached_property
    def probe(self) -> Rollout:
        return self._read("probe")

    @cached_property
    def recent(self) -> Rollout:
        return self._read("recent")

    def _read(self, part: str) -> Rollout:
        blueprint = self._checkpoint.manifest.blueprint
        play = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        if self._checkpoint.has(part):
            play.restore(self._checkpoint.read(part))
        return play
