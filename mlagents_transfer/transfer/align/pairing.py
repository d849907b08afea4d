"""Pairs each of the old state's values with the new fact that behaves most like it, in any unit and with any sign."""

from collections.abc import Generator
from itertools import combinations, product

import torch
from torch import Tensor

from mlagents_transfer.transfer.align.dynamics import Dynamics
from mlagents_transfer.transfer.align.linear import covariance, whitening
from mlagents_transfer.transfer.align.statistics import context, responses
from mlagents_transfer.transfer.align.transitions import Transitions

QUANTILES = 64
ROUNDS, TEMPERATURES = 40, (0.3, 0.01)
MOST_ACTIONS = 8  # whose effect on the ties between values is compared
BOUND_SHARE = 0.02  # of a column's values at its very end show that end to be a bound
# How much each habit counts: a column's own, and those that tie it to the others.
SHAPE, RESTLESSNESS, CONTEXT, RESPONSE = 1.0, 2.0, 0.3, 2.0
TOGETHER, MOVING_TOGETHER, STEERED = 0.3, 1.0, 3.0


def find_pairing(old: Transitions, new: Transitions, dynamics: Dynamics) -> Generator[float, None, Tensor]:
    """A pairing: for each old value, the number of a new fact, plus the count of facts where its sign is turned."""
    contexts = context(old, dynamics), context(new, dynamics)
    white = whitening(torch.cat(contexts), 1e-2)
    was, now = (_ColumnStatistics(track, each @ white) for track, each in zip((old, new), contexts))
    alone = torch.cdist(torch.cat([now.alone(1), now.alone(-1)]), was.alone(1)).square()  # [2 * new, old]
    cost = alone
    for number in range(ROUNDS):
        hot, cold = TEMPERATURES
        same, flipped = _soft_pairs(cost, hot * (cold / hot) ** (number / ROUNDS)).chunk(2)
        # Each new column's ties, with the others named as the old ones that they seem to be.
        ties = (now.ties @ (same - flipped)).transpose(0, 1).flatten(1)
        cost = alone + torch.cdist(torch.cat([ties, -ties]), was.ties.transpose(0, 1).flatten(1)).square()
        yield 0.5 + ties.numel() * cost.shape[1] / 5e7
    return _soft_pairs(cost, TEMPERATURES[1]).argmax(dim=0)


def paired(pairing: Tensor, old: Transitions, new: Transitions) -> tuple[Tensor, Tensor]:
    """The new track's facts made into the old state, and which of its values have a bound that fixes their scale."""
    return _rescaled(torch.cat([new.facts, -new.facts], dim=1)[:, pairing], old.facts)


def neighbours(pairing: Tensor, facts: int, doubtful: list[int]) -> list[Tensor]:
    """The pairings in which one `doubtful` value is turned, or two have changed places, with any signs."""
    changes = [([value], [value], [facts]) for value in doubtful] + [
        ([first, second], [second, first], list(turns))
        for first, second in combinations(doubtful, 2)
        for turns in product((0, facts), repeat=2)
    ]
    return [
        pairing.index_put((pairing.new_tensor(places),), (pairing[taken] + pairing.new_tensor(turns)) % (2 * facts))
        for places, taken, turns in changes
    ]


class _ColumnStatistics:
    def __init__(self, track: Transitions, shared: Tensor) -> None:
        values, steps = _standard(track.facts), track.steps
        before, after = values[steps], values[track.following[steps]]
        changes, action = after - before, _standard(track.action[steps])
        size = changes.square().mean(dim=0).sqrt() + 1e-3
        self._sorted = values.sort(dim=0).values[torch.linspace(0, len(values) - 1, QUANTILES + 2).long()[1:-1]].T
        self._restless = RESTLESSNESS**0.5 * size[:, None]
        moved = responses(track.seen_as(values)) / size
        self._signed = torch.cat([CONTEXT**0.5 * covariance(shared, values), RESPONSE**0.5 * moved]).T
        ties = [TOGETHER**0.5 * covariance(values), MOVING_TOGETHER**0.5 * covariance(changes / size)]
        for column in action.T[:MOST_ACTIONS]:
            steered = (STEERED / min(action.shape[1], MOST_ACTIONS)) ** 0.5 * covariance(
                changes / size * column[:, None], before
            )
            ties += [steered, steered.T]
        self.ties = torch.stack(ties)

    def alone(self, sign: int) -> Tensor:
        """[columns, traits]: what tells a column apart without regard to the others."""
        shape = self._sorted if sign > 0 else -self._sorted.flip(1)
        return torch.cat([shape * (SHAPE / QUANTILES) ** 0.5, self._restless, sign * self._signed], dim=1)


def _soft_pairs(cost: Tensor, temperature: float) -> Tensor:
    """Each old column has one twin in all, and each new column at most one, as far as there are enough."""
    log_shares = -cost / temperature
    for _ in range(20):
        log_shares = log_shares.log_softmax(dim=0)
        log_shares -= torch.logaddexp(*log_shares.logsumexp(dim=1, keepdim=True).chunk(2)).relu().repeat(2, 1)
    return log_shares.softmax(dim=0)


def _rescaled(values: Tensor, old: Tensor) -> tuple[Tensor, Tensor]:
    """A rare flag's mean and spread are mostly chance, but its two ends are exact."""
    low, high = values.aminmax(dim=0)
    bounded = _has_bound(values) & _has_bound(old) & (high > low)
    by_ends = old.amin(dim=0).lerp(old.amax(dim=0), (values - low) / (high - low).clamp(min=1e-12))
    return torch.where(bounded, by_ends, old.mean(dim=0) + old.std(dim=0) * _standard(values)), bounded


def is_flag(values: Tensor) -> Tensor:
    low, high = values.aminmax(dim=0)
    return ((values == low) | (values == high)).all(dim=0)


def _has_bound(values: Tensor) -> Tensor:
    return torch.maximum(*((values == end).float().mean(dim=0) for end in values.aminmax(dim=0))) > BOUND_SHARE


def _standard(values: Tensor) -> Tensor:
    return (values - values.mean(dim=0)) / (values.std(dim=0) + 1e-6 * values.abs().amax(dim=0) + 1e-12)
