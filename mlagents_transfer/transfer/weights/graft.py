"""Copies an old encoder's weights and normaliser statistics to the matching inputs of a new one."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.encoder import Encoder, FrontEnd
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.teacher_sensors import unmarked


@torch.no_grad()
def graft(old: Encoder, new: Encoder, matches: list[Match], holds_removed: bool = True) -> None:
    """Makes `new` output the same latent as `old`. New inputs get zero weight, and removed ones are held constant."""
    new.take_deep_layers(old)
    sources: list[int] = []  # the old first layer's inputs that are kept; `places` holds their new indices
    places: list[int] = []
    gains = torch.ones(new.skip.in_features)
    for match in matches:
        old_front, new_front = old.fronts[match.old], new.fronts[match.new]
        links = match.links(old_front.normaliser.sensor)
        if old_front.normaliser.sensor.kind == "vector":
            # A column that was constant has untrained weights, and may start to vary, so it is treated as new.
            constant = old_front.normaliser.constant.tolist()
            inputs = links = [(was, now) for was, now in links if not constant[was]]
        else:
            _graft_body(old_front, new_front, links)
            inputs = [(output, output) for output in range(old_front.outputs)]
        if not match.recoloured:
            new_front.normaliser.take_columns(old_front.normaliser, links)
        for now, factor in ((now, match.factors[now]) for _, now in links if now in match.factors):
            new_front.normaliser.rescale(now, factor)
            is_absorbed = new_front.normaliser.applies or not holds_removed
            gains[new.offsets[match.new] + now] = math.copysign(1, factor) if is_absorbed else 1 / factor
        sources += [old.offsets[match.old] + was for was, _ in inputs]
        places += [new.offsets[match.new] + now for _, now in inputs]

    # Removed inputs are folded into the bias.
    held = torch.cat([front(front.normaliser.usual())[0] for front in old.fronts])
    held[sources] = 0
    for old_layer, new_layer in zip(old.input_layers, new.input_layers):
        new_layer.weight.zero_()
        new_layer.weight[:, places] = old_layer.weight[:, sources] * gains[places]
        new_layer.bias.copy_(old_layer.bias + old_layer.weight @ held if holds_removed else old_layer.bias)
    if old.goal is not None and new.goal is not None:  # inputs that fed the goal layer keep feeding it
        new.goal.reads[places] = torch.maximum(new.goal.reads[places], old.goal.reads[sources])


@torch.no_grad()
def graft_trunk(
    old: Graph,
    new: Graph,
    matches: Sequence[Match] | None = None,
    gone: Collection[Sensor] = (),
    holds_removed: bool = True,
) -> None:
    """`matches` are those of the old agent's own sensors, among the new critic's. By default, those have not changed.

    A privileged sensor goes on where there is an equal one, unless it is `gone`.
    """
    assert old.trunk is not None and new.trunk is not None
    was, now, own = old.blueprint.critic_sensors, new.blueprint.critic_sensors, len(old.blueprint.spec.sensors)
    found = [Match(index, index, None, "", False) for index in range(own)] if matches is None else list(matches)
    for index, sensor in list(enumerate(was))[own:]:
        taken = {match.new for match in found}
        places = [at for at, each in enumerate(now) if unmarked(each) == unmarked(sensor) and at not in taken]
        if places and sensor not in gone:
            found.append(Match(places[0], index, None, "", False))
    graft(old.trunk, new.trunk, found, holds_removed)


def with_privileged(old: Graph, privileged: tuple[Sensor, ...]) -> Graph:
    """Returns the networks with a critic that reads these privileged sensors, and is otherwise as it was."""
    if old.trunk is None or old.blueprint.privileged == privileged:
        return old
    new = Graph(replace(old.blueprint, privileged=privileged))
    for name in new.parts.keys() - {"trunk"}:
        new.parts[name].load_state_dict(old.parts[name].state_dict())
    graft_trunk(old, new)
    return new


def _graft_body(old: FrontEnd, new: FrontEnd, links: list[tuple[int, int]]) -> None:
    """Copies every layer whose shape is unchanged. After a change of resolution, those are the convolutions."""
    if old.normaliser.background is not None and new.normaliser.background is not None:
        new.normaliser.background.take_over(old.normaliser.background, links)
    old_first, new_first = _first_weights(old), _first_weights(new)
    for was, now in zip(old.body.parameters(), new.body.parameters()):
        if was.shape == now.shape:
            now.copy_(was)
    if old_first.shape[2] == new_first.shape[2]:
        sharers = Counter(was for was, _ in links)
        new_first.zero_()
        for old_column, new_column in links:
            new_first[:, new_column] += old_first[:, old_column] / sharers[old_column]


def _first_weights(front: FrontEnd) -> Tensor:
    """Returns a view of the weights of the layer that reads the sensor, shaped [outputs, columns, the rest]."""
    layers = list(front.body.processors[0].modules())
    first = next(layer for kind in (nn.Conv2d, nn.Linear) for layer in layers if isinstance(layer, kind))
    return first.weight.view(len(first.weight), front.normaliser.sensor.columns, -1)
