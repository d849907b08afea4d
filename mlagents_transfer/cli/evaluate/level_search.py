"""Finds how clumsy a model must be to keep a given share of its skill, in few episodes."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from mlagents_transfer.scoring.estimate import Answer, Estimate

# Each is a number of plays. With a third of those of both ends, a level has at most 20, which is 1,000 episodes.
END_PLAYS, SEARCH_PLAYS, CHECK_PLAYS = 9, 11, 3
END_ERROR, CHECK_ERROR, NEAR = 0.015, 0.03, 0.06  # as shares of the gain

Play = Callable[[float | None], Sequence[float]]  # takes a clumsiness, or None for random play, and gives the scores


def _mean(scores: Sequence[float]) -> Estimate:
    return Estimate(
        float(np.mean(scores)), float(np.std(scores, ddof=1)) / len(scores) ** 0.5 if len(scores) > 1 else math.inf
    )


class Search:
    """The score falls as the clumsiness rises. So every play tells about that one curve, whichever level it was for."""

    def __init__(self, play: Play) -> None:
        self._play = play
        self._skilled, self._random = list(play(0.0)), list(play(None))
        for _ in range(2 * END_PLAYS - 2):
            if max(self.skilled.error, self.random.error) > END_ERROR * self.gain:
                is_skilled = self.skilled.error > self.random.error
                (self._skilled if is_skilled else self._random).extend(play(0.0 if is_skilled else None))
        self._tried: list[tuple[float, list[float]]] = []

    @property
    def skilled(self) -> Estimate:
        return _mean(self._skilled)

    @property
    def random(self) -> Estimate:
        return _mean(self._random)

    @property
    def gain(self) -> float:
        return self.skilled.value - self.random.value

    @property
    def has_skill(self) -> bool:
        return self.gain > 3 * (self.skilled - self.random).error

    def share(self, scores: Sequence[float]) -> Estimate:
        return (_mean(scores) - Estimate(self.random.value)) / self.gain

    def find(self, wanted: float) -> float:
        for _ in range(SEARCH_PLAYS):
            # With the margin, it closes in on a cliff in the score as surely as a bisection does.
            clumsiness = self._interpolated(wanted, margin=0.25)
            self._tried.append((clumsiness, scores := list(self._play(clumsiness))))
            if abs((share := self.share(scores)).value - wanted) + 2 * share.error <= NEAR:
                return clumsiness
        return self._interpolated(wanted, margin=0.0)

    def check(self, clumsiness: float) -> list[float]:
        """Returns scores that the search has not seen, and so has not picked for their luck."""
        scores = list(self._play(clumsiness))
        for _ in range(CHECK_PLAYS - 1):
            scores += self._play(clumsiness) if self.share(scores).error > CHECK_ERROR else ()
        return scores

    def _interpolated(self, wanted: float, margin: float) -> float:
        """Pools neighbours whose order only luck can explain, as in centred isotonic regression (Oron, 2017)."""
        pools: list[list[tuple[float, list[float]]]] = []
        sides = [(place, self.share(scores).against(wanted)) for place, scores in self._tried]
        least = max((place for place, side in sides if side == Answer.BETTER), default=0.0)
        most = min((place for place, side in sides if side == Answer.WORSE), default=1.0)
        # Beyond a play that is clearly off, the curve may be flat, and would drag the pool's centre away.
        for point in sorted(each for each in self._tried if min(least, most) <= each[0] <= max(least, most)):
            pools.append([point])
            while len(pools) > 1 and self._centre(pools[-1])[1] >= self._centre(pools[-2])[1]:
                pools[-2:] = [pools[-2] + pools[-1]]
        curve = [(0.0, 1.0), *map(self._centre, pools), (1.0, 0.0)]
        (low, above), (high, below) = next(pair for pair in itertools.pairwise(curve) if pair[1][1] <= wanted)
        return low + (high - low) * float(np.clip((above - wanted) / max(above - below, 1e-9), margin, 1 - margin))

    def _centre(self, pool: list[tuple[float, list[float]]]) -> tuple[float, float]:
        places, scores = zip(*pool)
        return float(np.mean(places)), self.share(list(itertools.chain(*scores))).value
