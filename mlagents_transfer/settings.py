"""Every hyperparameter, with its validation. docs/reference.md explains them."""

import copy
from enum import Enum
from typing import TYPE_CHECKING, Any

import attr
import cattr
from mlagents.trainers.ppo.optimizer_torch import PPOSettings
from mlagents.trainers.sac.optimizer_torch import SACSettings
from mlagents.trainers.settings import HyperparamSettings, ScheduleType, TrainerSettings

from mlagents_transfer import converters
from mlagents_transfer.converters import Converter, flag, number, one_of, optional, schedule, whole
from mlagents_transfer.errors import Refusal
from mlagents_transfer.transfer.methods import METHODS

if TYPE_CHECKING:
    AsTyped = Any
else:

    class AsTyped:
        """The type of every field. It makes ML-Agents pass each value on unconverted, as the user typed it."""

    cattr.register_structure_hook(AsTyped, lambda value, _: value)


_STOCK_KEYS = {*attr.fields_dict(PPOSettings), *attr.fields_dict(SACSettings)}


def setting(default: Any, convert: Converter) -> Any:
    """Declares a key under `hyperparameters`, with the converter that validates its value."""
    return attr.ib(default=default, metadata={"convert": optional(convert), "default": default})


def _shipped_setting(name: str, convert: Converter) -> Any:
    """Declares a key that our shipped configs set in default_settings. A stock trainer would reject it, so it is left
    out when ML-Agents merges the defaults into each behaviour, and our behaviours look it up themselves."""

    def inherited() -> Any:
        return getattr(getattr(TrainerSettings.default_override, "hyperparameters", None), name, None)

    return attr.ib(factory=inherited, metadata={"convert": optional(convert), "default": None, "is_fetched": True})


@attr.s(auto_attribs=True)
class TransferSettings(HyperparamSettings):
    """The keys that all our trainers take. They are flat, since ML-Agents ignores a misspelt key in a nested class."""

    batch_size: AsTyped = setting(1024, whole(1))
    buffer_size: AsTyped = setting(10240, whole(1))
    learning_rate: AsTyped = setting(3e-4, number(at_most=1))
    learning_rate_schedule: AsTyped = setting(ScheduleType.CONSTANT, schedule)

    transfer_from: AsTyped = setting(None, converters.path_or_paths)
    transfer_method: AsTyped = setting("auto", one_of("auto", *METHODS))
    sensor_map: AsTyped = setting(None, converters.sensor_map)
    teacher_sensors: AsTyped = setting(None, converters.names)
    action_map: AsTyped = setting(None, converters.action_map)
    carry_lesson: AsTyped = setting(True, flag)
    keep_as_shipped: AsTyped = setting(False, flag)
    probe_steps: AsTyped = setting(None, whole(0))
    channels_last: AsTyped = setting(None, flag)
    opponent_draw: AsTyped = setting("uniform", one_of("prioritized", "uniform"))
    opponents: AsTyped = setting(None, converters.paths)
    stop_at_score: AsTyped = setting(None, converters.signed_number)
    stop_measure: AsTyped = setting(None, converters.measure)
    stop_after_plateau: AsTyped = setting(None, whole(1))
    endless_episodes: AsTyped = setting(False, flag)
    entity_branches: AsTyped = setting(None, converters.entity_branches)

    action_smoothing: AsTyped = setting(0.0, number(at_most=10))
    cost_limit: AsTyped = setting(None, converters.limits)
    success_examples: AsTyped = setting(None, converters.path)
    soft_q_temperature: AsTyped = setting(0.0, number())

    load_encoder: AsTyped = setting(None, flag)
    load_action: AsTyped = setting(None, flag)
    load_model: AsTyped = setting(None, flag)
    load_policy: AsTyped = setting(None, flag)
    load_value: AsTyped = setting(None, flag)
    train_encoder: AsTyped = setting(None, flag)
    train_action: AsTyped = setting(None, flag)
    train_model: AsTyped = setting(None, flag)
    train_policy: AsTyped = setting(None, flag)
    train_value: AsTyped = setting(None, flag)

    feature_size: AsTyped = setting(None, whole(1))
    encoder_layers: AsTyped = setting(None, whole(0))
    policy_layers: AsTyped = setting(1, whole(0))
    value_layers: AsTyped = setting(None, whole(0))
    forward_layers: AsTyped = setting(1, whole(0))
    inverse_layers: AsTyped = setting(1, whole(0))
    action_layers: AsTyped = setting(0, whole(0))
    action_feature_size: AsTyped = setting(16, whole(1))

    use_var_encoder: AsTyped = setting(False, flag)
    with_prior: AsTyped = setting(False, flag)
    use_var_predict: AsTyped = setting(False, flag)
    predict_return: AsTyped = setting(True, flag)
    use_inverse_model: AsTyped = setting(False, flag)
    use_bisim: AsTyped = setting(False, flag)
    reuse_encoder: AsTyped = setting(True, flag)
    encoder_tau: AsTyped = setting(0.1, number(above=0, at_most=1))
    model_trains_encoder: AsTyped = setting(False, flag)
    model_weight: AsTyped = setting(18.0, number())
    model_schedule: AsTyped = setting(ScheduleType.CONSTANT, schedule)
    separate_policy_train: AsTyped = setting(False, flag)
    separate_value_train: AsTyped = setting(None, flag)
    use_tape: AsTyped = setting(True, flag)

    def __attrs_post_init__(self) -> None:
        for field in attr.fields(type(self)):
            typed = getattr(self, field.name)
            try:
                value = field.metadata["convert"](typed)
            except ValueError as advice:
                raise Refusal(f"The config has `{field.name}: {typed!r}`. {advice}") from None
            setattr(self, field.name, field.metadata["default"] if value is None else value)
        if self.batch_size > self.buffer_size:
            raise Refusal(
                f"batch_size ({self.batch_size}) is above buffer_size ({self.buffer_size}), so no batch could be "
                "drawn. Lower the one, or raise the other."
            )
        for switch, needed in [("use_bisim", "predict_return"), ("with_prior", "use_var_encoder")]:
            if getattr(self, switch) and not getattr(self, needed):
                raise Refusal(f"`{switch}: true` needs `{needed}: true`. Turn that on, or {switch} off.")

    @property
    def shares_encoder(self) -> bool:
        """Whether the critic is to read the latent and train the encoder, as it must if the policy does not."""
        return self.separate_policy_train if self.separate_value_train is None else not self.separate_value_train


