"""The encoder, which maps observations to the latent. The critic's trunk is one too. No other network sees a sensor."""

import copy
import itertools

import numpy as np
import torch
from mlagents.trainers.exception import UnityTrainerException
from mlagents.trainers.settings import EncoderType
from mlagents.trainers.torch_entities.networks import ObservationEncoder
from torch import Tensor, nn

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import Blueprint, Sizes
from mlagents_transfer.networks.goal import GoalConditioning
from mlagents_transfer.networks.layers import Squash, Swishes, bounded, linear
from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.spec import Sensor

LOG_SIGMA_RANGE = (-6.0, 1.0)


class FrontEnd(nn.Module):
    """The normaliser and network of one sensor. It is independent of other sensors, so it transfers unchanged."""

    def __init__(self, sensor: Sensor, sizes: Sizes) -> None:
        super().__init__()
        self.normaliser = Normaliser(sensor, sizes.normalize)

        class Body(ObservationEncoder):
            ATTENTION_EMBEDDING_SIZE = sizes.attention_size

        try:
            self.body = Body([sensor.to_host()], sizes.hidden_units, EncoderType(sizes.vis_encode_type))
        except UnityTrainerException:
            raise Refusal(
                f"The sensor {sensor} is too small for `vis_encode_type: {sizes.vis_encode_type}`. Raise its "
                "resolution, or choose match3 (from 5x5) or fully_connected (any size)."
            ) from None
        self.outputs: int = self.body.total_enc_size

    def forward(self, observation: Tensor) -> Tensor:
        return self.body([self.normaliser(observation)])


class Encoder(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        sizes = blueprint.sizes
        self.fronts = [FrontEnd(sensor, sizes) for sensor in blueprint.spec.sensors]
        self.sensors = nn.ModuleList(self.fronts)
        # Where each sensor's features start among the inputs of `input_layers`.
        *self.offsets, inputs = itertools.accumulate((front.outputs for front in self.fronts), initial=0)
        self.variational = sizes.use_var_encoder
        outputs = sizes.feature_size * (2 if self.variational else 1)
        self.skip = linear(inputs, outputs, gain=0.5)
        self.hidden = Swishes(inputs, sizes.hidden_units, sizes.encoder_layers)
        self.head = linear(sizes.hidden_units, outputs, gain=0.5) if sizes.encoder_layers else None
        self.squash = Squash(sizes.squash, sizes.feature_size)
        self.goal: GoalConditioning | None = None
        if sizes.goal_conditioning_type == "hyper":
            is_goal = [front.normaliser.sensor.is_goal for front in self.fronts for _ in range(front.outputs)]
            width = sizes.hidden_units if sizes.encoder_layers else outputs
            self.goal = GoalConditioning(is_goal, sizes.hidden_units, width, outputs)

    @property
    def input_layers(self) -> list[nn.Linear]:
        """The only layers whose shape depends on the sensors."""
        goal = [] if self.goal is None else [self.goal.reader]
        return [self.skip, *list(self.hidden)[:1], *goal]  # type: ignore[list-item]

    @torch.no_grad()
    def take_deep_layers(self, old: "Encoder") -> None:
        """Copies from `old` the weights of all layers after `input_layers`."""
        for was, now in zip([*list(old.hidden)[1:], old.head], [*list(self.hidden)[1:], self.head]):
            if was is not None and now is not None:
                now.load_state_dict(was.state_dict())
        if self.goal is not None:
            self.goal.take_over(old.goal)

    def gaussian(self, observations: list[Tensor]) -> tuple[Tensor, Tensor | None]:
        """Returns the latent's mean before its squash, and its log σ if the encoder is variational."""
        return self.layers(self.features(observations))

    def features(self, observations: list[Tensor]) -> Tensor:
        """Passes over any frames after those of its own sensors."""
        return torch.cat([front(observation) for front, observation in zip(self.fronts, observations)], dim=1)

    def layers(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        outputs = hidden = self.skip(features)
        if self.head is not None:
            hidden = self.hidden(features)
            outputs = outputs + self.head(hidden)
        if self.goal is not None:
            outputs = outputs + self.goal(hidden, features)
        if not self.variational:
            return outputs, None
        mean, raw = outputs.split(self.skip.out_features // 2, dim=1)
        return mean, bounded(raw, *LOG_SIGMA_RANGE)

    def forward(self, observations: list[Tensor]) -> Tensor:
        return self.squash(self.gaussian(observations)[0])

    def record(self, observations: list[np.ndarray]) -> None:
        for front, observation in zip(self.fronts, observations):
            front.normaliser.record(observation)

    def refresh(self) -> None:
        for front in self.fronts:
            front.normaliser.refresh()

    def target_copy(self) -> "Encoder":
        """Returns a copy that shares the normalisers, so that both encoders always normalise an input the same way."""
        return copy.deepcopy(self, {id(front.normaliser): front.normaliser for front in self.fronts})
