import numpy as np
import pytest
from mlagents.trainers.demo_loader import load_demonstration

from mlagents_transfer.cli.scores import score
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.game import Scene
from mlagents_transfer.player.games.perception import cast_rays, list_entities, render
from mlagents_transfer.player.games.rooms import CELLS
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World


def test_unitys_model_plays_our_3dball(unity):
    assert score(unity / "models" / "3DBall.onnx", "3dball", "state", episodes=100) >= 95


def test_doing_nothing_loses_3dball():
    assert play_episodes(World("3dball", agents=50), lambda *_: (np.zeros((50, 2)), np.zeros((50, 0)))).mean() < 5


def test_our_3dball_predicts_unitys_recorded_steps(unity):
    _, pairs, _ = load_demonstration(str(unity / "demos" / "Expert3DBall.demo"))
    pairs = pairs[:500]
    states = np.array([pair.agent_info.observations[0].float_data.data for pair in pairs])
    actions = np.array([pair.action_info.vector_actions_deprecated for pair in pairs[:-1]])
    before, after = states[:-1], states[1:]
    world = World("3dball", agents=len(before))
    z, x = before[:, :2].T
    world.game.rotation[:] = np.sqrt(1 - x**2 - z**2), x, 0 * x, z
    world.game.position[:], world.game.velocity[:] = before[:, 2:5].T, before[:, 5:].T
    world.step(world.everyone, actions, None)
    error, change = (np.abs(guess - after).mean(axis=0) for guess in (world.observations[0], before))
    height = 3  # Unity's ball sinks a little into the platform, and ours rests at a fixed height
    assert error[height] < 0.06 and np.delete(error < 0.6 * change, height).all()


def test_a_stack_has_its_oldest_frame_first():
    world = World("3dball", "poses")
    first = world.observations[0][:, -5:].copy()
    world.step(world.everyone, np.ones((12, 2)), None)
    assert str(world.spec.sensors[0]) == "StackingSensor_size9_VectorSensor_size5 [45]"
    np.testing.assert_array_equal(world.observations[0][:, -10:-5], first)


def test_rays_camera_and_entities_by_hand():
    centres = np.array([[[0.0, 0.6], [0.0, 0.9], [0.95, -0.95]]])
    scene = Scene(centres, np.full(3, 0.1), np.array([1, 0, 2]), np.zeros((1, 2)), np.array([np.pi / 2]))
    rays = cast_rays(scene).reshape(11, 5)
    np.testing.assert_allclose(rays[0], [0, 1, 0, 0, 0.25])  # the nearer disc's tag, at 0.5 of a length of 2
    np.testing.assert_array_equal(rays[1:], np.tile([0, 0, 0, 1, 1], (10, 1)))
    assert render(scene)[0, :, 6, 16].tolist() == [0, 1, 0]
    np.testing.assert_allclose(list_entities(scene)[0], [[0.6, 0, 0, 1, 0], [0.9, 0, 1, 0, 0], [0] * 5], atol=1e-9)


def test_the_grid_masks_its_edges_and_pays_at_the_goal():
    world = World("grid", agents=1)
    world.game.cells[0] = [[0, 0], [1, 0], [3, 3]]
    assert world.game.allowed(world.everyone).tolist() == [[True, True, False, False, True]]
    with pytest.raises(ValueError, match="masked"):
        world.step(world.everyone, None, np.array([[2]]))
    assert [each[0] for each in world.step(world.everyone, None, np.array([[4]]))] == [1, True, False]


def test_the_collectors_reward_is_sparse_and_seeing_pays():
    def seek(observations, _):
        left = observations[0][:, 1]
        return np.zeros((50, 0)), np.column_stack([observations[0][:, 0] > np.abs(left), np.where(left > 0, 1, 2)])

    def wander(*_, rng=np.random.default_rng(0)):  # noqa: B008
        return np.zeros((50, 0)), rng.integers(3, size=(50, 2))

    seeing, blind = (play_episodes(World("collector", "extra_after", 50), act) for act in (seek, wander))
    assert seeing.mean() > 4 and np.abs(blind).mean() < 1


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(Refusal, match="Did you mean 'camera'"):
        World("3DBall", "state, camara")


def test_the_pole_falls_when_pushed_one_way_and_stands_when_pushed_under_its_lean():
    def played(choose):
        return play_episodes(World("pole", agents=20), lambda seen, _: (np.zeros((20, 0)), choose(seen[0])[:, None]))

    assert played(lambda state: np.ones(20, int)).max() < 1
    assert played(lambda state: (state @ [0.1, 3, 0.3, 1] > 0).astype(int)) == pytest.approx(20)


def test_each_shuffled_value_is_one_of_the_states_or_a_distractor():
    state, shuffled = World("pole", "more_state:name=A,shuffled", agents=500).observations
    is_twin = np.abs(np.corrcoef(state[:, :4].T, shuffled.T)[:4, 4:]) > 0.9999
    assert shuffled.shape[1] == state.shape[1] + 8 and is_twin.sum(axis=1).tolist() == [1] * 4
    assert is_twin.argmax(axis=1).tolist() != [0, 1, 2, 3]


@pytest.mark.parametrize(("game", "best_by_chance"), [("recall", 0.2), ("lock", 0.01), ("vault", 0.0)])
def test_a_riddle_is_solved_by_its_expert_and_not_by_chance(game, best_by_chance):
    world, rng, nothing = World(game, agents=300), np.random.default_rng(0), np.zeros((300, 0))
    assert play_episodes(world, lambda *_: (nothing, world.game.expert(world.everyone))).min() == 1
    world.reset(world.everyone)
    (options,) = world.spec.actions.branches
    assert play_episodes(world, lambda *_: (nothing, rng.integers(options, size=(300, 1)))).mean() <= best_by_chance


def test_nim_is_won_by_perfect_play_alone():
    def play(take):
        world = World("nim", agents=300)
        return play_episodes(world, lambda *_: (np.zeros((300, 0)), take(world.game.place[:, None]) - 1))

    assert play(lambda stones: stones % 4).min() == 1
    assert play(lambda stones: np.where(stones > 8, 1 + (stones % 4 == 1), np.maximum(stones % 4, 1))).mean() < 0


def test_the_rooms_are_joined_by_their_door_alone():
    world = World("rooms", agents=2)
    world.game.places[:] = [CELLS.tolist().index(cell) for cell in ([1, 2], [2, 2])]
    for move in (3, 3, 3, 3, 1, 1):  # to the right, and then down
        reward, over, _ = world.step(world.everyone, None, np.full((2, 1), move))
    assert CELLS[world.game.places].tolist() == [[3, 2], [4, 6]]
    assert (reward.tolist(), over.tolist()) == ([-0.01, 1], [False, True])


def test_the_busy_cameras_floor_moves_and_hides_no_disc():
    world = World("grid", "busy_camera,camera")
    before, plain = (each.copy() for each in world.observations)
    world.step(world.everyone, None, np.zeros((9, 1), int))
    on_disc = (plain.max(axis=1, keepdims=True) == 1).repeat(3, axis=1)
    np.testing.assert_array_equal(world.observations[0][on_disc], plain[on_disc])
    assert np.abs(world.observations[0] - before)[~on_disc].mean() > 0.03
