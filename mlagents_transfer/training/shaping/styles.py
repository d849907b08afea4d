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
from mlagents_transfer.objectives.masking import masked_mean
from mlagents_transfer.training.shaping.ledger import Ledger, RewardSize
from mlagents_transfer.training.shaping.shaper import Shaper
from mlagents_transfer.training.signals.signal import Signal, SignalSetup
from mlagents_transfer.transfer.evaluation import budgets

UNITS, RATE = 64, 1e-3  # of the discriminator
LEAST_ODDS = 0.2  # against chance. A step that looks even more like another style loses no more.
MEAN_MEMORY = 0.99
SLACK = 0.1  # the share of the first style's score that another may give up
FIRST_PAY, PAY_RANGE, PAY_RATE = 0.5, (0.02, 2.0), 0.3  # in units of one step's reward, and its change in a round
GUESSES, CLEAR = 100, 0.9  # The styles differ clearly if this share of so many guesses is right.


class Discriminator(Signal):
    """Guesses the style from the latent, and pays for being recognised."""

    is_charted = False

    def __init__(self, setup: SignalSetup) -> None:
        sizes, self._encoder = setup.graph.blueprint.sizes, setup.graph.encoder
        self.network = nn.Sequential(Swishes(sizes.feature_size, UNITS, 2), linear(UNITS, sizes.styles))
        # Each style's mean reward is taken off, or else being recognised would pay for dragging an episode out.
        self.network.register_buffer("mean_rewards", torch.zeros(sizes.styles))
        super().__init__(setup, "style", setup.gamma, [self.network])
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(self.network.parameters(), RATE)
        spare_from_absurd_gradients(self.optimizer)
        self.pay = torch.zeros(sizes.styles)

    def log_chances(self, observations: list[Tensor]) -> Tensor:
        with torch.no_grad():
            z = self._encoder(observations)
        return self.network(z).log_softmax(dim=1)

    def _own_log_chances(self, batch: Batch) -> Tensor:
        every = self.log_chances([batch.after(frames) for frames in batch.observations])
        return every.gather(1, batch.extras[STYLE].long()[:, None])[:, 0]

    def _log_odds(self, log_chances: Tensor) -> Tensor:
        return (log_chances.detach() + math.log(len(self.pay))).clamp(min=math.log(LEAST_ODDS))

    @torch.no_grad()
    def rewards(self, batch: Batch) -> Tensor:
        means = self.network.get_buffer("mean_rewards")
        return self._log_odds(self._own_log_chances(batch)) - means[batch.extras[STYLE].long()]

    def weights(self, batch: Batch) -> Tensor:
        return self.pay[batch.extras[STYLE].long()]

    def learn(self, batch: Batch) -> dict[str, float]:
        own = self._own_log_chances(batch)
        loss = -masked_mean(own, batch.mask)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        means = self.network.get_buffer("mean_rewards")
        rows = nn.functional.one_hot(batch.extras[STYLE].long(), len(means)) * batch.mask[:, None]
        means += (1 - MEAN_MEMORY) * ((self._log_odds(own)[:, None] - means) * rows).sum(0) / rows.sum(0).clamp(min=1)
        return {"style_loss": loss.item()}


class PlayingStyles(Shaper):
    """The first style is paid by the game alone. So it shows the best score, which the others are held to."""

    key = "styles"
    summary = "it learns several styles, each of which gets an ONNX file"

    def __init__(self, setup: SignalSetup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        self._discriminator, self._reward_size = Discriminator(setup), RewardSize(setup.strength)
        self.signals, self.columns, self.is_met = [self._discriminator], [STYLE], False
        self._scores, self._pay = [Ledger() for _ in range(self.value)], np.full(self.value, FIRST_PAY)
        self._turns = itertools.cycle(range(self.value))
        self._cast: dict[str, list[int]] = {}  # by squad: its style, and the decisions that it has made in it
        self._evidence: dict[str, tuple[int, np.ndarray]] = {}  # by agent: its steps, and their summed log-chances
        self._guesses: deque[bool] = deque(maxlen=GUESSES)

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
            self._guesses.append(int(evidence.argmax()) == style)
        else:
            self._evidence[chunk.agent] = steps, evidence

    def tune(self, rounds: float) -> None:
        scores, size = [each.total() for each in self._scores], self._reward_size.or_else(0.0)
        is_paid, best = np.full(self.value, not size), scores[0]  # Without rewards, all are paid, as in plain DIAYN.
        for style, score in enumerate(scores):
            if style and size and best and score:
                lead = (score.value - best.value) / max(SLACK * abs(best.value), best.error, 1e-9)
                is_paid[style] = lead > -2
                self._pay[style] *= math.exp(PAY_RATE * rounds * np.clip(1 + lead, -2, 1))
        self._pay = self._pay.clip(*PAY_RANGE)
        self._discriminator.pay.copy_(torch.from_numpy(is_paid * self._pay * self._reward_size.or_else(1.0)))
        known = [each.value for each in scores if each]
        if len(known) == self.value and self._guesses:
            share = self.curves["styles_told_apart"] = sum(self._guesses) / len(self._guesses)
            self.curves["lowest_style_score"], self.is_met = min(known), share >= CLEAR
            self.findings = [
                f"Its styles score {' / '.join(map(figure, known))}, and can be told apart {share:.0%} of the time."
            ]

    def state(self) -> dict[str, Tensor]:
        size = self._reward_size.state()
        return {"pay": torch.from_numpy(self._pay), "paid": self._discriminator.pay, "reward_size": size}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        if len(state["pay"]) == self.value:
            self._pay = state["pay"].numpy()
            self._discriminator.pay.copy_(state["paid"])
            self._reward_size.restore(state["reward_size"])
