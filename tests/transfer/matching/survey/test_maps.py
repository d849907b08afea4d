"""The maps that a game's motion speaks for, where no value and no action looks unlike another."""

from types import SimpleNamespace

import numpy as np
import pytest

from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.matching.survey.candidate import Candidate
from mlagents_transfer.transfer.matching.survey.comparison import Comparison
from mlagents_transfer.transfer.matching.survey.dynamics import Dynamics
from mlagents_transfer.transfer.matching.survey.maps import Maps
from mlagents_transfer.transfer.matching.survey.orders import PLAUSIBLE
from mlagents_transfer.transfer.matching.survey.recording import Recording
from mlagents_transfer.transfer.planning.plan import TransferRequest

ROUGH_START = 60  # decisions
PUSHES = np.array([[1.0, 0.3, 0.0], [0.0, 1.0, 0.3], [0.3, 0.0, -1.0]])


def played(seed, pushes=PUSHES, order=slice(None), agents=8, decisions=120, is_discrete=False):
    """Each action pushes the values by its row of `pushes`. A body that is dropped into a level settles in a while."""
    rng, (count, width) = np.random.default_rng(seed), pushes.shape
    values, names = np.zeros((agents, width)), list(map(str, range(agents)))
    actions = Actions(0, (count,)) if is_discrete else Actions(count)
    recording = Recording(AgentSpec((Sensor("V", values[0, order].shape),), actions))
    for age in range(decisions):
        continuous = rng.uniform(-1, 1, (agents, actions.continuous))
        discrete = rng.integers(count, size=(agents, len(actions.branches)))
        recording.observe([values[:, order]])
        recording.note_actions(names, continuous, discrete)
        noise = rng.normal(0, 0.2 if age < ROUGH_START else 0.01, values.shape)
        values = 0.9 * values + (pushes[discrete[:, 0]] if is_discrete else continuous @ pushes) + noise
    return recording


def maps_between(old, new, is_random=True):
    (normaliser := Normaliser(old.spec.sensors[0], True)).record(old.columns(0))
    source = SimpleNamespace(fronts=[SimpleNamespace(normaliser=normaliser)])
    actions = match_actions(old.spec.actions, new.spec.actions, may_guess=True)
    usual = Candidate(TransferRequest(), match_sensors(old.spec.sensors, new.spec.sensors), actions)
    return Maps(Comparison(source, (old.play(), old.play()), new, is_random), usual, ())


def only_map(old, new):
    (found,) = (each for each, cost in maps_between(old, new).likely().items() if cost <= PLAUSIBLE)
    return found


@pytest.mark.parametrize(
    ("pushes", "order", "inverted"),
    [
        (PUSHES, (0, 1, 2), set()),
        (PUSHES[[1, 0, 2]], (1, 0, 2), set()),
        (PUSHES * [[1], [-1], [1]], (0, 1, 2), {1}),
        (np.vstack([np.zeros(3), PUSHES]), (None, 0, 1, 2), set()),  # a new actuator that sorts first
        (PUSHES[[0, 2]], (0, 2), set()),
        (1.4 * PUSHES, (0, 1, 2), set()),  # another decision period
    ],
)
def test_actions_are_known_by_what_they_do(pushes, order, inverted):
    found = next(iter(maps_between(played(0), played(1, pushes)).likely()))
    assert (found.actions.continuous, found.actions.inverted, found.readings[0].origins) == (order, inverted, (0, 1, 2))


def test_options_are_too():
    pushes = np.vstack([PUSHES, -PUSHES.sum(axis=0)])
    old, new = played(0, pushes, is_discrete=True), played(1, pushes[[3, 0, 2, 1]], is_discrete=True)
    assert next(iter(maps_between(old, new).likely())).actions.options == (3, 0, 2, 1)


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 0, 1), (0, 2), (1, 2)])
def test_like_values_are_known_by_how_they_move(order):
    assert only_map(played(0), played(1, order=list(order))).readings[0].origins == order


def test_actions_that_move_nothing_are_not_reordered_by_chance():
    for seed in range(10):
        maps = maps_between(*(played(2 * seed + n, np.zeros((6, 4)), decisions=40) for n in (0, 1)), is_random=False)
        assert maps.cheapest() == maps.usual


@pytest.mark.parametrize(("agents", "decisions"), [(8, 60), (64, 16)])
def test_the_rough_start_of_a_long_episode_is_no_change_but_swapped_values_are(agents, decisions):
    source = played(0, agents=6, decisions=500)
    for order in ((0, 1, 2), (1, 0, 2)):
        today = played(1, order=list(order), agents=agents, decisions=decisions)
        maps = maps_between(source, today, is_random=False)
        assert Dynamics([source.play()], today.play()).is_broken(maps.usual.links) == (order != (0, 1, 2))
        assert maps.cheapest().readings[0].origins == order


def descents(seed, steering, agents=8, decisions=60):
    """A height and its speed. With `steering`, a player sinks the faster the higher it is."""
    rng, names = np.random.default_rng(seed), list(map(str, range(agents)))
    height, recording = np.full(agents, 10.0), Recording(AgentSpec((Sensor("V", (2,)),), Actions(1)))
    for _ in range(decisions):
        speed = -steering * height + rng.normal(0, 0.001 if steering else 0.2, agents)
        recording.observe([np.column_stack([height, speed])])
        recording.note_actions(names, rng.uniform(-1, 1, (agents, 1)), np.zeros((agents, 0), int))
        height = height + speed + rng.normal(0, 0.01, agents)
    return recording


def test_a_player_that_moves_a_value_steadily_is_no_change():
    source, today = descents(0, steering=0, decisions=200), descents(1, steering=0.05)
    assert not Dynamics([source.play()], today.play()).is_broken(maps_between(source, today, False).usual.links)
