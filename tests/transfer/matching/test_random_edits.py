"""Random edits of a random agent, with no names and no sensor_map: the source's actions, or a warning."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import event, given
from hypothesis import strategies as st

from benchmarks.matching import warnings_heard
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.spec import Actions, Sensor
from mlagents_transfer.storage.checkpoint import Checkpoint, write_checkpoint
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.builders import ALGORITHMS, chunk_for, scramble, tensors
from tests.host import TRAINERS, parse, tiny

ACTIONS, AGENTS, SIGNALS, HISTORY = Actions(2), 20, 60, 3
SHAPES = {"vector": lambda n: (n,), "grid": lambda n: (n, 2, 2), "entities": lambda n: (3, n)}


@dataclass(frozen=True)
class Reading:
    """A sensor, which reads some of the game's signals."""

    name: str
    kind: str
    signals: tuple[int, ...]
    frames: int = 1

    @property
    def sensor(self):
        stacking = f"StackingSensor_size{self.frames}_" * (self.frames > 1)
        name = stacking + self.name + "-OneHot" * (self.kind == "grid")
        return Sensor(name, SHAPES[self.kind](len(self.signals) * self.frames))

    def read(self, history, known=None):
        """Of what `known`, the same sensor after its edits, no longer holds, each column is NaN."""
        values = history[:, -self.frames :, list(self.signals)].copy()
        if known:
            values[:, :, [each not in known.signals for each in self.signals]] = np.nan
            values[:, : -known.frames] = np.nan
        rows = values.reshape(len(values), -1).astype(np.float32)
        rows = {"vector": rows, "grid": rows[..., None, None], "entities": rows[:, None]}[self.kind]
        return np.broadcast_to(rows, (len(rows), *self.sensor.shape)).copy()


