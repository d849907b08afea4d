"""Fits a map from the new sensors to the old state, first on random play, then on the agent's own."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.transfer.align.descriptors import facts_of, facts_of_play
from mlagents_transfer.transfer.align.features import Features
from mlagents_transfer.transfer.align.linear import ridge
from mlagents_transfer.transfer.align.loss import AlignmentLoss, Maps
from mlagents_transfer.transfer.align.pairing import find_pairing, is_flag, neighbours, paired
from mlagents_transfer.transfer.align.search import Search
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.align.statistics import events
from mlagents_transfer.transfer.align.transitions import Transitions
from mlagents_transfer.transfer.evaluation.reward_units import prize_factor
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.feeds import Feed

BENDS, BEND_SIZE = 96, 0.3
STEPS_PER_VALUE, ENOUGH_EVENTS = 250, 40  # that a probe should hold
FEWEST_STEPS, MOST_STEPS = 1000, 3000
MOST_TWINS, MOST_DOUBTFUL, MOST_MENDS = 512, 8, 4
TWIN_GROWTH, TWIN_MARGIN = 1.4, 0.1  # on how far the source's own state strays from its course


@dataclass(frozen=True)
class Fit:
    features: Features
    maps: Maps  # the best first
    is_pairing: bool = False

    def __call__(self, facts: Tensor) -> Tensor:
        return self.maps.pick(slice(1))(self.features(facts))[0]


Fitting = Generator[float, None, Fit]  # yields the cost of each piece of its work


class Fitter:
    def __init__(
        self, old: SourceModel, spec: AgentSpec, feeds: Sequence[Feed], actions: ActionChanges, probe: Rollout
    ) -> None:
        """`feeds` give what survives of the source's sensors. The `probe` is still growing."""
        self.old, self.feeds, self._spec, self._actions, self._probe = old, feeds, spec, actions, probe
        blank = [torch.zeros(1, *sensor.shape) for sensor in spec.sensors]
        self._known = ~self._surviving_state(blank)[0].isnan()
        self.misfit: float | None = None  # of the last fit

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
        probe = self._track(self._probe)
        features = Features(probe.facts, BENDS, BEND_SIZE)
        search = self._search(features, probe)
        hints = search.misfit.first_guess()
        if max(probe.facts.shape[1], self.old.dynamics.size) <= MOST_TWINS:
            pairing = yield from find_pairing(self.old.probe, probe, self.old.dynamics)
            pairing = yield from mended(pairing, search.misfit, features, self.old.probe, probe)
            values, bounded = paired(pairing, self.old.probe, probe)
            hints = yield from search.rescale(_linear_map(features(probe.facts), features.straight, values), ~bounded)
            if trust_pairing and self._are_plausible(search, hints, values):
                return self._concluded(search, Fit(features, hints, is_pairing=True))
        return (yield from self.improve(Fit(features, (yield from search.from_scratch(hints))), None))

    def improve(self, fit: Fit, own: Rollout | None) -> Fitting:
        """With all the random play that there is by now."""
        search = self._search(fit.features, self._track(self._probe), None if own is None else self._track(own))
        maps = yield from search.polish(fit.maps if own is None else fit.maps.pick(slice(1)))
        return self._concluded(search, Fit(fit.features, maps))

    @torch.no_grad()
    def old_features(self, fit: Fit, play: Rollout) -> Iterator[Tensor]:
        """What the source's front ends would have given, a part of the play at a time."""
        for frames in play.all_observations():
            yield self.old.features(fit(facts_of(self._spec.sensors, frames)), self._survivors(frames))

    def _concluded(self, search: Search, fit: Fit) -> Fit:
        self.misfit = search.misfit.courses(fit.maps.pick(slice(1))).mean().item()
        return fit

    def _are_plausible(self, search: Search, twins: Maps, values: Tensor) -> bool:
        strays, usual = search.misfit.courses(twins).mean(), search.misfit.course_of(self.old.held_out).mean()
        # Flags, such as a ray's, jump about too much for their course to tell. But that each has found a flag does.
        flags = is_flag(values) & is_flag(self.old.probe.facts)
        return bool(strays < TWIN_GROWTH * usual + TWIN_MARGIN or flags.float().mean() > 0.5)

    def _search(self, features: Features, probe: Transitions, own: Transitions | None = None) -> Search:
        seen, own = (track and track.seen_as(features(track.facts)) for track in (probe, own))
        assert seen is not None
        known = torch.cat([self._surviving_state(frames) for frames in self._probe.all_observations()])
        known = known[: len(probe)].nan_to_num(0.0)
        shared = self.old.probe.facts[:, self._known], known[:, self._known]
        misfit = AlignmentLoss(self.old.dynamics, self.old.probe, seen, own, features.straight, shared)
        return Search(misfit, features.straight, _linear_map(seen.facts, features.straight, known), self._known)

    def _track(self, play: Rollout) -> Transitions:
        track = Transitions.of(play, facts_of_play(self._spec.sensors, play), self._spec.actions, self._actions)
        return replace(track, reward=track.reward / self.reward_factor)

    def _survivors(self, frames: list[Tensor]) -> list[Tensor]:
        arrays = [each.cpu().numpy() for each in frames]
        return [to_tensor(feed.read(arrays)) for feed in self.feeds]

    def _surviving_state(self, frames: list[Tensor]) -> Tensor:
        return self.old.state(facts_of(self.old.source.blueprint.spec.sensors, self._survivors(frames)))


def mended(
    pairing: Tensor, misfit: AlignmentLoss, features: Features, old: Transitions, probe: Transitions
) -> Generator[float, None, Tensor]:
    """Values with like habits, such as the ways to a goal and to a pit, are told apart by the model."""
    seen = features(probe.facts)

    def as_map(each: Tensor) -> Maps:
        return _linear_map(seen, features.straight, paired(each, old, probe)[0])

    for _ in range(MOST_MENDS):
        doubtful = misfit.courses(as_map(pairing))[0].argsort(descending=True)[:MOST_DOUBTFUL].tolist()
        candidates, misfits = [pairing, *neighbours(pairing, probe.facts.shape[1], doubtful)], []
        for each in candidates:
            misfits.append(misfit(as_map(each), chains=None).item())
            yield 1.0 + len(pairing) / 10
        best = candidates[int(np.argmin(misfits))]
        if best is pairing:
            break
        pairing = best
    return pairing


def _linear_map(seen: Tensor, straight: int, values: Tensor) -> Maps:
    weights = seen.new_zeros(seen.shape[1], values.shape[1])
    weights[:straight] = ridge(seen[:, :straight], values, 1e-6)
    return Maps(weights[None], (values.mean(dim=0) - seen.mean(dim=0) @ weights)[None, None])
