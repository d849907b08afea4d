"""Supervised learning from a teacher's labels. It serves a student, a refit, `align` and the `imitate` command."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LABEL
from mlagents_transfer.experience.columns import NO_ROW, Columns
from mlagents_transfer.networks.adam import NamedAdam, rate_share
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives import imitation
from mlagents_transfer.objectives.imitation import Labels

BLOCK, HELD_OUT_EVERY = 16, 8  # Neighbouring rows are alike, so whole blocks are held out.
HELD_OUT_BATCHES = 4
LOOKS = 10  # at the held-out error. The weights of the best one are kept.
# Adam's first steps move every weight by the whole rate, however faint its gradient. Behind a magnified picture, that
# sets a student far back. So the rate rises over this share of the updates.
RAMP_SHARE = 0.1
POOR_COPY = 0.5  # an error from which a student is taken to lack something that its teacher saw


@dataclass(frozen=True)
class Lessons:
    play: Columns
    starts: np.ndarray  # the rows at which a sequence may begin
    length: int = 1  # of a sequence
    labels: np.ndarray | None = None  # for each row, unless the play has its own

    @classmethod
    def of(cls, play: Columns, length: int = 1, labels: np.ndarray | None = None) -> "Lessons":
        return cls(play, np.flatnonzero(play.data["next"][: play.rows] != NO_ROW), length, labels)

    def batch(self, starts: np.ndarray) -> Batch:
        return self.play.batch(starts, self.length, {} if self.labels is None else {LABEL: self.labels})

    def draw(self, rng: np.random.Generator, steps: int) -> Batch:
        return self.batch(rng.choice(self.starts, max(steps // self.length, 4)))

    def split(self) -> tuple["Lessons", "Lessons"]:
        """Returns those to learn from, and those to hold out."""
        is_held_out = self.starts // BLOCK % HELD_OUT_EVERY == 1
        return replace(self, starts=self.starts[~is_held_out]), replace(self, starts=self.starts[is_held_out])


class Fitter:
    def __init__(self, graph: Graph, parts: Collection[str], batch_size: int, rng: np.random.Generator) -> None:
        self.graph, self.parts, self.batch_size, self.rng = graph, parts, batch_size, rng
        self.first_error = self.error = math.inf  # on the held-out lessons of the latest fit, before and after it

    def latent(self, batch: Batch) -> Tensor:
        return self.graph.encoder(batch.observations_now)

    def loss(self, batch: Batch) -> Tensor:
        return imitation.imitation_loss(self.graph.policy, batch, self.latent(batch))

    def learn(self, batch: Batch, adam: NamedAdam, rates: Mapping[str, float]) -> None:
        self.loss(batch).backward()
        adam.step(rates)

    @torch.no_grad()
    def error_on(self, batches: Sequence[Batch]) -> float:
        policy, errors = self.graph.policy, []
        for batch in batches:
            labels, mask = Labels.cut(batch.extras[LABEL], policy.actions), imitation.labelled_steps(batch)
            found = imitation.imitation_errors(policy, batch, self.latent(batch))
            errors.append(imitation.relative_error(found, imitation.blind_errors(labels, mask)))
        return sum(errors) / len(errors)

    def held_out(self, lessons: Sequence[Lessons]) -> list[Batch]:
        held_out = [each for _, each in map(Lessons.split, lessons) if len(each.starts)] or lessons
        return [each.draw(self.rng, HELD_OUT_BATCHES * self.batch_size // len(held_out)) for each in held_out]

    def fit(
        self,
        lessons: Sequence[Lessons],
        held_out: Sequence[Batch],
        updates: int,
        rates: Mapping[str, float],
        helpers: Mapping[str, nn.Module] | None = None,
    ) -> Iterator[int]:
        """Yields the number of each update once it is made. `helpers` are further modules that learn."""
        modules = {name: part for name, part in self.graph.parts.items() if name in self.parts}
        adam = NamedAdam({**modules, **(helpers or {})}, rate_share)

        def weights() -> dict[str, dict[str, Tensor]]:
            """Leaves the normalisers' statistics out, which go on following the game."""
            return copy.deepcopy({name: dict(part.named_parameters()) for name, part in modules.items()})

        self.first_error = self.error = self.error_on(held_out)
        best = weights()
        for update in range(1, updates + 1):
            share = min(update / (RAMP_SHARE * updates), 1 - (update - 1) / updates)
            self.graph.let_learn(self.parts)  # The trainer sets its own between two steps of the game.
            batch = lessons[update % len(lessons)].draw(self.rng, self.batch_size)
            self.learn(batch, adam, {name: share * rate for name, rate in rates.items()})
            if update % math.ceil(updates / LOOKS) == 0 and (error := self.error_on(held_out)) <= self.error:
                self.error, best = error, weights()
            yield update
        for name, each in best.items():
            modules[name].load_state_dict(each, strict=False)
        self.graph.copy_to_targets(self.parts)
