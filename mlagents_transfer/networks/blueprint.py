"""Everything that determines the networks' shapes, and the table of networks ("parts") that an agent can have."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from mlagents_transfer.spec import AgentSpec

MOST_PIECES = 1000  # the most layers, sensors or branches that a saved blueprint may declare
MOST_STYLES = 32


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
    goal_conditioning_type: str = "none"  # "hyper" only where there is, or was, a goal signal
    use_distributional: bool = False
    styles: int = 1


@dataclass(frozen=True)
class Part:
    group: str  # the load_* and train_* switch that governs it
    shaped_by: tuple[str, ...]


_TRUNK = ("feature_size", "hidden_units")
_ENCODER = Part(
    "encoder", (*_TRUNK, "encoder_layers", "normalize", "vis_encode_type", "use_var_encoder", "goal_conditioning_type")
)
_ACTION = ("actions", "action_layers", "action_feature_size")
_VALUE = Part("value", (*_TRUNK, "actions", "value_form", "value_layers", "memory_size", "use_distributional"))
_POLICY = Part("policy", (*_TRUNK, "actions", "policy_form", "policy_layers", "memory_size"))
PARTS = {
    "encoder": _ENCODER,
    "target_encoder": _ENCODER,
    "action_encoder": Part("action", (*_ACTION, "hidden_units")),
    "forward": Part("model", (*_TRUNK, *_ACTION, "forward_layers", "use_var_predict")),
    "reward": Part("model", (*_TRUNK, *_ACTION, "forward_layers")),
    "inverse": Part("model", (*_TRUNK, "actions", "inverse_layers")),
    "policy": _POLICY,
    "target_policy": _POLICY,
    "entropy": Part("policy", ("actions",)),
    "value": _VALUE,
    "target_value": _VALUE,
    "group_value": Part("value", (*_TRUNK, "actions", "memory_size")),
    "styles": Part("policy", ("feature_size", "styles")),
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


@dataclass(frozen=True)
class Blueprint:
    spec: AgentSpec
    sizes: Sizes
    # For each discrete option: 0 if original, or n if the nth extension of its branch added it. Empty if all are 0.
    option_generations: tuple[int, ...] = ()

    def to_json(self) -> dict[str, Any]:
        generations = {"option_generations": self.option_generations} if self.option_generations else {}
        sizes = {key: value for key, value in asdict(self.sizes).items() if (key, value) != ("styles", 1)}
        return {**asdict(self.spec), "sizes": sizes, **generations}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Blueprint":
        return Blueprint(AgentSpec.from_json(data), Sizes(**data["sizes"]), tuple(data.get("option_generations", ())))

    @property
    def is_well_formed(self) -> bool:
        """Whether the types and sizes are plausible. A blueprint that was read from a file cannot be trusted."""
        sizes, sensors, actions = self.sizes, self.spec.sensors, self.spec.actions
        if not all(type(getattr(sizes, field.name)) is field.type for field in fields(Sizes)):
            return False
        extents = [*actions.branches, *(extent for sensor in sensors for extent in sensor.shape)]
        counts = [actions.continuous, sizes.memory_size, *self.option_generations, *self.depths]
        return (
            all(type(each) is int and each >= 0 for each in (*extents, *counts))
            and min(sizes.hidden_units, sizes.feature_size, sizes.action_feature_size, sizes.styles) > 0
            and sizes.styles <= MOST_STYLES
            and max(*self.depths, *self.option_generations, len(sensors), len(actions.branches)) <= MOST_PIECES
            and all(isinstance(sensor.name, str) and 1 <= len(sensor.shape) <= 3 for sensor in sensors)
        )

    @property
    def depths(self) -> list[int]:
        return [getattr(self.sizes, field.name) for field in fields(Sizes) if field.name.endswith("_layers")]

    @property
    def rough_size(self) -> int:
        """The number of weights, to within an order of magnitude."""
        sizes, actions = self.sizes, self.spec.actions
        width = sizes.hidden_units + sizes.feature_size + sizes.memory_size + sizes.action_feature_size
        ends = sum(sensor.size for sensor in self.spec.sensors) + actions.continuous + actions.options
        return width * (ends + width * max(sum(self.depths), 1))

    @property
    def parts(self) -> list[str]:
        present = {
            "action_encoder": self.sizes.action_layers > 0,
            "reward": self.sizes.predict_return,
            "inverse": self.sizes.use_inverse_model,
            "styles": self.sizes.styles > 1,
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
        unused = {
            "vis_encode_type": all(sensor.kind != "camera" for sensor in old.spec.sensors),
            "action_feature_size": old.sizes.action_layers == 0,
            "inverse_layers": not old.sizes.use_inverse_model,
            "goal_conditioning_type": part is not None
            and old.sizes.goal_conditioning_type == "none",  # a transfer can add goal conditioning
            "value_form": part is not None and {old.sizes.value_form, self.sizes.value_form} == {"state", "group"},
            "use_distributional": old.sizes.value_form != self.sizes.value_form,
        }
        changes = []
        for key in keys:
            was, now = (each.spec.actions if key == "actions" else getattr(each.sizes, key) for each in (old, self))
            if was != now and not unused.get(key):
                change = f"{key} changed from {str(was).lower()} to {str(now).lower()}"
                changes.append("trainer_type changed" if key.endswith("_form") else change)
        return list(dict.fromkeys(changes))


def default_feature_size(spec: AgentSpec) -> int:
    """Returns a latent size from 16 to 128, which grows with the number of observations and actions."""
    columns = sum(sensor.size if sensor.kind == "vector" else 100 for sensor in spec.sensors)
    wanted = max(columns / 2, 3 * (spec.actions.continuous + len(spec.actions.branches)))
    return next((size for size in (16, 32, 64) if size >= wanted), 128)
