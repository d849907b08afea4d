"""`cost_limit`: a safety critic for each cost, and a Lagrange multiplier under PI control (Stooke et al., 2020)."""

import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.outliers import unknown_column
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring.play import RATE_HORIZON
from mlagents_transfer.scoring.score import Basis, Score
from mlagents_transfer.spec import COST_PREFIX, Actions
from mlagents_transfer.training.shaping.ledger import Ledger
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import Signal, SignalSetup
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

AIM = 0.85  # of the limit. The cost wavers around what is aimed at, and should mostly be below the limit.
# With a multiplier of 1, an episode's cost weighs as much as all its rewards. The policy itself sums up the
# multiplier's error, so without the proportional term the cost would swing for ever. With a larger one, the
# price follows the luck of single episodes.
PROPORTIONAL, INTEGRAL = 0.3, 0.1
READINGS = 12  # A limit counts as met by the mean of so many totals, or else the best model would be a lucky one.
ALLOWANCE_RATE = 0.25  # the share of the way that it moves at each tuning


def limits_of(value: Any, sensors: Sequence[str]) -> dict[str, float]:
    """Returns the limits by their sensors' names. A lone number is the limit of each."""
    if not sensors:
        raise Refusal(
            f"The config has a cost_limit, but the agent has no sensor whose name starts with {COST_PREFIX}. Add a "
            "Cost Sensor component to it, and call its AddCost. Or remove cost_limit."
        )
    if not isinstance(value, Mapping):
        return dict.fromkeys(sensors, value)
    by_name, limits = {name.removeprefix(COST_PREFIX): name for name in sensors}, {}
    for typed, limit in value.items():
        if (name := typed.removeprefix(COST_PREFIX)) not in by_name:
            raise Refusal(
                f"cost_limit names '{typed}', which is no cost of the agent.{did_you_mean(name, by_name)} Its Cost "
                f"Sensors are called: {', '.join(by_name)}."
            )
        limits[by_name[name]] = limit
    return limits


class SafetyCritic(Signal):
    """Its reward is a step's share of the limit less the step's cost, so the lower of SAC's twins is the cautious one.

    With the cost alone, a high price would make every step a loss, and the agent would learn to fail at once. With the
    share, an episode that keeps the limit earns nothing by ending sooner.
    """

    is_charted = False

    def __init__(self, setup: SignalSetup, sensor: str, limit: float) -> None:
        super().__init__(setup, f"cost_{zlib.crc32(sensor.encode()):x}", setup.gamma)
        self.name, self.sensor, self.limit = f"Cost {sensor.removeprefix(COST_PREFIX)}", sensor, limit
        self.largest = 0.0  # of one step's costs. The critic learns in this unit.
        self.price = self._integral = 0.0  # the multiplier, in reward for each unit of cost
        self.allowance = 0.0  # one step's share of the limit

    def rewards(self, batch: Batch) -> Tensor:
        return (self.allowance - batch.extras[self.sensor]) / (self.largest or 1.0)

    def weights(self, batch: Batch) -> Tensor:
        return torch.full_like(batch.mask, self.price * self.largest)

    def tune(self, cost: Score, rewards: float, steps: float, rounds: float) -> None:
        """`rewards` is the sum of the sizes of an episode's rewards, and `steps` is its length."""
        aim = AIM * self.limit
        share = min(aim / steps, self.largest)
        self.allowance += (ALLOWANCE_RATE if self.allowance else 1) * (share - self.allowance)
        if rounds and self.largest and (cost.is_whole or cost.value > aim):
            size = max(cost.value, aim, self.largest)
            excess = (cost.value - aim) / size * rewards / size
            self._integral = max(self._integral + INTEGRAL * rounds * excess, 0.0)
            self.price = max(self._integral + PROPORTIONAL * excess, 0.0)

    @property
    def multiplier(self) -> Tensor:
        return torch.tensor([self.price, self._integral, self.largest], dtype=torch.float64, device="cpu")

    @multiplier.setter
    def multiplier(self, saved: Tensor) -> None:
        self.price, self._integral, self.largest = saved.tolist()


