"""Estimates the number of weights and activations in an agent's networks without building them."""

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.critics.twin_q import ATOMS, TWINS
from mlagents_transfer.spec import Sensor

# Per pixel, for each vis_encode_type: the inputs of the dense layer, and the activations of the convolutions.
_PER_PIXEL = {"simple": (0.45, 2.7), "nature_cnn": (0.6, 6.0), "resnet": (0.5, 75.0), "match3": (130.0, 330.0)}


def _front_end(sensor: Sensor, units: int, camera_type: str) -> tuple[float, float]:
    """Returns the number of weights in a sensor's front end, and its number of activations for one frame."""
    if sensor.kind == "vector":
        return 0, 3 * sensor.size
    if sensor.kind == "entities":
        entities, columns = sensor.shape
        return units * (columns + 4 * units), entities * (12 * units + 12 * entities)
    if camera_type not in _PER_PIXEL:
        return sensor.size * units, 0
    features, outputs = (each * sensor.shape[1] * sensor.shape[2] for each in _PER_PIXEL[camera_type])
    return features * units, outputs


def weights(blueprint: Blueprint) -> tuple[int, int]:
    """Returns the number of trainable weights, and the number of weights in the target networks."""
    sizes, actions = blueprint.sizes, blueprint.spec.actions
    units, latent, outputs = sizes.hidden_units, sizes.feature_size, actions.continuous + actions.options

    def layers(count: int, inputs: float, outputs: int) -> float:
        return inputs * units + (count - 1) * units**2 + units * outputs if count else inputs * outputs

    def encoder_of(own: Blueprint) -> float:
        sensors, width = own.spec.sensors, own.sizes.feature_size
        features = sum(sensor.size if sensor.kind == "vector" else units for sensor in sensors)
        fronts = sum(_front_end(sensor, units, sizes.vis_encode_type)[0] for sensor in sensors)
        deep = layers(own.sizes.encoder_layers, features, width) if own.sizes.encoder_layers else 0
        return fronts + features * width + deep + units**2 * width * (own.sizes.goal_conditioning_type == "hyper")

    encoder, trunk = encoder_of(blueprint), encoder_of(blueprint.trunk) if "trunk" in blueprint.parts else 0
    memory = sizes.memory_size * (2 * latent + sizes.memory_size)
    policy = memory + layers(sizes.policy_layers, latent + sizes.memory_size // 2, outputs)
    twins, values = (TWINS, ATOMS * max(actions.options, 1)) if sizes.value_form == "action" else (1, 1)
    value = memory + twins * layers(sizes.value_layers, sizes.trunk_size + outputs, values)
    models = layers(sizes.forward_layers, latent + outputs, latent) * (1 + sizes.predict_return)
    targets = encoder + policy * ("target_policy" in blueprint.parts) + value * ("target_value" in blueprint.parts)
    return int(encoder + trunk + policy + value + models), int(targets)


def activations(blueprint: Blueprint) -> int:
    """Returns the number of values that the backward pass keeps for one frame, including the observation."""
    sizes = blueprint.sizes
    sensors = blueprint.spec.sensors + (blueprint.critic_sensors if "trunk" in blueprint.parts else ())
    fronts = sum(_front_end(each, sizes.hidden_units, sizes.vis_encode_type)[1] for each in sensors)
    fronts += sum(each.size for each in blueprint.critic_sensors)
    depth = sizes.encoder_layers + sizes.policy_layers + sizes.value_layers + 2 * sizes.forward_layers
    return int(fronts + 2 * depth * sizes.hidden_units + 8 * sizes.memory_size)
