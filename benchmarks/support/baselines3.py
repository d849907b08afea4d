"""Stable-Baselines3 in our player's games: the time of an update at our configs' sizes, and its tuned DQN and SAC."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC

from benchmarks.support.stopwatch import config_for
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import Act, play_episodes
from mlagents_transfer.player.world import World

SAC_UPDATES = 200
# RL Baselines3 Zoo's values for CartPole-v1. It has none for a grid.
TUNED_STEPS = 50_000
TUNED_DQN: dict[str, Any] = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}
# For MuJoCo's games, the Zoo keeps SAC's defaults, and plays this many steps at random first.
SAC_RANDOM_STEPS = 10_000


class _OneAgent(gymnasium.Env):
    """With one vector, and continuous actions or one branch. It has no masks: a masked option counts as the first."""

    def __init__(self, game: str = "3dball", sensors: str | None = None, seed: int = 0) -> None:
        self._world = World(game, sensors, agents=1, seed=seed)
        (sensor,), actions, spaces = self._world.spec.sensors, self._world.spec.actions, gymnasium.spaces
        self.observation_space = spaces.Box(-np.inf, np.inf, sensor.shape)
        self.action_space = (
            spaces.Discrete(actions.options) if actions.branches else spaces.Box(-1, 1, (actions.continuous,))
        )

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        self._world.reset(self._world.everyone)
        return self._world.observations[0][0].copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        world, nothing = self._world, np.zeros((1, 0), int)
        if world.spec.actions.branches:
            allowed = world.allowed()
            both = nothing, np.array([[action if allowed is None or allowed[0, action] else 0]])
        else:
            both = action[None], nothing
        (reward,), (over,), (late,) = world.step(world.everyone, *both)
        return world.observations[0][0].copy(), reward, over and not late, late, {}


def train_dqn(game: str, sensors: str, seed: int, until: Callable[[DQN], bool]) -> None:
    """`until` is asked at each step."""
    model = DQN("MlpPolicy", _OneAgent(game, sensors, seed), device="cpu", seed=seed, **TUNED_DQN)
    model.learn(TUNED_STEPS, lambda *_: not until(model))


@torch.no_grad()
def greedy_score(model: DQN, game: str, sensors: str, episodes: int) -> float:
    """Among the allowed options."""

    def act(observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        values = model.q_net(torch.from_numpy(observations[0])).numpy()
        return values[:, :0], np.where(True if allowed is None else allowed, values, -np.inf).argmax(axis=1)[:, None]

    return float(play_episodes(World(game, sensors, episodes, SCORING_SEED), act).mean())


def train_sac(game: str, seed: int, steps: int, at_each_step: Callable[[], Any] = lambda: None) -> SAC:
    def goes_on(*_: Any) -> bool:
        at_each_step()
        return True

    model = SAC("MlpPolicy", _OneAgent(game, "state", seed), learning_starts=SAC_RANDOM_STEPS, device="cpu", seed=seed)
    return model.learn(steps, goes_on)


def sac_player(model: SAC, deterministic: bool) -> Act:
    def act(observations: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        continuous, _ = model.predict(observations[0], deterministic=deterministic)
        return continuous, continuous[:, :0]

    return act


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
