"""Shapers that are made to order."""

import numpy as np

from mlagents_transfer.player.recorder import record_demo
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.builders import optimizer_for

WITH_COST = "state,cost:above=0.05"


def shaped(trainer, costs=(), **config):
    optimizer = optimizer_for(trainer, **config)
    optimizer.add_signals(split_sensors([*costs, *optimizer.graph.blueprint.spec.sensors], None))
    optimizer.set_mode(optimizer.algorithm.mode)
    return optimizer, optimizer.shaping.shapers[0]


def examples_of(file, game="yard", sensors=None, episodes=3):
    world = World(game, sensors, rules=Rules(max_step=5))
    actions = world.spec.actions
    record_demo(
        file, world, episodes, lambda: (np.ones((1, actions.continuous)), np.zeros((1, len(actions.branches)), int))
    )
    return str(file)


def three_keys(folder, game="yard", sensors=None):
    examples = examples_of(folder / "success.demo", game, sensors)
    return {"action_smoothing": 1, "cost_limit": 0, "success_examples": examples}
