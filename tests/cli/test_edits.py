"""Each edit of an ordinary week, under `auto`. With --through-grpc, each runs under the real mlagents-learn."""

import functools
import logging
import re
import shutil

import numpy as np
import pytest
import yaml

from mlagents_transfer.cli.learn import Learn
from mlagents_transfer.cli.scores import exports
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player import main as player
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.builders import MEMORY, same
from tests.host import TRAINERS, seeded, tiny, train
from tests.short_stages import shorten_stages

PPO, SAC = TRAINERS
COLOUR, GREY = "painted_camera:side=20", "painted_camera:grey=true:side=20"
MEMBER = "state:keep={}:name=ObservableAttribute:{}.offset"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    @functools.cache
    def trained(game, sensors, trainer):
        config = tiny(trainer, 1200, probe_steps=1000)
        return train(tmp_path_factory.mktemp("source"), "v1", config, game, sensors).folder

    return trained


@pytest.fixture
def learn(request, tmp_path, caplog):
    """Gives what the run printed."""
    caplog.set_level(logging.INFO)

    def run(run_id, config, game, sensors, source=None, player_flags=()):
        if request.config.getoption("through_grpc"):
            flags = [f"--initialize-from={source}"] * bool(source)
            return Learn(tmp_path, run_id, config, game, sensors, seeded(), flags, player_flags).run()
        caplog.clear()
        options = player._parser().parse_args(["--game", game, "--sensors", sensors, *player_flags])
        worlds = player._worlds(options, seeded())
        scene = player_for(worlds, seeded(), options.irregular, options.second_behavior)
        train(tmp_path, run_id, config, world=worlds[0], player=scene, initialize_from=source)
        return "\n".join(caplog.messages)

    return run


@pytest.fixture
def edited(sources, learn, tmp_path):
    """Gives what the transfer printed, the source's folder, and its own."""

    def run(game, old, new, *player_flags, trainer=PPO, steps=1200, behavior=None, **changes):
        source = sources(game, old, trainer)
        shutil.copytree(source.path.parent, tmp_path / "v1")
        printed = learn("v2", tiny(trainer, steps, **changes), game, new, "v1", player_flags)
        return printed, source, BehaviorFolder(tmp_path / "v2" / (behavior or source.path.name))

    return run


def first_export(folder):
    return next(iter(exports(folder.path).values()))


def actions_of(model, game, sensors):
    world = World(game, sensors, agents=100)
    actions = world.spec.actions
    for _ in range(4 * (game != "grid")):
        world.step(world.everyone, np.full((100, actions.continuous), 0.1), np.ones((100, len(actions.branches)), int))
    return np.hstack(OnnxPolicy(model, deterministic=True)(world.observations, world.allowed()))


RAYS = {"tags": {"old": ["food"], "new": ["poison", "food"]}, "degrees": 75, "new": {"alternating": False}}


@pytest.mark.parametrize(
    ("game", "old", "new", "sensor_map", "line"),
    [
        ("3dball", "state", "more_state:keep=0-4+8-9+5-7", None, "`distance` and `speed` are new"),
        (
            "hybrid_collector",
            "rays:tags=0",
            "rays:tags=1+0:per_direction=10:alternating=false",
            {"RayPerceptionSensor": {"rays": {**RAYS, "old": {"alternating": True}}}},
            "the tag poison is new; 11 rays to 75 degrees became 21 to 75, and 11 are paired by nearest angle",
        ),
        ("3dball", "state", "state:stack=3", None, "the old weights go to the newest frames"),
        (
            "hybrid_collector",
            "cells:tags=0,entities:keep=0-2+4",
            "cells,entities",
            {"BufferSensor": {"inserted": 3}},
            r"new columns at 3\n.*`Green` and `Blue` are new",
        ),
        (
            "3dball",
            f"{MEMBER.format('0-3', 'Ball')},{MEMBER.format('4-7', 'Board')}",
            f"{MEMBER.format('0-3', 'Sphere')},{MEMBER.format('4-7', 'Platform')}",
            None,
            r"Platform.offset \[4\]: was ObservableAttribute:Board.offset \[4\]\n",
        ),
    ],
    ids=["inserted values", "rays", "stacking", "grid tags and entities", "renamed classes"],
)
@pytest.mark.statistical
def test_the_first_export_acts_as_the_source(edited, game, old, new, sensor_map, line):
    printed, source, folder = edited(game, old, new, sensor_map=sensor_map)
    assert re.search(line, printed) and "surgery (picked by auto)" in printed and "misreads" not in printed
    expected = actions_of(source.export, game, old)
    np.testing.assert_allclose(actions_of(first_export(folder), game, new), expected, atol=1e-4)


