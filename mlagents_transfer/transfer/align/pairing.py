"""Pairs each value of the old state with the new descriptor whose statistics are closest, in any unit and sign."""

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
MOST_ACTIONS = 8  # whose effect on the correlations between values is compared
BOUND_SHARE = 0.02  # of a column's values at its very end show that end to be a bound
# The weights of a column's own statistics, and of those that relate it to the other columns.
SHAPE, STEP_SIZE, CONTEXT, RESPONSE = 1.0, 2.0, 0.3, 2.0
CORRELATION, CHANGE_CORRELATION, STEERED = 0.3, 1.0, 3.0


def find_pairing(old: Transitions, new: Transitions, dynamics: Dynamics) -> Generator[float, None, Tensor]:
    """Returns a descriptor's index for each old value. The number of descriptors is added where the sign is flipped."""
    contexts = context(old, dynamics), context(new, dynamics)
    white = whitening(torch.cat(contexts), 1e-2)
    was, now = (_ColumnStatistics(transitions, each @ white) for transitions, each in zip((old, new), contexts))
    alone = torch.cdist(torch.cat([now.alone(1), now.alone(-1)]), was.alone(1)).square()  # [2 * new, old]
    cost = alone
    for number in range(ROUNDS):
        hot, cold = TEMPERATURES
        same, flipped = _soft_pairs(cost, hot * (cold / hot) ** (number / ROUNDS)).chunk(2)
        # Each new column's correlations, with the other columns put in the order of the current soft pairing.
        correlations = (now.correlations @ (same - flipped)).transpose(0, 1).flatten(1)
        cost = (
            alone
            + torch.cdist(
                torch.cat([correlations, -correlations]), was.correlations.transpose(0, 1).flatten(1)
            ).square()
        )
        yield 0.5 + correlations.numel() * cost.shape[1] / 5e7
    return _soft_pairs(cost, TEMPERATURES[1]).argmax(dim=0)


def paired(pairing: Tensor, old: Transitions, new: Transitions) -> tuple[Tensor, Tensor]:
    """Returns the new descriptors as the old state, and which of its values have a bound that fixes their scale."""
    return _rescaled(torch.cat([new.descriptors, -new.descriptors], dim=1)[:, pairing], old.descriptors)


def neighbours(pairing: Tensor, descriptors: int, doubtful: list[int]) -> list[Tensor]:
    """The pairings in which one `doubtful` value is turned, or two have changed places, with any signs."""
    changes = [([value], [value], [descriptors]) for value in doubtful] + [
        ([first, second], [second, first], list(turns))
        for first, second in combinations(doubtful, 2)
        for turns in product((0, descriptors), repeat=2)
    ]
    return [
        pairing.index_put(
            (pairing.new_tensor(places),), (pairing[taken] + pairing.new_tensor(turns)) % (2 * descriptors)
        )
        for places, taken, turns in changes
    ]


class _ColumnStatistics:
    def __init__(self, transitions: Transitions, shared: Tensor) -> None:
        values, steps = _standard(transitions.descriptors), transitions.steps
        before, after = values[steps], values[transitions.following[steps]]
        changes, action = after - before, _standard(transitions.action[steps])
        size = changes.square().mean(dim=0).sqrt() + 1e-3
        self._sorted = values.sort(dim=0).values[torch.linspace(0, len(values) - 1, QUANTILES + 2).long()[1:-1]].T
        self._step_size = STEP_SIZE**0.5 * size[:, None]
        moved = responses(transitions.seen_as(values)) / size
        self._signed = torch.cat([CONTEXT**0.5 * covariance(shared, values), RESPONSE**0.5 * moved]).T
        correlations = [CORRELATION**0.5 * covariance(values), CHANGE_CORRELATION**0.5 * covariance(changes / size)]
        for column in action.T[:MOST_ACTIONS]:
            steered = (STEERED / min(action.shape[1], MOST_ACTIONS)) ** 0.5 * covariance(
                changes / size * column[:, None], before
            )
            correlations += [steered, steered.T]
        self.correlations = torch.stack(correlations)

    def alone(self, sign: int) -> Tensor:
        """[columns, traits]: what tells a column apart without regard to the others."""
        shape = self._sorted if sign > 0 else -self._sorted.flip(1)
        return torch.cat([shape * (SHAPE / QUANTILES) ** 0.5, self._step_size, sign * self._signed], dim=1)


def _soft_pairs(cost: Tensor, temperature: float) -> Tensor:
    """Sinkhorn normalisation: each old column's shares sum to 1, and each new column's to at most 1."""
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
