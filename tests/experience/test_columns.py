import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from tests.builders import CAMERA, chunk_for

COUNTER = AgentSpec((Sensor("episode and step", (2,)),), Actions(0, (2,)))
SEEING = AgentSpec((CAMERA,), Actions(1))
# An agent, a number of steps, and how the chunk ends.
plays = st.lists(
    st.tuples(st.sampled_from("abc"), st.integers(1, 6), st.sampled_from(["goes on", "goes on", "ends", "is reset"])),
    min_size=1,
    max_size=40,
)


def chunks_of(play):
    """Each frame holds its episode and step, and each reward its step."""
    running = {}
    for number, (agent, steps, ending) in enumerate(play):
        episode, start = running.pop(agent, (number, 0))
        frames = np.array([[episode, start + step] for step in range(steps + 1)], np.float32)
        yield chunk_for(
            COUNTER, steps, None, 0, agent, episode, start, ending == "ends", [frames], reward=frames[:-1, 1]
        )
        if ending == "goes on":
            running[agent] = episode, start + steps


def filled(store, play):
    for chunk in chunks_of(play):
        store.add(chunk)
    return store


@given(plays, st.integers(7, 60), st.integers(1, 5), st.booleans())
def test_a_sampled_sequence_is_one_episodes_steps_in_order(play, capacity, length, reloaded):
    replay = filled(Replay(COUNTER, 0, capacity), play)
    if reloaded:
        state, replay = replay.state(), Replay(COUNTER, 0, 10)
        replay.restore(state)
    assert replay.steps == np.count_nonzero(replay.data["next"] != NO_ROW)
    batch = replay.sample(np.random.default_rng(0), 50, length)
    before, after = batch.now(batch.observations[0]), batch.after(batch.observations[0])
    assert batch.mask[:50].all()
    assert torch.equal(after - before, batch.mask[:, None] * torch.tensor([0.0, 1.0]))
    assert torch.equal(batch.reward * batch.mask, before[:, 1] * batch.mask)


@given(plays)
def test_a_rollout_keeps_every_step_and_each_frame_once(play):
    rollout = filled(Rollout(COUNTER, 0, 0), play)
    assert rollout.steps == sum(steps for _, steps, _ in play)
    assert len(np.unique(rollout["obs_0"], axis=0)) == rollout.rows
    assert rollout.positions().tolist() == rollout["obs_0"][:, 1].tolist()


@given(st.lists(st.sampled_from(list(Actor)), min_size=1, max_size=12))
def test_actors_share_out_a_chunk(actors):
    chunk = chunk_for(COUNTER, len(actors), start=5, ended=True, actor=actors, reward=range(5, 5 + len(actors)))
    stretches = sorted((each for actor in Actor for each in chunk.played_by(actor)), key=lambda each: each.start)
    assert [step for each in stretches for step in each.steps["reward"]] == chunk.steps["reward"].tolist()
    for each in stretches:
        assert each.start == each.steps["reward"][0] and len(set(each.steps["actor"])) == 1
        assert len(each.observations[0]) == len(each) + 1 and each.ended == (each is stretches[-1])


def test_the_next_frames_mask_arrives_with_its_chunk():
    replay = Replay(COUNTER, 0, 10)
    replay.add(chunk_for(COUNTER, 1, allowed=[[True, False]]))
    replay.add(chunk_for(COUNTER, 1, start=1, allowed=[[False, True]]))
    assert replay.batch(np.array([0])).allowed.tolist() == [[1, 0], [0, 1]]


def test_images_are_bytes_and_come_back_exactly():
    replay, chunk = Replay(SEEING, 0, 10), chunk_for(SEEING, 3)
    replay.add(chunk)
    assert replay.data["obs_0"].dtype == np.uint8
    np.testing.assert_array_equal(replay.observations(np.arange(4))[0], chunk.observations[0])


def test_a_grey_cameras_shades_stay_bytes():
    replay = Replay(SEEING, 0, 10)
    replay.add(chunk_for(SEEING, 1, frames=[np.full((2, *CAMERA.shape), 100 / 765, np.float32)]))
    assert replay.data["obs_0"][0].max() == 33 and replay.data["obs_0"].dtype == np.uint8


@pytest.mark.parametrize("value", [7.0, -1.0, 0.123456])
def test_a_grid_sensors_values_are_not_squeezed_into_bytes(value):
    replay, image = Replay(SEEING, 0, 10), chunk_for(SEEING, 1)
    grid = np.full((2, *CAMERA.shape), value, np.float32)
    replay.add(image)
    replay.add(chunk_for(SEEING, 1, agent="b", frames=[grid]))
    reloaded = Replay(SEEING, 0, 10)
    reloaded.restore(replay.state())
    np.testing.assert_array_equal(reloaded.observations(np.arange(4))[0], np.concatenate([image.observations[0], grid]))


@given(st.lists(st.integers(1, 9), min_size=2, max_size=8), st.integers(1, 30))
def test_a_rollout_that_drops_its_oldest_rows_keeps_its_chains(lengths, kept):
    spec = AgentSpec((Sensor("Clock", (2,)),), Actions(1))
    rollout, clocks = Rollout(spec, 0, 4), [0, 0]
    for turn, length in enumerate(lengths):
        agent, start = turn % 2, clocks[turn % 2]
        frames = [np.float32([[agent, start + step] for step in range(length + 1)])]
        rollout.add(chunk_for(spec, length, agent=str(agent), start=start, frames=frames))
        clocks[agent] += length
        rollout.keep_newest(kept)
    steps = np.flatnonzero(rollout["next"] != NO_ROW)
    assert rollout.rows <= kept and rollout.steps == len(steps) >= rollout.rows - 2
    assert (rollout["obs_0"][rollout["next"][steps]] - rollout["obs_0"][steps] == [0, 1]).all()
