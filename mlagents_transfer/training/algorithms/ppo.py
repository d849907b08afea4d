"""Proximal policy optimisation (Schulman et al., 2017)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LONGEST_CHUNK, Actor, Chunk
from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.rollout import ROWS_PER_PASS, Rollout
from mlagents_transfer.networks.critics.value import StateValue
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.objectives.loss import Loss
from mlagents_transfer.objectives.ppo import advantages, critic_loss, latent_value_loss, ppo_loss
from mlagents_transfer.training.algorithms.algorithm import Algorithm, AlgorithmSettings
from mlagents_transfer.training.signals.signal import Signal

LEAST_EPSILON, LEAST_BETA = 0.1, 1e-5  # the final values of ML-Agents' linear schedules
# Small rollouts learn faster but plateau lower, so the size keeps doubling, up to this share of the steps so far.
ROLLOUT_SHARE, FEWEST_BATCHES = 1 / 8, 4
# The noise of small rollouts would undo a long run's skill. So after this many times buffer_size, they grow with the
# root of the steps. Large ones learn slowly, so they grow less where a falling learning rate calms the noise.
ROLLOUTS_BEFORE_GROWTH, MOST_GROWTH, MOST_GROWN_BYTES = 32, 16, 100_000_000
CRITIC_RATE = 3.0  # times the policy's. A critic that lags behind lets the policy settle for the first thing that pays.
# The policy's noisy gradient is slow to find what matters in a picture or among rays. So at a fresh start, the latent
# also learns to predict the returns, with a weight that fades over these steps.
LATENT_VALUE_WEIGHT, LATENT_VALUE_STEPS = 0.5, 100_000
ROUND_SHARE = 1 / 4  # The updates on one rollout are spread over this share of the next, so the game need not wait.


class Stream(NamedTuple):
    """One reward signal over a rollout's rows."""

    name: str
    critic: nn.Module
    values: np.ndarray
    baselines: np.ndarray  # The advantage is the λ-return less these.
    rewards: np.ndarray
    links: np.ndarray
    terminal: np.ndarray
    gamma: float
    weights: np.ndarray | float = 1.0  # of its advantages


