"""A ViZDoom scenario as a game: a real 3D camera, and the engine's own variables as the state."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal, known_choice
from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

SCENARIOS = "basic", "defend_the_center", "defend_the_line", "health_gathering"  # each has three buttons
TICS_PER_DECISION = 4
VARIABLES = "HEALTH", "SELECTED_WEAPON_AMMO", "ATTACK_READY", "VELOCITY_X", "VELOCITY_Y"
TARGETS, TARGET_CATEGORIES = 2, ("Monster", "Health")
SCREEN_WIDTH, SCREEN_HEIGHT = 160, 120


class DoomGame(Game):
    agents = 8

    def __init__(self, name: str, agents: int | None, rng: np.random.Generator) -> None:
        super().__init__(agents or self.agents, rng)
        scenario = known_choice(name, list(SCENARIOS), "ViZDoom scenario")
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._engines = [_start(scenario, int(rng.integers(2**31)), self._folder.name) for _ in range(self.agents)]
        first = self._engines[0]
        self._variables = [getattr(_vizdoom().GameVariable, each) for each in VARIABLES]
        self._buttons = np.eye(first.get_available_buttons_size()).tolist()
        self.behavior, self.actions = f"Doom{scenario.title().replace('_', '')}", Actions(0, (len(self._buttons),))
        self.max_decisions = first.get_episode_timeout() // TICS_PER_DECISION or sys.maxsize
        for engine in self._engines:
            engine.set_episode_timeout(0)  # `World` applies the time limit instead
        self._state, self._change = np.zeros((2, self.agents, len(VARIABLES) + 3 * TARGETS))
        self._screens = [np.zeros(0)] * self.agents

    def close(self) -> None:
        for engine in self._engines:
            engine.close()

    def reset(self, who: np.ndarray) -> None:
        for agent in who:
            self._engines[agent].new_episode()
            self._observe(agent)
        self._change[who] = 0

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, ended = np.zeros(len(who)), np.zeros(len(who), bool)
        for row, agent in enumerate(who):
            engine = self._engines[agent]
            rewards[row] = engine.make_action(self._buttons[discrete[row, 0]], TICS_PER_DECISION)
            ended[row] = engine.is_episode_finished()
            if not ended[row]:  # the engine renders no terminal frame, so the previous one is kept
                self._observe(agent)
        return rewards, ended

    def _observe(self, agent: int) -> None:
        """Stores the screen and state. The state has a presence flag, x and height for the largest visible targets."""
        engine = self._engines[agent]
        frame = engine.get_state()
        seen = [label for label in frame.labels if label.object_category in TARGET_CATEGORIES]
        targets = np.zeros((TARGETS, 3))
        for target, label in zip(targets, sorted(seen, key=lambda label: -label.height)):
            target[:] = 1, (2 * label.x + label.width) / SCREEN_WIDTH - 1, label.height / SCREEN_HEIGHT
        state = np.array([*map(engine.get_game_variable, self._variables), *targets.ravel()])
        self._state[agent], self._change[agent] = state, state - self._state[agent]
        self._screens[agent] = frame.screen_buffer

    def state(self, who: np.ndarray) -> np.ndarray:
        return self._state[who]

    def extra(self, who: np.ndarray) -> np.ndarray:
        return self._change[who]

    def screens(self, who: np.ndarray) -> list[np.ndarray]:
        return [self._screens[agent] for agent in who]

    def scene(self, who: np.ndarray) -> Scene:
        raise Refusal(f"{self.behavior} has no scene for rays, grids or our cameras. Use the sensor `screen`.")


def _vizdoom() -> Any:
    try:
        import vizdoom
    except ImportError:
        raise Refusal('ViZDoom is not installed. Run `pip install ".[doom]"` in the project\'s folder.') from None
    return vizdoom


def _start(scenario: str, seed: int, folder: str) -> Any:
    vizdoom = _vizdoom()
    engine = vizdoom.DoomGame()
    engine.load_config(str(Path(vizdoom.scenarios_path, f"{scenario}.cfg")))
    engine.set_window_visible(False)
    engine.set_labels_buffer_enabled(True)
    engine.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    engine.set_screen_format(vizdoom.ScreenFormat.RGB24)
    engine.set_doom_config_path(os.devnull)
    engine.set_seed(seed)
    here = Path.cwd()
    os.chdir(folder)  # the engine leaves a folder of its own wherever it starts
    try:
        engine.init()
    finally:
        os.chdir(here)
    return engine
