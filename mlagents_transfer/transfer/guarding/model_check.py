"""Checks whether the source's world model still predicts the changed game's dynamics."""

import copy

import numpy as np

from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring.model_error import WorldModel
from mlagents_transfer.transfer.saved_play import SavedPlay

HORIZON, MOST_CHAINS = 3, 512
ERROR_GROWTH, ERROR_MARGIN = 1.5, 0.15
FEWEST_CHAINS = 75


class ModelCheck:
    """Uses a snapshot of the loaded world model, because training goes on changing the original."""

    def __init__(self, source: Graph, saved: SavedPlay, loaded: Graph) -> None:
        self._model = copy.deepcopy(WorldModel(loaded))
        self._old_error = _error(WorldModel(source), saved.probe)

    def surprise(self, probe: Rollout) -> str | None:
        """Goes by random play, since the error on a policy's own play depends on how well that plays."""
        was, now = self._old_error, _error(self._model, probe)
        if was is None or now is None or now <= ERROR_GROWTH * was + ERROR_MARGIN:
            return None
        return f"the game does not move as the old model expects (error {now:.2f}, was {was:.2f})"


def _error(model: WorldModel, play: Rollout) -> float | None:
    starts = rows = np.arange(play.rows)
    for _ in range(HORIZON):
        goes_on = play["next"][rows] != NO_ROW
        starts, rows = starts[goes_on], play["next"][rows[goes_on]]
    if len(starts) < FEWEST_CHAINS:
        return None
    miss, still = model.misses(play.batch(starts[:: 1 + len(starts) // MOST_CHAINS], HORIZON))
    return float(miss / still) if still > 0 else None
