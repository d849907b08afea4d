"""The gate across versions of an agent, and on the game's own statistics."""

import shutil
import struct
import uuid

import pytest
from mlagents_envs.side_channel import OutgoingMessage

from mlagents_transfer import PlayOptions, evaluate
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Academies
from mlagents_transfer.player.world import World
from tests.host import tiny, train
from tests.sources import GRID, WIDE

STATS_CHANNEL = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
AVERAGE, SUM = 0, 2


def transferred(tmp_path, world, **keys):
    config = tiny("ppo_transfer", 2500, WIDE, transfer_from=str(GRID.run), learning_rate=0, **keys)
    return train(tmp_path, "v2", config, world=world).folder.best_export


@pytest.mark.parametrize(
    ("sensors", "actions", "keys"),
    [
        ("state,noise", "usual", {}),
        ("more_state", "usual", {}),
        ("state", "reversed", {"action_map": {"branches": [{"from": 0, "options": [4, 3, 2, 1, 0]}]}}),
    ],
)
def test_the_baseline_has_its_whole_score_in_a_changed_game(serve, tmp_path, sensors, actions, keys):
    def world():
        return World("grid", sensors, actions=actions)

    model = shutil.copy(transferred(tmp_path, world(), **keys), tmp_path / "Copy.onnx")
    serve([world()])
    found = evaluate(model, options=PlayOptions(episodes=100, tolerance=0.3), baseline=GRID.run)
    assert found.passed and found.baseline.score.value > 0.6 and not found.warnings
    assert "plays through the match of a transfer" in found.baseline.warnings[0]


def test_a_baseline_whose_sensor_is_gone_is_refused_with_a_way_on(serve, tmp_path):
    model = train(tmp_path, "v2", tiny("ppo_transfer", 50), "grid", "camera").folder.export
    serve([World("grid", "camera")])
    with pytest.raises(Refusal, match="cannot play today's agent.*--min-score"):
        evaluate(model, baseline=GRID.run)


def test_a_match_that_is_a_guess_passes_nothing(serve, tmp_path):
    model = train(tmp_path, "v2", tiny("ppo_transfer", 50), "grid", "more_state").folder.export
    serve([World("grid", "more_state")])
    found = evaluate(model, options=PlayOptions(episodes=20, tolerance=1), baseline=GRID.run)
    assert not found.passed and "is a guess" in found.doubts[0]


@pytest.mark.parametrize("factor", [1, 50])
def test_it_warns_of_values_that_the_model_never_saw(serve, factor):
    world = World("grid")
    record = (academy := Academies([world], 0))._each[0]._writer.record
    academy._each[0]._writer.record = lambda agent, frames, *rest: record(agent, [factor * frames[0]], *rest)
    serve(academy)
    warnings = evaluate(GRID.run, options=PlayOptions(episodes=20)).warnings
    assert ["are not those that" in each for each in warnings] == [True] * (factor > 1)


class Recording(Academies):
    """Calls its StatsRecorder at each step."""

    def answer(self, command):
        output = super().answer(command)
        ended = sum(each.done for infos in output.rl_output.agentInfos.values() for each in infos.value)
        for name, value, method in [("Speed", 2, AVERAGE), ("Speed", 4, AVERAGE), ("Coins", 3 * ended, SUM)]:
            message = OutgoingMessage()
            message.write_string(name), message.write_float32(value), message.write_int32(method)
            output.rl_output.side_channel += STATS_CHANNEL.bytes_le + struct.pack("<i", len(message.buffer))
            output.rl_output.side_channel += bytes(message.buffer)
        return output


@pytest.mark.parametrize(
    ("gates", "failures", "doubts"),
    [
        ({"min_stat": {"Speed": 3}, "max_stat": {"Coins": 3}}, 0, 0),
        ({"min_stat": {"Speed": 3.1}}, 1, 0),
        ({"max_stat": {"Coins": 2.9}}, 1, 0),
        ({"max_stat": {"Coin": 5}}, 0, 1),
    ],
)
def test_the_games_own_statistics_are_reported_and_can_fail_a_model(serve, gates, failures, doubts):
    serve(Recording([World("grid")], 0))
    found = evaluate(GRID.run, options=PlayOptions(episodes=20, **gates))
    assert found.statistics == {"Coins": 3, "Speed": 3}
    assert (len(found.failures), len(found.doubts)) == (failures, doubts)
