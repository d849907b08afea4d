"""What the migration makes of the parts whose form has changed. The stored files themselves are the reference."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mlagents_transfer.objectives.sac import taken_logits
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.saved_play import SavedPlay

FIXTURES = Path(__file__).parents[1] / "fixtures"
EVERY = sorted(each.parent for each in FIXTURES.rglob("manifest.json"))


def named(path):
    return path.relative_to(FIXTURES).as_posix()


def is_sac(path):
    return json.loads((path / "manifest.json").read_bytes())["trainer_type"] == "sac_transfer"


@pytest.mark.parametrize("path", [each for each in EVERY if not is_sac(each)], ids=named)
def test_every_stored_weight_comes_back_and_the_trunk_gives_the_latent(path):
    graph = Checkpoint(path).graph()
    for part in graph.parts.keys() - {"trunk"}:
        stored = load_file(path / f"{part}.safetensors")
        assert all(torch.equal(each, stored[name]) for name, each in graph.parts[part].named_parameters())
    frames = [torch.rand(5, *each.shape) for each in graph.blueprint.spec.sensors]
    assert torch.equal(*graph.latents(frames))


def test_the_statistics_go_on_from_the_stored_ones():
    path = FIXTURES / "sources" / "pole" / "Pole" / "Pole-25004.parts"
    stored, normaliser = load_file(path / "encoder.safetensors"), Checkpoint(path).graph().encoder.fronts[0].normaliser
    count, mean, squares = (stored[f"sensors.0.normaliser.{name}"] for name in ("count", "mean", "squares"))
    np.testing.assert_allclose(normaliser.statistics.moments(), [mean.numpy(), (squares / count).sqrt().numpy()], 1e-5)
    normaliser.record(np.tile(mean.float().numpy(), (16, 1)))
    normaliser.refresh()
    torch.testing.assert_close(normaliser.scale, (count / squares).sqrt().float(), rtol=0.002, atol=0)


@pytest.mark.parametrize("name", ["e7d85c6/sac/HybridCollector", "format_1/mid_transfer/anchored/Pole"])
@torch.no_grad()
def test_sacs_new_critic_values_the_saved_play_as_the_old_one_did(name):
    (path,) = (FIXTURES / name).glob("*.parts")
    state = torch.get_rng_state()
    assert (checkpoint := Checkpoint(path)).read("value") and torch.equal(torch.get_rng_state(), state)
    graph, stored, play = checkpoint.graph(), load_file(path / "value.safetensors"), SavedPlay(checkpoint).recent
    batch, branches = play.batch(np.flatnonzero(play["next"] >= 0)), graph.blueprint.spec.actions.branches
    features = graph.trunk(list(map(batch.now, batch.observations)))
    x = torch.cat([features, batch.continuous], dim=1) @ stored["weights.0"] + stored["biases.0"]
    for layer in range(1, graph.blueprint.sizes.value_layers + 1):
        x = torch.layer_norm(x, x.shape[-1:]).relu() @ stored[f"weights.{layer}"] + stored[f"biases.{layer}"]
    old = x.gather(2, (batch.discrete + torch.tensor([0, *branches[:-1]]).cumsum(0)).expand(2, -1, -1)).sum(dim=2)
    logits = taken_logits(graph.value(features, batch.continuous), batch.discrete, branches)
    assert (graph.value.expected(logits.softmax(dim=1)) - old).std() < 0.3 * old.std()
