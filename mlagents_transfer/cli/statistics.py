"""Averages and their intervals, after Agarwal et al., "Deep RL at the Edge of the Statistical Precipice" (2021)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlagents_transfer.scoring.score import CONFIDENCE

RESAMPLES = 2000
Statistic = Callable[[np.ndarray], np.ndarray]  # over the last axis


class Estimate(NamedTuple):
    value: float
    low: float | None  # None for a single sample
    high: float | None


def mean(samples: np.ndarray) -> np.ndarray:
    return samples.mean(axis=-1)


def interquartile_mean(samples: np.ndarray) -> np.ndarray:
    """Returns the mean without the top and bottom quarter (rounded down), which is robust to outlier seeds."""
    count = samples.shape[-1]
    return mean(np.sort(samples, axis=-1)[..., count // 4 : count - count // 4])


def estimate(
    samples: np.ndarray, statistic: Statistic = interquartile_mean, minus: np.ndarray | None = None
) -> Estimate:
    """Returns the statistic, less that of the independent sample `minus`, with a percentile bootstrap interval."""
    rng, sets = np.random.default_rng(0), [(1, samples), *([] if minus is None else [(-1, minus)])]
    value = float(sum(sign * statistic(each) for sign, each in sets))
    if any(len(each) < 2 for _, each in sets):
        return Estimate(value, None, None)
    resampled = sum(sign * statistic(rng.choice(each, (RESAMPLES, len(each)))) for sign, each in sets)
    return Estimate(value, *np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist())
