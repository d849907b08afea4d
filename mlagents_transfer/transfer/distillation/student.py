"""Fits the agent's own networks to a teacher, whether that reads its old sensors or what `align` has recovered."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.distillation.input_layers import WhitenedSteps, fit_input_layers, is_vector
from mlagents_transfer.transfer.fitter import Fitter, Lessons
from mlagents_transfer.transfer.planning.plan import Plan

VECTOR_UPDATES, VECTOR_BATCH = 500, 128
PICTURE_UPDATES, PICTURE_BATCH = 700, 48
RATE, GENTLE_RATE = 3e-3, 1e-3  # for what starts from nothing, and for what is near its teacher already
NEAR, COPY = 0.1, 0.01  # imitation errors


class Student(Fitter):
    def __init__(self, graph: Graph, plan: Plan, rng: np.random.Generator) -> None:
        """A loaded policy is left as it is, unless the encoder is frozen: only the latent has to be right for it."""
        self.has_only_vectors = all(sensor.kind == "vector" for sensor in graph.blueprint.spec.sensors)
        keeps_policy = "policy" in plan.loaded and "encoder" in plan.trainable
        parts = plan.trainable & ({"encoder"} if keeps_policy else {"encoder", "policy"})
        super().__init__(graph, parts, VECTOR_BATCH if self.has_only_vectors else PICTURE_BATCH, rng)
        self._is_grafted = "encoder" in plan.loaded
        self.has_studied = False
        self._whitened: WhitenedSteps | None = None

    def refresh(self) -> None:
        """Applies the normalisers' new statistics, without changing what it has learnt."""
        if "encoder" in self.parts:
            self.graph.refresh(steady=self.has_studied or self._is_grafted)

    def fits_layers_of(self, source: Blueprint) -> bool:
        return "encoder" in self.parts and not self.graph.blueprint.changes_since(source, "encoder")

    @torch.no_grad()
    def start_near(self, source: Encoder, inputs: Tensor, old_inputs: Tensor) -> None:
        """Takes the source's own layers, behind the linear map that best gives their inputs from the agent's.

        Where the new sensors hold the old values in any linear form, that is an exact copy.
        """
        encoder = self.graph.encoder
        encoder.take_deep_layers(source)
        for layer in () if self._is_grafted or self.has_studied else encoder.input_layers:
            layer.weight[:, is_vector(encoder)] = 0
        if encoder.goal is not None and source.goal is not None:  # Any value may turn out to hold the old goal.
            encoder.goal.reads.fill_(1)
        fit_input_layers(encoder, inputs, [layer(old_inputs) for layer in source.input_layers])

    def study(self, lessons: Sequence[Lessons]) -> Iterator[float]:
        """Yields the cost of each piece of its work."""
        learnt, held_out = [each.split()[0] for each in lessons], self.held_out(lessons)
        self.error = self.error_on(held_out)
        updates = VECTOR_UPDATES if self.has_only_vectors else PICTURE_UPDATES
        updates *= bool(self.parts) and self.error > COPY
        rate = GENTLE_RATE if self.error < NEAR else RATE
        with torch.no_grad():
            batches = (each.draw(self.rng, self.batch_size) for each in learnt * math.ceil(16 / len(learnt)))
            inputs = torch.cat([self.graph.encoder.features(each.observations) for each in batches])
        self._whitened = WhitenedSteps(self.graph.encoder, inputs) if "encoder" in self.parts else None
        helpers = {} if self._whitened is None else {"whitened": self._whitened}
        for _ in self.fit(learnt, held_out, updates, dict.fromkeys([*self.parts, *helpers], rate), helpers):
            yield 0.4 if self.has_only_vectors else 2.0
        self.has_studied = True

    def learn(self, batch: Batch, adam: NamedAdam, rates: Mapping[str, float]) -> None:
        if self._whitened is None:
            return super().learn(batch, adam, rates)
        self.loss(batch).backward()
        self._whitened.take_gradients()
        adam.step(rates)
        self._whitened.give_steps()