class PPO(Algorithm):
    policy_form = "clipped"
    value_form = "state"
    reads_last_frames = False
    small_rollout_lambda = 0.9  # the most while they are small, since so few steps cannot average out returns' noise

    def __init__(self, graph: Graph, settings: AlgorithmSettings, seed: int) -> None:
        super().__init__(graph, settings, seed)
        self._rows = self.rows_held(settings)
        self.rollout = self._empty_rollout()
        self._most_grown_rows = MOST_GROWN_BYTES // self.rollout.row_bytes
        self._is_round_void = False
        self._time_horizon = settings.time_horizon

    def _empty_rollout(self) -> Rollout:
        blueprint = self.graph.blueprint
        return Rollout(blueprint.spec, blueprint.sizes.memory_size, self._rows, blueprint.privileged)

    @staticmethod
    def rows_held(settings: AlgorithmSettings) -> int:
        return 3 * min(settings.hyperparameters.buffer_size, settings.max_steps + LONGEST_CHUNK) // 2

    @property
    def steps_per_round(self) -> int:
        return max(self._rollout_size, self.hyperparameters.buffer_size)

    def keep_extras(self, names: Sequence[str]) -> None:
        self.rollout.keep_extras(names)

    def add(self, chunk: Chunk) -> None:
        self.rollout.label_size = Labels.size(self.graph.policy.actions)
        for stretch in chunk.played_by(Actor.POLICY):
            self.rollout.add(stretch)

    def forget_policy(self) -> None:
        self.rollout.clear()
        self._is_round_void = True

    def is_ready(self, decisions: int) -> bool:
        return self.rollout.steps >= self._rollout_size

    @property
    def _rollout_size(self) -> int:
        size, full = self.hyperparameters.first_buffer_size, self.hyperparameters.buffer_size
        if size is None:
            return full
        while 2 * size <= ROLLOUT_SHARE * self.age:
            size *= 2
        if size < full:
            return size
        growth = self.scheduled(None, 1.0, 0.0) * (self.age / (ROLLOUTS_BEFORE_GROWTH * full)) ** 0.5
        most = min(self._most_grown_rows, self.max_steps // ROLLOUTS_BEFORE_GROWTH)  # An old agent's run may be short.
        return max(full, min(int(min(growth, MOST_GROWTH) * full), most))

    @property
    def _lambd(self) -> float:
        options, most = self.hyperparameters, self.small_rollout_lambda
        return options.lambd if self._rollout_size >= options.buffer_size else min(options.lambd, most)

    def batches(self) -> Iterator[Batch]:
        rollout, positions = self.rollout, self.rollout.positions()
        extras = {"sample": rollout["sample"], **self.targets(positions)}
        starts = self._starts(positions)
        epochs = self.hyperparameters.num_epoch
        fewest = FEWEST_BATCHES if rollout.steps < self.hyperparameters.buffer_size else 1
        count = max(1, min(max(fewest, round(len(starts) / self.batch_width)), len(starts)))
        # The game plays on while this rollout is learnt from, and its steps go into the next one.
        self.rollout, self._is_round_void = self._empty_rollout(), False
        self.rollout.keep_extras(rollout.extras)
        rollout.keep_on_card()
        self.decisions_per_batch = ROUND_SHARE * self._rollout_size / (epochs * count)
        for _ in range(epochs):
            for some in np.array_split(self.rng.permutation(starts), count):
                if not self._is_round_void:
                    yield self._padded_batch(rollout, some, extras)

    def _padded_batch(self, rollout: Rollout, starts: np.ndarray, extras: dict[str, np.ndarray]) -> Batch:
        """Pads the batch to one of a few sizes, since rollouts vary in length and each shape needs its own tape."""
        padding = -len(starts) % max(1, self.batch_width // 16)
        batch = rollout.batch(np.resize(starts, len(starts) + padding), self.sequence_length, extras)
        batch.mask.view(batch.length, batch.width)[:, len(starts) :] = 0
        return batch

    @torch.no_grad()
    def targets(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Returns each row's standardised GAE advantage, its log-probability, and its return for each critic."""
        rollout = self.rollout
        z, value_z = map(torch.cat, zip(*map(self.graph.latents, rollout.all_observations())))
        features = self._features(value_z)
        steps, cut = rollout["next"] != NO_ROW, (positions + 1) % self._time_horizon == 0
        streams = [self._extrinsic(features), *(self._stream_of(each, features) for each in self.signals)]
        found, gains = {}, np.zeros(rollout.rows, np.float32)
        for name, critic, values, baselines, rewards, links, terminal, gamma, weights in streams:
            assert isinstance(critic, StateValue)
            own = advantages(rewards, values, links, terminal, cut, gamma, self._lambd)
            returns = found["return" if critic is self.graph.value else name] = own + values
            gains += weights * (own + (values - baselines))
            self.metrics[f"{name}.value_estimate"] = float(values[steps].mean())
            if critic.head.weight.requires_grad and np.isfinite(returns).all():
                critic.rescale(to_tensor(returns[steps]))
        spread = float(gains[steps].std()) + 1e-8
        # Some steps were played while the policy was being updated. Each ratio starts at 1 all the same, since it is
        # taken against today's policy, and a truncated importance weight stands in for the gap (Hilton et al., 2022).
        log_prob = self._log_probs(z, positions)
        weight = np.exp(np.minimum((log_prob - rollout["log_prob"]).sum(axis=1), 0))
        return {"advantage": weight * (gains - gains[steps].mean()) / spread, "log_prob": log_prob, **found}

    def _extrinsic(self, features: Tensor) -> Stream:
        rollout, values = self.rollout, self.graph.value(features).cpu().numpy()
        chains = self.strength * rollout["reward"], rollout["next"], rollout["terminal"]
        return Stream("Extrinsic", self.graph.value, values, values, *chains, self.gamma)

    def _stream_of(self, signal: Signal, features: Tensor) -> Stream:
        rollout, values = self.rollout, signal.critic(features).cpu().numpy()
        rewards, weights = self._rewards_and_weights(signal)
        chains = rewards, rollout["next"], rollout["terminal"] & (not signal.outlasts_episodes)
        return Stream(signal.name, signal.critic, values, values, *chains, signal.gamma, weights)

    def _log_probs(self, z: Tensor, positions: np.ndarray) -> np.ndarray:
        """Returns the log-probabilities of each row's actions, over the very sequences that the batches will hold."""
        rollout, length = self.rollout, self.sequence_length
        log_prob, starts = rollout["log_prob"].copy(), self._starts(positions)
        for some in np.array_split(starts, 1 + len(starts) * length // ROWS_PER_PASS):
            frames, is_step = rollout.chains(some, length)
            rows = frames[: len(is_step)]
            allowed, sample, discrete = (to_tensor(rollout[name][rows]) for name in ("allowed", "sample", "discrete"))
            memory = to_tensor(rollout["memory"][some]).tensor_split(2, dim=1)[0]
            observations = rollout.observations(rows) if self.graph.policy.actions.entity_branches else ()
            policy, _ = self.graph.policy(z[rows], allowed, memory, length, observations)
            log_prob[rows[is_step]] = policy.log_prob(sample, discrete).cpu().numpy()[is_step]
        return log_prob

    def _starts(self, positions: np.ndarray) -> np.ndarray:
        return np.flatnonzero((self.rollout["next"] != NO_ROW) & (positions % self.sequence_length == 0))

    def _rewards_and_weights(self, signal: Signal) -> np.ndarray:
        steps = np.flatnonzero(self.rollout["next"] != NO_ROW)
        found = np.zeros((2, self.rollout.rows), np.float32)
        for rows in np.array_split(steps, 1 + len(steps) // self.rollout.rows_per_pass):
            batch = self.rollout.batch(rows)
            found[:, rows] = torch.stack([signal.rewards(batch), signal.weights(batch)]).cpu().numpy()
        return found

    def _features(self, z: Tensor) -> Tensor:
        """Returns the critics' input for each row."""
        rollout, value = self.rollout, self.graph.value
        memory = to_tensor(rollout["memory"]).tensor_split(2, dim=1)[1].clone()
        if memory.shape[1]:  # A sequence's last frame has no stored memory, so it is computed from the previous step.
            links = rollout["next"]
            before_last = np.flatnonzero((links != NO_ROW) & (links[links] == NO_ROW))
            memory[links[before_last]] = value.memory(z[before_last], memory[before_last])[1]
        return value.memory(z, memory)[0]

    def learning_rates(self) -> dict[str, float]:
        rates = super().learning_rates()
        faster = ("trunk", "value", "group_value") if self.graph.trunk is not None else ()
        return rates | {part: CRITIC_RATE * rates[part] for part in faster}

    def coefficients(self) -> dict[str, float]:
        options = self.hyperparameters
        found = {
            "clip_range": self.scheduled(options.epsilon_schedule, options.epsilon, LEAST_EPSILON),
            "entropy_weight": self.scheduled(options.beta_schedule, options.beta, LEAST_BETA),
        }
        if self.graph.latent_value is not None and self.age < LATENT_VALUE_STEPS:
            found["latent_value_weight"] = LATENT_VALUE_WEIGHT * (1 - self.age / LATENT_VALUE_STEPS)
        return found

    def algorithm_loss(self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor) -> Loss:
        critic = self._critic_loss(batch, value_z, {signal.name: signal.critic for signal in self.signals})
        epsilon, beta = batch.extras["clip_range"], batch.extras["entropy_weight"]
        total, metrics = ppo_loss(self.graph, batch, policy_z, critic, epsilon, beta)
        if "latent_value_weight" in batch.extras:
            total = total + batch.extras["latent_value_weight"] * latent_value_loss(self.graph, batch, policy_z)
        return Loss(total, metrics)

    def _critic_loss(self, batch: Batch, value_z: Tensor, others: Mapping[str, nn.Module]) -> Loss:
        return critic_loss(self.graph, batch, value_z, others)
