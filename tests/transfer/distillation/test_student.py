"""The least squares with which a student starts."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.distillation.input_layers import fit_input_layers
from tests.builders import graph_for


def fitted(inputs, wanted_of):
    """Returns the miss on rows that the fit has not seen, as a share of the wanted outputs' spread."""
    encoder = graph_for(sensors=[Sensor("New", inputs.shape[1:])]).encoder
    seen, unseen = inputs.chunk(2)
    wanted = [
        wanted_of(inputs) @ torch.randn(wanted_of(inputs).shape[1], each.out_features) for each in encoder.input_layers
    ]
    fit_input_layers(encoder, seen, [each.chunk(2)[0] for each in wanted])
    truth = wanted[0].chunk(2)[1]
    return ((encoder.skip(unseen) - truth).std() / truth.std()).item()


@settings(max_examples=10)
@given(st.integers(1, 20), st.integers(0, 20))
def test_any_linear_form_of_the_old_values_is_found(old, distractors):
    torch.manual_seed(old)
    mix = torch.linalg.qr(torch.randn(old + distractors, old + distractors))[0][:, :old]
    assert fitted(3 + torch.randn(800, old + distractors), lambda inputs: inputs @ mix) < 1e-3


def test_with_about_as_many_values_as_rows_it_does_not_fit_the_noise():
    inputs, noise = torch.randn(400, 190), torch.randn(400, 4)
    assert fitted(inputs, lambda inputs: inputs[:, :4] + noise) < 1.2
