"""`styles`: DIAYN's reward (Eysenbach et al., 2019), paid only near the best score (SMERL, Kumar et al., 2020)."""

import itertools
import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import STYLE, Actor, Chunk
from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.figures import figure
from mlagents_transfer.networks.adam import spare_from_absurd_gradients
from mlagents_transfer.networks.layers import Swishes, linear
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.score import Score
from mlagents_transfer.training.shaping.ledger import READINGS, Ledger, RewardSize
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import Signal, SignalSetup

UNITS, RATE = 64, 3e-3  # of the discriminator
MOST_GAMMA = 0.9  # A style shows within a few steps, and later rewards would only add noise.
LEAST_ODDS = 0.2  # against chance. A step that looks even more like another style loses no more.
MOMENTS_MEMORY, LEAST_SPREAD = 0.95, 0.1
TOLL = 2.0  # on each step of a style whose episodes last twice as long as the first style's
SLACK, NEAR = 0.08, 0.12  # shares of the first style's score: what another aims to give up, and what it may
FIRST_PAY, PAY_RANGE, PAY_RATE = 1.0, (0.02, 4.0), 0.3  # in units of one step's reward, and its change in a round
GUESSES, CLEAR, PLAIN = 25, 0.8, 0.95  # of each style. With these shares right, it is clear, and needs no more pay.


class Discriminator(Signal):
    """Guesses the style from the latent, and pays for being recognised.

    The reward is standardised for each style. So being recognised does not pay for dragging an episode out, and the
    first faint differences grow quickly.
    """

    is_charted = False

    def __init__(self, setup: SignalSetup) -> None:
        sizes, self._graph = setup.graph.blueprint.sizes, setup.graph
        self._network = nn.Sequential(Swishes(sizes.feature_size, UNITS, 2), linear(UNITS, sizes.styles, gain=0.1))
        self._network.register_buffer("moments", torch.zeros(2, sizes.styles))  # the rewards' means, and their squares'
        super().__init__(setup, "style", min(setup.gamma, MOST_GAMMA), [self._network])
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(self._network.parameters(), RATE)
        spare_from_absurd_gradients(self.optimizer)
        self.pay, self.toll = torch.zeros(2, sizes.styles)  # The toll is taken off each step's reward.

    def log_chances(self, observations: list[Tensor]) -> Tensor:
        with torch.no_grad():
            z = self._graph.encoder(observations)
        return self._network(z).log_softmax(dim=1)

    def _own_log_chances(self, batch: Batch) -> Tensor:
        every = self.log_chances([batch.after(frames) for frames in batch.observations])
        return every.gather(1, batch.extras[STYLE].long()[:, None])[:, 0]

    def _log_odds(self, log_chances: Tensor) -> Tensor:
        return (log_chances.detach() + math.log(len(self.pay))).clamp(min=math.log(LEAST_ODDS))

    @torch.no_grad()
    def rewards(self, batch: Batch) -> Tensor:
        style, (means, squares) = batch.extras[STYLE].long(), self._network.get_buffer("moments")
        spread = squares.mean().sqrt().clamp(min=LEAST_SPREAD)
        return (self._log_odds(self._own_log_chances(batch)) - means[style]) / spread - self.toll[style]

    def weights(self, batch: Batch) -> Tensor:
        return self.pay[batch.extras[STYLE].long()]

    def learn(self, batch: Batch) -> dict[str, float]:
        """Each style counts alike, however many of the steps are its own."""
        if "policy" not in self._graph.learning:
            return {}
        rows = nn.functional.one_hot(batch.extras[STYLE].long(), len(self.pay)) * batch.mask[:, None]
        shares, own = rows / rows.sum(dim=0).clamp(min=1), self._own_log_chances(batch)
        loss = -(own @ shares).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        odds = self._log_odds(own)
        self._network.get_buffer("moments").lerp_(torch.stack([odds, odds.square()]) @ shares, 1 - MOMENTS_MEMORY)
        return {"style_loss": loss.item()}


