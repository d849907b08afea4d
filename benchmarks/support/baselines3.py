"""Stable-Baselines3 in our player's 3DBall: the time of an update at our configs' sizes."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO, SAC

from benchmarks.support.stopwatch import config_for
from mlagents_transfer.player.world import World

SAC_UPDATES = 200


class _OneAgent(gymnasium.Env):
    def __init__(self) -> None:
        self._world = World("3dball", agents=1)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self._world.spec.sensors[0].shape)
        self.action_space = gymnasium.spaces.Box(-1, 1, (self._world.spec.actions.continuous,))

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        self._world.reset(self._world.everyone)
        return self._world.observations[0][0].copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        world = self._world
        (reward,), (over,), (late,) = world.step(world.everyone, action[None], np.zeros((1, 0), int))
        return world.observations[0][0].copy(), reward, over and not late, late, {}


def update_timer(algorithm: str) -> Callable[[], float]:
    """Each call gives the seconds of one update, with the drawing of its batch."""
    settings = config_for(algorithm)["default_settings"]
    own, network = settings["hyperparameters"], settings["network_settings"]
    layers = {"net_arch": [network["hidden_units"]] * network["num_layers"]}
    shared = {"batch_size": own["batch_size"], "policy_kwargs": layers, "device": "cpu", "seed": 0}
    model: Any
    if algorithm == "ppo":
        model = PPO("MlpPolicy", _OneAgent(), n_steps=own["buffer_size"], n_epochs=own["num_epoch"], **shared).learn(1)
        arguments, updates = [], own["num_epoch"] * own["buffer_size"] // own["batch_size"]
    else:
        model = SAC("MlpPolicy", _OneAgent(), learning_starts=1000, **shared).learn(1020)
        arguments, updates = [SAC_UPDATES, own["batch_size"]], SAC_UPDATES

    def seconds() -> float:
        started = time.perf_counter()
        model.train(*arguments)
        return (time.perf_counter() - started) / updates

    return seconds
