"""Copies an old encoder's weights and normaliser statistics to the matching inputs of a new one."""

from collections import Counter

import torch
from torch import Tensor, nn

from mlagents_transfer.networks.encoder import Encoder, FrontEnd
from mlagents_transfer.transfer.matching.match import Match


@torch.no_grad()
def graft(old: Encoder, new: Encoder, matches: list[Match]) -> None:
    """Makes `new` output the same latent as `old`. New inputs get zero weight, and removed ones are held constant."""
    new.take_deep_layers(old)
    sources: list[int] = []  # the old first layer's inputs that are kept; `places` holds their new indices
    places: list[int] = []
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
            for name, statistic in old_front.normaliser.named_buffers(recurse=False):
                new_front.normaliser.get_buffer(name)[[now for _, now in links]] = statistic[[was for was, _ in links]]
        sources += [old.offsets[match.old] + was for was, _ in inputs]
        places += [new.offsets[match.new] + now for _, now in inputs]

    held = torch.cat([_usual_features(front) for front in old.fronts])  # removed inputs are folded into the bias
    held[sources] = 0
    for old_layer, new_layer in zip(old.input_layers, new.input_layers):
        new_layer.weight.zero_()
        new_layer.weight[:, places] = old_layer.weight[:, sources]
        new_layer.bias.copy_(old_layer.bias + old_layer.weight @ held)
    if old.goal is not None and new.goal is not None:  # inputs that fed the goal layer keep feeding it
        new.goal.reads[places] = torch.maximum(new.goal.reads[places], old.goal.reads[sources])


def _usual_features(front: FrontEnd) -> Tensor:
    normaliser = front.normaliser
    return front(normaliser.filled(normaliser.shift.new_full((1, *normaliser.sensor.shape), torch.nan)))[0]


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
