"""Holds a transfer's first observations against the source's column statistics."""

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.normaliser import Normaliser, columns_of
from mlagents_transfer.transfer.matching import Match, SensorChanges, map_example, spans

logger = get_logger(__name__)

OBSERVATIONS = 500
FEWEST_IN_SOURCE = 200
# The source has seen bad play and good, so the same values stay in its range. Their mean and spread may well move.
RANGE_MARGIN = 0.25
STRANGE_SHARE = 0.2


def strange_columns(source: Normaliser, rows: np.ndarray, columns: list[int]) -> np.ndarray:
    """Which columns of `rows` often hold what those `columns` of the source never did."""
    low, high, fractional = (each.cpu().numpy()[columns] for each in (source.low, source.high, source.fractional))
    margin = RANGE_MARGIN * (high - low)
    strange = (rows < low - margin) | (rows > high + margin) | ((fractional == 0) & (rows % 1 != 0))
    return (high > low) & (strange.mean(axis=0) > STRANGE_SHARE)


class ColumnCheck:
    def __init__(self, source: Encoder, changes: SensorChanges) -> None:
        self._source = source
        self._changes = changes
        self._rows: list[list[np.ndarray]] = [[] for _ in changes.new]
        self.seen = 0

    def observe(self, observations: list[np.ndarray]) -> None:
        self.seen += len(observations[0])
        for rows, sensor, observation in zip(self._rows, self._changes.new, observations):
            rows.append(columns_of(sensor, observation))

    def conclude(self) -> None:
        """Refuses a guess that does not fit. What the user or Unity named is reported, and used."""
        fits = [self._fits(match) for match in self._changes.matches]
        if all(fits):
            logger.info(f"The first {self.seen} observations fit the source's sensors.")

    def _fits(self, match: Match) -> bool:
        source, sensor = self._source.fronts[match.old].normaliser, self._changes.new[match.new]
        if source.count.max() < FEWEST_IN_SOURCE or not self.seen:
            logger.warning(f"There are too few observations to check that {sensor} holds what the source's did.")
            return False
        rows = np.concatenate(self._rows[match.new])
        mapping = match.columns or range(rows.shape[1])
        places = np.array([now for now, was in enumerate(mapping) if was is not None], int)
        columns = [was for was in mapping if was is not None]
        rows = rows[:, places]

        woken = source.constant.cpu().numpy()[columns] & (rows != source.low.cpu().numpy()[columns]).any(axis=0)
        if woken.any() and sensor.kind == "vector":
            logger.info(
                f"{sensor}: values {spans(places[woken].tolist())} never varied in the source, and count as new."
            )
        strange = places[strange_columns(source, rows, columns)].tolist()
        if not strange:
            return True
        finding = (
            f"{sensor} does not look like the source's {source.sensor}: its columns {spans(strange)} hold values that "
            "the source never saw there."
        )
        if match.guessed:
            example = map_example(self._changes.old, self._changes.new, match.old, match.new)
            raise Refusal(
                f"{finding} So the plan's guess seems wrong, and nothing was trained or saved. Say what changed under "
                f"hyperparameters, with positions counted from 0. This line states the guess: {example}"
            )
        logger.warning(f"{finding} If values were reordered or rescaled, the agent misreads them: undo that.")
        return False
