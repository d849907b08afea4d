"""Writes the episodes that count as a .demo file, as Unity's Demonstration Recorder would."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np
from mlagents_envs.base_env import ActionTuple, DecisionStep, TerminalStep

from mlagents_transfer.experience.columns import are_shades
from mlagents_transfer.player.messages import RecordWriter
from mlagents_transfer.player.recorder import Step, write_take
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.training.host.environment import GameSpec


class DemoRecorder:
    def __init__(self) -> None:
        self._running: dict[Hashable, list[Step]] = defaultdict(list)
        self._ended: list[Step] = []
        self._spec: AgentSpec | None = None

    def note(
        self, agent: Hashable, game: GameSpec, step: DecisionStep | TerminalStep, action: ActionTuple, row: int
    ) -> None:
        """`action` is the team's, in which `row` is this agent's."""
        spec = self._spec = self._spec or AgentSpec.from_host(game)
        frames = list(step.obs)
        floats = [index for index, each in enumerate(frames) if each.ndim == 3 and not are_shades(each)]
        for index in () if game.channels_last else floats:  # The writer is about to move the channels to the end.
            channels, *sides = frames[index].shape
            frames[index] = frames[index].reshape(*sides, channels).transpose(2, 0, 1)
        ends, blocked = isinstance(step, TerminalStep), getattr(step, "action_mask", None)
        allowed, timed_out = ~np.hstack(blocked) if blocked else None, bool(getattr(step, "interrupted", False))
        info = RecordWriter(spec.sensors, floats).record(0, frames, step.reward, allowed, ends, timed_out)
        self._running[agent].append((info, action.continuous[row], action.discrete[row]))
        if ends:
            self._ended += self._running.pop(agent)

    def save(self, path: Path, behavior: str) -> None:
        for unfinished in self._running.values():
            unfinished[-1][0].done = unfinished[-1][0].max_step_reached = True
        steps = self._ended + [step for episode in self._running.values() for step in episode]
        assert self._spec is not None
        write_take(path, behavior, self._spec.actions, steps)
