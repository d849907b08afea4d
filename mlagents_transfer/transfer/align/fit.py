"""Fits a map from the new sensors to the old state, first on random play, then on the agent's own."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.transfer.align.descriptors import describe, describe_play
from mlagents_transfer.transfer.align.features import Features
from mlagents_transfer.transfer.align.linear import ridge
from mlagents_transfer.transfer.align.loss import AlignmentLoss, Maps
from mlagents_transfer.transfer.align.pairing import find_pairing, is_flag, neighbours, paired
from mlagents_transfer.transfer.align.search import Search
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.align.statistics import events
from mlagents_transfer.transfer.align.transitions import Transitions
from mlagents_transfer.transfer.guarding.reward_units import prize_factor
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.feeds import Feed

RANDOM_FEATURES, RANDOM_SCALE = 96, 0.3
STEPS_PER_VALUE, ENOUGH_EVENTS = 250, 40  # that a probe should hold
FEWEST_STEPS, MOST_STEPS = 1000, 3000
MOST_PAIRED, MOST_DOUBTFUL, MOST_REFINEMENTS = 512, 8, 4
PAIRING_ERROR_GROWTH, PAIRING_ERROR_MARGIN = 1.4, 0.1  # allowed on the source's own prediction error


@dataclass(frozen=True)
class Fit:
    features: Features
    maps: Maps  # the best first
    is_pairing: bool = False

    def __call__(self, descriptors: Tensor) -> Tensor:
        return self.maps.pick(slice(1))(self.features(descriptors))[0]


Fitting = Generator[float, None, Fit]  # yields the cost of each piece of its work


class StateFitter:
    def __init__(
        self, old: SourceModel, spec: AgentSpec, feeds: Sequence[Feed], actions: ActionChanges, probe: Rollout
    ) -> None:
        """`feeds` give what survives of the source's sensors. The `probe` is still growing."""
        self.old, self.feeds, self._spec, self._actions, self._probe = old, feeds, spec, actions, probe
        blank = [torch.zeros(1, *sensor.shape) for sensor in spec.sensors]
        self._known = ~self._surviving_state(blank)[0].isnan()
        self.loss: float | None = None  # of the last fit

    @property
    def reward_factor(self) -> float:
        return prize_factor(self.old.plays[0].rewards, self._probe.rewards)

    def wanted_steps(self) -> int:
        """Of random play: more for a larger state, and where rewards and endings are rare."""
        old = self.old
        seen = sum(map(len, events(old.probe, old.dynamics)[:3]))
        for_events = ENOUGH_EVENTS * len(old.probe.steps) / max(seen, 1)
        return int(np.clip(max(STEPS_PER_VALUE * int((~self._known).sum()), for_events), FEWEST_STEPS, MOST_STEPS))

    def search(self, trust_pairing: bool) -> Fitting:
        """Where the old values are plainly among the new ones, no search could do better than to pair them."""
        probe = self._transitions(self._probe)
        features = Features(probe.descriptors, RANDOM_FEATURES, RANDOM_SCALE)
        search = self._search(features, probe)
        hints = search.loss.first_guess()
        if max(probe.descriptors.shape[1], self.old.dynamics.size) <= MOST_PAIRED:
            pairing = yield from find_pairing(self.old.probe, probe, self.old.dynamics)
            pairing = yield from refined(pairing, search.loss, features, self.old.probe, probe)
            values, bounded = paired(pairing, self.old.probe, probe)
            hints = yield from search.rescale(
                _linear_map(features(probe.descriptors), features.linear_count, values), ~bounded
            )
            if trust_pairing and not self._has_new_camera and self._are_plausible(search, hints, values):
                return self._concluded(search, Fit(features, hints, is_pairing=True))
        return (yield from self.improve(Fit(features, (yield from search.from_scratch(hints))), None))

    def improve(self, fit: Fit, own: Rollout | None) -> Fitting:
        """With all the random play that there is by now."""
        search = self._search(
            fit.features, self._transitions(self._probe), None if own is None else self._transitions(own)
        )
        maps = yield from search.polish(fit.maps if own is None else fit.maps.pick(slice(1)))
        return self._concluded(search, Fit(fit.features, maps))

    @torch.no_grad()
    def old_features(self, fit: Fit, play: Rollout) -> Iterator[Tensor]:
        """What the source's front ends would have given, a part of the play at a time."""
        for frames in play.all_observations():
            yield self.old.features(fit(describe(self._spec.sensors, frames)), self._survivors(frames))

    def _concluded(self, search: Search, fit: Fit) -> Fit:
        self.loss = search.loss.prediction_errors(fit.maps.pick(slice(1))).mean().item()
        return fit

    @property
    def _has_new_camera(self) -> bool:
        """A picture shows no old value as it was, but its descriptors may pass for those that are hard to predict."""
        specs = self.old.source.blueprint.spec, self._spec
        had, has = (any(sensor.kind == "camera" for sensor in spec.sensors) for spec in specs)
        return has and not had

    def _are_plausible(self, search: Search, pairing: Maps, values: Tensor) -> bool:
        errors, usual = (
            search.loss.prediction_errors(pairing).mean(),
            search.loss.prediction_errors_of(self.old.held_out).mean(),
        )
        # Flags, such as a ray's hits, are too hard to predict. It is evidence enough that each is paired with a flag.
        flags = is_flag(values) & is_flag(self.old.probe.descriptors)
        return bool(errors < PAIRING_ERROR_GROWTH * usual + PAIRING_ERROR_MARGIN or flags.float().mean() > 0.5)

    def _search(self, features: Features, probe: Transitions, own: Transitions | None = None) -> Search:
        seen, own = (
            transitions and transitions.seen_as(features(transitions.descriptors)) for transitions in (probe, own)
        )
        assert seen is not None
        known = torch.cat([self._surviving_state(frames) for frames in self._probe.all_observations()])
        known = known[: len(probe)].nan_to_num(0.0)
        shared = self.old.probe.descriptors[:, self._known], known[:, self._known]
        loss = AlignmentLoss(self.old.dynamics, self.old.probe, seen, own, features.linear_count, shared)
        return Search(
            loss, features.linear_count, _linear_map(seen.descriptors, features.linear_count, known), self._known
        )

    def _transitions(self, play: Rollout) -> Transitions:
        transitions = Transitions.of(play, describe_play(self._spec.sensors, play), self._spec.actions, self._actions)
        return replace(transitions, reward=transitions.reward / self.reward_factor)

    def _survivors(self, frames: list[Tensor]) -> list[Tensor]:
        arrays = [each.cpu().numpy() for each in frames]
        return [to_tensor(feed.read(arrays)) for feed in self.feeds]

    def _surviving_state(self, frames: list[Tensor]) -> Tensor:
        return self.old.state(describe(self.old.source.blueprint.spec.sensors, self._survivors(frames)))


