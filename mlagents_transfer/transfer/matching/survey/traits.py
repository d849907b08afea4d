"""How unlike an old column is to a new one, each taken by itself."""

import numpy as np

from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.transfer.matching.column_check import FEWEST_IN_SOURCE, STRANGE_SHARE, usual_range
from mlagents_transfer.transfer.matching.names import Origins
from mlagents_transfer.transfer.matching.survey.orders import EDIT, REPLACED
from mlagents_transfer.transfer.matching.survey.recording import Play

BLOCKS = 8  # of neighbouring rows. How much they differ tells how far chance moves a figure.
CHANCE = 2.5  # standard errors that count for nothing
TIE_BREAK = 0.02  # what each of those counts all the same, so that there is a likeliest map among equals
LEAST_FACTOR = 2.0  # A smaller one may be chance, or another pace of the game.
LEVEL, SPREAD, PACE = range(3)


class Traits:
    """Each column's level, spread and pace under random play, and how often it is whole, zero and still."""

    def __init__(self, play: Play, values: np.ndarray) -> None:
        now = values[play.steps]
        change = values[play.steps + 1] - now
        figures = now, np.abs(now - now.mean(axis=0)), np.abs(change), now == np.floor(now), now == 0, change == 0
        blocks = np.dstack([[block.mean(axis=0) for block in np.array_split(each, BLOCKS)] for each in figures])
        self.value, self.variance = blocks.mean(axis=0), blocks.var(axis=0, ddof=1) / BLOCKS
        self.steps, self.episodes = len(now), int((play.ages == 0).sum())


class Unlikeness:
    """About 0 for the same column, and 2 or 3 for each trait that differs."""

    def __init__(self, old: Traits, new: Traits, spread: np.ndarray | float) -> None:
        """`spread` is over the source's whole run, since a short look sees little of a slow column's range."""
        self.old, self.new = old, new
        scale = np.maximum(spread, 1.25 * old.value[:, SPREAD]) + 1e-9
        # The shorter play holds so many changes of each column, and so many values of it that are independent.
        steps, episodes = min(old.steps, new.steps), min(old.episodes, new.episodes)
        changes = steps * (1 - old.value[:, -1]) + 0.1
        looks = np.minimum(np.maximum(steps * (old.value[:, PACE] / scale) ** 2 / 3, episodes), changes)
        # These variances are allowed on top of chance, the second as a share of the trait's square.
        self._slack, self._share = np.full_like(old.value, 0.08**2), np.zeros_like(old.value)
        self._slack[:, LEVEL] = scale**2 * (0.1**2 + 1 / looks)
        self._share[:, SPREAD], self._share[:, PACE] = 0.15**2 + 1 / looks, 0.2**2 + 4 / changes
        self._slack[:, [SPREAD, PACE]] = self._share[:, [SPREAD, PACE]] * np.outer(scale, [0.02, 0.002]) ** 2

    def __call__(self, was: np.ndarray, now: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        units = np.where([0, 1, 1, 0, 0, 0], np.abs(factors)[..., None], 1.0)
        units[..., LEVEL] = factors
        old, new = self.old.value[was], self.new.value[now] / units
        chance = self.old.variance[was] + self.new.variance[now] / units**2
        gaps = np.abs(old - new) / np.sqrt(chance + self._slack[was] + self._share[was] * np.maximum(old, new) ** 2 / 4)
        return (EDIT * np.log1p(np.maximum(gaps - CHANCE, 0)) + TIE_BREAK * np.minimum(gaps, CHANCE)).sum(axis=-1)

    def units(self, origins: Origins) -> dict[int, float]:
        """Returns the factors that the sizes of the columns' steps suggest, by new column."""
        before, after = self.old.value[:, PACE], self.new.value[:, PACE]
        ratios = {now: after[now] / before[was] for now, was in enumerate(origins) if was is not None and before[was]}
        return {
            now: float(f"{each:.2g}") for now, each in ratios.items() if each and max(each, 1 / each) > LEAST_FACTOR
        }


class PairCosts:
    """Goes by the range that the source has ever seen, which holds whoever plays, and by the traits if it has them."""

    def __init__(self, source: Normaliser, rows: np.ndarray, unlikeness: Unlikeness | None) -> None:
        """`rows` hold one frame of the new sensor each."""
        newest = np.arange(source.sensor.columns)[-source.sensor.width :]
        self._is_known = len(rows) > 0 and bool((source.statistics.count >= FEWEST_IN_SOURCE).any())
        self._fractional, self._constant = (each.cpu().numpy()[newest] for each in (source.fractional, source.constant))
        self._mean, self.unlikeness = source.statistics.moments()[0][newest], unlikeness
        self._low, self._high = usual_range(source, newest)
        if self._is_known:
            self._ends = np.quantile(rows, [0, STRANGE_SHARE, 1 - STRANGE_SHARE, 1], axis=0)
            self._has_fractions = (rows % 1 != 0).mean(axis=0) > STRANGE_SHARE

    def __call__(self, was: np.ndarray, now: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """The new columns' values are `factors` times the old ones'."""
        if not self._is_known:
            return np.zeros(np.broadcast(was, now).shape)
        least, low, high, most = np.sort(self._ends[:, now] / factors, axis=0)
        is_strange = (low < self._low[was]) | (high > self._high[was])
        costs = REPLACED * (is_strange | self._has_fractions[now] & (self._fractional[was] == 0))
        if self.unlikeness:
            costs = np.minimum(costs + self.unlikeness(was, now, factors), REPLACED)
        # A column that never varied may come alive, or be set to something else.
        has_changed = (least != most) | (np.abs(least - self._mean[was]) > 1e-5 * (1 + np.abs(least)))
        return np.where(self._constant[was], EDIT / 2 * has_changed, costs)
