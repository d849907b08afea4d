"""How unlike an old column is to a new one, worked out for the pairs that are asked about and no others."""

import numpy as np

from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.transfer.matching.column_check import FEWEST_IN_SOURCE, STRANGE_SHARE, usual_range
from mlagents_transfer.transfer.matching.survey.alignment import REPLACED
from mlagents_transfer.transfer.matching.survey.column_statistics import TIE_BREAK, ColumnStatistics, unlikeness
from mlagents_transfer.transfer.matching.survey.orders import EDIT

MOST_ROWS_IN_RANGE_CHECK = 300
_BEYOND_ALL = 1e300


class ColumnCosts:
    """Is indexed as an [old columns, new columns] array is, with two arrays of indices."""

    def __init__(
        self, source: Normaliser, rows: np.ndarray, statistics: tuple[ColumnStatistics, ColumnStatistics] | None
    ) -> None:
        """`rows` hold one frame of the new sensor each."""
        places = np.arange(source.sensor.columns)[-source.sensor.width :]
        self.shape, self._statistics = (len(places), rows.shape[1]), statistics
        self._is_known = len(rows) > 0 and bool((source.statistics.count >= FEWEST_IN_SOURCE).any())
        if not self._is_known:
            return
        rows = rows[:: 1 + len(rows) // MOST_ROWS_IN_RANGE_CHECK]
        self._fractional, self._constant = (each.cpu().numpy()[places] for each in (source.fractional, source.constant))
        self._mean, self._spread = (each[places] for each in source.statistics.moments())
        self._range = usual_range(source, places)
        self._new_mean, self._first, self._is_still = rows.mean(axis=0), rows[0], (rows == rows[0]).all(axis=0)
        # Complex numbers sort by their real part first. So one search counts, in any column, the values in any range.
        self._rows, columns = len(rows), np.hstack([np.where(rows % 1 == 0, rows, _BEYOND_ALL), rows])
        self._sorted = (np.arange(columns.shape[1])[:, None] + 1j * np.sort(columns.T)).ravel()

    def __getitem__(self, pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        was, now = pairs
        if not self._is_known:
            return np.zeros(np.broadcast(was, now).shape)
        costs = REPLACED * (self._strange_share(was, now) > STRANGE_SHARE)
        if self._statistics is not None:
            costs += unlikeness(*self._statistics, self._spread, was, now)
        else:
            costs += TIE_BREAK * np.minimum(
                np.abs(self._mean[was] - self._new_mean[now]) / (self._spread[was] + 1e-9), 3
            )
        # A column that never varied may come alive, or be set to something else.
        as_it_was = np.isclose(self._first[now], self._mean[was]) & self._is_still[now]
        return np.where(self._constant[was], EDIT / 2 * ~as_it_was, costs)

    def _strange_share(self, was: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Of the new column's values, those that the old one never held. To whole numbers, any fraction is strange."""
        (low, high), column = self._range, now + self.shape[1] * (self._fractional[was] != 0)
        first = np.searchsorted(self._sorted, column + 1j * low[was], "left")
        last = np.searchsorted(self._sorted, column + 1j * high[was], "right")
        return (self._rows - (last - first)) / self._rows
