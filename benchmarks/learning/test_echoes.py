"""Each sensor, memory, an added sensor, the paper's method and a teacher with memory, each in a game that needs it."""

import functools
import shutil

import pytest

from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import MEMORY
from tests.echo import games, learnt_score  # noqa: F401
from tests.host import TRAINERS, tiny, train

pytestmark = pytest.mark.parametrize("trainer", TRAINERS)


@pytest.mark.parametrize("sensors", ["camera", "entities"])
def test_each_kind_of_sensor_is_learnt(tmp_path, trainer, sensors):
    assert learnt_score(tmp_path, trainer, "echo", sensors) > 0.95


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    @functools.cache
    def trained(trainer):
        results = tmp_path_factory.mktemp("memory")
        return results, learnt_score(results, trainer, "late_echo", "extra_after", 5000, MEMORY)

    return trained


def test_memory_is_learnt(remembering, trainer):
    assert remembering(trainer)[1] > 0.95


def test_an_added_sensor_is_put_to_use(tmp_path, trainer):
    assert learnt_score(tmp_path, trainer, "echo", "state", 500) < 0.65
    unguarded = {"source": "state", "probe_steps": 0}  # or the guard would drop a source that plays blind
    assert learnt_score(tmp_path, trainer, "echo", "state,extra_before", 3000, **unguarded) > 0.95


def test_the_papers_method_learns_a_new_sensor(tmp_path, trainer):
    learnt_score(tmp_path, trainer, "echo", "extra_after")
    assert learnt_score(tmp_path, trainer, "echo", "camera", source="extra_after", transfer_method="model") > 0.95


@pytest.mark.parametrize("source", ["extra_after", "Lone.onnx"])
def test_a_teacher_with_memory_teaches_a_camera_to_remember(remembering, tmp_path, trainer, source):
    shutil.copytree(remembering("ppo_transfer")[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "Lone.onnx").write_bytes((tmp_path / "extra_after" / "Echo.onnx").read_bytes())
    config = tiny(trainer, 1000, MEMORY, transfer_from=source)
    taught = train(tmp_path, "v2", config, "late_echo", "camera,teacher/extra_after").folder.export
    assert play_episodes(World("late_echo", "camera", 200, 1), OnnxPolicy(taught, deterministic=True)).mean() > 0.95
