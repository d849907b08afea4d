"""Checks that a sensor keeps the source's dynamics. Unlike its statistics, these do not depend on who plays."""

from collections.abc import Sequence

import numpy as np

from mlagents_transfer.transfer.matching.survey.column_statistics import MOST_STEERING_ACTIONS
from mlagents_transfer.transfer.matching.survey.recording import Play

Motion = tuple[Play, np.ndarray, np.ndarray]  # with the sensor's columns and the actions of each of its rows

SURPRISE = 2.0  # times the source's own error
LEAST_ERROR = 0.1  # of a column's usual step, or of its spread
MOST_PRODUCTS = 300  # of a column and an action
MOST_COLUMNS = 300  # in one model. A longer vector gets one for each stretch of neighbours.


def moves_otherwise(olds: Sequence[Motion], new: Motion) -> bool:
    """Linear models predict each column's next step, and each column from the others. A changed value breaks them."""
    width = new[1].shape[1]
    for columns in (slice(first, first + MOST_COLUMNS) for first in range(0, width, MOST_COLUMNS)):
        *before, after = ((play, values[:, columns], actions) for play, values, actions in (*olds, new))
        if _surprises(before, after):
            return True
    return False


def _surprises(olds: Sequence[Motion], new: Motion) -> bool:
    olds = [old for old in olds if len(old[0].steps)]
    plays = [_causes_and_changes(*old) for old in olds]
    causes, changes = map(np.concatenate, zip(*plays))
    centre, scale = causes.mean(axis=0), causes.std(axis=0)
    scale[scale == 0] = np.inf  # what never varied may have come alive

    def inputs(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([(rows - centre) / scale, np.ones(len(rows))])

    known = inputs(causes)
    weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ changes)
    width = changes.shape[1]  # The columns themselves are the first causes.
    precision = np.linalg.inv(known[:, :width].T @ known[:, :width] + np.eye(width))

    def error(rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        misses = steps - inputs(rows) @ weights, inputs(rows)[:, :width] @ precision / precision.diagonal()
        return np.quantile(np.abs(misses), 0.75, axis=1)

    # The new play holds only the starts of long episodes, and those can be harder to predict than the rest.
    starts = [play.ages[play.steps] < new[0].ages.max() for play, _, _ in olds]
    plays += [(rows[early], steps[early]) for (rows, steps), early in zip(plays, starts)]
    usual = np.max([error(*play) for play in plays], axis=0) + LEAST_ERROR * np.stack(
        [changes.std(axis=0), np.ones(width)]
    )
    return bool(((error(*_causes_and_changes(*new)) > SURPRISE * usual) & changes.any(axis=0)).any())


def _causes_and_changes(play: Play, values: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = play.steps
    now, taken = values[steps], actions[steps]
    steering = taken[:, : min(MOST_STEERING_ACTIONS, MOST_PRODUCTS // now.shape[1])]
    return np.hstack([now, taken, *(now * action[:, None] for action in steering.T)]), values[steps + 1] - now
