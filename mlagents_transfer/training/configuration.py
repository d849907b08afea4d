"""Translates ML-Agents' TrainerSettings into the types that the rest of the package uses."""

from collections.abc import Sequence
from dataclasses import fields

from mlagents.trainers.settings import RewardSignalType, TrainerSettings

from mlagents_transfer.converters import ELO, Converter, number, optional, whole
from mlagents_transfer.errors import Faults
from mlagents_transfer.networks.blueprint import (
    ATTENTION_SIZE,
    NARROW_ATTENTION_SIZE,
    PARTS,
    Blueprint,
    Sizes,
    default_feature_size,
    default_trunk_size,
)
from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.transfer.planning.plan import TransferRequest

MOST_VALUE_LAYERS = 2  # where value_layers is unset, since the critic takes most of an update's time
NARROWEST_NORM = 8  # A LayerNorm takes two of a latent's degrees of freedom, which a narrower one cannot spare.


def check_host_settings(settings: TrainerSettings) -> None:
    """Validates the keys outside `hyperparameters`, whose ranges ML-Agents does not check."""
    faults = Faults()
    if not settings.reward_signals:
        faults.add("reward_signals is empty. Add `extrinsic: {gamma: 0.99}` under it, or remove it.")
    network, options = settings.network_settings, settings.hyperparameters
    ranges: list[tuple[object, str, Converter]] = [
        (settings, "max_steps", whole(0)),
        (settings, "time_horizon", whole(1)),
        (settings, "summary_freq", whole(1)),
        (settings, "checkpoint_interval", whole(1)),
        (network, "hidden_units", whole(1)),
        (network, "num_layers", whole(0)),
    ]
    for signal in settings.reward_signals.values():
        ranges += [(signal, "gamma", number(at_most=1)), (signal, "strength", number())]
        if hasattr(signal, "learning_rate"):
            ranges += [
                (signal, "learning_rate", number(at_most=1)),
                (signal.network_settings, "hidden_units", whole(1)),
            ]
    if cloning := settings.behavioral_cloning:
        ranges += [(cloning, "strength", number()), (cloning, "steps", whole(0))]
        ranges += [(cloning, key, optional(whole(0))) for key in ("samples_per_update", "num_epoch", "batch_size")]
    if self_play_settings := settings.self_play:
        ranges += [
            (self_play_settings, "window", whole(1)),
            (self_play_settings, "play_against_latest_model_ratio", number(at_most=1)),
        ]
        goal = options.stop_at_score if options.stop_measure in (None, ELO) else None
        if goal is not None and goal <= self_play_settings.initial_elo:
            faults.add(
                f"The config has `stop_at_score: {goal:g}`, but under self-play the score is the ELO, which starts at "
                f"{self_play_settings.initial_elo:g}. So the run would stop at once. Give a higher ELO, or remove it."
            )
    elif key := "opponents" * bool(options.opponents) or "stop_measure: elo" * (options.stop_measure == ELO):
        faults.add(f"The config has `{key}`, which is for self-play. Add a `self_play` section, or remove the key.")
    if options.stop_measure and options.stop_at_score is None:
        faults.add("stop_measure says what stop_at_score goes by, but that is not set. Set it, or remove stop_measure.")
    if network.memory:
        ranges.append((network.memory, "sequence_length", whole(1)))
    for owner, key, check in ranges:
        try:
            check(getattr(owner, key))
        except ValueError as advice:
            faults.add(f"The config has `{key}: {getattr(owner, key)}`. {advice}")
    faults.refuse()


def demo_paths(settings: TrainerSettings) -> list[str]:
    gail, cloning = settings.reward_signals.get(RewardSignalType.GAIL), settings.behavioral_cloning
    return ([gail.demo_path] if gail and gail.strength else []) + ([cloning.demo_path] if cloning else [])


def make_blueprint(
    spec: AgentSpec,
    settings: TrainerSettings,
    algorithm: type[Algorithm],
    earlier: Blueprint | None = None,
    privileged: Sequence[Sensor] = (),
    renews: bool = False,
) -> Blueprint:
    """The latent and the critic's trunk stay as in the `earlier` run, so that an added sensor does not change them.

    If it `renews`, they do so only where they are of the kind that a fresh run would have.
    """
    network, options = settings.network_settings, settings.hyperparameters
    has_goal = any(sensor.is_goal for sensor in spec.sensors)
    had_goal = earlier is not None and earlier.sizes.goal_conditioning_type != "none"
    latent = earlier.sizes if earlier and not (renews and earlier.sizes.squash != algorithm.squash) else None
    critic = earlier.sizes if earlier and not (renews and earlier.sizes.trunk_form == "encoder") else None
    had_deep_value = critic is not None and critic.value_layers == network.num_layers
    squash = latent.squash if latent else algorithm.squash
    feature_size = options.feature_size or (latent.feature_size if latent else default_feature_size(spec, squash))
    trunk_form = "linear" if algorithm.has_trunk and not options.shares_encoder else "none"
    trunk_size = default_trunk_size([*spec.sensors, *privileged], network.hidden_units)
    was = critic if critic and "none" not in (critic.trunk_form, trunk_form) else None
    if was and (was.policy_form, was.hidden_units) == (algorithm.policy_form, network.hidden_units):
        trunk_form, trunk_size = was.trunk_form, was.trunk_size
    attention_size = NARROW_ATTENTION_SIZE if spec.actions.entity_branches else ATTENTION_SIZE
    where_unset = {
        "goal_conditioning_type": network.goal_conditioning_type.value if has_goal or had_goal else "none",
        "policy_form": algorithm.policy_form,
        "value_form": algorithm.value_form,
        "hidden_units": network.hidden_units,
        "normalize": network.normalize,
        "vis_encode_type": network.vis_encode_type.value,
        "memory_size": network.memory.memory_size if network.memory else 0,
        "feature_size": feature_size,
        "encoder_layers": max(network.num_layers - 1, 1),
        "value_layers": network.num_layers if had_deep_value else min(network.num_layers, MOST_VALUE_LAYERS),
        "use_distributional": False,
        "squash": squash if feature_size >= NARROWEST_NORM else "tanh",
        "trunk_form": trunk_form,
        "trunk_size": feature_size if trunk_form == "none" else trunk_size,
        "is_steady": options.action_smoothing > 0,
        "attention_size": earlier.sizes.attention_size if earlier else attention_size,
    }
    given = {field.name: getattr(options, field.name, None) for field in fields(Sizes)}
    sizes = Sizes(**{key: where_unset[key] if value is None else value for key, value in given.items()})
    return Blueprint(spec, sizes, privileged=() if trunk_form == "none" else tuple(privileged))


def request_of(settings: TrainerSettings) -> TransferRequest:
    options = settings.hyperparameters

    def switches(verb: str) -> dict[str, bool]:
        given = {part.group: getattr(options, f"{verb}_{part.group}") for part in PARTS.values()}
        return {group: value for group, value in given.items() if value is not None}

    return TransferRequest(
        options.transfer_method,
        options.sensor_map,
        switches("load"),
        switches("train"),
        options.action_map,
        options.probe_steps,
    )
