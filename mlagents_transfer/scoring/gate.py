"""Whether a model is as good as a baseline, by a sequential test on their episodes' scores (Wald, 1945)."""

import math
from collections.abc import Sequence

import numpy as np

from mlagents_transfer.scoring.estimate import Answer

ODDS = 50  # by which one answer must be likelier than the other. Known variances would need only 19 for 19 times in 20.


def gate(scores: Sequence[float], baseline: Sequence[float], tolerance: float) -> Answer:
    """Tells a model that equals the baseline (better) from one that scores less by `tolerance` (worse).

    Anything in between may get either answer.
    """
    sides = np.array(scores, float), np.array(baseline, float)
    if min(map(len, sides)) < 2:
        return Answer.UNKNOWN
    # One more episode at the far end of what has been seen stands in for rare failures that have not shown yet.
    span = np.ptp(np.concatenate(sides))
    variance = sum(each.var(ddof=1) / len(each) + (span / len(each)) ** 2 for each in sides)
    beyond_middle = sides[0].mean() - sides[1].mean() + tolerance / 2
    # The second term decides where the tolerance is small beside the gap, as for a baseline that scores about 0.
    evidence = max(abs(beyond_middle) * tolerance, beyond_middle**2 / 4)
    if evidence < math.log(ODDS) * variance:
        return Answer.UNKNOWN
    return Answer.BETTER if beyond_middle >= 0 else Answer.WORSE
