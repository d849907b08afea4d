"""A game with its sensors and its episodes: all of the player but the wire."""

import numpy as np

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.player.actions import ACTION_EDITS
from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.sensors import SENSOR_SETS, SensorSet
from mlagents_transfer.spec import TEACHER_PREFIX, AgentSpec, Sensor


class World:
    def __init__(
        self, game: str, sensors: str | None = None, agents: int | None = None, seed: int = 0, actions: str = "usual"
    ) -> None:
        """`sensors` names sensor sets, with commas between them. `actions` names an edit of the game's actions."""
        game_class = GAMES[_known(game, list(GAMES), "game")]
        self.game = game_class(agents or game_class.agents, np.random.default_rng(seed))
        self.everyone = np.arange(self.game.agents)
        self.game.reset(self.everyone)
        names = (sensors or game_class.default_sensors).replace(",", " ").split()
        chosen = [_sensor_set(name) for name in names]
        # Unity sorts sensors by name. For these names, its order is Python's.
        self._sets = sorted(chosen, key=lambda sensor_set: self._describe(sensor_set).name)
        self.edit = ACTION_EDITS[_known(actions, list(ACTION_EDITS), "edit of actions")](game_class.actions)
        self.spec = AgentSpec(tuple(map(self._describe, self._sets)), self.edit.actions)
        self.observations = [np.zeros((self.game.agents, *sensor.shape), np.float32) for sensor in self.spec.sensors]
        self._decisions = np.zeros(self.game.agents, int)
        self.reset(self.everyone)

    def reset(self, who: np.ndarray) -> None:
        if len(who):
            self.game.reset(who)
            self._decisions[who] = 0
            for observation in self.observations:
                observation[who] = 0
            self._sense(who)

    def step(
        self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gives the rewards, whose episode is over, and whose by a time-out. Their last observation stays in place."""
        continuous, discrete, fired = self.edit.read(continuous, discrete)
        shots = fired * np.where(self.game.on_target(who), 1, -1) if np.any(fired) else 0
        reward, ended = self.game.step(who, continuous, discrete)
        reward = reward + self.game.shot_reward * shots
        self._decisions[who] += 1
        timed_out = ~ended & (self._decisions[who] >= self.game.max_decisions)
        self._sense(who)
        return reward, ended | timed_out, timed_out

    def allowed(self) -> np.ndarray | None:
        """Everyone's action mask, in a game that has one."""
        usual = self.game.allowed(self.everyone)
        return None if usual is None else self.edit.allowed(usual)

    def _sense(self, who: np.ndarray) -> None:
        for sensor_set, observation in zip(self._sets, self.observations):
            frame = sensor_set.read(self.game, who)
            if sensor_set.frames > 1:  # the oldest frame comes first
                frame = np.hstack([observation[who, frame.shape[1] :], frame])
            observation[who] = frame

    def _describe(self, sensor_set: SensorSet) -> Sensor:
        size, *rest = sensor_set.read(self.game, self.everyone).shape[1:]
        return Sensor(sensor_set.name.format(size=size), (size * sensor_set.frames, *rest))


def _sensor_set(name: str) -> SensorSet:
    plain = name.lower().removeprefix(TEACHER_PREFIX.lower())
    chosen = SENSOR_SETS[_known(plain, list(SENSOR_SETS), "sensor set")]
    return chosen if plain == name.lower() else chosen.for_teacher()


def _known(name: str, choices: list[str], what: str) -> str:
    if name.lower() not in choices:
        raise Refusal(f"There is no {what} '{name}'.{did_you_mean(name, choices)} Choose from: {', '.join(choices)}.")
    return name.lower()
