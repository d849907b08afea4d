"""Random edits of an agent whose game names everything. Each is matched exactly, before the game has made a step."""

import itertools
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from mlagents_transfer.layout import Actuator, NamedBranch, Rays
from mlagents_transfer.spec import Actions, Sensor, unity_order
from mlagents_transfer.storage.checkpoint import Checkpoint, write_checkpoint
from mlagents_transfer.training.run_setup import run_builder
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors
from tests.builders import ALGORITHMS, scramble, tensors
from tests.host import parse, tiny

PPO, CASES, SOURCES, ROWS = "ppo_transfer", 200, 10, 6


@dataclass(frozen=True)
class Reading:
    """A sensor. Each of its columns holds a signal of the game, which goes by a key that no edit changes."""

    name: str
    kind: str
    names: tuple[str, ...]  # of its values or tags
    frames: int = 1
    fan: tuple[int, bool] = (1, True)  # the rays on each side, 20 degrees apart, and whether they alternate

    @property
    def rays(self):
        return Rays(self.names, self.fan[0], 20.0 * self.fan[0], self.fan[1]) if self.kind == "rays" else None

    @property
    def keys(self):
        turns = self.rays.turns.tolist() if self.rays else None
        frame = list(itertools.product(turns, [*self.names, "miss", "distance"])) if turns else self.names
        return [(age, each) for age in reversed(range(self.frames)) for each in frame]

    @property
    def sensor(self):
        own = {"script": f"VectorSensor_size{len(self.names)}", "grid": f"{self.name}-OneHot"}.get(self.kind, self.name)
        shape = (len(self.keys), 2, 2) if self.kind == "grid" else (len(self.keys),)
        plain = Sensor(f"StackingSensor_size{self.frames}_" * (self.frames > 1) + own, shape)
        return plain.named(() if self.rays else self.names, self.rays)


class Agent:
    def __init__(self, rng):
        self.rng, self.fresh = rng, (f"name {number}" for number in itertools.count())
        self.sensors = {0: Reading("", "script", self.names(3, 6))}
        self.sensors |= {number: self.new_sensor() for number in range(1, rng.randint(1, 4))}
        self.actuators = {number: self.new_actuator() for number in range(rng.randint(1, 2))}

    def names(self, fewest, most):
        return tuple(itertools.islice(self.fresh, self.rng.randint(fewest, most)))

    def new_sensor(self):
        name = self.rng.choice("AZ") + next(self.fresh)
        return Reading(name, self.rng.choice(["vector", "rays", "grid"]), self.names(2, 4), self.rng.randint(1, 2))

    def new_actuator(self):
        branches = tuple(NamedBranch(name, self.names(2, 4)) for name in self.names(1, 2))
        return Actuator(self.rng.choice("AZ") + next(self.fresh), self.names(2, 3), branches)

    def edited_list(self, items, first, new):
        """The `first` one is never removed, so that something of the old list is left."""
        items, edit = list(items), self.rng.choice(["insert", "remove", "move", "shuffle"])
        place = self.rng.randrange(len(items))
        if edit == "shuffle":
            self.rng.shuffle(items)
        elif edit != "remove":
            items.insert(self.rng.randint(0, len(items)), items.pop(place) if edit == "move" else new)
        elif getattr(items[place], "name", items[place]) != first:
            del items[place]
        return tuple(items)

    def edited_names(self, names):
        return self.edited_list(names, min(names, key=age_of), next(self.fresh))

    def edit_sensors(self):
        rng, number = self.rng, self.rng.choice(sorted(self.sensors))
        was, edit = self.sensors[number], rng.choice([*["names"] * 4, "stack", "fan", "rename", "add", "remove"])
        if edit == "add":
            self.sensors[age_of(next(self.fresh)) + 10] = self.new_sensor()
        elif edit == "remove" and number:
            del self.sensors[number]
        else:
            changes = {
                "stack": {"frames": rng.randint(1, 3)},
                "fan": {"fan": (rng.randint(1, 3), rng.random() < 0.5)},
                "rename": {"name": rng.choice("AZ") + next(self.fresh)},
            }
            self.sensors[number] = replace(was, **changes.get(edit, {"names": self.edited_names(was.names)}))

    def edit_actions(self):
        rng, number = self.rng, self.rng.choice(sorted(self.actuators))
        was, edit = self.actuators[number], rng.choice(["continuous", "branches", "options", "rename", "add", "remove"])
        first, *others = was.branches
        if edit == "add":
            self.actuators[age_of(next(self.fresh)) + 10] = self.new_actuator()
        elif edit == "remove" and number:
            del self.actuators[number]
        elif edit == "rename":
            self.actuators[number] = replace(was, name=rng.choice("AZ") + next(self.fresh))
        elif edit == "branches":
            oldest, new = min((each.name for each in was.branches), key=age_of), self.new_actuator().branches[0]
            self.actuators[number] = replace(was, branches=self.edited_list(was.branches, oldest, new))
        elif edit == "options":
            edited = replace(first, options=self.edited_names(first.options))
            self.actuators[number] = replace(was, branches=(edited, *others))
        else:
            self.actuators[number] = replace(was, continuous=self.edited_names(was.continuous))

    @property
    def sent(self):
        return sorted(self.sensors.items(), key=lambda each: unity_order(each[1].sensor.name))

    @property
    def actions(self):
        actuators = tuple(sorted(self.actuators.values(), key=lambda each: unity_order(each.name)))
        sizes = [size for each in actuators for size in each.sizes[1]]
        return Actions(sum(len(each.continuous) for each in actuators), tuple(sizes), actuators)

    def frames(self, known=None):
        """Each signal has its own values. Those that the `known` agent lacks are NaN."""
        found = []
        for number, reading in self.sent:
            kept = reading.keys if known is None else known.sensors[number].keys if number in known.sensors else []
            signals = [random.Random(f"{number} {key}") for key in reading.keys]
            rows = np.array([[each.random() for each in signals] for _ in range(ROWS)], np.float32)
            rows[:, [key not in kept for key in reading.keys]] = np.nan
            found.append(np.tile(rows[..., None, None], (2, 2)) if reading.kind == "grid" else rows)
        return found

    def started(self, source, **hyperparameters):
        config = tiny(PPO, network={"vis_encode_type": "fully_connected"}, feature_size=8, **hyperparameters)
        sensors, settings = GameSensors(tuple(each.sensor for _, each in self.sent)), parse(config).default_settings
        controller = TransferController(run_builder("B", sensors, self.actions, settings, ALGORITHMS[PPO], 0))
        controller.start(source)
        return controller


