"""From the host's TrainerSettings to what the rest of the package is told."""

from dataclasses import fields

from mlagents.trainers.settings import RewardSignalType, TrainerSettings
from mlagents_envs.base_env import BehaviorSpec, ObservationType
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.converters import Converter, number, whole
from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS, Blueprint, Sizes, default_feature_size
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.transfer.plan import Wishes

logger = get_logger(__name__)


def check_host_settings(settings: TrainerSettings) -> None:
    """The keys outside `hyperparameters`, whose ranges the host does not check."""
    unsupported = [f"reward_signals: {each.value}" for each in settings.reward_signals if each.value != "extrinsic"]
    unsupported += [key for key in ("self_play", "behavioral_cloning") if getattr(settings, key) is not None]
    if unsupported:
        raise Refusal(
            f"{settings.trainer_type} does not support `{'`, `'.join(unsupported)}` yet. Remove that from the config, "
            "or use a stock trainer for this behaviour."
        )
    if not settings.reward_signals:
        raise Refusal("reward_signals is empty. Add `extrinsic: {gamma: 0.99}` under it, or remove it.")
    network, extrinsic = settings.network_settings, settings.reward_signals[RewardSignalType.EXTRINSIC]
    ranges: list[tuple[object, str, Converter]] = [
        (settings, "max_steps", whole(0)),
        (settings, "time_horizon", whole(1)),
        (settings, "summary_freq", whole(1)),
        (settings, "checkpoint_interval", whole(1)),
        (network, "hidden_units", whole(1)),
        (network, "num_layers", whole(0)),
        (extrinsic, "gamma", number(at_most=1)),
        (extrinsic, "strength", number()),
    ]
    if network.memory:
        ranges.append((network.memory, "sequence_length", whole(1)))
    for owner, key, check in ranges:
        try:
            check(getattr(owner, key))
        except ValueError as advice:
            raise Refusal(f"The config has `{key}: {getattr(owner, key)}`. {advice}") from None
    if settings.threaded:
        logger.warning(f"{settings.trainer_type} does not support `threaded: true` yet, and trains between steps.")


def agent_spec(behavior: BehaviorSpec) -> AgentSpec:
    for sensor in behavior.observation_specs:
        if sensor.observation_type == ObservationType.GOAL_SIGNAL:
            logger.warning(f"The goal signal {sensor.name} is read like any sensor (`goal_conditioning_type: none`).")
    return AgentSpec.from_host(behavior)


def make_blueprint(
    spec: AgentSpec, settings: TrainerSettings, algorithm: type[TransferOptimizer], earlier: Blueprint | None = None
) -> Blueprint:
    """An unset feature_size is the `earlier` run's, since an added sensor must not change the latent."""
    network, options = settings.network_settings, settings.hyperparameters
    where_unset = {
        "policy_form": algorithm.policy_form,
        "value_form": algorithm.value_form,
        "hidden_units": network.hidden_units,
        "normalize": network.normalize,
        "vis_encode_type": network.vis_encode_type.value,
        "memory_size": network.memory.memory_size if network.memory else 0,
        "feature_size": earlier.sizes.feature_size if earlier else default_feature_size(spec),
        "encoder_layers": max(network.num_layers - 1, 1),
        "value_layers": network.num_layers,
    }
    given = {field.name: getattr(options, field.name, None) for field in fields(Sizes)}
    return Blueprint(spec, Sizes(**{key: where_unset[key] if value is None else value for key, value in given.items()}))


def wishes_of(settings: TrainerSettings) -> Wishes:
    options = settings.hyperparameters

    def switches(verb: str) -> dict[str, bool]:
        given = {part.group: getattr(options, f"{verb}_{part.group}") for part in PARTS.values()}
        return {group: value for group, value in given.items() if value is not None}

    return Wishes(options.transfer_method, options.sensor_map, switches("load"), switches("train"), options.action_map)
