"""Watches a source's first play in the changed game, and says when the source does not help."""

import copy
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import torch

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.foresight import WorldModel
from mlagents_transfer.transfer.pace import Ledger, Record, Scorecard
from mlagents_transfer.transfer.reward_units import prize_factor
from mlagents_transfer.transfer.saved_play import SavedPlay

FEWEST_STEPS, PASSING_STEPS, MOST_STEPS = 600, 1500, 20_000  # of the source's play
FEWEST_RANDOM, ENOUGH_RANDOM, MOST_RANDOM = 150, 600, 3000
STEPS_BETWEEN_LOOKS, KEPT_STEPS = 100, 1500
AS_BEFORE = 0.6, 1.6  # shares of the source's gain over random play
USEFUL, USELESS = 0.5, 0.25
HORIZON, MOST_CHAINS = 3, 512  # a source saves its skilled play three steps at a time
ERROR_GROWTH, ERROR_MARGIN = 1.5, 0.15
OPPOSITE = -0.3  # the cosine between the rewards that the model expects and the real ones


class Remedy(Enum):
    KEEP = auto()
    RELEASE = auto()  # from the anchor
    REALIGN = auto()
    RELEARN = auto()  # all but the encoder and the forward model
    DROP = auto()


@dataclass(frozen=True)
class Verdict:
    remedy: Remedy
    why: str = ""  # empty when there is nothing to tell


class ModelWitness:
    """Holds the loaded world model, as it was, against the changed game."""

    def __init__(self, source: Graph, saved: SavedPlay, loaded: Graph) -> None:
        self._model = copy.deepcopy(WorldModel(loaded))
        self._old_probe = saved.probe
        # A model knows the states of skilled play best, so random play is compared with random play.
        self._old_errors = [_error(WorldModel(source), play) for play in (saved.recent, saved.probe)]

    def surprise(self, play: Rollout, at_random: bool) -> str | None:
        was, now = self._old_errors[at_random], _error(self._model, play)
        if was is None or now is None or now <= ERROR_GROWTH * was + ERROR_MARGIN:
            return None
        return f"the game does not move as its world model expects (error {now:.2f}, was {was:.2f})"

    def contradiction(self, play: Rollout) -> str | None:
        steps = np.flatnonzero(play["next"] != NO_ROW)[-2 * MOST_CHAINS :]
        expected = self._model.rewards(batch := play.batch(steps)) if len(steps) else None
        if expected is None or torch.cosine_similarity(expected, batch.reward, dim=0) > OPPOSITE:
            return None
        return "the rewards are the opposite of those that it expects"

    def reward_factor(self, probe: Rollout) -> float:
        return prize_factor(self._old_probe.rewards, probe.rewards)


def _error(model: WorldModel, play: Rollout) -> float | None:
    starts = rows = np.arange(play.rows)
    for _ in range(HORIZON):
        goes_on = play["next"][rows] != NO_ROW
        starts, rows = starts[goes_on], play["next"][rows[goes_on]]
    if len(starts) < FEWEST_RANDOM / 2:
        return None
    miss, still = model.misses(play.batch(starts[:: 1 + len(starts) // MOST_CHAINS], HORIZON))
    return float(miss / still) if still > 0 else None


class Guard:
    """A source that scores as it used to passes. Any other is held against random play under today's rewards."""

    def __init__(self, graph: Graph, probe: Rollout, record: Record | None, witness: ModelWitness | None) -> None:
        self.record, self._witness, self._probe = record, witness, probe
        self._had_no_skill = record is not None and not record.gain().is_clearly_positive
        self.wants_random_play = False
        self._card = Scorecard()
        self._play = Rollout(graph.blueprint.spec, graph.blueprint.sizes.memory_size, 1)
        self._looked_at = 0

    def observe(self, chunk: Chunk, player: Actor) -> None:
        self._card.note(chunk, player)
        if self._witness is not None and self._play.steps < KEPT_STEPS:
            for stretch in chunk.played_by(player):
                self._play.add(stretch)

    def verdict(self) -> Verdict | None:
        """None while the evidence is too thin."""
        card, random_steps = self._card, self._probe.steps
        if card.steps < FEWEST_STEPS or card.steps + random_steps < self._looked_at + STEPS_BETWEEN_LOOKS:
            return None
        self._looked_at = card.steps + random_steps
        record, witness = None if self._had_no_skill else self.record, self._witness
        former = record.gain(card.horizon).value if record else 0.0
        if record and AS_BEFORE[0] <= ((card.pace - record.random.pace(card.horizon)) / former).value <= AS_BEFORE[1]:
            if card.steps >= PASSING_STEPS:
                surprise = witness.surprise(self._play, at_random=False) if witness else None
                return Verdict(Remedy.KEEP, f"{surprise}, but the source scores about as it did" if surprise else "")
            if not self.wants_random_play:
                return None

        random = Ledger.of_saved(self._probe).pace(card.horizon)
        gain = card.pace - random
        share = gain / (former * (witness.reward_factor(self._probe) if witness else 1)) if record else None
        helps = random_steps >= FEWEST_RANDOM and gain.is_clearly_positive
        if helps and (share is None or witness is None or share.value >= USEFUL):
            return Verdict(Remedy.KEEP)
        contradiction = witness.contradiction(self._play) if witness else None
        self.wants_random_play |= bool(card.covers_episodes or contradiction or card.steps >= MOST_STEPS)
        if not self.wants_random_play or random_steps < ENOUGH_RANDOM:
            return None
        # Where rewards are rare, it takes long to show that a good player would have done better.
        is_settled = self._had_no_skill or (share is not None and share.value + 2 * share.error < USEFUL)
        if not (helps or is_settled or random_steps >= MOST_RANDOM or (random - card.pace).is_clearly_positive):
            return None
        scores = f"the source scores {card.pace.value:.3g} where random play scores {random.value:.3g}"
        if self._had_no_skill and not (random - card.pace).is_clearly_positive:
            # It has lost nothing, and may have been on its way in a hard game.
            return Verdict(Remedy.RELEASE, f"{scores}, and it was no better in its own run")
        surprise = witness.surprise(self._probe, at_random=True) if witness else None
        return _judged(scores, helps, 1.0 if share is None else share.value, surprise, contradiction)

    def state(self) -> dict[str, Any]:
        return {"record": self.record and asdict(self.record)}


def _judged(scores: str, helps: bool, share: float, surprise: str | None, contradiction: str | None) -> Verdict:
    if surprise:
        return Verdict(Remedy.RELEASE if helps and share >= USELESS else Remedy.REALIGN, f"{scores}, and {surprise}")
    if helps:
        return Verdict(Remedy.KEEP)
    return Verdict(Remedy.RELEARN, f"{scores}, and {contradiction}") if contradiction else Verdict(Remedy.DROP, scores)


class ModelGuard(Guard):
    """For a run whose score says nothing of its skill, as under self-play. It goes by the world model alone."""

    def verdict(self) -> Verdict | None:
        if self._card.steps < PASSING_STEPS:
            return None
        surprise = self._witness and self._witness.surprise(self._play, at_random=False)
        return Verdict(Remedy.RELEASE, surprise) if surprise else Verdict(Remedy.KEEP)

    def state(self) -> dict[str, Any]:
        return {}
