"""The estimate, and the limit that it is held against."""

import re
import sys

import numpy as np
import pytest
import torch
from mlagents.trainers.settings import EncoderType

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks import footprint
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.training.checks import memory_check, memory_limits
from mlagents_transfer.training.checks.memory_limits import Limit, tightest_limit
from tests.builders import BRANCHES, MEMORY, graph_for
from tests.host import files_of, on_device, tiny, train

GB = 10**9
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these limits")


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory_check, "tightest_limit", lambda: Limit("This container is limited to", GB, GB, GB))
    monkeypatch.setattr(memory_check, "card_limit", lambda: None)


class Depth(World):
    """Its camera's values are no shades, from some decision on."""

    def __init__(self, after=0):
        self._left = after
        super().__init__("grid", "camera:compressed=false", agents=4)

    def _sense(self, who):
        super()._sense(who)
        self._left -= 1
        self.observations[0][who] *= np.float32(1.2345 if self._left < 0 else 1)


def test_floats_count_as_floats_and_the_advised_size_trains(one_gigabyte, tmp_path):
    config = tiny("sac_transfer", 10**6, buffer_size=200_000)
    with pytest.raises(
        Refusal, match=r"(?s)2\.5 GB for the buffer .* as floats\n.*container is limited to 1\.0"
    ) as refusal:
        train(tmp_path, "v1", config, world=Depth())
    assert not files_of(tmp_path / "v1")
    assert train(tmp_path, "bytes", config, "grid", "camera", until=lambda each: each.get_step).folder.newest()
    advised = int(re.search(r"Lower buffer_size to (\d+)", str(refusal.value))[1])
    config = tiny("sac_transfer", 10**6, buffer_size=advised)
    assert train(tmp_path, "v2", config, world=Depth(), until=lambda each: each.get_step).folder.newest()


def test_a_sensor_that_needs_floats_only_later_ends_the_run_saved(one_gigabyte, tmp_path):
    with pytest.raises(Refusal, match="as floats"):
        train(tmp_path, "v1", tiny("sac_transfer", 10**6, buffer_size=200_000), world=Depth(after=60))
    assert (tmp_path / "v1" / "Grid.onnx").is_file()


@pytest.mark.parametrize(
    ("network", "keys", "words"),
    [
        ({}, {"probe_steps": 10**6, "save_replay_buffer": False}, "for the probe .*Lower probe_steps to"),
        ({"hidden_units": 100_000}, {}, "for the networks.*Lower hidden_units"),
        ({"num_layers": 10**7}, {}, "over 1,000 layers"),
        ({}, {"batch_size": 50_000, "buffer_size": 50_000}, "for a batch of 50,000.*Lower batch_size to"),
        ({}, {"buffer_size": 150_000, "save_replay_buffer": True}, "while it is saved.*save_replay_buffer to false"),
    ],
)
def test_whatever_is_too_large_is_named_with_its_key(one_gigabyte, tmp_path, network, keys, words):
    with pytest.raises(Refusal, match=f"(?s){words}"):
        train(tmp_path, "v1", tiny("sac_transfer", 10**7, network, **keys), "grid", "camera")


@pytest.mark.parametrize(
    ("trainer", "sensor", "network"),
    [
        *(("ppo_transfer", Sensor("Camera", (3, 84, 84)), {"vis_encode_type": each.value}) for each in EncoderType),
        ("sac_transfer", Sensor("Vector", (2000,)), {}),
        ("dqn_transfer", Sensor("Entities", (20, 8)), {"num_layers": 3}),
        ("sac_transfer", Sensor("Goal", (4,), is_goal=True), MEMORY),
    ],
)
def test_the_count_of_weights_is_near_the_real_one(trainer, sensor, network):
    graph = graph_for(trainer, [sensor], BRANCHES, network={"hidden_units": 96, **network})
    real = sum(each.numel() for part in graph.parts.values() for each in part.parameters())
    assert sum(footprint.weights(graph.blueprint)) == pytest.approx(real, rel=0.3)


@on_linux
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "2000000000"}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "2000000000\n"}),
        ("5:cpu:/\n4:memory:/docker/1a", {"memory/memory.limit_in_bytes": "2000000000"}),
    ],
)
def test_a_containers_limit_is_found(tmp_path, monkeypatch, membership, files):
    for name, text in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory_limits, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory_limits, "GROUPS", tmp_path)
    assert str(tightest_limit()).startswith("This container is limited to 2.0 GB")


@on_linux
def test_so_is_the_processs(monkeypatch):
    import resource

    monkeypatch.setattr(resource, "getrlimit", lambda kind: (GB if kind == resource.RLIMIT_AS else -1, -1))
    assert str(tightest_limit()).startswith("This process is limited (ulimit -v) to 1.0 GB")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_the_networks_are_held_against_the_card(tmp_path):
    with on_device("cuda"), pytest.raises(Refusal, match="(?s)for the networks.*The graphics card has"):
        train(tmp_path, "v1", tiny("ppo_transfer", network={"hidden_units": 200_000}))
