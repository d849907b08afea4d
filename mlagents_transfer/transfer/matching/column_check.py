"""Checks a transfer's first observations against the statistics that the source recorded for each column."""

import numpy as np
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.scoring.budgets import COLUMN_CHECK
from mlagents_transfer.spec import Actions, AgentSpec
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.matching.map_lines import spans
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.names import named, unnamed
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.saved_play import SavedPlay

logger = get_logger(__name__)

FEWEST_IN_SOURCE = 200
# The source saw both bad and good play, so an unchanged column stays in its range, though its mean may shift.
RANGE_MARGIN = 0.25
BRIGHTNESS_MARGIN = 0.02  # a channel's mean can be almost constant, yet shift when the resolution changes
STRANGE_SHARE = 0.2
SHRUNK = 2.0  # Even the largest of its values is so many times smaller than their mean used to be.


def reference_of(source: Checkpoint) -> Encoder:
    """Returns a copy of the source's encoder, against whose statistics the game's columns are checked."""
    encoder = source.graph().encoder
    if source.manifest.step == 0:  # `imitate` has seen good play alone, which sets no bounds on what bad play shows.
        for front in encoder.fronts:
            varies = ~front.normaliser.constant
            front.normaliser.low[varies], front.normaliser.high[varies] = -np.inf, np.inf
    return encoder


def usual_range(source: Normaliser, columns: np.ndarray | list[int]) -> tuple[np.ndarray, np.ndarray]:
    low, high = (each.cpu().numpy()[columns] for each in (source.low, source.high))
    margin = RANGE_MARGIN * (high - low) + BRIGHTNESS_MARGIN * (source.sensor.kind == "camera")
    return np.nan_to_num(low - margin), np.nan_to_num(high + margin)


def strange_columns(source: Normaliser, rows: np.ndarray, columns: list[int]) -> np.ndarray:
    """Returns a mask of the columns of `rows` that often hold values which the source never saw in its `columns`."""
    low, high = usual_range(source, columns)
    fractional, constant = (each.cpu().numpy()[columns] for each in (source.fractional, source.constant))
    strange = (rows < low) | (rows > high) | ((fractional == 0) & (rows % 1 != 0))
    return ~constant & (strange.mean(axis=0) > STRANGE_SHARE)


class ColumnCheck:
    def __init__(
        self,
        source: Encoder,
        changes: SensorChanges,
        recording: Recording | None = None,
        saved: SavedPlay | None = None,
    ) -> None:
        self._source, self._changes, self._saved = source, changes, saved
        self.recording = recording or Recording(AgentSpec(tuple(changes.new), Actions()))

    @property
    def is_due(self) -> bool:
        return self.recording.holds(COLUMN_CHECK)

    def conclude(self) -> None:
        fits = [self._fits(match) for match in self._changes.matches if not match.recoloured]
        if all(fits):
            logger.info(f"The first {self.recording.seen} observations fit the old model's sensors.")

    def strange(self, match: Match) -> list[int]:
        """Returns the new sensor's columns that often hold values which the source never saw there, or whose values
        have all shrunk."""
        source, rows, columns, places = self._paired(match)
        is_strange = strange_columns(source, rows, columns)
        if self._saved is not None and source.sensor.kind == "vector" and len(rows):
            # Both plays count from the starts of their episodes, since a value may grow in the course of one.
            plays = [each for each in (self._saved.probe, self._saved.recent) if each.rows]
            openings = [
                play[f"obs_{match.old}"][play.positions() <= self.recording.longest][:, columns] for play in plays
            ]
            sizes, usual = np.abs(rows).max(axis=0), [np.abs(each).mean(axis=0) for each in openings]
            is_strange |= (sizes > 0) & (SHRUNK * sizes < np.min(usual, axis=0)) if usual else False
        return places[is_strange].tolist()

    def _paired(self, match: Match) -> tuple[Normaliser, np.ndarray, list[int], np.ndarray]:
        """Returns the source's normaliser, the matched columns' values in its units, and their old and new indices."""
        source = self._source.fronts[match.old].normaliser
        links = match.links(source.sensor)
        places = np.array([now for _, now in links], int)
        rows = self.recording.columns(match.new)[:, places] / [match.factors.get(now, 1.0) for _, now in links]
        return source, rows, [was for was, _ in links], places

    def _fits(self, match: Match) -> bool:
        sensor = self._changes.new[match.new]
        source, rows, columns, places = self._paired(match)
        if not len(places):
            return True
        if source.statistics.count.max() < FEWEST_IN_SOURCE or not self.recording.seen:
            logger.warning(f"There are too few observations to check that {sensor} holds what the old model's did.")
            return False
        woken = source.constant.cpu().numpy()[columns] & (rows != source.low.cpu().numpy()[columns]).any(axis=0)
        if woken.any() and sensor.kind == "vector":
            logger.info(
                f"{sensor}: values {spans(places[woken].tolist())} never varied in the old model, and count as new."
            )
        if not (strange := sorted({each % sensor.width for each in self.strange(match)})):
            return True
        which = named(strange, sensor.values, ("is", "are"))
        if others := unnamed(strange, sensor.values):
            which.append(f"the columns {spans(others)} are")
        finding = f"{sensor} does not look like the old model's {source.sensor}: "
        finding += f"{' and '.join(which)} far from the old range."
        if match.guessed:  # Only a teacher's sensor can still be, since no search is made for one.
            raise Refusal(f"{finding} Make it the old sensor as it was, or say in sensor_map which one it is.")
        logger.warning(f"{finding} If the units have changed, stop, and give the factor as `scaled` in sensor_map.")
        return False
