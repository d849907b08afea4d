"""Moves an old encoder's weights and statistics to their places in a new one."""

import torch

from mlagents_transfer.networks.encoder import Encoder
from mlagents_transfer.transfer.matching import Match


@torch.no_grad()
def graft(old: Encoder, new: Encoder, matches: list[Match]) -> None:
    """Afterwards `new` gives the latent that `old` gives, whatever its new inputs hold."""
    for old_layer, new_layer in zip(list(old.hidden)[1:], list(new.hidden)[1:]):
        new_layer.load_state_dict(old_layer.state_dict())
    if old.head is not None and new.head is not None:
        new.head.load_state_dict(old.head.state_dict())

    sources: list[int] = []  # inputs of the old `input_layers`, and their places among the new ones'
    places: list[int] = []
    held = torch.zeros(old.skip.in_features)  # the usual value of each old input that has no place
    for match in matches:
        old_front, new_front = old.fronts[match.old], new.fronts[match.new]
        if match.columns is None:
            new_front.load_state_dict(old_front.state_dict())
            old_columns = new_columns = list(range(old_front.outputs))
        else:
            # Nothing was learnt about a column that never varied, so it counts as new: it may come alive.
            constant = old_front.normaliser.constant.tolist()
            pairs = [(was, now) for now, was in enumerate(match.columns) if was is not None and not constant[was]]
            old_columns, new_columns = [was for was, _ in pairs], [now for _, now in pairs]
            for name, statistic in old_front.normaliser.named_buffers():
                new_front.normaliser.get_buffer(name)[new_columns] = statistic[old_columns]
            usual = old_front.normaliser(old_front.normaliser.mean.float())
            held.narrow(0, old.offsets[match.old], old_front.outputs).copy_(usual)
        sources += [old.offsets[match.old] + column for column in old_columns]
        places += [new.offsets[match.new] + column for column in new_columns]
    held[sources] = 0

    for old_layer, new_layer in zip(old.input_layers, new.input_layers):
        new_layer.weight.zero_()
        new_layer.weight[:, places] = old_layer.weight[:, sources]
        new_layer.bias.copy_(old_layer.bias + old_layer.weight @ held)
