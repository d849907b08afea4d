"""Checks that the machine has enough memory for what the config asks for."""

from collections.abc import Collection
from dataclasses import dataclass

from mlagents.trainers.settings import TrainerSettings
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import are_shades, row_bytes
from mlagents_transfer.networks import footprint
from mlagents_transfer.networks.blueprint import MOST_PIECES, Blueprint
from mlagents_transfer.training.algorithms.off_policy import MOST_SAVED_BYTES
from mlagents_transfer.training.checks.memory_limits import Limit, card_limit, gigabytes, tightest_limit
from mlagents_transfer.transfer.probe import probe_steps

logger = get_logger(__name__)

FLOAT = 4  # bytes
COPIES_WHILE_SAVING = 4  # the buffer, a copy in row order, and two copies inside safetensors
COPIES_OF_A_WEIGHT = 5  # the weight, its gradient, Adam's two moments, and the gradient check's copy
MARGIN = 0.8  # the share of free memory that a suggested size may fill


@dataclass(frozen=True)
class Need:
    what: str
    size: int
    key: str = ""  # the config key that lowers the size
    value: int = 0  # the key's value, if the size is proportional to it
    is_on_the_card: bool = False  # whether it is in GPU memory when a GPU is used


def needs(blueprint: Blueprint, settings: TrainerSettings, rows: int, floats: Collection[int]) -> list[Need]:
    """`rows` is the buffer's capacity. `floats` indexes the cameras whose values cannot be stored as bytes."""
    options = settings.hyperparameters
    row = row_bytes(blueprint.spec, blueprint.sizes.memory_size, floats, blueprint.privileged)
    as_floats = " and ".join(str(blueprint.critic_sensors[index]) for index in sorted(floats))
    buffer = f"the buffer of {rows:,} steps" + f", which holds {as_floats} as floats" * bool(floats)
    buffer_size, saving = min(options.buffer_size, rows), getattr(options, "save_replay_buffer", False)
    saved = min(rows * row, MOST_SAVED_BYTES) if saving is None else rows * row * saving
    probe = probe_steps(options.probe_steps, settings.max_steps)
    found = [
        Need(buffer, rows * row, "buffer_size", buffer_size),
        Need("its copies while it is saved", saved * (COPIES_WHILE_SAVING - 1), "save_replay_buffer"),
        Need(f"the probe (saved random play) of {probe:,} steps", probe * row * 5 // 4, "probe_steps", probe),
        *needs_of_learning(blueprint, min(options.batch_size, rows)),
    ]
    return [need for need in found if need.size]


def needs_of_learning(blueprint: Blueprint, batch: int) -> list[Need]:
    learning, following = footprint.weights(blueprint)
    return [
        Need("the networks", FLOAT * (COPIES_OF_A_WEIGHT * learning + following), "hidden_units", 0, True),
        Need(f"a batch of {batch:,}", FLOAT * 2 * batch * footprint.activations(blueprint), "batch_size", batch, True),
    ]


class MemoryCheck:
    def __init__(
        self, behavior: str, blueprint: Blueprint, settings: TrainerSettings, rows: int, floats: Collection[int]
    ) -> None:
        """Reads the limits before the run allocates anything, so that a later check does not count its memory twice."""
        self._behavior, self._blueprint, self._settings, self._rows = behavior, blueprint, settings, rows
        self._floats, self._limit, self._card = set(floats), tightest_limit(), card_limit()

    def check(self) -> None:
        if max(self._blueprint.depths) > MOST_PIECES:
            raise Refusal(f"No network may have over {MOST_PIECES:,} layers. Lower num_layers, or the *_layers keys.")
        found = needs(self._blueprint, self._settings, self._rows, self._floats)
        hold(self._behavior, [need for need in found if not (self._card and need.is_on_the_card)], self._limit)
        if self._card:
            hold(self._behavior, [need for need in found if need.is_on_the_card], self._card)

    def observe(self, chunk: Chunk) -> None:
        """Checks a chunk before it is stored, since a camera that began with zeros may turn out to need floats."""
        for index, (sensor, frames) in enumerate(
            zip(self._blueprint.critic_sensors, chunk.observations + chunk.privileged)
        ):
            if sensor.kind == "camera" and index not in self._floats and not are_shades(frames):
                self._floats.add(index)
                self.check()


def hold(who: str, found: list[Need], limit: Limit, advice: str | None = None) -> None:
    """Refuses needs that cannot be met, and warns of those that can only once other programs have released memory."""
    total = sum(need.size for need in found)
    if total > limit.free:
        lines = "".join(f"\n  - {gigabytes(need.size)} for {need.what}" for need in found if need.size > total / 100)
        message = f"{who} needs about {gigabytes(total)} of memory:{lines}\n{limit} {advice or _advice(found, limit)}"
        if total > limit.spare:
            raise Refusal(message)
        logger.warning(message)


def _advice(found: list[Need], limit: Limit) -> str:
    largest = max(found, key=lambda need: need.size)
    if largest.key == "save_replay_buffer":
        return "Set save_replay_buffer to false, or lower buffer_size."
    left = MARGIN * limit.free - sum(need.size for need in found if need is not largest)
    if (fitting := int(largest.value * left / largest.size)) > 0:
        return f"Lower {largest.key} to {fitting} or less, or shrink the sensors."
    keys = [need.key for need in sorted(found, key=lambda need: -need.size) if need.size > limit.free / len(found)]
    return f"Lower {' and '.join(keys)}, or shrink the sensors."
