"""The play that a source saved with its checkpoint."""

from functools import cached_property

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.storage.behavior_folder import warn_once
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.manifest import Damage


class SavedPlay:
    """A checkpoint's random play (`probe`) and its policy's newest play (`recent`). Either may be empty."""

    def __init__(self, checkpoint: Checkpoint, of_source: Blueprint | None = None) -> None:
        """With the blueprint `of_source`, reads the copy that this checkpoint keeps of its own source's play."""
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

    @property
    def score_so_far(self) -> float | None:
        """Of episodes that were still running, if its steps paid, so that they would have earned at least this."""
        score = None if self._prefix else Score.from_json(self._checkpoint.manifest.progress.get("score"))
        return score.value if score and score.basis == Basis.STRETCH and score.rate > 0 else None

    @cached_property
    def probe(self) -> Rollout:
        try:
            return self._read("probe")
        except Damage as damage:
            if self._prefix:  # `align` cannot go on without it
                raise
            warn_once(f"{damage.finding} It holds only random play, so the checkpoint is used without that.")
            return self._empty()

    @cached_property
    def recent(self) -> Rollout:
        return self._read("recent")

    def _empty(self) -> Rollout:
        return Rollout(self._blueprint.spec, self._blueprint.sizes.memory_size, 1)

    def _read(self, part: str) -> Rollout:
        play, part = self._empty(), self._prefix + part
        if self._checkpoint.has(part):
            play.restore(self._checkpoint.read(part))
        return play