def test_a_camera_in_colour_again(edited):
    printed, source, folder = edited("3dball", GREY, COLOUR, steps=600)
    assert "it is in colour now; its convolutions are kept" in printed
    expected = actions_of(source.export, "3dball", GREY)
    np.testing.assert_allclose(actions_of(first_export(folder), "3dball", COLOUR), expected, atol=2e-3)


@pytest.mark.parametrize(("flags", "line"), [([], "`action 1` has moved to 0"), (["--no-layout"], "0 was 1, 1 was 0")])
@pytest.mark.statistical
def test_renamed_actuators(edited, flags, line):
    printed, source, folder = edited(
        "3dball", "state", "state", "--actions", "swapped", *flags, trainer=SAC, steps=2000
    )
    assert f"continuous action {line}" in printed
    expected = actions_of(source.export, "3dball", "state")[:, ::-1]
    np.testing.assert_allclose(actions_of(first_export(folder), "3dball", "state"), expected, atol=1e-5)
    assert folder.newest().manifest.transfer["action_map"]["continuous"] == [1, 0]


@pytest.mark.statistical
def test_a_removed_value_and_a_removed_sensor(edited):
    old, new = "state,mixed", "state:keep=0-2+4-7"
    printed, source, folder = edited("3dball", old, new)
    assert "`offset.y` is gone" in printed and "MixedSensor [24] is removed" in printed
    after, before = map(int, re.search(r"it keeps (\d+)% of its decisions, up from (\d+)%", printed).groups())
    assert after > before
    expected = actions_of(source.export, "3dball", old)
    assert (actions_of(first_export(folder), "3dball", new) - expected).var() < expected.var(axis=0).mean() / 3


@pytest.mark.parametrize(
    ("new", "changes", "line"),
    [
        ("painted_camera:grey=true:side=24", {}, "the old model teaches from resized frames"),
        (
            GREY,
            {
                "feature_size": 8,
                "network": {
                    **MEMORY,
                    "hidden_units": 24,
                    "num_layers": 3,
                    "normalize": False,
                    "vis_encode_type": "fully_connected",
                },
            },
            "(?s)feature_size ch.*hidden_units ch.*normalize ch.*vis_encode_type ch.*encoder_layers ch.*memory_size ch",
        ),
    ],
    ids=["resolution", "networks"],
)
def test_the_source_is_its_own_teacher(edited, new, changes, line):
    printed, _, folder = edited("3dball", GREY, new, steps=330, **changes)
    assert re.search(line, printed) and "teacher (picked by auto)" in printed
    assert folder.newest().manifest.transfer["stage"] == "distillation"
    assert OnnxPolicy(folder.export).inputs["obs_0"] == World("3dball", new).spec.sensors[0].shape


def test_a_lone_behaviour_follows_its_rename(edited):
    printed, source, folder = edited("3dball", "state", "state", "--behavior", "Juggler", behavior="Juggler", steps=700)
    assert "Juggler is taken to be the old run's only behaviour, 3DBall, renamed" in printed
    assert same(Checkpoint(first_export(folder).with_suffix(".parts")).read("policy"), source.newest().read("policy"))


def test_a_second_behaviour_starts_afresh(edited, tmp_path):
    printed, source, folder = edited("3dball", "state", "state", "--second", "ball_target", steps=700)
    assert "BallTarget starts afresh. It is new" in printed
    assert same(Checkpoint(first_export(folder).with_suffix(".parts")).read("policy"), source.newest().read("policy"))
    assert BehaviorFolder(tmp_path / "v2" / "BallTarget").newest().manifest.source is None