class PlayingStyles(Shaper):
    """The first style is paid by the game alone. So it shows the best score, which the others are held to."""

    key = "styles"
    summary = "it learns several styles, each of which gets an ONNX file"

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._discriminator, self._reward_size = Discriminator(setup), RewardSize(setup.strength)
        self.signals, self.columns, self.is_met = [self._discriminator], [STYLE], False
        self._scores, self._pay = [Ledger(1 / self.value) for _ in range(self.value)], np.full(self.value, FIRST_PAY)
        self._turns = itertools.cycle(range(self.value))
        self._cast: dict[str, list[int]] = {}  # by squad: its style, and the decisions that it has made in it
        self._evidence: dict[str, tuple[int, np.ndarray]] = {}  # by agent: its steps, and their summed log-chances
        self._guesses = [deque[bool](maxlen=GUESSES) for _ in range(self.value)]
        self._recent_scores: deque[list[float]] = deque(maxlen=READINGS)

    def acting_inputs(self, agents: Sequence[str], squads: Sequence[str]) -> dict[str, np.ndarray]:
        for squad in dict.fromkeys(squads):
            if squad not in self._cast or self._cast[squad][1] > budgets.LONGEST_EPISODE:
                self._cast[squad] = [next(self._turns), 0]
            self._cast[squad][1] += 1
        return {STYLE: np.array([self._cast[squad][0] for squad in squads], np.float32)}

    def end_episode(self, key: str) -> None:
        self._cast.pop(key, None)

    @torch.no_grad()
    def observe(self, chunk: Chunk, agents: int) -> None:
        style = int(chunk.steps[STYLE][-1])
        self._reward_size.note(chunk)
        self._scores[style].note(chunk, chunk.steps["reward"], agents)
        steps, evidence = self._evidence.pop(chunk.agent, (0, np.zeros(self.value)))
        if (chunk.steps["actor"] != Actor.POLICY).any() or not self._cast:
            return
        log_chances = self._discriminator.log_chances([to_tensor(frames[1:]) for frames in chunk.observations])
        steps, evidence = steps + len(chunk), evidence + log_chances.sum(dim=0).numpy(force=True)
        if chunk.ended or steps >= budgets.STRETCH:
            self._guesses[style].append(int(evidence.argmax()) == style)
        else:
            self._evidence[chunk.agent] = steps, evidence

    def tune(self, rounds: float) -> None:
        scores = [total for each in self._scores if (total := each.total())]
        recognised = [sum(each) / max(len(each), 1) for each in self._guesses]
        is_paid = np.full(self.value, not self._reward_size.or_else(0.0))  # Without rewards, this is plain DIAYN.
        if len(scores) == self.value:
            for style in range(1, self.value) if not is_paid.any() else ():
                is_paid[style] = self._hold_near(scores[0], scores[style], style, rounds, recognised[style])
            self._recent_scores.append([each.value for each in scores])
            self._report(float(np.mean(recognised)), scores_count=not is_paid.all())
        self._discriminator.pay.copy_(torch.from_numpy(is_paid * self._pay * self._reward_size.or_else(1.0)))

    def _hold_near(self, best: Score, own: Score, style: int, rounds: float, recognised: float) -> bool:
        """Adjusts a style's pay and toll, and returns whether it is near enough to the best to be paid."""
        room = 1 + (own.value - best.value) / max(SLACK * abs(best.value), best.error, 1e-9)
        change = np.clip(room, -4, 1 if recognised < PLAIN else -1)
        self._pay[style] = np.clip(self._pay[style] * math.exp(PAY_RATE * rounds * change), *PAY_RANGE)
        longer = math.log2((own.episode_length or 1) / (best.episode_length or 1))
        self._discriminator.toll[style] = TOLL * np.clip(longer, -1, 1)
        return room > -1

    def _report(self, recognised: float, scores_count: bool) -> None:
        scores = np.mean(list(self._recent_scores), axis=0)
        are_near = scores.min() >= scores[0] - NEAR * abs(scores[0])
        self.is_met = bool(recognised >= CLEAR and (are_near or not scores_count))
        self.curves = {"styles_told_apart": recognised, "lowest_style_score": float(scores.min())}
        listed = " / ".join(map(figure, scores))
        self.findings = [f"Its styles score {listed}, and can be told apart {recognised:.0%} of the time."]

    def state(self) -> dict[str, Tensor]:
        tuned = {"pay": torch.from_numpy(self._pay), "paid": self._discriminator.pay, "toll": self._discriminator.toll}
        return {**tuned, "reward_size": self._reward_size.state()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        if len(state["pay"]) == self.value:
            self._pay = state["pay"].numpy()
            self._discriminator.pay.copy_(state["paid"])
            self._discriminator.toll.copy_(state["toll"])
            self._reward_size.restore(state["reward_size"])