class _Cost:
    """What one cost sensor has reported of the policy's newest play."""

    def __init__(self, sensor: str, is_endless: bool) -> None:
        self._sensor, self._amounts, self._gaps = sensor, Ledger(is_endless), Ledger(is_endless)
        self._readings = deque[tuple[float, bool]](maxlen=READINGS)

    def note(self, chunk: Chunk, agents: int) -> None:
        self._amounts.note(chunk, chunk.steps[self._sensor], agents)
        self._gaps.note(chunk, chunk.steps.get(unknown_column(self._sensor), np.zeros(len(chunk))), agents)

    def read(self) -> tuple[Score, Score | None]:
        """Returns the newest total, and the mean of the newest, which is None if any step's cost was not known."""
        newest, gaps = self._amounts.total(), self._gaps.total()
        assert newest is not None and gaps is not None
        if not newest.is_whole:
            return newest, None if gaps.value else newest
        self._readings.append((newest.value, gaps.value > 0))
        values, have_gaps = zip(*self._readings)
        return newest, None if any(have_gaps) else replace(newest, value=sum(values) / len(values))


class CostLimit(Shaper):
    key = "cost_limit"
    summary = "it learns to keep its costs within their limits"

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        sensors = setup.game_sensors.cost_names
        limits = {} if self.value is None else limits_of(self.value, sensors)
        self._critics = {name: SafetyCritic(setup, name, limit) for name, limit in limits.items()}
        is_endless = setup.settings.hyperparameters.endless_episodes
        self._costs = {name: _Cost(name, is_endless) for name in sensors}
        self._rewards, self._steps, self._strength = Ledger(is_endless), Ledger(is_endless), setup.strength
        self.signals, self.columns, self.is_met = [*self._critics.values()], [*limits], not limits

    @classmethod
    def applies(cls, setup: SignalSetup) -> bool:
        """A cost without a limit is still reported, which is how a user finds a limit to set."""
        return bool(setup.game_sensors.costs)

    @classmethod
    def check(cls, value: Any, game_sensors: GameSensors, actions: Actions) -> None:
        limits_of(value, game_sensors.cost_names)

    def observe(self, chunk: Chunk, agents: int) -> None:
        self._rewards.note(chunk, np.abs(chunk.steps["reward"]), agents)
        self._steps.note(chunk, np.ones(len(chunk)), agents)
        for cost in self._costs.values():
            cost.note(chunk, agents)
        for name, critic in self._critics.items():
            critic.largest = max(critic.largest, float(chunk.steps[name].max()))

    def tune(self, rounds: float) -> None:
        if (rewards := self._rewards.total()) is None or (steps := self._steps.total()) is None:
            return
        self.findings, self.is_met = [], True
        for name, each in self._costs.items():
            (newest, cost), critic = each.read(), self._critics.get(name)
            if critic is not None:
                critic.tune(newest, self._strength * rewards.value or 1.0, steps.value, rounds)
                self.curves[f"{name} Price"] = critic.price
            if cost is None:
                self.curves.pop(name, None)
            else:
                self.curves[name] = cost.value
            self.findings.append(_finding(name, cost, None if critic is None else critic.limit))
            self.is_met &= critic is None or (
                cost is not None and cost.is_whole and max(cost.value, newest.value) <= critic.limit
            )

    def state(self) -> dict[str, Tensor]:
        return {name: critic.multiplier for name, critic in self._critics.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name in self._critics.keys() & state.keys():
            self._critics[name].multiplier = state[name]


def _finding(sensor: str, cost: Score | None, limit: float | None) -> str:
    if cost is None:
        unknown = f"The cost '{sensor.removeprefix(COST_PREFIX)}' is not known, since some of its values are no number"
        return f"{unknown}." if limit is None else f"{unknown}, so its limit of {limit:g} does not count as met."
    spans = {Basis.RATE: f"in {RATE_HORIZON:,} decisions", Basis.STRETCH: "so far in episodes that are still running"}
    span = spans.get(cost.basis, "an episode")
    amount = f"In training, the cost '{sensor.removeprefix(COST_PREFIX)}' has been {figure(cost.value)} {span}"
    if limit is None:
        return f"{amount}, and it has no limit."
    return f"{amount}, which is {'over' if cost.value > limit else 'within'} its limit of {limit:g}."
