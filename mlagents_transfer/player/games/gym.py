"""Any Gymnasium environment as a game, with a copy of it for each agent."""

import itertools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.player.games.gym_actions import GymActions
from mlagents_transfer.samplers import drawn

INSTALL = 'Run `pip install ".[gym]"` in the project\'s folder.'
DISCS = 3  # the fewest discs in a scene, so that each tag appears


class GymGame(Game):
    agents = 8

    def __init__(self, name: str, agents: int | None, rng: np.random.Generator) -> None:
        super().__init__(agents or self.agents, rng)
        self._copies = [_make(name) for _ in range(self.agents)]
        first = self._copies[0]
        self._actions = GymActions(first.action_space, name)
        self.behavior, self.actions = first.spec.name, self._actions.actions
        self.max_decisions = _gymnasium().spec(first.spec.id).max_episode_steps or sys.maxsize
        if not first.observation_space.is_np_flattenable:
            raise Refusal(f"{name} observes {first.observation_space}, which has no fixed size. Choose another game.")
        size = _gymnasium().spaces.flatdim(first.observation_space)
        self._state, self._change = np.zeros((2, self.agents, size))
        self._is_cut_short = np.zeros(self.agents, bool)
        self._has_bodies = hasattr(getattr(first.unwrapped, "data", None), "cinert")  # true for MuJoCo environments
        for copy in self._copies:
            copy.reset(seed=int(rng.integers(2**31)))

    def take_parameters(self, who: np.ndarray, samplers: Mapping[str, Mapping[str, Any]]) -> None:
        """Each sets the environment's number of the same name, such as CartPole's `gravity`."""
        for copy, name in itertools.product((self._copies[agent].unwrapped for agent in who), samplers):
            if isinstance(getattr(copy, name, None), float):
                setattr(copy, name, float(drawn(samplers[name], self.rng)))

    def reset(self, who: np.ndarray) -> None:
        for agent in who:
            self._observe(agent, self._copies[agent].reset()[0])
        self._change[who] = 0

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, ended = np.zeros(len(who)), np.zeros(len(who), bool)
        for row, agent in enumerate(who):
            outcome = self._copies[agent].step(self._actions.read(continuous[row], discrete[row]))
            observation, rewards[row], ended[row], self._is_cut_short[agent], _ = outcome
            self._observe(agent, observation)
        return rewards, ended

    def is_cut_short(self, who: np.ndarray) -> np.ndarray:
        return self._is_cut_short[who]

    def _observe(self, agent: int, observation: Any) -> None:
        state = _gymnasium().spaces.flatten(self._copies[agent].observation_space, observation)
        self._state[agent], self._change[agent] = state, state - self._state[agent]

    def state(self, who: np.ndarray) -> np.ndarray:
        return self._state[who]

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns MuJoCo's body inertias and velocities, as in Sun et al., or otherwise the state's last change."""
        if not self._has_bodies:
            return self._change[who]
        return np.array([np.concatenate([each.cinert.ravel(), each.cvel.ravel()]) for each in self._physics(who)])

    def pose(self, who: np.ndarray) -> np.ndarray:
        return np.array([each.qpos for each in self._physics(who)]) if self._has_bodies else self.state(who)

    def _physics(self, who: np.ndarray) -> list[Any]:
        return [self._copies[agent].unwrapped.data for agent in who]

    def scene(self, who: np.ndarray) -> Scene:
        """Shows MuJoCo's bodies from the side, centred. In other games, each pair of state values places a disc."""
        if self._has_bodies:
            centres = np.array([each.xpos[1:, ::2] for each in self._physics(who)])
            centres -= centres.mean(axis=1, keepdims=True)
        else:
            state = self.state(who)
            centres = np.tanh(np.pad(state, [(0, 0), (0, state.shape[1] % 2)])).reshape(len(who), -1, 2)
        discs = max(centres.shape[1], DISCS)
        return Scene(
            centres=centres[:, np.arange(discs) % centres.shape[1]],
            radii=np.full(discs, 0.12),
            tags=np.arange(discs) % DISCS,
            eye=np.tile([0.0, -1.0], (len(who), 1)),
            heading=np.full(len(who), np.pi / 2),
        )

    def screens(self, who: np.ndarray) -> list[np.ndarray]:
        try:
            for agent in who:  # set late, since some games simulate particles whenever rendering is on
                self._copies[agent].unwrapped.render_mode = "rgb_array"
            return [self._copies[agent].render()[..., :3] for agent in who]
        except Exception as error:  # pygame and OpenGL each fail in many ways
            raise Refusal(f"{self.behavior} cannot draw itself here ({error}). Use the sensor `camera`.") from None


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise Refusal(f"Gymnasium's games need the package gymnasium. {INSTALL}") from None
    return gymnasium


def _make(name: str) -> Any:
    gymnasium = _gymnasium()
    try:  # `World` applies the time limit instead
        return gymnasium.make(name, max_episode_steps=sys.maxsize, disable_env_checker=True)
    except gymnasium.error.DependencyNotInstalled:
        raise Refusal(f"'{name}' needs a physics engine that is not installed. {INSTALL}") from None
    except (gymnasium.error.Error, ImportError) as error:
        raise Refusal(f"Gymnasium cannot make '{name}'. {error}") from None