def age_of(name):
    return int(name.split()[-1])


@pytest.mark.parametrize("seed", range(SOURCES))
def test_each_edit_is_matched_exactly_with_no_random_play(tmp_path, seed):
    old = Agent(random.Random(seed))
    trained = old.started(None)
    scramble(trained.run.graph, [np.tile(each, (50, *[1] * (each.ndim - 1))) for each in old.frames()])
    write_checkpoint(tmp_path / "B-1.parts", trained.manifest(1, None, {}), trained.parts())
    source = Checkpoint(tmp_path / "B-1.parts")
    teacher = GraphSource(source.graph())
    for case in range(CASES // SOURCES):
        new = Agent(random.Random(seed))
        new.rng.seed(f"{seed} {case}")
        for _ in range(new.rng.randint(1, 5)):
            new.rng.choice([new.edit_sensors, new.edit_sensors, new.edit_actions])()
        # Frozen, so that what is removed is only held, and the actions can be foretold exactly.
        controller = new.started(source, train_encoder=False)
        run, sent = controller.run, [number for number, _ in new.sent]
        assert run.plan.method == "surgery" and not controller.is_searching and controller.stage.name == "training"

        expected = teacher.latent(teacher.features(old.frames(known=new)))
        torch.testing.assert_close(z := run.graph.encoder(tensors(new.frames())), expected, atol=1e-4, rtol=0)
        assert {sent[each.new] for each in run.plan.sent.matches} == old.sensors.keys() & new.sensors.keys()
        was, now = (
            [*agent.actions.continuous_names, *itertools.chain(*agent.actions.branch_names[1])] for agent in (old, new)
        )
        changes = run.plan.actions
        found = [*changes.continuous, *(None if n is None else old.actions.continuous + n for n in changes.options)]
        assert found == [was.index(name) if name in was else None for name in now]
        before, after = (
            dict(
                zip(agent.actions.continuous_names, policy(z, torch.ones(ROWS, agent.actions.options), None)[0].mean.T)
            )
            for agent, policy in ((old, teacher.policy), (new, run.graph.policy))
        )
        for name in before.keys() & after.keys():
            torch.testing.assert_close(after[name], before[name])
