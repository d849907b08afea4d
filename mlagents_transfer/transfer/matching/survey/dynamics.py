"""How much of the changed game's motion the source's play explains under a map. That holds whoever plays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlagents_transfer.transfer.matching.survey.recording import Play

MOST_COLUMNS = 256  # of all sensors together. The further ones of each are left out.
MOST_PRODUCTS = 400  # of a column and an action
RIDGE = 0.05
LEAST_ERROR = 0.25  # as a share of a change's variance
SURPRISE = 2.0  # times the error in the source's own play
WEIGHT = 4.0  # the cost that a map saves where it makes one such error e times smaller


class Link(NamedTuple):
    """An old column or action, the new one that it has become, and whether that has its sign."""

    was: int
    now: int
    sign: int


class Links(NamedTuple):
    columns: Mapping[tuple[int, int], Sequence[Link]]  # by old and new sensor
    actions: Sequence[Link]


class _Covariances:
    """Between the values, the actions, their products, and the signs and sizes of the values' changes."""

    def __init__(self, plays: Sequence[Play], widest: int, has_products: bool) -> None:
        def columns(play: Play, rows: np.ndarray) -> np.ndarray:
            return np.hstack([each[rows, :widest] for each in play.values])

        before, after = (np.vstack([columns(play, play.steps + lag) for play in plays]) for lag in (0, 1))
        values, actions = _standard(before), _standard(np.vstack([play.actions[play.steps] for play in plays]))
        size = np.sqrt(np.abs(after - before))  # so that a rare jump does not drown all steps
        # What a value says of its own change would make any two noisy values look like one.
        rests = [each - values * (each * values).mean(axis=0) for each in (np.sign(after - before) * size, size)]
        changes, self.paces = [*map(_standard, rests)], rests[0].var(axis=0)
        # An action may move one value by another, as driving does by a heading.
        products = [values * action[:, None] for action in actions.T] if has_products else []
        features = np.hstack([*changes, values, *products, actions]).astype(np.float32)
        self.matrix = features.T @ features / len(features)
        self._columns, self._actions = values.shape[1], actions.shape[1]
        self._has_products = has_products

    def among(
        self, columns: np.ndarray, signs: np.ndarray, actions: np.ndarray, action_signs: np.ndarray
    ) -> np.ndarray:
        """The changes' signs come first, then their sizes, and then all that may cause them."""
        blocks, block_signs = np.arange(3), [signs, np.ones_like(signs), signs]
        if self._has_products:
            blocks, block_signs = np.append(blocks, 3 + actions), [*block_signs, np.outer(action_signs, signs).ravel()]
        places = np.append(blocks[:, None] * self._columns + columns, len(self.matrix) - self._actions + actions)
        turned = np.concatenate([*block_signs, action_signs], dtype=np.float32)
        return self.matrix[places][:, places] * turned * turned[:, None]


class Dynamics:
    """Linear models learn from the source's play how each value changes: once from the values and the actions, and once
    from the other values' changes. Under a wrong map, they predict today's play worse."""

    def __init__(self, saved: Sequence[Play], today: Play) -> None:
        plays = saved[0], today
        self._widest = MOST_COLUMNS // max(len(play.values) for play in plays)
        self._firsts = [
            np.cumsum([0, *(min(each.shape[1], self._widest) for each in play.values)]).tolist() for play in plays
        ]
        products = max(firsts[-1] * play.actions.shape[1] for firsts, play in zip(self._firsts, plays))
        self._old, self._new = (
            _Covariances(each, self._widest, products <= MOST_PRODUCTS) for each in (saved, [today])
        )
        self._fitted: dict[tuple[bytes, bytes], tuple[np.ndarray, np.ndarray]] = {}

    def gain(self, links: Links) -> float:
        """Returns the cost that a map saves."""
        return -WEIGHT * float(np.log1p(-(1 - LEAST_ERROR) * self._explained(links)[1]).sum())

    def is_broken(self, links: Links) -> bool:
        """Whether a value's change is predicted far worse than in the source's play."""
        was, now, _ = self._columns(links)
        before, after = (1 - each[: len(was)] for each in self._explained(links))
        after *= self._old.paces[was] > 0  # What never varied may have come alive.
        return bool((after * self._new.paces[now] > SURPRISE * (before + LEAST_ERROR) * self._old.paces[was]).any())

    def _columns(self, links: Links) -> np.ndarray:
        """Numbers them across all sensors."""
        return _table(
            Link(self._firsts[0][old] + was, self._firsts[1][new] + now, sign)
            for (old, new), own in links.columns.items()
            for was, now, sign in own
            if max(was, now) < self._widest
        )

    def _explained(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """Returns the share of each change that the models explain, in the source's play and in today's."""
        (was, now, signs), (old_actions, new_actions, action_signs) = self._columns(links), _table(links.actions)
        if (key := (was.tobytes(), old_actions.tobytes())) not in self._fitted:
            old = self._old.among(was, np.ones_like(was), old_actions, np.ones_like(old_actions))
            self._fitted[key] = (weights := _weights(old, len(was))), _explained_by(weights, old)
        weights, before = self._fitted[key]
        return before, _explained_by(weights, self._new.among(now, signs, new_actions, action_signs))


def _table(links: Iterable[Link]) -> np.ndarray:
    return np.array(sorted(links), int).reshape(-1, 3).T


def _explained_by(weights: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Goes by the correlation, so that another pace of the game, or a calmer player, counts for nothing."""
    products, predictions = covariances @ weights, np.arange(weights.shape[1])
    shared = products[predictions % max(2 * len(predictions) // 3, 1), predictions]
    return np.maximum(shared, 0) ** 2 / ((weights * products).sum(axis=0) + 1e-6)


def _weights(covariances: np.ndarray, columns: int) -> np.ndarray:
    """[features, predictions], of the changes' signs and sizes from their causes, and of each sign from the others."""
    weights = np.zeros((len(covariances), 3 * columns), np.float32)
    ridged = covariances + RIDGE * np.eye(len(covariances))
    signs, changes, causes = slice(columns), slice(2 * columns), slice(2 * columns, None)
    weights[causes, changes] = np.linalg.solve(ridged[causes, causes], covariances[causes, changes])
    precision = np.linalg.inv(ridged[signs, signs])
    weights[signs, 2 * columns :] = np.eye(columns) - precision / precision.diagonal()
    return weights


def _standard(rows: np.ndarray) -> np.ndarray:
    spread = rows.std(axis=0, dtype=float)
    return (rows - rows.mean(axis=0, dtype=float)) / np.where(spread > 1e-6 * np.abs(rows).max(axis=0), spread, np.inf)
