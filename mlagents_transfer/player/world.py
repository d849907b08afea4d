"""A game with its sensors and episode logic: the whole player except for the gRPC connection."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal, known_choice
from mlagents_transfer.player.actions import ACTION_EDITS, ActionEdit
from mlagents_transfer.player.games import make_game
from mlagents_transfer.player.sensors import SensorSet, sensor_set
from mlagents_transfer.spec import AgentSpec, Sensor, unity_order


@dataclass
class Rules:
    """Game settings that a developer may change between runs, and that the protocol does not report to the trainer."""

    reward_scale: float = 1.0
    step_reward: float = 0.0  # added to each decision's reward, before `reward_scale`
    max_step: float | None = None  # in decisions. As in Unity, 0 means no limit.
    pace: float = 1.0  # the time between two decisions, as a multiple of the default
    group_reward: float = 0.0  # the group's reward at each decision. Unless it is 0, all the agents form one group.
    endless: bool = False  # when a round of the game is over, the next begins within the same episode
    pays_at_end: bool = False  # a round's rewards are held back, and paid together when it ends
    samplers: dict[str, dict[str, Any]] = field(default_factory=dict)  # of the environment parameters, by name


class World:
    def __init__(
        self,
        game: str,
        sensors: str | None = None,
        agents: int | None = None,
        seed: int = 0,
        actions: str = "usual",
        rules: Rules | None = None,
        team_size: int | None = None,
        is_duel: bool = False,
        sends_layout: bool = True,
    ) -> None:
        """`sensors` names sensor sets, with commas between them. `actions` names an edit of the game's actions."""
        self.game = make_game(game, agents, np.random.default_rng(seed), team_size, is_duel)
        self.rules, self.sends_layout = rules or Rules(), sends_layout
        self.everyone = np.arange(self.game.agents)
        self.game.reset(self.everyone)
        names = (sensors or self.game.default_sensors).replace(",", " ").split()
        chosen = [sensor_set(name) for name in names]
        self._sets = sorted(chosen, key=lambda each: unity_order(self._describe(each).name))
        edited = ACTION_EDITS[known_choice(actions, list(ACTION_EDITS), "edit of actions")]
        self.edit = edited(ActionEdit.none(self.game.actions))
        self.spec = AgentSpec(tuple(map(self._describe, self._sets)), self.edit.actions)
        self.uncompressed = [index for index, each in enumerate(self._sets) if not each.is_compressed]
        self.observations = [np.zeros((self.game.agents, *sensor.shape), np.float32) for sensor in self.spec.sensors]
        self._decisions, self._in_round = np.zeros((2, self.game.agents), int)
        self._unpaid = np.zeros(self.game.agents)
        self._last_frames = [each.read(self.game, self.everyone) if each.shows_change else None for each in self._sets]
        self.reset(self.everyone)

    def reset(self, who: np.ndarray) -> None:
        if len(who):
            self.game.take_parameters(who, self.rules.samplers)
            self.game.reset(who)
            self._decisions[who] = self._in_round[who] = self._unpaid[who] = 0
            for observation in self.observations:
                observation[who] = 0
            self._sense(who)

    def step(
        self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns rewards, done flags and time-out flags. A finished agent keeps its last observation until reset."""
        continuous, discrete, fired = self.edit.read(continuous, discrete)
        shots = fired * np.where(self.game.on_target(who), 1, -1) if np.any(fired) else 0
        self.game.pace = self.rules.pace
        reward, ended = self.game.step(who, continuous, discrete)
        reward = self.rules.reward_scale * (reward + self.game.shot_reward * shots + self.rules.step_reward)
        self._decisions[who] += 1
        self._in_round[who] += 1
        ran_out = self.game.is_cut_short(who)
        if self.rules.endless or self.rules.max_step is None:
            ran_out = ran_out | (self._in_round[who] >= self.game.max_decisions)
        is_late = self._decisions[who] >= (self.rules.max_step or np.inf)
        if self.rules.pays_at_end:
            self._unpaid[who] += reward
            reward = self._unpaid[who] * (ended | ran_out | is_late)
            self._unpaid[who] -= reward
        if self.rules.endless:
            self._next_round(who[ended | ran_out])
            ended = ran_out = np.zeros(len(who), bool)
        timed_out = ~ended & (is_late | ran_out)
        self._sense(who)
        return reward, ended | timed_out, timed_out

    def _next_round(self, who: np.ndarray) -> None:
        if len(who):
            self.game.reset(who)
            self._in_round[who] = 0

    def allowed(self) -> np.ndarray | None:
        """Returns every agent's action mask, or None if the game has no masks."""
        usual = self.game.allowed(self.everyone)
        return None if usual is None else self.edit.allowed(usual)

    def _sense(self, who: np.ndarray) -> None:
        for each, observation, last in zip(self._sets, self.observations, self._last_frames):
            frame = each.read(self.game, who)
            if last is not None:
                change, last[who] = frame - last[who], frame
                change[self._decisions[who] == 0] = 0
                frame = np.hstack([change, -change]).clip(min=0)
            if each.frames > 1:  # the oldest frame comes first
                frame = np.hstack([observation[who, frame.shape[1] :], frame])
            observation[who] = frame

    def _describe(self, chosen: SensorSet) -> Sensor:
        size, *rest = chosen.read(self.game, self.everyone).shape[1:]
        size *= 1 + chosen.shows_change
        if len(rest) == 1 and chosen.frames > 1:
            raise Refusal("Unity cannot stack a list of entities. Remove `stack` from it.")
        sensor = Sensor(chosen.full_name(size), (size * chosen.frames, *rest), chosen.is_goal)
        return sensor.named(chosen.values(self.game), chosen.rays)
