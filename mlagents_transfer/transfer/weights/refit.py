"""Fine-tunes the source's encoder on its saved play, so that it copes without the inputs that were removed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from mlagents_envs.logging_util import get_logger
from torch import Tensor

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.transfer.fitter import BLOCK, POOR_COPY, Fitter, Lessons
from mlagents_transfer.transfer.matching.feeds import Feed, feeds_for
from mlagents_transfer.transfer.matching.sensors import SensorChanges
from mlagents_transfer.transfer.planning.plan import Plan
from mlagents_transfer.transfer.saved_play import SavedPlay

logger = get_logger(__name__)

FEWEST_ROWS = 200
BATCH, RATE = 128, 3e-3
MOST_UPDATES, LEAST_UPDATES, MOST_VALUES = 1500, 200, 400_000_000  # the game waits, so large frames get fewer updates
WORTH_ALIGNING = 0.7  # below this share, `align` is preferred, since new inputs may hold the missing information


@dataclass(frozen=True)
class Refit:
    """How well the source's policy is reproduced on held-out play: 1 is exactly, and 0 is as if it saw nothing."""

    rows: int
    before: float
    after: float

    @property
    def keeps_skill(self) -> bool:
        return 1 - self.after <= POOR_COPY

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
    if (rows := sum(play.rows for play in saved)) < FEWEST_ROWS:
        return None
    lessons = []
    for play in (each for each in saved if each.steps > 2 * BLOCK):
        with torch.no_grad():
            z = torch.cat([source.encoder(frames) for frames in play.all_observations()])
            memory = to_tensor(play["memory"]).tensor_split(2, dim=1)[0]
            frames = play.observations(np.arange(play.rows)) if source.policy.actions.entity_branches else ()
            labels = Labels.of(source.policy, source.policy(z, to_tensor(play["allowed"]), memory, 1, frames)[0], z)
        lessons.append(Lessons.of(play, labels=torch.cat(labels, dim=1).cpu().numpy()))
    grey_backgrounds(source, changes)
    fitter = _Refitter(source, changes, np.random.default_rng([seed, 5]))
    size = sum(sensor.size for sensor in source.blueprint.spec.sensors)
    updates = int(np.clip(MOST_VALUES // (BATCH * size), LEAST_UPDATES, MOST_UPDATES))
    for _ in fitter.fit([each.split()[0] for each in lessons], fitter.held_out(lessons), updates, {"encoder": RATE}):
        pass
    return Refit(rows, max(1 - fitter.first_error, 0.0), max(1 - fitter.error, 0.0))


class _Refitter(Fitter):
    """Shows the source's encoder its own saved play, with only the information that the changed agent has."""

    def __init__(self, source: Graph, changes: SensorChanges, rng: np.random.Generator) -> None:
        super().__init__(source, {"encoder"}, BATCH, rng)
        self._there = {
            each.new: Feed.back(each, changes.old[each.old], changes.new[each.new]) for each in changes.matches
        }
        self._back, self._sensors = feeds_for(changes), len(changes.new)

    def latent(self, batch: Batch) -> Tensor:
        old, encoder = [batch.now(frames).cpu().numpy() for frames in batch.observations], self.graph.encoder
        unread = np.zeros((len(batch.mask), 0))
        new = [self._there[index].read(old) if index in self._there else unread for index in range(self._sensors)]
        pairs = zip(encoder.fronts, self._back)
        return encoder([front.normaliser.filled(to_tensor(feed.read(new))) for front, feed in pairs])