@attr.s(auto_attribs=True)
class PPOTransferSettings(TransferSettings):
    learning_rate_schedule: AsTyped = setting(ScheduleType.LINEAR, schedule)
    beta: AsTyped = setting(5e-3, number())
    epsilon: AsTyped = setting(0.2, number(above=0, at_most=1))
    lambd: AsTyped = setting(0.95, number(at_most=1))
    num_epoch: AsTyped = setting(3, whole(1))
    first_buffer_size: AsTyped = _shipped_setting("first_buffer_size", whole(1))
    meta_learning: AsTyped = setting(False, flag)
    shared_critic: AsTyped = setting(None, flag)
    # When unset, these follow learning_rate_schedule, as in ML-Agents' own PPO.
    beta_schedule: AsTyped = setting(None, schedule)
    epsilon_schedule: AsTyped = setting(None, schedule)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.shared_critic is not None and self.shared_critic == self.separate_value_train:
            raise Refusal("shared_critic is the opposite of separate_value_train, but the two are equal. Remove one.")

    @property
    def shares_encoder(self) -> bool:
        return super().shares_encoder if self.shared_critic is None else self.shared_critic


@attr.s(auto_attribs=True)
class OffPolicySettings(TransferSettings):
    batch_size: AsTyped = setting(128, whole(1))
    buffer_size: AsTyped = setting(50000, whole(1))
    learning_rate: AsTyped = setting(1e-3, number(at_most=1))
    buffer_init_steps: AsTyped = setting(0, whole(0))
    tau: AsTyped = setting(0.02, number(above=0, at_most=1))
    steps_per_update: AsTyped = setting(4.0, number(above=0))
    save_replay_buffer: AsTyped = setting(None, flag)
    reward_signal_steps_per_update: AsTyped = setting(None, number(above=0))


@attr.s(auto_attribs=True)
class SACTransferSettings(OffPolicySettings):
    buffer_init_steps: AsTyped = setting(None, whole(0))
    steps_per_update: AsTyped = setting(None, number(above=0))
    n_step: AsTyped = setting(None, whole(1))
    init_entcoef: AsTyped = setting(0.1, number(above=0))
    entcoef_learning_rate: AsTyped = _shipped_setting("entcoef_learning_rate", number(at_most=1))


@attr.s(auto_attribs=True)
class DQNTransferSettings(OffPolicySettings):
    batch_size: AsTyped = setting(64, whole(1))
    n_step: AsTyped = setting(3, whole(1))
    exploration_initial_eps: AsTyped = setting(0.3, number(at_most=1))
    exploration_final_eps: AsTyped = setting(0.02, number(at_most=1))
    exploration_steps: AsTyped = setting(10000, whole(0))
    use_prioritized_replay: AsTyped = setting(False, flag)
    use_distributional: AsTyped = setting(False, flag)
    use_advantage_learning: AsTyped = setting(True, flag)


def _as_plain_data(settings: HyperparamSettings) -> dict[str, Any]:
    if not isinstance(settings, TransferSettings):
        return cattr.global_converter.unstructure_attrs_asdict(settings)
    defaults = TrainerSettings.default_override
    # ML-Agents merges default_settings into each behaviour's settings, and a stock trainer would reject our keys.
    is_merged = defaults is not None and settings is defaults.hyperparameters
    plain = {}
    for field in attr.fields(type(settings)):
        value = getattr(settings, field.name)
        is_unsaid = value == field.default and (value is None or field.name not in _STOCK_KEYS)
        if not (is_merged and (is_unsaid or "is_fetched" in field.metadata)):
            plain[field.name] = value.value if isinstance(value, Enum) else copy.deepcopy(value)  # merged in place
    return plain


cattr.register_unstructure_hook(HyperparamSettings, _as_plain_data)  # cattr dispatches on the declared type.