class Game:
    """Each signal has a level, a scale and a pace of its own, and answers to the actions in its own way."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.level, self.scale = rng.normal(0, 1, SIGNALS), np.exp(rng.normal(0, 1, SIGNALS))
        self.memory, self.answers = rng.uniform(0, 0.9, SIGNALS), rng.normal(0, 1, (2, SIGNALS))
        self.state, self.history = np.zeros((AGENTS, SIGNALS)), np.zeros((AGENTS, HISTORY, SIGNALS))
        for _ in range(20):
            self.step(self.random_actions())

    def random_actions(self):
        return self.rng.uniform(-1, 1, (AGENTS, 2))

    def step(self, actions):
        self.state = self.memory * self.state + actions @ self.answers + self.rng.normal(0, 0.3, self.state.shape)
        self.history = np.hstack([self.history[:, 1:], (self.scale * (self.state + self.level))[:, None]])


def started(readings, trainer, source, trains=True, **hyperparameters):
    network = {"vis_encode_type": "fully_connected"}
    config = parse(tiny(trainer, network=network, feature_size=8, probe_steps=1000, **hyperparameters)).default_settings
    sensors = GameSensors(tuple(each.sensor for each in readings))
    builder = run_builder("B", sensors, ACTIONS, config, ALGORITHMS[trainer], 0, trains)
    controller = TransferController(replace(builder, goes_by_score=False))  # The game pays nothing.
    controller.start(source)
    return controller


def saved_source(folder, game, readings, trainer):
    controller = started(readings, trainer, None)
    run, frames, actions = controller.run, [], []
    for _ in range(51):
        frames.append([each.read(game.history) for each in readings])
        actions.append(game.random_actions())
        game.step(actions[-1])
    by_sensor = [np.stack(each, axis=1) for each in zip(*frames)]
    scramble(run.graph, [each.reshape(-1, *each.shape[2:]) for each in by_sensor])
    for agent in range(AGENTS):
        played = {"continuous": np.array(actions)[:50, agent], "actor": [Actor.PROBE] * 50}
        seen = [each[agent] for each in by_sensor]
        controller.observe(chunk_for(run.graph.blueprint.spec, 50, agent=str(agent), frames=seen, **played))
    write_checkpoint(folder / "B-1.parts", controller.manifest(1, None, {}), controller.parts())
    return Checkpoint(folder / "B-1.parts")


def carried(source, game, readings, trainer, order):
    # Frozen, so that what is removed is only held, and the actions can be foretold exactly.
    controller, agents = started(readings, trainer, source, train_encoder=False), list(map(str, range(AGENTS)))
    while not controller.run.is_checked:
        nothing, observations = np.zeros((AGENTS, 0), int), [each.read(game.history) for each in readings]
        decisions = Decisions(agents, observations, nothing, game.random_actions(), nothing, np.zeros(AGENTS), nothing)
        controller.act(decisions)
        game.step(decisions.continuous[:, order])
        controller.advance()
    return controller.run


@st.composite
def agents_and_edits(draw):
    """The sensors before and after, each under the number that it had at first."""
    unused, names = iter(range(SIGNALS)), iter(draw(st.permutations("ABCDEFGHIJ")))

    def new_sensor():
        kind = draw(st.sampled_from(["vector", "vector", "vector", "grid", "entities"]))
        signals = tuple(next(unused) for _ in range(draw(st.integers(2, 5))))
        return Reading(next(names), kind, signals, 1 if kind == "entities" else draw(st.integers(1, 2)))

    old = {number: new_sensor() for number in range(draw(st.integers(1, 3)))}
    new = dict(old)
    for count in range(draw(st.integers(1, 4))):
        number = draw(st.sampled_from(sorted(new)))
        was, edit = new[number], draw(st.sampled_from(["insert", "delete", "stack", "rename", "add", "remove"]))
        at = draw(st.integers(0, len(was.signals) - (edit == "delete")))
        if edit == "insert":
            new[number] = replace(was, signals=(*was.signals[:at], next(unused), *was.signals[at:]))
        elif edit == "delete" and len(was.signals) > 2:
            new[number] = replace(was, signals=was.signals[:at] + was.signals[at + 1 :])
        elif edit == "stack" and was.kind != "entities":
            new[number] = replace(was, frames=draw(st.integers(1, HISTORY)))
        elif edit == "rename":
            new[number] = replace(was, name=next(names))
        elif edit == "add":
            new[10 + count] = new_sensor()
        elif edit == "remove" and len(new) > 1:
            del new[number]
    return old, new


ANY_EDIT = (
    agents_and_edits(),
    st.sampled_from([[0, 1], [0, 1], [1, 0]]),
    st.sampled_from(TRAINERS),
    st.integers(0, 1000),
)


@given(*ANY_EDIT)
def test_no_edit_is_ever_a_silent_mismatch(edit, order, trainer, seed):
    check_edit(edit, order, trainer, seed)


def check_edit(edit, order, trainer, seed):
    (old, new), game = edit, Game(seed)
    sent = sorted(new.values(), key=lambda each: each.sensor.name)
    with tempfile.TemporaryDirectory() as folder, warnings_heard() as warnings:
        source = saved_source(Path(folder), game, list(old.values()), trainer)
        teacher = GraphSource(source.graph())
        try:
            run = carried(source, game, sent, trainer, order)
        except Refusal as refusal:
            event("refused")
            edited = [side[number] for side in (old, new) for number in side if old.get(number) != new.get(number)]
            assert any(str(each.sensor) in str(refusal) for each in edited)
            return
    graph = run.graph
    event("carried")
    gone = Reading("", "vector", ())
    frames = [each.read(game.history, new.get(number, gone)) for number, each in old.items()]
    expected = teacher.latent(teacher.features(frames))
    z, nothing = graph.encoder(tensors(each.read(game.history) for each in sent)), torch.zeros(AGENTS, 0)
    actions = graph.policy(z, nothing, None)[0].mean[:, order]
    # Attention passes over an entity that is about 0, so there an edit of its columns cannot be exact.
    lists = [each.read(game.history) for each in (*old.values(), *sent) if each.kind == "entities"]
    seen = np.all([np.ones(AGENTS, bool), *(np.square(each[:, 0]).sum(axis=1) >= 0.01 for each in lists)], axis=0)
    is_exact = torch.allclose(actions[seen], teacher.policy(expected, nothing, None)[0].mean[seen], atol=1e-4, rtol=0)
    event(f"exact: {is_exact}")
    assert is_exact or any("If one of these is right" in each.getMessage() for each in warnings)


class Board(Game):
    """Hundreds of flags that nothing tells apart."""

    def step(self, actions):
        self.history = (self.rng.random((AGENTS, HISTORY, 500)) < 0.03).astype(float)


@pytest.mark.parametrize("cells", [100, 400])
def test_a_value_after_many_like_ones_is_taken_to_be_at_the_end_and_the_doubt_is_told(tmp_path, caplog, cells):
    game, old, new = Board(0), *(Reading("V", "vector", tuple(range(size))) for size in (cells, cells + 1))
    source = saved_source(tmp_path, game, [old], TRAINERS[0])
    graph = carried(source, game, [new], TRAINERS[0], [0, 1]).graph
    assert torch.equal(graph.encoder.skip.weight[:, :cells], source.graph().encoder.skip.weight)
    assert "play has not confirmed" in caplog.text


def test_with_no_play_to_go_by_only_growth_at_the_end_is_guessed(tmp_path):
    source = saved_source(tmp_path, Game(0), [Reading("V", "vector", (0, 1, 2))], TRAINERS[0])

    def plan(*signals):
        return started([Reading("V", "vector", signals)], TRAINERS[0], source, trains=False).run.plan

    assert plan(0, 1, 2, 3).sent.matches[0].columns == (0, 1, 2, None)
    with pytest.raises(Refusal, match="values were removed. Say which"):
        plan(0, 2)
