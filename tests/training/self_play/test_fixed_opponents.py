"""`opponents`: old models that stay in the pool."""

import logging
import re

import pytest
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.export import export_onnx
from tests.builders import graph_for
from tests.host import tiny, train

PPO = "ppo_transfer"
RIVALRY = {
    "self_play": {
        "save_steps": 100,
        "swap_steps": 40,
        "team_change": 5000,
        "window": 1,
        "play_against_latest_model_ratio": 0,
    }
}


def duel(results, run_id, steps, opponents=None, sensors=None, top=RIVALRY, **flags):
    config = tiny(PPO, steps, top=top, opponents=opponents)
    return train(results, run_id, config, world=World("nim", sensors, agents=2, is_duel=True), **flags)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Holds the run v1, and a file that plays perfectly."""
    duel(results := tmp_path_factory.mktemp("duels"), "v1", 200)
    spec, sizes = World("nim").spec, {"encoder_layers": 0, "policy_layers": 0, "feature_size": 16}
    graph = graph_for(sensors=spec.sensors, actions=spec.actions, network={"normalize": False}, **sizes)
    graph.encoder.skip.weight.data[:] = torch.eye(16)
    graph.policy.logits[0].weight.data[:] = 50 * (torch.arange(16) % 4 == torch.arange(1, 4)[:, None])
    (results / "perfect.onnx").write_bytes(export_onnx(graph))
    return results


@pytest.mark.statistical
def test_they_stay_in_the_pool_and_the_log_gives_the_win_rate_against_each(results, caplog):
    caplog.set_level(logging.INFO)
    trained = duel(results, "v2", 2000, ["v1", "perfect.onnx"])
    found = re.findall(r"Against (\S+), the learner has won (\d+)% of the last (\d+) games", caplog.text)
    rates = {name: (int(rate), int(games)) for name, rate, games in found}
    assert rates["perfect.onnx"][0] < 20 < rates["v1"][0] and min(games for _, games in rates.values()) > 50
    assert trained.curves["Self-play/Win Rate/v1"][-1] == pytest.approx(rates["v1"][0] / 100, abs=0.01)


def test_one_plays_on_after_a_sensor_is_added_and_after_a_resume(results):
    duel(results, "added", 200, "v1", "state,extra_after")
    assert duel(results, "added", 1000, "v1", "state,extra_after", resume=True).curves["Self-play/Win Rate/v1"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"opponents": "v0"}, "'v0' does not exist"),
        ({"opponents": "v1", "top": {}}, "Add a `self_play` section"),
        ({"opponents": "v1", "sensors": "camera"}, "The opponent v1 cannot play"),
    ],
)
def test_one_that_cannot_play_is_refused(results, given, message):
    with pytest.raises(Refusal, match=message):
        duel(results, "refused", 200, **given)
