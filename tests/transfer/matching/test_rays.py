import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from mlagents.trainers.demo_loader import load_demonstration

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.transfer.matching.feeds import feeds_for
from mlagents_transfer.transfer.matching.rays import Rays, alternation, ray_origins, recognise
from mlagents_transfer.transfer.matching.sensors import match_sensors


def seen(sensors, game="collector"):
    return World(game, sensors, agents=400).observations[0]


def changes(old_size, new_size, rays):
    sensor_map = converters.sensor_map(yaml.safe_load(f"{{R: {{rays: {rays}}}}}"))
    assert converters.sensor_map(sensor_map) == sensor_map  # the host converts twice
    return match_sensors([Sensor("R", (old_size,))], [Sensor("R", (new_size,))], sensor_map)


@pytest.mark.parametrize(
    "rays",
    [
        "{old: {tags: [food], per_direction: 2, degrees: 60, alternating: true},"
        " new: {tags: [poison, food], per_direction: 6, degrees: 90, alternating: false}}",
        "{old: {tags: food, degrees: '60'}, new: {tags: 'poison, food', degrees: 90, alternating: 'False'},"
        " alternating: yes}",
        "{tags: {old: [food], new: [poison, food]}, degrees: {old: 60, new: 90}, alternating: {old: on, new: off}}",
    ],
)
def test_the_old_rays_are_read_out_of_the_new_however_the_map_is_typed(rays):
    old, new = (
        seen("rays:tags=0:per_direction=2:degrees=60"),
        seen("rays:tags=1+0:per_direction=6:degrees=90:alternating=false"),
    )
    (feed,) = feeds_for(changes(old.shape[1], new.shape[1], rays))
    np.testing.assert_allclose(feed.read([new]), old, atol=1e-6)


layouts = st.builds(Rays, st.just(()), st.integers(0, 8), st.sampled_from([10, 45, 70, 90, 180]), st.booleans())


@given(layouts, layouts)
def test_no_ray_is_taken_twice_and_left_and_right_fare_alike(old, new):
    pairs = {
        (old.turns[was // 2], new.turns[now // 2]) for now, was in enumerate(ray_origins(old, new)) if was is not None
    }
    assert (0, 0) in pairs and len({was for was, _ in pairs}) == len(pairs)
    assert pairs == {(-was, -now) for was, now in pairs}


@pytest.mark.parametrize(
    ("rays", "message"),
    [
        ("{old: {tags: 2, per_direction: 3}, new: {tags: 3}}", "make 28 values, but R .15. has 15"),
        ("{degrees: 50}", "needs `tags` or `per_direction`"),
        ("{old: {tags: 1}, new: {tags: [a, b, c]}}", "List both"),
    ],
)
def test_rays_that_do_not_fit_the_sensor_are_refused(rays, message):
    with pytest.raises(Refusal, match=message):
        changes(15, 25, rays)


@pytest.mark.parametrize(
    ("rays", "message"),
    [
        ("{old: {degres: 3}}", "Did you mean 'degrees'"),
        ("{new: {degrees: 400}}", "new rays have `degrees: 400`"),
        ("{tags: [a, a]}", "each once"),
        ("3", "Write it as in rays:"),
    ],
)
def test_mistyped_rays_say_what_to_write(rays, message):
    with pytest.raises(ValueError, match=message):
        changes(15, 25, rays)


@pytest.mark.parametrize("alternating", [True, False])
@pytest.mark.parametrize(("tags", "count"), [("0", 1), ("0-2", 3)])
def test_a_ray_sensor_and_its_order_are_recognised(tags, count, alternating):
    rows = seen(f"rays:tags={tags}:per_direction=7:alternating={alternating}")
    assert recognise(rows) == Rays(tuple(range(count)), 7)
    assert alternation(rows, recognise(rows)) * (1 if alternating else -1) > 1


def test_other_vectors_are_not():
    assert recognise(seen("more_state", "grid")) is None and recognise(np.zeros((50, 15))) is None


def test_unitys_own_recording_of_rays_is_recognised(unity):
    _, pairs, _ = load_demonstration(str(unity / "demos" / "ExpertHallway.demo"))
    rays = max(
        (np.array([each.agent_info.observations[n].float_data.data for each in pairs]) for n in range(2)), key=np.size
    )
    assert recognise(rays[:, -35:]) == Rays(tuple(range(5)), 2)


def test_rays_that_see_nothing_alike_show_no_order():
    rng = np.random.default_rng(0)
    for _ in range(20):
        rows = rng.random((16, 6)).repeat(32, axis=0)  # each agent hardly moves
        assert abs(alternation(rows, Rays((), 1))) < 1
