import shutil

import numpy as np
import pytest
import torch

from mlagents_transfer import PlayOptions, inspect, make_levels
from mlagents_transfer.cli.evaluate import level_search
from mlagents_transfer.cli.evaluate.level_search import Search
from mlagents_transfer.cli.evaluate.levels import DEFAULT_SHARES, PROMISE
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions, EntityBranch, Sensor
from mlagents_transfer.storage.manifest import Manifest
from mlagents_transfer.storage.onnx.contract import contract_breaches
from mlagents_transfer.storage.onnx.export import export_onnx, export_with_metadata
from mlagents_transfer.storage.onnx.mistakes import with_mistakes
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.storage.onnx.unity_operators import UNITY_OPERATORS
from tests.builders import MEMORY, VECTOR, frames_for, graph_for, scramble
from tests.host import seeded
from tests.sources import GRID


def decisions(tmp_path, graph, clumsiness, frames, masks):
    """Returns the skilled model's deterministic actions and the clumsy one's, as [decisions, agents, actions]."""
    model = export_with_metadata(graph, Manifest("", "A", "ppo_transfer", 0, graph.blueprint, {}, None, None, {}))
    weakened = with_mistakes(OnnxSource(tmp_path / "A.onnx", model), clumsiness)
    assert contract_breaches(weakened, UNITY_OPERATORS, graph.blueprint.spec) == []
    policies = (OnnxPolicy(each, True) for each in (model, weakened))
    return [np.array([np.hstack(each(*given)) for given in zip(frames, masks)]) for each in policies]


@pytest.mark.parametrize(("game", "network"), [("hybrid_collector", MEMORY), ("3dball", {}), ("grid", {})])
@pytest.mark.parametrize("clumsiness", [0.0, 0.5, 1.0])
def test_a_clumsy_model_does_not_shake_and_keeps_to_the_masks_and_unitys_format(tmp_path, game, network, clumsiness):
    spec, rng = World(game, "state").spec, np.random.default_rng(0)
    graph = scramble(graph_for(sensors=spec.sensors, actions=spec.actions, network=network))
    masks = rng.random((12, 200, spec.actions.options)) < 0.8
    masks[..., :1] = True
    was, now = decisions(tmp_path, graph, clumsiness, [frames_for(spec.sensors, 200, rng) for _ in masks], masks)
    assert np.allclose(was, now, atol=1e-6) == (clumsiness == 0)
    assert np.abs(now[..., : spec.actions.continuous]).max(initial=0) <= 1
    assert np.take_along_axis(masks, now[..., spec.actions.continuous :].astype(int), axis=2).all()
    assert np.abs(np.diff(now, axis=0)).mean() <= max(np.abs(np.diff(was, axis=0)).mean() + 1e-6, 0.05)


def test_its_mistake_is_mostly_the_second_best_choice(tmp_path):
    graph, frames = graph_for(actions=Actions(0, (5,))), frames_for([VECTOR], 2000, np.random.default_rng(0))
    graph.policy.logits[0].bias.data[:] = -10 * torch.arange(5)
    counts = np.bincount(decisions(tmp_path, graph, 0.3, [frames], [None])[1].astype(int).ravel(), minlength=5)
    assert counts[0] > 2 * counts[1] > 2 * counts[2:].sum() > 0


def test_a_clumsy_slate_still_picks_different_rows_that_are_there(tmp_path):
    slate = Actions(0, (6, 6, 7), entity_branches=tuple(EntityBranch(each, 0, 6) for each in range(3)))
    sensors, rng = [Sensor("Cards", (6, 2))], np.random.default_rng(0)
    frames = [[rng.normal(size=(200, 6, 2)) * (np.arange(6) // 2 != gap % 3)[:, None]] for gap in range(6)]
    was, now = decisions(tmp_path, graph_for(sensors=sensors, actions=slate), 1.0, frames, [None] * 6)
    assert (was != now).any() and (now // 2 != (np.arange(6) % 3)[:, None, None]).all()
    assert np.diff(np.sort(now)).all()


@pytest.mark.statistical
@pytest.mark.parametrize("edge", [0.05, 0.2, 0.7])
def test_the_search_finds_each_share_where_the_score_falls_off_a_cliff(edge):
    rng = np.random.default_rng(seeded())

    def share(clumsiness):
        return 0 if clumsiness is None else 1 / (1 + (clumsiness / edge) ** 12)

    search = Search(lambda clumsiness: np.where(rng.random(50) < share(clumsiness), 95.0, 5.0).tolist())
    assert [share(search.find(each)) for each in DEFAULT_SHARES] == pytest.approx(DEFAULT_SHARES, abs=1.5 * PROMISE)


@pytest.mark.statistical
def test_the_search_keeps_to_its_episodes_where_scores_vary_as_much_as_the_gain():
    rng, plays = np.random.default_rng(seeded()), []

    def play(clumsiness):
        plays.append(clumsiness)
        return rng.normal(0 if clumsiness is None else 1 - clumsiness**2, 1, 50).tolist()

    search = Search(play)
    found = [search.find(each) for each in DEFAULT_SHARES]
    assert [len(search.check(each)) for each in found] == [150] * 3 and 50 * len(plays) == 3 * 1000
    assert [1 - each**2 for each in found] == pytest.approx(DEFAULT_SHARES, abs=2 * PROMISE)


def test_three_ordinary_models_beside_the_run(serve, tmp_path, monkeypatch):
    for limit in ("END_PLAYS", "SEARCH_PLAYS", "CHECK_PLAYS"):
        monkeypatch.setattr(level_search, limit, 2)
    run = shutil.copytree(GRID.run, tmp_path / "v1")
    serve([World("grid", "state", 50)])
    found = make_levels(run, options=PlayOptions(episodes=100))
    assert found.model == str(run / "Grid.onnx") and 0 < found.levels[0].clumsiness < 1
    for level, name in zip(found.levels, ["easy", "medium", "hard"], strict=True):
        weakened = with_mistakes(OnnxSource(run / "Grid.onnx"), level.clumsiness)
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
