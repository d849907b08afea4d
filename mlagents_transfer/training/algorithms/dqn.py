"""Double, duelling Q-learning with n-step returns."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.priorities import PrioritizedReplay
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.critics.value import StateValue
from mlagents_transfer.objectives.dqn import dqn_loss, logits_per_unit
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.spec import Actions
from mlagents_transfer.training.algorithms.off_policy import OffPolicy

UPDATES_PER_RESCALE = 16  # how often the size of the returns is measured
FIRST_CORRECTION = 0.4  # prioritised replay's importance-sampling exponent (β), annealed to 1 at max_steps
# The advantages' learning rate relative to the value's. Any higher, and noise decides between nearly equal actions.
ADVANTAGE_RATE = 0.03


class DQN(OffPolicy):
    policy_form = "advantage"
    value_form = "duelling"
    imitation_scale = 0.05  # Its choices count for little in that loss, so this is a small error in an action's value.
    has_trunk = False  # Its Q is its policy.
    has_critic_per_signal = False  # The policy acts on one set of advantages, so there can be only one Q function.

    @staticmethod
    def check_actions(behavior: str, actions: Actions) -> None:
        if actions.continuous:
            raise Refusal(
                f"dqn_transfer learns discrete actions only, and {behavior} has {actions}. Set `trainer_type: "
                "sac_transfer` for it, or start from `mlagents-transfer init --trainer=sac`."
            )

    @property
    def replay_class(self) -> type[Replay]:
        return PrioritizedReplay if self.hyperparameters.use_prioritized_replay else Replay

    @property
    def exploration(self) -> float:
        options = self.hyperparameters
        left = max(1 - self.age / max(options.exploration_steps, 1), 0)
        return left * options.exploration_initial_eps + (1 - left) * options.exploration_final_eps

    @property
    def _widens_gaps(self) -> bool:
        """Soft Q-learning needs the true gaps, since they set its chances."""
        return self.hyperparameters.use_advantage_learning and not self.hyperparameters.soft_q_temperature

    def rate_gains(self) -> dict[Tensor, float]:
        assert isinstance(value := self.graph.value, StateValue)
        soft = self.hyperparameters.soft_q_temperature
        gain = ADVANTAGE_RATE * min(value.scale.item() / soft if soft else math.inf, logits_per_unit(self._widens_gaps))
        heads = [*self.graph.policy.logits, *self.graph.policy.pointer.heads]
        return {weights: gain for head in heads for weights in head.parameters()}

    def draw(self) -> Batch:
        length = self.sequence_length + self.hyperparameters.n_step - 1
        if not isinstance(self.replay, PrioritizedReplay):
            return self.replay.sample(self.rng, self.batch_width, length)
        progress = min(self.step / max(self.max_steps, 1), 1)
        correction = FIRST_CORRECTION + (1 - FIRST_CORRECTION) * progress
        return self.replay.weighted_sample(self.rng, self.batch_width, length, correction)

    def coefficients(self) -> dict[str, float]:
        return {"exploration_chance": self.exploration}

    def algorithm_loss(self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor) -> Loss:
        reward = sum((batch.extras[each.name] for each in self.signals), self.strength * batch.reward)
        options, latents = self.hyperparameters, (policy_z, value_z, target_z)
        backup = self.gamma, options.n_step, self._widens_gaps
        return dqn_loss(self.graph, batch, *latents, reward, *backup, options.soft_q_temperature)

    def take_note(self, batch: Batch, metrics: Mapping[str, Tensor]) -> None:
        if isinstance(self.replay, PrioritizedReplay):
            self.replay.update_priorities(batch.extras["row"].numpy(force=True), metrics["miss"].numpy(force=True))
        returns, is_due = metrics["return"], self.update_count % UPDATES_PER_RESCALE == 1
        if is_due and "value" in self.graph.learning and returns.isfinite().all():
            for value in (self.graph.value, self.graph.target_value):
                assert isinstance(value, StateValue)
                value.rescale(torch.cat([returns, -returns]))  # Mirroring makes the mean 0 and the scale their RMS.
