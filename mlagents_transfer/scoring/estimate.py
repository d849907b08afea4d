"""An estimate with its standard error, and a significance test on it."""

import math
from dataclasses import dataclass
from enum import Enum

SURE = 2.9  # the significance threshold in standard errors, which is a one-sided p of about 1/500


class Answer(Enum):
    BETTER = "better"
    WORSE = "worse"
    UNKNOWN = "not known yet"


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float = 0.0  # standard error, inflated for small samples according to Student's t

    @staticmethod
    def of(value: float, error: float, samples: float) -> "Estimate":
        if samples < 2:
            return Estimate(value, math.inf)
        spare = samples - 1  # degrees of freedom, for the Cornish-Fisher expansion of the t quantile below
        widening = 1 + (SURE**2 + 1) / (4 * spare) + (5 * SURE**4 + 16 * SURE**2 + 3) / (96 * spare**2)
        return Estimate(value, error * widening)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    def __truediv__(self, divisor: float) -> "Estimate":
        divisor = max(divisor, 1e-9)
        return Estimate(self.value / divisor, self.error / divisor)

    def against(self, bar: float = 0.0) -> Answer:
        if abs(self.value - bar) <= SURE * self.error:
            return Answer.UNKNOWN
        return Answer.BETTER if self.value > bar else Answer.WORSE

    def side_of(self, bar: float, tolerance: float) -> Answer:
        """Answers sooner than `against`, since it may err where the truth is within `tolerance` of the bar."""
        side, beyond = (Answer.BETTER, bar - tolerance) if self.value >= bar else (Answer.WORSE, bar + tolerance)
        return side if self.against(beyond) == side else Answer.UNKNOWN
