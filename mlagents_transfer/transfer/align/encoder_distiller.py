"""Makes the agent's own networks do what the source does with a fitted state."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels, blind_errors, imitation_errors, imitation_loss
from mlagents_transfer.transfer.align.linear import covariance, inverse_root, solve
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.fitter import Fitter
from mlagents_transfer.transfer.matching.feeds import Feed

VECTOR_UPDATES, VECTOR_BATCH = 500, 128
PICTURE_UPDATES, PICTURE_BATCH = 700, 48
RATE, GENTLE_RATE = 3e-3, 1e-3  # for what starts from nothing, and for what least squares has brought near
REWEIGHINGS = 4


@dataclass(frozen=True)
class LabelledPlay:
    play: Rollout
    steps: np.ndarray
    old_features: Tensor
    labels: np.ndarray


class EncoderDistiller:
    def __init__(
        self,
        graph: Graph,
        source: Encoder,
        teacher: Teacher,
        parts: frozenset[str],
        loaded: frozenset[str],
        feeds: Sequence[Feed],
        length: int,
    ) -> None:
        """A loaded policy is left as it is: only the latent has to be right for it. `feeds` give what survives."""
        self._graph, self._source, self._teacher, self._length = graph, source, teacher, length
        self._parts = parts & ({"encoder"} if "policy" in loaded else {"encoder", "policy"})
        sensors = graph.blueprint.spec.sensors
        self._has_only_vectors = all(sensor.kind == "vector" for sensor in sensors)
        self._has_old_layers = "encoder" in loaded
        grafted = {index for feed in feeds if self._has_old_layers and feed.shape is None for index in feed.sensors}
        is_settled = [sensor.kind == "vector" or index in grafted for index, sensor in enumerate(sensors)]
        # The outputs of a front end with random weights hardly vary. Least squares would give them huge weights,
        # which the front end's first steps would then blow up.
        self._settled = _columns_of(graph.encoder, is_settled)
        self.needs_practice = not all(is_settled)  # it gets better with each round of play, and not just each fit
        self._is_first = True
        if graph.encoder.goal is not None:  # any value may turn out to hold the old goal
            graph.encoder.goal.reads.fill_(1)
        self._rng = np.random.default_rng(int(torch.randint(2**31, ())))

    @torch.no_grad()
    def label(self, play: Rollout, old_features: Iterable[Tensor]) -> LabelledPlay:
        features = torch.cat(list(old_features))
        labels = self._teacher.label_play(self._source.squash(self._source.layers(features)[0]), play)
        return LabelledPlay(play.snapshot(), np.flatnonzero(play["next"] != NO_ROW), features, labels)

    def distil(self, plays: Sequence[LabelledPlay]) -> Iterator[float]:
        """Yields the cost of each piece of its work."""
        graph, plays = self._graph, [labelled for labelled in plays if len(labelled.steps)]
        graph.refresh(steady=True)
        inputs = torch.cat([self._inputs(labelled) for labelled in plays])
        starts_near = self._has_old_layers and not self.needs_practice
        if starts_near or (self._has_old_layers and self._is_first):
            self._start_near(inputs, torch.cat([labelled.old_features for labelled in plays]))
        self._is_first = False
        yield 10.0
        white = _Whitened(graph.encoder, inputs)
        labels = np.concatenate([labelled.labels[labelled.steps] for labelled in plays])
        blind = blind_errors(Labels.cut(to_tensor(labels), graph.policy.actions))
        updates, batch = (VECTOR_UPDATES, VECTOR_BATCH) if self._has_only_vectors else (PICTURE_UPDATES, PICTURE_BATCH)
        rate, turns = GENTLE_RATE if starts_near else RATE, itertools.cycle(plays)

        def learn() -> None:
            labelled = next(turns)
            starts = self._rng.choice(labelled.steps, max(batch // self._length, 4))
            found = imitation_errors(graph, labelled.play.batch(starts, self._length, {"label": labelled.labels}))
            imitation_loss(found, blind, graph.policy.logits_are_advantages).backward()
            white.take_gradients()

        fitter = Fitter(graph, self._parts, {"white": white})
        for _ in fitter.updates(learn, {"encoder": rate, "white": rate, "policy": RATE}, updates):
            white.give_steps()
            yield 0.4 if self._has_only_vectors else 2.0
        fitter.finish()

    @torch.no_grad()
    def _inputs(self, labelled: LabelledPlay) -> Tensor:
        features = [self._graph.encoder.features(frames) for frames in labelled.play.all_observations()]
        return torch.cat(features)

    @torch.no_grad()
    def _start_near(self, inputs: Tensor, old_features: Tensor) -> None:
        """The source's own layers, behind the linear map that best gives its inputs: exact where the fit is linear."""
        encoder = self._graph.encoder
        encoder.take_deep_layers(self._source)
        settled = inputs[:, self._settled]
        mean = settled.mean(dim=0)
        spread = (settled - mean).square().mean(dim=0).sqrt().clamp(min=1e-6)
        rows = torch.cat([(settled - mean) / spread, torch.ones_like(inputs[:, :1])], dim=1).double()
        trust, penalty = torch.ones_like(rows[:, :1]), 1e-6 if self._has_only_vectors else 1e-2
        for _ in range(REWEIGHINGS):  # so that the few frames which no linear map fits do not bend it
            weighed = (rows * trust / trust.sum()).T
            solution = solve(weighed @ rows, weighed @ old_features.double(), penalty)
            trust = 1 / ((rows @ solution - old_features).norm(dim=1, keepdim=True) + 1e-2)
        weights = solution[:-1].float() / spread[:, None]
        for own, old in zip(encoder.input_layers, self._source.input_layers):
            own.weight.zero_()
            own.weight[:, self._settled] = old.weight @ weights.T
            own.bias.copy_(old(solution[-1].float() - mean @ weights))


def _columns_of(encoder: Encoder, chosen: Sequence[bool]) -> Tensor:
    """The inputs of `input_layers` that come from the chosen sensors."""
    flags = [flag for flag, front in zip(chosen, encoder.fronts) for _ in range(front.outputs)]
    return torch.tensor(flags).nonzero()[:, 0]


class _Whitened(nn.Module):
    """Takes the input layers' steps in whitened coordinates. A speed is a small difference between two stacked
    frames, and plain gradients would take ages to find it."""

    def __init__(self, encoder: Encoder, inputs: Tensor) -> None:
        super().__init__()
        self._layers = encoder.input_layers
        self._columns = _columns_of(encoder, [front.normaliser.sensor.kind == "vector" for front in encoder.fronts])
        values = inputs[:, self._columns]
        self._mean, spread = values.mean(dim=0), inputs.std(dim=0)[self._columns]
        scale = torch.where(spread > 1e-6, 1 / spread, 0.0)
        self._white = scale[:, None] * inverse_root(covariance(values * scale), 1e-3)
        self.steps = nn.ParameterList(torch.zeros(layer.out_features, len(self._columns)) for layer in self._layers)

    def take_gradients(self) -> None:
        for layer, step in zip(self._layers, self.steps):
            assert layer.weight.grad is not None and layer.bias.grad is not None
            step.grad = (layer.weight.grad[:, self._columns] - layer.bias.grad[:, None] * self._mean) @ self._white
            layer.weight.grad[:, self._columns] = 0

    @torch.no_grad()
    def give_steps(self) -> None:
        for layer, step in zip(self._layers, self.steps):
            change = step @ self._white.T
            layer.weight[:, self._columns] += change
            layer.bias.sub_(change @ self._mean)
            step.zero_()
