"""All that `align` knows of the source: its networks, its saved play as a standardised state, and how that moved."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.align.descriptors import fact_count, facts_of_play
from mlagents_transfer.transfer.align.dynamics import HORIZON, Dynamics
from mlagents_transfer.transfer.align.features import Features
from mlagents_transfer.transfer.align.linear import ridge
from mlagents_transfer.transfer.align.transitions import Transitions
from mlagents_transfer.transfer.distillation.teacher import GraphSource

FEWEST_OLD_STEPS = 200  # of random play
HELD_OUT_SHARE = 0.1  # of the probe, at its end
SKILLED_SHARE = 0.1  # of a value's variance in skilled play counts towards its unit
READER_BENDS = 384


class SourceModel:
    def __init__(self, source: GraphSource, probe: Rollout, recent: Rollout) -> None:
        self.source, self.plays = source, [probe, recent]
        spec = source.blueprint.spec
        plays = [play for play in self.plays if play.steps > 1]
        facts = [facts_of_play(spec.sensors, play) for play in plays]
        self._mean = facts[0].mean(dim=0)
        spread = (facts[0].var(dim=0) + SKILLED_SHARE * facts[-1].var(dim=0)).sqrt()
        self.live = spread > 1e-6 * torch.cat(facts).abs().amax(dim=0)
        self._spread = spread[self.live]
        self.probe, *others = (Transitions.of(play, self.state(each), spec.actions) for play, each in zip(plays, facts))
        early = torch.arange(len(self.probe)) < (1 - HELD_OUT_SHARE) * len(self.probe)
        self.held_out = replace(self.probe, stepped=self.probe.stepped * ~early)
        self._all = Transitions.joined([replace(self.probe, stepped=self.probe.stepped * early), *others])
        self.dynamics = Dynamics(self._all)
        self._readers: dict[int, tuple[Features, Tensor, Tensor]] = {}

    def state(self, facts: Tensor) -> Tensor:
        return (facts - self._mean)[:, self.live] / self._spread

    def learn(self) -> Iterator[float]:
        yield from self.dynamics.fit()
        for index, sensor in enumerate(self.source.blueprint.spec.sensors):
            if sensor.kind != "vector":
                self._readers[index] = self._reader(index)
                yield 20.0

    @torch.no_grad()
    def model_error(self) -> float:
        """On held-out play, by the measure of `foresight`, but with absolute errors: respawns would swamp squares."""
        play = self.held_out
        rows = play.chains(play.steps, HORIZON)
        real, foreseen = play.facts[rows], [play.facts[rows[0]]]
        for row in rows[:-1]:
            change = self.dynamics(foreseen[-1], play.action[row])[0]
            foreseen.append(foreseen[-1] + change * play.stepped[row, None])
        return ((torch.stack(foreseen) - real).abs().sum() / ((real - real[0]).abs().sum() + 1e-9)).item()

    @torch.no_grad()
    def features(self, state: Tensor, survivors: list[Tensor]) -> Tensor:
        """What the old sensors' front ends would give. `survivors` are their frames, with NaN for what is gone."""
        facts = self._mean.repeat(len(state), 1)
        facts[:, self.live] += state * self._spread
        fronts, outputs = self.source.encoder.fronts, []
        by_sensor = facts.split([fact_count(front.normaliser.sensor) for front in fronts], dim=1)
        for index, (front, guessed, frames) in enumerate(zip(fronts, by_sensor, survivors)):
            if index not in self._readers:
                outputs.append(front(torch.where(frames.isnan(), guessed, frames)))
            elif not frames.isnan().any():
                outputs.append(front(frames))
            else:
                features, weights, mean = self._readers[index]
                outputs.append(features(state) @ weights + mean)
        return torch.cat(outputs, dim=1)

    @torch.no_grad()
    def _reader(self, index: int) -> tuple[Features, Tensor, Tensor]:
        """A picture or a list cannot be rebuilt from its facts, so its front end's outputs are guessed instead."""
        front, plays = self.source.encoder.fronts[index], [play for play in self.plays if play.steps > 1]
        outputs = torch.cat([front(frames[index]) for play in plays for frames in play.all_observations()])
        features = Features(self._all.facts, READER_BENDS, 1.0)
        return features, ridge(features(self._all.facts), outputs, 1e-2), outputs.mean(dim=0)
