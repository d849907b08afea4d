"""Everything that determines the networks' shapes, and the table of networks ("parts") that an agent can have."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from mlagents_transfer.spec import AgentSpec, Sensor

MOST_PIECES = 1000  # the most layers, sensors or branches that a saved blueprint may declare
# The first is ML-Agents'. Entity branches read each row themselves, so that attention, the slowest layer, can shrink.
ATTENTION_SIZE, NARROW_ATTENTION_SIZE = 128, 32


@dataclass(frozen=True)
class Sizes:
    """The network settings, named after the config keys that set them. They are saved in the manifest."""

    policy_form: str  # "clipped" (PPO), "squashed" (SAC, by tanh) or "advantage" (DQN, whose logits are advantages)
    # "state" for V(z), "group" for that and what team-mates add, "action" for twin Q(z, a), or "duelling" for
    # Q(z, a) = V(z) + advantages
    value_form: str
    hidden_units: int
    normalize: bool
    vis_encode_type: str
    memory_size: int  # 0 without memory
    feature_size: int
    encoder_layers: int
    policy_layers: int
    value_layers: int
    forward_layers: int
    inverse_layers: int
    action_layers: int
    action_feature_size: int
    use_var_encoder: bool
    use_var_predict: bool
    predict_return: bool
    use_inverse_model: bool
    goal_conditioning_type: str  # "hyper" only where there is, or was, a goal signal
    use_distributional: bool
    squash: str  # of the latent: "tanh", or "norm" for a LayerNorm. The critic's trunk may have "none".
    # The critic's trunk is "linear" on the sensors' front ends, or is shaped like the "encoder". With "none", the
    # critic reads the latent.
    trunk_form: str
    trunk_size: int  # the width of what the critic reads
    attention_size: int = ATTENTION_SIZE  # the width of a Buffer Sensor's front end
    is_steady: bool = False  # whether the export leaves the noise off continuous actions, as under action_smoothing


@dataclass(frozen=True)
class Part:
    group: str  # the load_* and train_* switch that governs it
    shaped_by: tuple[str, ...]
    is_helper: bool = False  # It may start anew and learn, even where the rest of its group is loaded and frozen.


_LATENT = ("feature_size", "hidden_units", "squash")
_CRITIC = ("trunk_form", "trunk_size", "hidden_units")
_SENSORS = ("normalize", "vis_encode_type")
_LAYERS = ("encoder_layers", "use_var_encoder", "goal_conditioning_type")
_ENCODER = Part("encoder", (*_LATENT, *_SENSORS, *_LAYERS))
_ACTION = ("actions", "action_layers", "action_feature_size")
_VALUE = Part("value", (*_CRITIC, "actions", "value_form", "value_layers", "memory_size", "use_distributional"))
_POLICY = Part("policy", (*_LATENT, "actions", "policy_form", "policy_layers", "memory_size"))
PARTS = {
    "encoder": _ENCODER,
    "target_encoder": _ENCODER,
    "action_encoder": Part("action", (*_ACTION, "hidden_units")),
    "forward": Part("model", (*_LATENT, *_ACTION, "forward_layers", "use_var_predict")),
    "reward": Part("model", (*_LATENT, *_ACTION, "forward_layers")),
    "inverse": Part("model", (*_LATENT, "actions", "inverse_layers")),
    "policy": _POLICY,
    "target_policy": _POLICY,
    "entropy": Part("policy", ("actions",)),
    "trunk": Part("value", (*_CRITIC, *_SENSORS, *_LAYERS), is_helper=True),
    "value": _VALUE,
    "target_value": _VALUE,
    "latent_value": Part("value", _LATENT, is_helper=True),
    "group_value": Part("value", (*_CRITIC, "actions", "memory_size")),
}
# Each target network, and the part that it is a Polyak average of. Targets never get a gradient.
TARGETS = {"target_encoder": "encoder", "target_policy": "policy", "target_value": "value"}
# These parts exist only with the listed values of `policy_form` or `value_form`.
_FORMS_WITH = {
    "entropy": {"squashed"},
    "target_policy": {"advantage"},
    "target_value": {"action", "duelling"},
    "group_value": {"group"},
}


_CHANGES = {
    **dict.fromkeys(("policy_form", "value_form"), "trainer_type changed"),
    **dict.fromkeys(("trunk_form", "trunk_size"), "the critic's layout changed"),
    "squash": "this trainer learns better on another kind of network",
}


@dataclass(frozen=True)
class Blueprint:
    spec: AgentSpec
    sizes: Sizes
    # For each discrete option: 0 if original, or n if the nth extension of its branch added it. Empty if all are 0.
    option_generations: tuple[int, ...] = ()
    privileged: tuple[Sensor, ...] = ()  # what the critic's trunk reads after the agent's own sensors

    def to_json(self) -> dict[str, Any]:
        own = asdict(self)
        return {**own.pop("spec"), **own}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Blueprint":
        lists = tuple(data["option_generations"]), tuple(map(Sensor.from_json, data["privileged"]))
        return Blueprint(AgentSpec.from_json(data), Sizes(**data["sizes"]), *lists)

    @property
    def is_well_formed(self) -> bool:
        """Whether the types and sizes are plausible. A blueprint that was read from a file cannot be trusted."""
        sizes, sensors, actions = self.sizes, self.critic_sensors, self.spec.actions
        if not all(type(getattr(sizes, field.name)) is field.type for field in fields(Sizes)):
            return False
        extents = [*actions.branches, *(extent for sensor in sensors for extent in sensor.shape)]
        counts = [actions.continuous, sizes.memory_size, *self.option_generations, *self.depths]
        return (
            all(type(each) is int and each >= 0 for each in (*extents, *counts))
            and min(sizes.hidden_units, sizes.feature_size, sizes.trunk_size, sizes.action_feature_size) > 0
            and sizes.attention_size in (ATTENTION_SIZE, NARROW_ATTENTION_SIZE)
            and all(
                0 <= branch < len(actions.branches)
                and 0 <= index < len(self.spec.sensors)
                and self.spec.sensors[index].shape[:-1] == (rows,)
                and rows <= actions.branches[branch]
                for branch, index, rows in actions.entity_branches
            )
            and max(*self.depths, *self.option_generations, len(sensors), len(actions.branches)) <= MOST_PIECES
            and all(isinstance(sensor.name, str) and 1 <= len(sensor.shape) <= 3 for sensor in sensors)
        )

    @property
    def critic_sensors(self) -> tuple[Sensor, ...]:
        return self.spec.sensors + self.privileged

    @property
    def trunk(self) -> "Blueprint":
        """The blueprint of the encoder that is the critic's trunk."""
        sizes = self.sizes
        plain = replace(sizes, encoder_layers=0, use_var_encoder=False, goal_conditioning_type="none", squash="none")
        shaped = {"linear": plain, "encoder": sizes}[sizes.trunk_form]
        return Blueprint(
            replace(self.spec, sensors=self.critic_sensors), replace(shaped, feature_size=sizes.trunk_size)
        )

    @property
    def depths(self) -> list[int]:
        return [getattr(self.sizes, field.name) for field in fields(Sizes) if field.name.endswith("_layers")]

    @property
    def rough_size(self) -> int:
        """The number of weights, to within an order of magnitude."""
        sizes, actions = self.sizes, self.spec.actions
        width = (
            sizes.hidden_units + sizes.feature_size + sizes.trunk_size + sizes.memory_size + sizes.action_feature_size
        )
        ends = sum(sensor.size for sensor in self.critic_sensors) + actions.continuous + actions.options
        return width * (ends + width * max(sum(self.depths), 1))

    @property
    def parts(self) -> list[str]:
        present = {
            "action_encoder": self.sizes.action_layers > 0,
            "reward": self.sizes.predict_return,
            "inverse": self.sizes.use_inverse_model,
            "trunk": self.sizes.trunk_form != "none",
            # A group's return is much the team-mates' doing. A latent that has to predict it serves the policy worse.
            "latent_value": (self.sizes.value_form, self.sizes.trunk_form) == ("state", "linear"),
            **{
                part: bool(forms & {self.sizes.policy_form, self.sizes.value_form})
                for part, forms in _FORMS_WITH.items()
            },
        }
        return [part for part in PARTS if present.get(part, True)]

    @property
    def own_parts(self) -> list[str]:
        """The parts that are trained by gradient descent, which excludes the target networks."""
        return [part for part in self.parts if part not in TARGETS]

    def changes_since(self, old: "Blueprint", part: str | None = None) -> list[str]:
        """Describes each change, other than to sensors, that stops `old`'s `part` (default: any part) from loading."""
        keys = PARTS[part].shaped_by if part else ("actions", *(field.name for field in fields(Sizes)))
        has_plain_trunk = part == "trunk" and old.sizes.trunk_form == "linear"
        can_add_goals = part is not None and old.sizes.goal_conditioning_type == "none"
        unused = {
            "vis_encode_type": all(sensor.kind != "camera" for sensor in old.critic_sensors),
            "action_feature_size": old.sizes.action_layers == 0,
            "inverse_layers": not old.sizes.use_inverse_model,
            "encoder_layers": has_plain_trunk,
            **dict.fromkeys(("squash", "trunk_form", "trunk_size"), part is None),  # They follow from other keys.
            "is_steady": True,  # It changes no network.
            "use_var_encoder": has_plain_trunk,
            "goal_conditioning_type": can_add_goals or has_plain_trunk,
            "value_form": part is not None and {old.sizes.value_form, self.sizes.value_form} == {"state", "group"},
            "use_distributional": old.sizes.value_form != self.sizes.value_form,
        }
        is_rewired = old.spec.actions.entity_branches != self.spec.actions.entity_branches
        changes = ["entity_branches changed"] * (is_rewired and part is None and old.spec == self.spec)
        for key in keys:
            was, now = (each.spec.actions if key == "actions" else getattr(each.sizes, key) for each in (old, self))
            if was != now and not unused.get(key):
                change = f"{key} changed from {str(was).lower()} to {str(now).lower()}"
                changes.append(_CHANGES.get(key, change))
        return list(dict.fromkeys(changes))


def default_feature_size(spec: AgentSpec, squash: str) -> int:
    """Returns a latent size of up to 128, which grows with the number of observations and actions."""
    wanted = max(_columns(spec.sensors) / 2, 3 * (spec.actions.continuous + len(spec.actions.branches)))
    return next((size for size in ((16, 32, 64) if squash == "tanh" else (64,)) if size >= wanted), 128)


def default_trunk_size(sensors: Sequence[Sensor], hidden_units: int) -> int:
    """Returns a width that loses none of the values, with room for some more, unless the hidden layers are narrower."""
    return min(max(32 * math.ceil(1.5 * _columns(sensors) / 32), 32), hidden_units)


def _columns(sensors: Sequence[Sensor]) -> int:
    return sum(sensor.size if sensor.kind == "vector" else 100 for sensor in sensors)