def test_named_behaviours_are_told_what_the_source_has(sources, tmp_path):
    shutil.copytree(sources("3dball", "state", PPO).path.parent, tmp_path / "v1")
    config = {**tiny(PPO, 1000), "behaviors": {"Juggler": {"summary_freq": 100}}}
    flags = {"flags": ["--initialize-from=v1"], "player_flags": ["--behavior", "Juggler", "--second", "grid"]}
    with Learn(tmp_path, "v2", config, "3dball", "state", **flags).start() as learn:
        printed = learn.stdout.read()
    assert learn.returncode == 1 and "Traceback" not in printed
    assert "only: 3DBall" in printed and f"`transfer_from: {(tmp_path / 'v1' / '3DBall').as_posix()}`" in printed


def test_other_behaviours_are_told_what_the_source_has(edited, tmp_path):
    with pytest.raises(Refusal) as refusal:
        edited("3dball", "state", "state", "--behavior", "Juggler", "--second", "grid")
    advice = f"`transfer_from: {(tmp_path / 'v1' / '3DBall').as_posix()}`"
    assert "only: 3DBall" in str(refusal.value) and advice in str(refusal.value)


def test_a_map_that_play_cannot_confirm_is_not_used_in_silence(sources, tmp_path):
    old, new = "rays:tags=0:name=Whiskers", "rays:tags=0:per_direction=10:name=Whiskers"
    source = sources("hybrid_collector", old, PPO)
    config = tiny(PPO, 2200, transfer_from=str(source.path))
    printed = Learn(tmp_path, "v2", config, "hybrid_collector", new, player_flags=["--no-layout"]).run()
    assert "play has not confirmed" in printed and "11 rays to 75 degrees became 21 to 75" in printed


def curriculum(threshold, *names):
    """Each lesson's rewards are a thousand times those of the one before, which shows which one the game is in."""
    ends = {"measure": "progress", "behavior": "Grid", "threshold": threshold, "signal_smoothing": False}
    lessons = [{"name": name, "value": 1000.0**n, "completion_criteria": ends} for n, name in enumerate(names)]
    del lessons[-1]["completion_criteria"]
    return {"environment_parameters": {"reward_scale": {"curriculum": lessons}}}


@pytest.fixture(scope="module")
def schooled(tmp_path_factory):
    results = tmp_path_factory.mktemp("source")
    Learn(results, "v1", {**tiny(PPO, 400), **curriculum(0.1, "easy", "hard")}, "grid", "state").run()
    return results / "v1"


@pytest.mark.parametrize(("carry_lesson", "lesson"), [(None, 2), (False, 0)])
def test_the_lesson_is_carried_over(schooled, tmp_path, carry_lesson, lesson):
    shutil.copytree(schooled, tmp_path / "v1")
    config = {**tiny(PPO, 600, carry_lesson=carry_lesson), **curriculum(1.0, "easy", "middling", "hard")}
    printed = Learn(tmp_path, "v2", config, "grid", "state", flags=["--initialize-from=v1"]).run()
    assert ("reward_scale goes on at the old run's lesson, 'hard'" if lesson else "carry_lesson is false") in printed
    saved = Checkpoint(first_export(BehaviorFolder(tmp_path / "v2" / "Grid")).with_suffix(".parts"))
    assert saved.manifest.lesson == {"reward_scale": lesson}
    rewards = saved.read("recent")["reward"].abs()
    assert rewards[rewards > 0].min() == pytest.approx(0.01 * 1000**lesson)
    written = yaml.safe_load((tmp_path / "v2" / "configuration.yaml").read_text())["environment_parameters"]
    values = [each["value"]["sampler_parameters"]["value"] for each in written["reward_scale"]["curriculum"]]
    assert values == [1, 1e3, 1e6]


def test_with_no_old_sensor_left_align_is_picked_and_writes_an_export(edited, monkeypatch, request):
    shorten_stages(monkeypatch)
    printed, _, folder = edited("pole", "state", "shuffled", steps=2000 if request.config.option.through_grpc else 700)
    assert "align (picked by auto)" in printed and "is being fitted to its new" in printed
    assert set(np.unique(actions_of(first_export(folder), "pole", "shuffled"))) <= {0, 1}
    assert all(Checkpoint(first_export(folder).with_suffix(".parts")).has(part) for part in ("source", "source_probe"))
