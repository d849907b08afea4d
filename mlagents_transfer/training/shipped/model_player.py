"""Answers a game's requests for one team with a model."""

from collections.abc import Hashable, Sequence

import numpy as np
from mlagents_envs.base_env import ActionTuple, DecisionSteps

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.outliers import UNKNOWN_COST
from mlagents_transfer.spec import COST_PREFIX, AgentSpec
from mlagents_transfer.storage.onnx.source import JOINED_VECTORS
from mlagents_transfer.training.shipped.model import Model
from mlagents_transfer.training.shipped.older_version import OlderVersion, maps_between
from mlagents_transfer.training.shipped.ranges import RangeWatch
from mlagents_transfer.transfer.matching.renaming import rearrangements
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors


class ModelPlayer:
    def __init__(self, model: Model, agent: AgentSpec, deterministic: bool, successor: Model | None = None) -> None:
        """With a `successor`, the model may be of an older version of the agent."""
        self._sent = sent = split_sensors(agent.sensors, None, read=model.source_sensors)
        self._model, self._deterministic, self._ranges = model, deterministic, RangeWatch(model)
        self._memories: dict[Hashable, np.ndarray] = {}
        self._inputs = _sensors_by_input(model, agent, sent.places(sent.kept))
        self._older: OlderVersion | None = None
        named, names = [each.name for each in model.source_sensors], [each.name for each in sent.kept_sensors]
        self._renamed = self._inputs is not None and bool(named) and named != names
        trained, today = AgentSpec(model.source_sensors, model.actions), AgentSpec(sent.kept_sensors, agent.actions)
        self._moved = rearrangements(trained, today) if trained == today else []
        if successor and (
            self._inputs is None or self._renamed or self._moved or any((maps_between(model, successor) or {}).values())
        ):
            self._older = OlderVersion(model, successor, sent, agent.actions)
        elif self._inputs is None:
            raise Refusal(
                f"{model.path} does not fit the agent, so Unity would not run it either.\n"
                f"  The model reads {', '.join(map(str, model.source_sensors or model.sensors))}, and its actions are "
                f"{model.actions}.\n"
                f"  The agent has {', '.join(map(str, agent.sensors))}, and its actions are {agent.actions}.\n"
                "Take any sensor of teacher_sensors off the agent. If the agent has changed, transfer the model first."
            )

    @property
    def warnings(self) -> list[str]:
        if self._older is not None:
            return self._older.warnings + self._ranges.warnings
        was, now = (
            ", ".join(each.name for each in side) for side in (self._model.source_sensors, self._sent.kept_sensors)
        )
        renamed = f"{self._model.path} was trained on the sensors {was}, and Unity would give it {now} in their place."
        moved = [
            f"{self._model.path} misreads today's agent, here as in Unity, until it is transferred. {each}."
            for each in self._moved
        ]
        return [renamed] * self._renamed + moved + self._ranges.warnings

    @property
    def doubts(self) -> list[str]:
        """Why its score may be lower than it deserves."""
        return [] if self._older is None else self._older.doubts

    def forget(self, agent: Hashable) -> None:
        self._memories.pop(agent, None)

    def costs(self, observations: list[np.ndarray], row: int) -> dict[str, float]:
        found: dict[str, float] = {}
        for place, sensor in self._sent.costs:
            name = sensor.removeprefix(COST_PREFIX)
            values = observations[place][row]
            found[name] = found.get(name, 0.0) + float(
                np.where(values == UNKNOWN_COST, np.nan, values.clip(min=0)).sum()
            )
        return found

    def act(self, asking: DecisionSteps, agents: Sequence[Hashable]) -> ActionTuple:
        """`agents` has a key for each row, under which its memory is kept."""
        masked = ~np.hstack(asking.action_mask) if asking.action_mask else None
        if (older := self._older) is None:
            observations = [np.hstack([asking.obs[index] for index in sensors]) for sensors in self._inputs or ()]
            allowed = masked
        else:
            today = np.ones((len(agents), older.actions.new.options), bool) if masked is None else masked
            observations, allowed = older.observations(asking.obs), older.actions.allowed_of_old(today)
        self._ranges.note(observations)
        blank = np.zeros(self._model.memory_size, np.float32)
        memory = np.array([self._memories.get(agent, blank) for agent in agents])
        decision = self._model.act(observations, allowed, memory, self._deterministic)
        self._memories.update(zip(agents, decision.memory))
        return ActionTuple(decision.continuous, decision.discrete) if older is None else older.action(decision, today)


def _sensors_by_input(model: Model, agent: AgentSpec, kept: list[int]) -> list[list[int]] | None:
    """Pairs them in their order, as Unity does, if the model fits. Only the `kept` ones are in a finished game."""
    inputs, shapes = [[index] for index in kept], [agent.sensors[index].shape for index in kept]
    if model.sensors[0].name == JOINED_VECTORS:
        vectors = [index for index in kept if agent.sensors[index].kind == "vector"]
        inputs = [vectors, *([index] for index in kept if index not in vectors)]
        shapes = [(sum(agent.sensors[index].size for index in vectors),), *(each for each in shapes if len(each) > 1)]
    return inputs if shapes == [each.shape for each in model.sensors] and agent.actions == model.actions else None
