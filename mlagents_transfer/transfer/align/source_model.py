"""All that `align` knows of the source: its networks, its saved play as a standardised state, and how that moved."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.transfer.align.descriptors import describe_play, descriptor_count
from mlagents_transfer.transfer.align.dynamics import HORIZON, Dynamics
from mlagents_transfer.transfer.align.features import Features
from mlagents_transfer.transfer.align.linear import ridge
from mlagents_transfer.transfer.align.transitions import Transitions
from mlagents_transfer.transfer.distillation.teacher import GraphSource

FEWEST_OLD_STEPS = 200  # of random play
HELD_OUT_SHARE = 0.1  # of the probe, at its end
SKILLED_SHARE = 0.1  # of a value's variance in skilled play counts towards its unit
READER_FEATURES = 384


class SourceModel:
    def __init__(self, source: GraphSource, probe: Rollout, recent: Rollout) -> None:
        self.source, self.plays = source, [probe, recent]
        spec = source.blueprint.spec
        plays = [play for play in self.plays if play.steps > 1]
        descriptors = [describe_play(spec.sensors, play) for play in plays]
        self._mean = descriptors[0].mean(dim=0)
        spread = (descriptors[0].var(dim=0) + SKILLED_SHARE * descriptors[-1].var(dim=0)).sqrt()
        self.live = spread > 1e-6 * torch.cat(descriptors).abs().amax(dim=0)
        self._spread = spread[self.live]
        self.probe, *others = (
            Transitions.of(play, self.state(each), spec.actions) for play, each in zip(plays, descriptors)
        )
        early = torch.arange(len(self.probe)) < (1 - HELD_OUT_SHARE) * len(self.probe)
        self.held_out = replace(self.probe, stepped=self.probe.stepped * ~early)
        self._all = Transitions.joined([replace(self.probe, stepped=self.probe.stepped * early), *others])
        self.dynamics = Dynamics(self._all)
        self._readers: dict[int, tuple[Features, Tensor, Tensor]] = {}

    def state(self, descriptors: Tensor) -> Tensor:
        return (descriptors - self._mean)[:, self.live] / self._spread

    def learn(self) -> Iterator[float]:
        yield from self.dynamics.fit()
        for index, sensor in enumerate(self.source.blueprint.spec.sensors):
            if sensor.kind != "vector":
                self._readers[index] = self._reader(index)
                yield 20.0

    @torch.no_grad()
    def model_error(self) -> float:
        """As `ModelErrorTracker` measures it, on held-out play, but unsquared, since respawns would swamp squares."""
        play = self.held_out
        rows = play.chains(play.steps, HORIZON)
        real, predicted = play.descriptors[rows], [play.descriptors[rows[0]]]
        for row in rows[:-1]:
            change = self.dynamics(predicted[-1], play.action[row])[0]
            predicted.append(predicted[-1] + change * play.stepped[row, None])
        return ((torch.stack(predicted) - real).abs().sum() / ((real - real[0]).abs().sum() + 1e-9)).item()

    @torch.no_grad()
    def features(self, state: Tensor, survivors: list[Tensor]) -> Tensor:
        """What the old sensors' front ends would give. `survivors` are their frames, with NaN for what is gone."""
        descriptors = self._mean.repeat(len(state), 1)
        descriptors[:, self.live] += state * self._spread
        fronts, outputs = self.source.encoder.fronts, []
        by_sensor = descriptors.split([descriptor_count(front.normaliser.sensor) for front in fronts], dim=1)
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
        """A picture or a list cannot be rebuilt from its descriptors, so its front end's outputs are regressed."""
        front, plays = self.source.encoder.fronts[index], [play for play in self.plays if play.steps > 1]
        outputs = torch.cat([front(frames[index]) for play in plays for frames in play.all_observations()])
        features = Features(self._all.descriptors, READER_FEATURES, 1.0)
        return features, ridge(features(self._all.descriptors), outputs, 1e-2), outputs.mean(dim=0)
