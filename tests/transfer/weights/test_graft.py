import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.weights.graft import graft
from tests.builders import CAMERA, ENTITIES, frames_for, graph_for, scramble, tensors

shapes = st.lists(st.sampled_from([(1,), (4,), CAMERA.shape, ENTITIES.shape]), max_size=3)


def encoders(old, new, sensor_map=None, normalize=True, **config):
    source, changed = (
        graph_for(sensors=each, feature_size=8, network={"normalize": normalize}, **config) for each in (old, new)
    )
    return source, changed.encoder, match_sensors(old, new, sensor_map).matches


@given(shapes.filter(len), shapes, st.data(), st.booleans(), st.booleans(), st.integers(0, 2))
def test_any_addition_leaves_the_latent_as_it_was(kept, added, data, normalize, variational, layers):
    rng = np.random.default_rng(0)
    old = [Sensor(f"old{index}", shape) for index, shape in enumerate(kept)]
    before = frames_for(old, 9, rng)
    after, sensor_map = {}, {}
    for sensor, frames in zip(old, before):
        if sensor.kind == "vector":
            places = data.draw(st.lists(st.integers(0, sensor.size), max_size=3).map(sorted))
            frames = np.insert(frames, places, 50, axis=1)
            inserted = [place + count for count, place in enumerate(places)]
            sensor_map[sensor.name] = {"from": sensor.name, "inserted": inserted, "removed": []}
        after[Sensor(sensor.name, frames.shape[1:])] = frames
    extra = [Sensor(f"new{index}", shape) for index, shape in enumerate(added)]
    after.update(zip(extra, frames_for(extra, 9, rng)))
    new = data.draw(st.permutations(list(after)))

    source, encoder, matches = encoders(
        old, new, sensor_map, normalize, use_var_encoder=variational, encoder_layers=layers
    )
    graft(scramble(source).encoder, encoder, matches)
    latent = encoder(tensors(after[sensor] for sensor in new))
    torch.testing.assert_close(latent, source.encoder(tensors(before)), atol=1e-5, rtol=0)


@given(st.booleans())
def test_a_constant_column_counts_as_new_and_a_removed_one_is_held_at_its_mean(normalize):
    entry = {"V": {"from": "V", "inserted": [], "removed": [2]}}
    source, encoder, matches = encoders([Sensor("V", (3,))], [Sensor("V", (2,))], entry, normalize)
    source.encoder.record([np.array([[1, 7, 2], [3, 7, 4]] * 8, np.float32)])
    source.encoder.refresh()
    graft(source.encoder, encoder, matches)
    torch.testing.assert_close(encoder([torch.tensor([[1.5, -40]])]), source.encoder([torch.tensor([[1.5, 7, 3]])]))
    assert encoder.fronts[0].normaliser.statistics.count.tolist() == [16, 0]
