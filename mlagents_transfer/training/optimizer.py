"""TransferOptimizer: one update of the whole graph. A subclass brings the algorithm."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from mlagents.trainers.optimizer import Optimizer
from mlagents.trainers.settings import RewardSignalSettings, RewardSignalType, ScheduleType, TrainerSettings
from mlagents.trainers.torch_entities.utils import ModelUtils
from mlagents_envs.timers import timed
from torch import Tensor

from mlagents_transfer.accelerate.routine import Routine
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.networks.adam import NamedAdam, gradients_of, rate_share
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.policy import ActionDistribution
from mlagents_transfer.objectives.anchor import ANCHOR_STRENGTH
from mlagents_transfer.objectives.latents import encode
from mlagents_transfer.objectives.model import model_loss, model_losses
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.normaliser_buffer import NormaliserBuffer
from mlagents_transfer.training.signals.bisimulation import Bisimulation
from mlagents_transfer.training.signals.cloning import Cloning
from mlagents_transfer.training.signals.demonstrations import Demonstrations
from mlagents_transfer.training.signals.stock import Signal
from mlagents_transfer.transfer.fine_tuning.anchor import Anchor
from mlagents_transfer.transfer.matching.actions import ActionChanges
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

Curves = dict[str, float]  # by their TensorBoard names

LEAST_RATE = 1e-10  # where the host's linear schedule ends


class ChangedSizes(Refusal):
    """What a checkpoint holds does not fit the config any more."""


class TransferOptimizer(Optimizer):
    policy_form: ClassVar[str]
    value_form: ClassVar[str]
    rate_shares: ClassVar[dict[str, float]] = {}  # the parts that learn at less than the learning rate
    has_critic_per_signal: ClassVar[bool] = True

    def __init__(self, graph: Graph, settings: TrainerSettings, attaches_model: bool, seed: int) -> None:
        super().__init__()
        self.graph = graph
        self.settings = settings
        self.hyperparameters = settings.hyperparameters
        self.attaches_model = attaches_model
        self.rng = np.random.default_rng([seed, 3])
        self.normaliser_buffer = NormaliserBuffer(graph.encoder)
        self.anchor: Anchor | None = None
        self.added_actions: ActionChanges | None = None  # an anchor leaves these free
        self.warms_up = False  # while it does, only the critic and the world model learn here
        self.holds_steady = False  # whether the encoder's outputs outlast a refresh, also before there is an anchor
        self.was_anchored = False
        self.starts_skilled = False  # then what hurries a beginner along would only shake it
        self.step = 0  # the run's, for the schedules
        self.signals: list[Signal] = []  # the rewards beside the game's own
        self.cloning: Cloning | None = None
        extrinsic = settings.reward_signals.get(RewardSignalType.EXTRINSIC, RewardSignalSettings(strength=0.0))
        self.gamma, self.strength = extrinsic.gamma, extrinsic.strength
        memory = settings.network_settings.memory
        self.sequence_length = memory.sequence_length if memory else 1
        self.batch_width = max(1, self.hyperparameters.batch_size // self.sequence_length)

        shares: dict[Tensor, float] = {weights: rate_share(weights) for weights in graph.encoder.parameters()}
        parts = {name: graph.parts[name] for name in graph.blueprint.own_parts}
        self._adam = NamedAdam(parts, lambda weights: shares.get(weights, 1.0), self.rate_gains())
        self._bisimulation = Bisimulation(graph, self.gamma)
        self._routine = Routine(self.hyperparameters.use_tape)

    def rate_gains(self) -> dict[Tensor, float]:
        """The parameters that learn faster than the rest of their part."""
        return {}

    def add_signals(self, game_sensors: GameSensors) -> None:
        """The reward signals and the cloning that the config asks for."""
        settings, graph = self.settings, self.graph
        others = {kind: each for kind, each in settings.reward_signals.items() if kind != RewardSignalType.EXTRINSIC}
        self.signals = [
            Signal(kind, each, graph, game_sensors, self.has_critic_per_signal)
            for kind, each in others.items()
            if each.strength
        ]
        if settings.behavioral_cloning is not None:
            found = Demonstrations.find(settings.behavioral_cloning.demo_path, game_sensors, graph.policy.actions)
            self.cloning = Cloning(graph, settings, found)

    @staticmethod
    def check_actions(behavior: str, actions: Actions) -> None:
        """Refuses those that the algorithm cannot learn."""

    @staticmethod
    def worth(graph: Graph, policy: ActionDistribution, features: Tensor, allowed: Tensor) -> Tensor:
        """The return that the critic expects of the policy, from the `features` of the value's memory."""
        return graph.value(features)

    @property
    def exploration(self) -> float:
        """The chance that a branch's choice is made at random, in place of the policy's."""
        return 0.0

    @staticmethod
    @abstractmethod
    def rows_held(settings: TrainerSettings) -> int:
        """Of experience, at the most."""

    @abstractmethod
    def add(self, chunk: Chunk) -> None:
        """Takes in experience."""

    @abstractmethod
    def is_ready(self, decisions: int) -> bool:
        """Asked after each of the game's steps, with the number of decisions that were made since the last time."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """What to learn from, now that it is ready."""

    @abstractmethod
    def algorithm_loss(
        self, batch: Batch, policy_z: Tensor, value_z: Tensor, target_z: Tensor, anchor: ActionDistribution | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The policy's and the value's loss in one, and its findings: curves, and under names with no "/", whatever
        `take_note` needs."""

    def train(self, step: int) -> list[Curves]:
        self.refresh(step)
        return list(self.updates())

    def refresh(self, step: int) -> None:
        """The networks must not act meanwhile. They may during the `updates` that follow, as under stock's threads."""
        self.step = step
        if "encoder" in self.graph.learning:
            self.graph.refresh(steady=self.was_anchored or self.holds_steady)

    def updates(self) -> Iterator[Curves]:
        for batch in self.batches():
            yield self.update(batch)
            yield from self.beside_update(batch)

    def beside_update(self, batch: Batch) -> Iterator[Curves]:
        yield from (signal.learn(batch) for signal in self.signals)

    def clone(self) -> Iterator[Curves]:
        if self.cloning is not None and "policy" in self.graph.learning and not self.warms_up:
            yield self.cloning.update(self.step)

    def dials(self) -> Curves:
        """The numbers in the loss that change as the run goes on. They reach it among the batch's extras."""
        return {}

    def _all_dials(self) -> Curves:
        return {**self.dials(), ANCHOR_STRENGTH: self.anchor.strength} if self.anchor else self.dials()

    @timed
    def update(self, batch: Batch, num_sequences: int | None = None) -> Curves:
        options, dials, rates = self.hyperparameters, self._all_dials(), self.learning_rates()
        batch = self.completed(batch)
        state = self.graph.learning, self.anchor, self.warms_up
        found = self._routine(lambda: self._gradients_and_curves(batch), batch.tensors(), state)

        # At the full rate, an encoder's wide layer undoes a skill faster than anything can pull it back.
        in_full = not self.was_anchored
        self._adam.step(rates, in_full, found)
        for signal in self.signals:
            signal.adam.step(rates, gradients=found)
        if options.use_bisim:
            self._bisimulation.step(found, rates, in_full)
        self.move_targets()
        self.take_note(batch, found)

        curves = {name: value.item() for name, value in found.items() if isinstance(name, str) and "/" in name}
        shown = {name: value for name, value in dials.items() if "/" in name}
        return {
            **curves,
            **shown,
            "Policy/Learning Rate": rates["value"],
            "Policy/Model Learning Rate": rates["forward"],
        }

    def take_note(self, batch: Batch, findings: Mapping[Any, Tensor]) -> None:
        """After each update. The tensors hold until the next."""

    def learning_rates(self) -> dict[str, float]:
        """By part."""
        options = self.hyperparameters
        rate = self.scheduled(options.learning_rate_schedule, options.learning_rate, LEAST_RATE)
        model_rate = self.scheduled(options.model_schedule, options.learning_rate, LEAST_RATE)
        return {
            name: model_rate if part.group in ("action", "model") else rate * self.rate_shares.get(name, 1)
            for name, part in PARTS.items()
        }

    def completed(self, batch: Batch) -> Batch:
        """With the dials, and all else that the loss needs and torch alone cannot work out."""
        return batch.with_extras({name: torch.tensor(value) for name, value in self._all_dials().items()})

    def _gradients_and_curves(self, batch: Batch) -> dict[Any, Tensor]:
        """A curve by its name, and a gradient by its parameter's id. It changes nothing, and uses torch alone."""
        graph, options = self.graph, self.hyperparameters
        last_frames_learn = self.attaches_model or options.use_inverse_model or options.use_bisim
        latents = encode(graph, batch, options.reuse_encoder, last_frames_learn)
        policy_z = latents.z.detach() if options.separate_policy_train else latents.z
        value_z = latents.sampled if options.value_trains_encoder else latents.sampled.detach()
        anchor = None if self.anchor is None else self.anchor(batch)
        loss, curves = self.algorithm_loss(batch, policy_z, value_z, latents.target, anchor)

        terms = model_losses(
            graph,
            batch,
            latents,
            attached=self.attaches_model,
            reuse_encoder=options.reuse_encoder,
            with_prior=options.with_prior,
        )
        model = model_loss(terms)
        found: dict[Any, Tensor] = {f"Losses/{name} Loss": term for name, term in {**terms, "Model": model}.items()}
        if options.use_bisim:
            found.update(self._bisimulation.findings(batch, latents))
        learning = self._adam.learning + [each for signal in self.signals for each in signal.adam.learning]
        return {**curves, **found, **gradients_of(loss + options.model_weight * model, learning)}

    def move_targets(self) -> None:
        self.graph.polyak_update("target_encoder", self.hyperparameters.encoder_tau)

    def scheduled(self, schedule: ScheduleType | None, start: float, end: float) -> float:
        """An unset schedule follows the learning rate's."""
        schedule = schedule or self.hyperparameters.learning_rate_schedule
        if schedule == ScheduleType.CONSTANT:
            return start
        return ModelUtils.polynomial_decay(start, min(start, end), max(self.settings.max_steps, 1), self.step)

    def start_parts(self, new_parts: frozenset[str]) -> None:
        """Called once, unless the run is resumed, with the parts that were not loaded."""

    def take_over(self, earlier: "TransferOptimizer") -> None:
        """From a run that the guard has ended."""

    def anchor_here(self) -> Anchor:
        self.anchor, self.was_anchored = Anchor(self.graph, self.added_actions), True
        return self.anchor

    def begin_warm_up(self) -> None:
        self.warms_up, self.anchor, self.was_anchored = True, None, False

    def end_warm_up(self, anchored: bool) -> None:
        self.warms_up = False
        if anchored:
            self.anchor_here()

    def take_weights(self, parts: Mapping[str, Mapping[str, Tensor]]) -> None:
        for name, weights in parts.items():
            self.graph.parts[name].load_state_dict(weights)
        self._adam.forget()
        self.forget_policy()

    def explore_again(self) -> None:
        """A skilled policy has stopped trying what it does not know."""

    def forget_policy(self) -> None:
        """The policy is no longer the one that played until now."""

    def state(self) -> dict[str, Tensors]:
        """What resuming needs, by part."""
        moments = {**self._adam.state("main"), **self._bisimulation.state()}
        parts = {"optimizer": moments, **{signal.part: signal.state() for signal in self.signals}}
        if self.anchor is not None:
            parts["anchor"] = self.anchor.state_dict()
        if self.cloning is not None:
            parts["cloning"] = self.cloning.state()
        return parts

    def restore(self, checkpoint: Checkpoint) -> None:
        state, self.step = checkpoint.read("optimizer"), checkpoint.manifest.step
        self._adam.restore("main", state)
        self._bisimulation.restore(state)
        if checkpoint.has("anchor"):
            self.anchor_here().load_state_dict(checkpoint.read("anchor"))
        if self.cloning is not None and checkpoint.has("cloning"):
            self.cloning.restore(checkpoint.read("cloning"), checkpoint.manifest.step)
        for signal in self.signals:
            if checkpoint.has(signal.part) and not signal.restore(checkpoint.read(signal.part)):
                raise ChangedSizes(f"the networks of the reward signal {signal.name.lower()} changed")
