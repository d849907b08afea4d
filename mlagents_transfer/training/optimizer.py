"""TransferOptimizer updates all the networks, using an algorithm's loss plus the world model's."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mlagents.trainers.optimizer import Optimizer
from mlagents.trainers.settings import RewardSignalSettings, RewardSignalType, TrainerSettings
from mlagents_envs.timers import timed
from torch import Tensor

from mlagents_transfer.accelerate.routine import Routine
from mlagents_transfer.errors import ChangedSizes
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LABEL
from mlagents_transfer.networks.adam import NamedAdam, gradients_of
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import imitation_loss
from mlagents_transfer.objectives.latents import LastFrames, Latents, encode
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.objectives.model import encoder_loss, model_loss, model_losses
from mlagents_transfer.storage.checkpoint import Checkpoint, Move, Tensors, within
from mlagents_transfer.training.algorithms.algorithm import Algorithm, AlgorithmSettings
from mlagents_transfer.training.host.curves import Curves, as_curves
from mlagents_transfer.training.shaping.shaping import Shaping
from mlagents_transfer.training.shaping.table import SHAPERS
from mlagents_transfer.training.signals.bisimulation import BISIMULATION, Bisimulation
from mlagents_transfer.training.signals.cloning import Cloning
from mlagents_transfer.training.signals.signal import Signal, SignalSetup
from mlagents_transfer.training.signals.table import SIGNALS
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

# A world model that nothing learns from serves only a later transfer's checks. So it learns in one of ever more
# updates, up to this period.
IDLE_MODEL_PERIOD, UPDATES_PER_SLOWDOWN = 24, 100


class TransferOptimizer(Optimizer):
    def __init__(
        self, algorithm: type[Algorithm], graph: Graph, settings: TrainerSettings, attaches_model: bool, seed: int
    ) -> None:
        """With `attaches_model`, the forward and reward losses train the encoder too."""
        super().__init__()
        options = settings.hyperparameters
        self.algorithm, self.graph = algorithm(graph, algorithm_settings(settings), seed), graph
        self.settings, self.attaches_model = settings, attaches_model or options.model_trains_encoder
        self.cloning: Cloning | None = None
        self.shaping, self._seed = Shaping(), seed

        self._adam = NamedAdam({name: graph.parts[name] for name in graph.blueprint.own_parts})
        self._bisimulation = Bisimulation(graph, self.algorithm.gamma)
        self._routines: dict[tuple[bool, bool], Routine] = defaultdict(lambda: Routine(options.use_tape))
        self._round: Iterator[Batch] | None = None
        self._decisions_unspent = math.inf  # until `is_update_due` counts them

    def add_signals(self, game_sensors: GameSensors) -> None:
        """Creates the reward signals, the shapers and the behavioural cloning that the config asks for."""
        algorithm = self.algorithm
        extrinsic = algorithm.gamma, algorithm.strength
        setup = SignalSetup(self.graph, self.settings, game_sensors, algorithm.has_critic_per_signal, *extrinsic)
        algorithm.signals = [signal for kind in SIGNALS for signal in kind.configured(setup)]
        rng = np.random.default_rng([self._seed, 8])
        shapers = [kind(setup, rng) for kind in SHAPERS if kind.applies(setup)]
        self.shaping = Shaping(shapers, lambda: algorithm.steps_per_round)
        algorithm.signals += [signal for shaper in shapers for signal in shaper.signals]
        algorithm.keep_extras(self.shaping.columns)
        if self.settings.behavioral_cloning is not None:
            self.cloning = Cloning(setup)

    def set_mode(self, mode: TrainingMode) -> None:
        self.algorithm.mode = mode
        self.graph.let_learn(mode.learning)
        self.shaping.follow("policy" in mode.learning, is_trained=self.algorithm.age > 0)

    def refresh(self, step: int) -> None:
        """Applies the normalisers' new statistics. The policy must not act during this, but may during `updates`."""
        self.algorithm.step = step
        if "encoder" in self.graph.learning:
            self.graph.refresh(steady=self.algorithm.mode.keeps_latent)
        if self.graph.trunk is not None and "trunk" in self.graph.learning:
            self.graph.trunk.refresh()

    @property
    def is_in_round(self) -> bool:
        """Whether some of the algorithm's `batches` are still to come. Such a round can span steps of the game."""
        return self._round is not None

    def is_update_due(self, decisions: int) -> bool:
        """`decisions` counts those made since the previous call."""
        self._decisions_unspent = decisions + (self._decisions_unspent if self.is_in_round else 0)
        return self._decisions_unspent > 0 if self.is_in_round else self.algorithm.is_ready(decisions)

    def updates(self) -> Iterator[Curves]:
        """Trains on as many of a round's batches as the decisions so far allow."""
        algorithm = self.algorithm
        self._round = self._round or iter(algorithm.batches())
        for batch in self._round:
            yield self.update(batch)
            for own in algorithm.signal_batches(batch) if algorithm.signals else ():
                yield from (as_curves(signal.learn(own)) for signal in algorithm.signals)
            if algorithm.clones_after_each_batch:
                yield from self.clone()
            self._decisions_unspent -= algorithm.decisions_per_batch
            if self._decisions_unspent < 0:
                return
        self._round = None
        if not algorithm.clones_after_each_batch:
            yield from self.clone()

    def clone(self) -> Iterator[Curves]:
        if self.cloning is not None and "policy" in self.graph.learning:
            yield self.cloning.update(self.algorithm.step)

    @timed
    def update(self, batch: Batch, num_sequences: int | None = None) -> Curves:
        algorithm = self.algorithm
        rates, coefficients = algorithm.learning_rates(), algorithm.coefficients()
        if imitates := bool(algorithm.mode.imitation_weight and LABEL in batch.extras):
            coefficients["imitation_weight"] = algorithm.mode.imitation_weight
        batch = batch.with_extras({name: torch.tensor(each) for name, each in coefficients.items()})
        batch = algorithm.completed(batch)
        found = self._routines[algorithm.moves_policy, self._trains_model](
            lambda: self._gradients_and_metrics(batch),
            batch.tensors(),
            (self.graph.learning, imitates, algorithm.mode.explores),
        )
        if not self._adam.step(rates, found, algorithm.rate_gains()):
            return {}

        for signal in algorithm.signals:
            signal.adam.step(rates, gradients=found)
        metrics = {key: each for key, each in found.items() if type(key) is str}
        if algorithm.moves_policy:
            if self.settings.hyperparameters.use_bisim:
                self._bisimulation.step(found, rates)
            for shaper in self.shaping.penalised:
                shaper.take_note(metrics)
        algorithm.update_count += 1
        algorithm.take_note(batch, metrics)
        algorithm.move_targets()
        shown_rates = {"learning_rate": algorithm.learning_rate, "model_learning_rate": rates["forward"]}
        return as_curves({**metrics, **algorithm.metrics, **coefficients, **shown_rates})

    def _critic_inputs(self, batch: Batch, latents: Latents) -> tuple[Tensor, Tensor]:
        """Returns what the critics read, and what their targets do."""
        graph, frames = self.graph, batch.observations + batch.privileged
        if graph.trunk is not None:
            value_z = graph.trunk(frames if self.algorithm.reads_last_frames else list(map(batch.now, frames)))
            target_z = value_z
        else:
            is_separate = self.settings.hyperparameters.separate_value_train
            value_z, target_z = latents.sampled.detach() if is_separate else latents.sampled, latents.target
        return value_z, target_z.detach()

    def _gradients_of(self, loss: Tensor, found: dict[Any, Tensor]) -> dict[Any, Tensor]:
        learning = self._adam.learning + [each for signal in self.algorithm.signals for each in signal.adam.learning]
        return {key: each.detach() for key, each in (found | gradients_of(loss, learning)).items()}

    @property
    def _model_shapes_encoder(self) -> bool:
        options = self.settings.hyperparameters
        return self.attaches_model or options.use_inverse_model or options.with_prior

    @property
    def _trains_model(self) -> bool:
        """Whether the next update includes the world model's losses."""
        count = self.algorithm.update_count
        is_idle = not (self._model_shapes_encoder or self.settings.hyperparameters.use_bisim)
        period = min(1 + count // UPDATES_PER_SLOWDOWN, IDLE_MODEL_PERIOD) if is_idle else 1
        return self.algorithm.moves_policy and count % period == 0

    @property
    def _last_frames(self) -> LastFrames:
        algorithm, options = self.algorithm, self.settings.hyperparameters
        by_losses = self.attaches_model or options.use_inverse_model or options.use_bisim or self.shaping.penalised
        by_critic = self.graph.trunk is None and algorithm.learns_from_last_frames
        if by_losses or by_critic or not algorithm.moves_policy:  # Without the policy's loss, one pass is the cheapest.
            return LastFrames.LEARNT_FROM
        return LastFrames.READ if algorithm.reads_last_frames or self._trains_model else LastFrames.UNREAD

    def _gradients_and_metrics(self, batch: Batch) -> dict[Any, Tensor]:
        """Returns metrics by name and gradients by parameter id. It has no side effects, so a tape can replay it."""
        algorithm, graph, options = self.algorithm, self.graph, self.settings.hyperparameters
        batch = replace(batch, allowed=graph.policy.without_empty_rows(batch.allowed, batch.observations))
        latents = encode(graph, batch, options.reuse_encoder, self._last_frames)
        # A resumed run keeps its trunk, so the config may count on the critic to train the encoder when it cannot.
        is_apart = options.separate_policy_train and not (options.shares_encoder and graph.trunk is not None)
        policy_z = latents.z.detach() if is_apart else latents.z
        loss, metrics = own = algorithm.algorithm_loss(batch, policy_z, *self._critic_inputs(batch, latents))
        if not algorithm.moves_policy:
            return self._gradients_of(loss, metrics)
        if "imitation_weight" in batch.extras:
            drift = imitation_loss(graph.policy, batch, batch.now(policy_z), algorithm.mode.explores)
            loss = loss + algorithm.imitation_scale * batch.extras["imitation_weight"] * drift
            metrics = {**metrics, "imitation_loss": drift}
        for penalty in (each.penalty(batch, policy_z, own) for each in self.shaping.penalised):
            loss, metrics = loss + penalty.total, {**metrics, **penalty.metrics}
        if not self._trains_model:
            return self._gradients_of(loss, metrics)

        terms = model_losses(graph, batch, latents, attached=self.attaches_model, with_prior=options.with_prior)
        model = model_loss(terms)
        found: dict[Any, Tensor] = {**metrics, **terms, "model_loss": model}
        if options.use_bisim:
            found.update(self._bisimulation.findings(batch, latents))
        weighed = encoder_loss(terms, loss, batch, latents) if self._model_shapes_encoder else model
        return self._gradients_of(loss + options.model_weight * weighed, found)

    def heritage(self) -> dict[str, Tensors]:
        """Returns what `inherit` reads."""
        signals = {signal.part: signal.state() for signal in self.algorithm.signals}
        moments = {**self._adam.state("main"), **self._bisimulation.state()}
        return {"optimizer": moments, **signals, **self.shaping.state()}

    def state(self) -> dict[str, Tensors]:
        cloning = {} if self.cloning is None else {"cloning": self.cloning.state()}
        return {**self.algorithm.state(), **self.heritage(), **cloning}

    def restore(self, checkpoint: Checkpoint) -> None:
        algorithm = self.algorithm
        self._restore_moments(checkpoint.read("optimizer"))
        algorithm.step = checkpoint.manifest.step
        if self.cloning is not None and checkpoint.has("cloning"):
            self.cloning.restore(checkpoint.read("cloning"), checkpoint.manifest.step)
        for signal, state in self._saved_signals(checkpoint):
            if not (signal.restore_networks(state) and signal.restore_critic(state)):
                raise ChangedSizes(f"the networks of the reward signal {signal.name.lower()} changed")
        self.shaping.restore(checkpoint)
        algorithm.restore(checkpoint)

    def inherit(self, source: Checkpoint, move_moments: Move, move_critic: Move | None) -> None:
        """Does for a transfer what `restore` does for a resume. Without `move_critic`, signals' critics start anew."""
        state = source.read("optimizer") if source.has("optimizer") else {}
        for adam in ("main/", f"{BISIMULATION}/"):
            saved = {name: state.pop(adam + name) for name in within(state, adam) if "/" in name}
            state |= {adam + name: each for name, each in (saved and move_moments(saved)).items()}
        self._restore_moments(state)
        for signal, state in self._saved_signals(source):
            if source.manifest.blueprint.spec == self.graph.blueprint.spec:  # They read the sensors as they are sent.
                signal.restore_networks(state)
            if move_critic is not None:
                signal.restore_critic(state, move_critic)
        self.shaping.restore(source)

    def _restore_moments(self, state: Tensors) -> None:
        self._adam.restore("main", state)
        self._bisimulation.restore(state)
        self.algorithm.update_count = self._adam.steps

    def _saved_signals(self, checkpoint: Checkpoint) -> list[tuple[Signal, Tensors]]:
        return [(each, checkpoint.read(each.part)) for each in self.algorithm.signals if checkpoint.has(each.part)]


def algorithm_settings(settings: TrainerSettings) -> AlgorithmSettings:
    extrinsic = settings.reward_signals.get(RewardSignalType.EXTRINSIC, RewardSignalSettings(strength=0.0))
    memory = settings.network_settings.memory
    lengths = settings.max_steps, settings.time_horizon, memory.sequence_length if memory else 1
    return AlgorithmSettings(settings.hyperparameters, *lengths, extrinsic.gamma, extrinsic.strength)
