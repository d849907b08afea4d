"""The play that a source saved with its checkpoint."""

from functools import cached_property

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage.checkpoint import Checkpoint


class SavedPlay:
    """Either part may be empty."""

    def __init__(self, checkpoint: Checkpoint, of_source: Blueprint | None = None) -> None:
        """`of_source`: the copy that a run keeps of its own source's play, for as long as it needs that."""
        self._checkpoint, self._prefix = checkpoint, "source_" if of_source else ""
        self._blueprint = of_source or checkpoint.manifest.blueprint

    @property
    def episode_score(self) -> float | None:
        """The source's last score, unless its episodes never ended."""
        manifest = self._checkpoint.manifest
        if self._prefix:
            source = manifest.source or {}
            return None if source.get("endless") else source.get("score")
        return None if manifest.transfer.get("endless") else manifest.score

    @cached_property
    def probe(self) -> Rollout:
        return self._read("probe")

    @cached_property
    def recent(self) -> Rollout:
        return self._read("recent")

    def _read(self, part: str) -> Rollout:
        blueprint, part = self._blueprint, self._prefix + part
        play = Rollout(blueprint.spec, blueprint.sizes.memory_size, 1)
        if self._checkpoint.has(part):
            play.restore(self._checkpoint.read(part))
        return play
