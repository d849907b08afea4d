"""Fine-tunes the source's encoder on its saved play, so that it copes without the inputs that were removed."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from mlagents_envs.logging_util import get_logger
from torch import Tensor

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.imitation import divergence
from mlagents_transfer.transfer.fitter import Fitter
from mlagents_transfer.transfer.matching.feeds import Feed, feeds_for
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.planning.plan import Plan
from mlagents_transfer.transfer.saved_play import SavedPlay

logger = get_logger(__name__)

FEWEST_ROWS = 200
BATCH, RATE = 128, 3e-3
MOST_UPDATES, LEAST_UPDATES, MOST_VALUES = 1500, 200, 400_000_000  # the game waits, so large frames get fewer updates
LOOKS = 10  # evaluations on the held-out rows. The encoder from the best one is kept.
STRETCH, HELD_OUT_EVERY, MOST_HELD_OUT = 32, 8, 256  # neighbouring rows are correlated, so blocks are held out
SKILLED = 0.5
WORTH_ALIGNING = 0.7  # below this share, `align` is preferred, since new inputs may hold the missing information


@dataclass(frozen=True)
class Refit:
    """How well the source's policy is reproduced on held-out play: 1 is exactly, and 0 is as with a constant latent."""

    rows: int
    before: float
    after: float

    @property
    def keeps_skill(self) -> bool:
        return self.after >= SKILLED

    def __str__(self) -> str:
        if not self.rows:
            return "the old model saved too few observations for the agent to practise without what is gone"
        return (
            f"the agent has learnt to do without what is gone, on {self.rows} of the old model's observations: it "
            f"keeps {self.after:.0%} of its decisions, up from {self.before:.0%}"
        )


def refit_for(behavior: str, plan: Plan, source: Graph, saved: SavedPlay, seed: int) -> Refit | None:
    """Refits the source's encoder in place if the change loses information that it reads. Otherwise returns None."""
    assert plan.sent is not None
    may_change = plan.method_class.teaches or "encoder" in plan.trainable
    if plan.method_class.fits or not (plan.needs_check and may_change and loses_something(source, plan.sent)):
        return None
    logger.info(f"{behavior} is learning to do without what is gone. The game waits for this.")
    return refit(source, plan.sent, [saved.probe, saved.recent], seed) or Refit(0, 1.0, 1.0)


def loses_something(source: Graph, changes: SensorChanges) -> bool:
    for match in changes.matches:
        old, new = changes.old[match.old], changes.new[match.new]
        live = np.flatnonzero(~source.encoder.fronts[match.old].normaliser.constant.cpu().numpy())
        coarser = match.resized and (new.shape[1] < old.shape[1] or new.shape[2] < old.shape[2])
        greyed = match.recoloured and new.width < old.width
        if coarser or greyed or set(live).difference(was for was, _ in match.links(old)):
            return True
    return any(changes.old[index].size for index in changes.removed)


def grey_backgrounds(source: Graph, changes: SensorChanges) -> None:
    """A camera that has become grey would never match a coloured background, so that becomes grey too."""
    for match in changes.matches:
        background = source.encoder.fronts[match.old].normaliser.background
        if background is not None and match.recoloured:
            frames = background.mean.unflatten(0, (-1, changes.old[match.old].width))
            frames[:] = frames.mean(dim=1, keepdim=True)


def refit(source: Graph, changes: SensorChanges, saved: Sequence[Rollout], seed: int) -> Refit | None:
    """Changes the source's encoder in place. Returns None if too little play was saved."""
    if sum(play.rows for play in saved) < FEWEST_ROWS:
        return None
    return _Fitting(source, changes, [play for play in saved if play.rows > STRETCH], seed).run()


@dataclass(frozen=True)
class _Batch:
    observations: list[Tensor]  # in the source's layout, with only the information that the changed agent has
    allowed: Tensor
    memory: Tensor
    latent: Tensor
    decision: ActionDistribution


class _Fitting:
    def __init__(self, source: Graph, changes: SensorChanges, saved: Sequence[Rollout], seed: int) -> None:
        self._graph, self._saved = source, saved
        self._whole = copy.deepcopy(source.encoder)
        grey_backgrounds(source, changes)
        self._there = {
            each.new: Feed.back(each, changes.old[each.old], changes.new[each.new]) for each in changes.matches
        }
        self._back, self._sensors = feeds_for(changes), len(changes.new)
        self._rng = np.random.default_rng([seed, 5])
        held = [np.arange(play.rows) // STRETCH % HELD_OUT_EVERY == 0 for play in saved]
        self._rows = [np.flatnonzero(~each) for each in held]
        self._held_out = self._batch([self._rng.permutation(np.flatnonzero(each))[:MOST_HELD_OUT] for each in held])
        self._latent_variance = self._held_out.latent.var(dim=0).mean().item() + 1e-4
        with torch.no_grad():
            blind = self._held_out.latent.mean(dim=0).expand_as(self._held_out.latent)
            self._blind_miss = self._decision_miss(blind, self._held_out).item() + 1e-6

    def run(self) -> Refit:
        size = sum(sensor.size for sensor in self._graph.blueprint.spec.sensors)
        updates = int(np.clip(MOST_VALUES // (BATCH * size), LEAST_UPDATES, MOST_UPDATES))
        fitter = Fitter(self._graph, {"encoder"})
        fitter.note_error(before := self._error())
        for update in fitter.updates(self._learn, {"encoder": RATE}, updates):
            if update % (updates // LOOKS) == 0:
                fitter.note_error(self._error())
        fitter.finish()
        return Refit(sum(play.rows for play in self._saved), max(1 - before, 0.0), max(1 - fitter.least_error, 0.0))

    def _learn(self) -> None:
        lesson = self._batch([self._rng.choice(rows, BATCH // len(self._rows)) for rows in self._rows])
        z = self._graph.encoder(lesson.observations)
        latent_miss = (z - lesson.latent).square().mean() / self._latent_variance
        (latent_miss + self._decision_miss(z, lesson) / self._blind_miss).backward()

    @torch.no_grad()
    def _batch(self, rows: list[np.ndarray]) -> _Batch:
        each_play = [play.observations(some) for play, some in zip(self._saved, rows)]
        whole = [torch.cat(frames) for frames in zip(*each_play)]
        allowed, memories = (
            torch.cat([to_tensor(play[name][some]) for play, some in zip(self._saved, rows)])
            for name in ("allowed", "memory")
        )
        memory, old = memories.tensor_split(2, dim=1)[0], [frames.cpu().numpy() for frames in whole]
        unread = np.zeros((len(allowed), 0))
        new = [self._there[index].read(old) if index in self._there else unread for index in range(self._sensors)]
        left = [
            front.normaliser.filled(to_tensor(feed.read(new))) for front, feed in zip(self._whole.fronts, self._back)
        ]
        latent = self._whole(whole)
        return _Batch(left, allowed, memory, latent, self._graph.policy(latent, allowed, memory)[0])

    def _decision_miss(self, z: Tensor, lesson: _Batch) -> Tensor:
        decision = self._graph.policy(z, lesson.allowed, lesson.memory)[0]
        return divergence(lesson.decision, decision).mean()

    @torch.no_grad()
    def _error(self) -> float:
        miss = self._decision_miss(self._graph.encoder(self._held_out.observations), self._held_out)
        return miss.item() / self._blind_miss
