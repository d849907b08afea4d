import pytest

from mlagents_transfer.player.world import World
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.unity.layouts import received, sensors_of


@pytest.mark.parametrize(
    "sensors",
    ["state", "poses", "camera", "state,camera", "camera,teacher/state", "state,teacher/poses,teacher/camera"],
)
def test_the_scene_sends_what_our_player_does(scenario, sensors):
    found, world = (
        scenario("Ball", ["--sensors", sensors]),
        World("3dball", sensors.replace("camera", "camera:stack=3")),
    )
    assert [tuple(sensors_of(each)) for each in found["training"]] == [world.spec.sensors] * world.game.agents
    assert tuple(sensors_of(found["inGame"])) == split_sensors(world.spec.sensors, None).kept_sensors
    named = received(found["sent"], world.game.behavior, found["training"][0], world.spec.actions)
    assert [each.values for each in named.sensors] == [each.values for each in world.spec.sensors]
    assert named.actions.is_named and not found["errors"]


def test_the_values_are_in_the_order_of_unitys_3dball(scenario):
    poses, state = scenario("Ball", ["--sensors=Poses, teacher/state"])["seen"]
    assert state == [1, 2, 3, 4, 5, 6, 7, 8] and poses == [0] * 40 + state[:5]


@pytest.mark.parametrize("wrong", [["camra"], ["state,poses"], ["teacher/state"], []])
def test_wrong_sensors_are_refused(scenario, wrong):
    assert "Write state, poses or camera" in scenario("Ball", ["--sensors", *wrong])


@pytest.mark.parametrize(
    ("system", "built"),
    [
        ("LinuxEditor", ".x86_64 StandaloneLinux64 Server"),
        ("WindowsEditor", ".exe StandaloneWindows64 Server"),
        ("OSXEditor", ".app StandaloneOSX Player"),
    ],
)
def test_a_headless_build_makes_its_scene_and_leaves_the_projects_settings(scenario, system, built):
    found = scenario("Build", [system, "Succeeded"])
    assert (found["built"], found["hasScene"]) == (f"Builds/3DBall-headless/3DBall{built}", True)
    assert found["afterwards"] == "Player" and "--env=" in found["said"]


def test_a_failed_build_names_the_missing_module(scenario):
    found = scenario("Build", ["LinuxEditor", "Failed"])
    assert "Dedicated Server Build Support" in found["said"] and found["afterwards"] == "Player"
