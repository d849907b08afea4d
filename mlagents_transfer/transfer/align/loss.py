"""The loss of a linear map from the new features to the old state, given the old dynamics and the new game's play."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mlagents_transfer.transfer.align.dynamics import HORIZON, Dynamics
from mlagents_transfer.transfer.align.linear import covariance, inverse_root, ridge, solve, whitening
from mlagents_transfer.transfer.align.statistics import FEWEST_EVENTS, context, events, responses
from mlagents_transfer.transfer.align.transitions import Transitions

CHAINS = 64
# Each term's weight at the start of a descent and at its end. The statistics lead to the right local minimum, but a
# short probe leaves them noisy, so the prediction error counts most at the end.
WEIGHTS = {
    "prediction": (0.3, 1.0),
    "volume": (0.1, 0.09),
    "outcome": (0.3, 0.3),
    "events": (0.6, 0.2),
    "spread": (0.5, 0.06),
    "context": (0.3, 0.04),
    "nonlinear": (0.5, 0.15),
}
# A robust loss: an error counts as its square up to the tolerance (a share of the usual change), and as this power of
# itself beyond. By the end of a descent, most steps are fitted exactly, and the jump of a respawn is ignored.
TOLERANCE, POWER = (0.3, 0.03), (1.0, 0.05)
STATE_FLOOR, VOLUME_FLOOR, EVENT_FLOOR = 0.05, 0.03, 0.01
RESPONSE_WEIGHT, START_PENALTY = 5.0, 0.03


class Maps(NamedTuple):
    """Several candidates, stacked."""

    weights: Tensor  # [maps, features, state]
    biases: Tensor  # [maps, 1, state]

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self.weights + self.biases

    def pick(self, which: Tensor | slice) -> "Maps":
        return Maps(self.weights[which], self.biases[which])

    @staticmethod
    def joined(*maps: "Maps") -> "Maps":
        return Maps(*map(torch.cat, zip(*maps)))


class AlignmentLoss:
    def __init__(
        self,
        dynamics: Dynamics,
        old: Transitions,
        probe: Transitions,
        own: Transitions | None,
        linear_count: int,
        known: tuple[Tensor, Tensor],
    ) -> None:
        """`old` and `probe` are random play, whose descriptors are the state and the features. `own` is any other play.

        `known` holds the values that survived, in `old` and in `probe`.
        """
        self._dynamics, self._linear_count = dynamics, linear_count
        self.play = probe if own is None else Transitions.joined([probe, own])
        self._steps = self.play.steps
        rows = old.chains(old.steps, HORIZON)
        moved = (old.descriptors[rows[1:]] - old.descriptors[rows[:1]]).square().mean(dim=1, keepdim=True).sqrt()
        self._usual = torch.maximum(moved, 0.5 * dynamics.usual_change)

        self._white = inverse_root(covariance(old.descriptors), STATE_FLOOR)
        self._old_mean, self._old_spread = old.descriptors.mean(dim=0), covariance(old.descriptors @ self._white)
        self._mean, self._spread = probe.descriptors.mean(dim=0), covariance(probe.descriptors)
        self._play_spread = covariance(self.play.descriptors)

        contexts = [
            torch.cat([context(transitions, dynamics), each], dim=1) for transitions, each in zip((old, probe), known)
        ]
        white = whitening(torch.cat(contexts), 1e-2)
        self._old_context, self._context = (each @ white for each in contexts)
        self._old_cross_covariance, self._cross_covariance = (
            covariance(self._old_context, old.descriptors),
            covariance(self._context, probe.descriptors),
        )
        self._old_responses, self._responses = responses(old), responses(probe)
        self._old, self._probe = old, probe
        self._event_kinds = [
            _EventStatistics(old.descriptors[was], probe.descriptors[now])
            for was, now in zip(events(old, dynamics), events(probe, dynamics))
            if len(was) >= FEWEST_EVENTS and len(now) >= FEWEST_EVENTS / 2
        ]
        self._at_events = [torch.stack(each) for each in zip(*(kind.parts for kind in self._event_kinds))]

    def first_guess(self) -> Maps:
        """The least-squares map that keeps the covariance with the context and the responses."""
        shared = self._context - self._context.mean(dim=0)
        state = shared @ ridge(self._old_context, self._old.descriptors, 0.02)
        features = shared @ ridge(self._context, self._probe.descriptors, 0.02)
        responding = RESPONSE_WEIGHT / self._dynamics.usual_change.mean() ** 2 * self._responses.T
        gram = covariance(features) + responding @ self._responses
        weights = solve(gram, covariance(features, state) + responding @ self._old_responses, START_PENALTY)
        return self.centred(weights[None])

    def centred(self, weights: Tensor) -> Maps:
        return Maps(weights, (self._old_mean - self._mean @ weights)[:, None])

    def __call__(self, maps: Maps, progress: float = 1.0, chains: int | None = CHAINS) -> Tensor:
        """Returns each map's loss on `chains` random sequences of steps, or on up to 1,000 evenly spaced ones."""
        terms = self.terms(maps, progress, chains)
        return sum(_between(*WEIGHTS[name], progress) * term for name, term in terms.items())  # type: ignore[return-value]

    def terms(self, maps: Maps, progress: float, chains: int | None) -> dict[str, Tensor]:
        size, steps = self._dynamics.size, self._steps
        starts = steps[:: 1 + len(steps) // 1000] if chains is None else steps[torch.randint(len(steps), (chains,))]
        prediction, outcome = self._unrolled(maps, starts, progress)
        white = maps.weights @ self._white
        spread = (white.mT @ self._spread @ white - self._old_spread).square().sum(dim=(1, 2))
        shift = ((maps(self._mean[None]) - self._old_mean) @ self._white).square().sum(dim=(1, 2))
        return {
            "prediction": prediction.mean(dim=1),
            # This makes the prediction term a likelihood. Without it, a map that holds still would predict best.
            "volume": (_volume(self._old_spread) - _volume(white.mT @ self._play_spread @ white)).relu() / size,
            "outcome": outcome,
            "events": self._events(maps) / size,
            "spread": (spread + 2 * shift) / size,
            "context": (self._cross_covariance @ white - self._old_cross_covariance @ self._white)
            .square()
            .sum(dim=(1, 2))
            / size,
            "nonlinear": maps.weights[:, self._linear_count :].square().sum(dim=(1, 2)) / size,
        }

    @torch.no_grad()
    def prediction_errors(self, maps: Maps) -> Tensor:
        """[maps, state]: each value's error against the dynamics model's multi-step prediction."""
        return self._unrolled(maps, self._steps[:: 1 + len(self._steps) // 1000], 1.0)[0]

    @torch.no_grad()
    def prediction_errors_of(self, old: Transitions) -> Tensor:
        """The same, for play with the true state."""
        rows = old.chains(old.steps, HORIZON)
        return self._judged(old.descriptors[rows][None], old, rows, 1.0)[0]

    def _unrolled(self, maps: Maps, starts: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        rows = self.play.chains(starts, HORIZON)
        return self._judged(
            maps(self.play.descriptors[rows.flatten()]).unflatten(1, rows.shape), self.play, rows, progress
        )

    def _judged(self, states: Tensor, play: Transitions, rows: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        drift, reward, done_logit = self._dynamics.drift(states, play, rows)
        share = play.stepped[rows[:-1]] / play.stepped[rows[:-1]].sum()
        tolerance, power = _between(*TOLERANCE, progress), _between(*POWER, progress)
        errors = (((drift / self._usual).square() + tolerance**2).log().mul(power / 2).exp() - tolerance**power) / power
        prediction = (errors * share[..., None]).sum(dim=(1, 2))
        real = self._dynamics.standardised(play.reward[rows[:-1]]), play.terminal[rows[:-1]]
        outcome = (reward - real[0]).square().div(3).log1p() + functional.softplus(done_logit) - real[1] * done_logit
        return prediction, (outcome * share).sum(dim=(1, 2))

    def _events(self, maps: Maps) -> Tensor:
        """At a reward or an ending, some values are in a narrow range. A mirror image misses it."""
        if not self._at_events:
            return maps.biases.new_zeros(len(maps.biases))
        white, old_mean, mean, spread, trust = self._at_events
        shift = ((maps(mean) - old_mean)[:, :, None] @ white).square()[:, :, 0]
        weights = maps.weights[:, None] @ white
        scatter = ((spread @ weights) * weights).sum(dim=2)
        return (shift.log1p() + ((1 + shift + scatter) / 2.5).log().relu()).sum(dim=2) @ trust


class _EventStatistics:
    """The old states and the new features at one kind of event."""

    def __init__(self, states: Tensor, features: Tensor) -> None:
        spread, doubt = covariance(states), states.shape[1] / (states.shape[1] + len(states))
        white = inverse_root(spread.lerp(spread.diag().diag(), doubt), EVENT_FLOOR)
        trust = states.new_tensor(1 / (1 + 20 / len(states) + 20 / len(features)))
        self.parts = white, states.mean(dim=0), features.mean(dim=0), covariance(features), trust


def _volume(spread: Tensor) -> Tensor:
    return torch.linalg.slogdet(spread + VOLUME_FLOOR * torch.eye(spread.shape[-1], device=spread.device))[1]


def _between(start: float, end: float, progress: float) -> float:
    return start * (end / start) ** progress
