import shutil

import numpy as np
import pytest

from mlagents_transfer import PlayOptions, inspect, make_levels
from mlagents_transfer.cli.evaluate import levels
from mlagents_transfer.cli.evaluate.levels import DEFAULT_SHARES, PROMISE, Search
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS
from tests.builders import MEMORY, graph_for, scramble
from tests.host import seeded
from tests.sources import GRID


@pytest.mark.parametrize(("game", "network"), [("hybrid_collector", MEMORY), ("3dball", {}), ("grid", {})])
@pytest.mark.parametrize("chance", [0.0, 0.3, 1.0])
def test_mistakes_come_at_their_rate_and_keep_to_the_masks_and_unitys_format(tmp_path, game, network, chance):
    world = World(game, "state", 2000)
    model = export_onnx(scramble(graph_for(sensors=world.spec.sensors, actions=world.spec.actions, network=network)))
    weakened = with_mistakes(OnnxSource(tmp_path / "A.onnx", model), chance)
    assert contract_breaches(weakened, UNITY_OPERATORS, world.spec) == []
    was, now = (OnnxPolicy(each, True)(world.observations, world.allowed()) for each in (model, weakened))
    if world.spec.actions.continuous:
        assert (was[0] != now[0]).any(axis=1).mean() == pytest.approx(chance, abs=0.04) and np.abs(now[0]).max() <= 1
    else:
        assert (was[1] != now[1]).mean() == pytest.approx(
            chance * (1 - np.mean(1 / world.allowed().sum(axis=1))), abs=0.04
        )
        assert np.take_along_axis(world.allowed(), now[1], axis=1).all()


@pytest.mark.statistical
@pytest.mark.parametrize("edge", [0.01, 0.2, 0.7])
def test_the_search_finds_each_share_where_the_score_falls_off_a_cliff(edge):
    rng = np.random.default_rng(seeded())

    def share(chance):
        return 1 / (1 + (chance / edge) ** 12)

    search = Search(lambda chance: np.where(rng.random(50) < share(chance), 95.0, 5.0).tolist())
    assert [share(search.find(each)) for each in DEFAULT_SHARES] == pytest.approx(DEFAULT_SHARES, abs=1.5 * PROMISE)


@pytest.mark.statistical
def test_the_search_finds_each_share_where_scores_vary_by_more_than_the_gain():
    rng = np.random.default_rng(seeded())
    search = Search(lambda chance: rng.normal(1 - chance**2, 1.3, 50).tolist())
    assert [1 - search.find(each) ** 2 for each in DEFAULT_SHARES] == pytest.approx(DEFAULT_SHARES, abs=1.5 * PROMISE)


def test_three_ordinary_models_beside_the_run(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(levels, "MOST_MEASUREMENTS", 3)
    monkeypatch.setattr(levels, "MOST_PLAYS", 1)
    monkeypatch.setattr(levels, "MOST_MEASUREMENTS_AT_AN_END", 1)
    run = shutil.copytree(GRID.run, tmp_path / "v1")
    serve([World("grid", "state", 50)])
    found = make_levels(run, options=PlayOptions(episodes=100))
    assert found.model == str(run / "Grid.onnx") and 0 < found.levels[0].mistake_chance < 1
    for level, name in zip(found.levels, ["easy", "medium", "hard"], strict=True):
        weakened = with_mistakes(OnnxSource(run / "Grid.onnx"), level.mistake_chance)
        assert (run / f"Grid-{name}.onnx").read_bytes() == weakened
        assert level.share == pytest.approx((level.score - found.random_score) / (found.score - found.random_score))
        assert inspect(level.model).behaviors[0].unity.loads
    assert [each.behavior for each in inspect(run).behaviors] == ["Grid"]


@pytest.mark.parametrize("message", ["no clear skill", "a difficulty level already"])
def test_what_can_have_no_levels(serve, tmp_path, message):
    spec = World("grid", "state").spec
    untrained = export_onnx(graph_for(sensors=spec.sensors, actions=spec.actions))
    (tmp_path / "Grid.onnx").write_bytes(
        untrained if "skill" in message else with_mistakes(OnnxSource(GRID.export), 0.5)
    )
    serve([World("grid", "state")])
    with pytest.raises(Refusal, match=message):
        make_levels(tmp_path / "Grid.onnx")
    assert len(list(tmp_path.iterdir())) == 1