def refined(
    pairing: Tensor, loss: AlignmentLoss, features: Features, old: Transitions, probe: Transitions
) -> Generator[float, None, Tensor]:
    """Uses the dynamics to tell apart values with like statistics, such as the offsets to a goal and to a pit."""
    seen = features(probe.descriptors)

    def as_map(each: Tensor) -> Maps:
        return _linear_map(seen, features.linear_count, paired(each, old, probe)[0])

    for _ in range(MOST_REFINEMENTS):
        doubtful = loss.prediction_errors(as_map(pairing))[0].argsort(descending=True)[:MOST_DOUBTFUL].tolist()
        candidates, losses = [pairing, *neighbours(pairing, probe.descriptors.shape[1], doubtful)], []
        for each in candidates:
            losses.append(loss(as_map(each), chains=None).item())
            yield 1.0 + len(pairing) / 10
        best = candidates[int(np.argmin(losses))]
        if best is pairing:
            break
        pairing = best
    return pairing


def _linear_map(seen: Tensor, linear_count: int, values: Tensor) -> Maps:
    weights = seen.new_zeros(seen.shape[1], values.shape[1])
    weights[:linear_count] = ridge(seen[:, :linear_count], values, 1e-6)
    return Maps(weights[None], (values.mean(dim=0) - seen.mean(dim=0) @ weights)[None, None])
