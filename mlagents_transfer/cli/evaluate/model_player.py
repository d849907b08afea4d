"""Answers a game's requests for one team with a model."""

import numpy as np
from mlagents_envs.base_env import ActionTuple, DecisionSteps

from mlagents_transfer.cli.evaluate.model import Model
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.outliers import UNKNOWN_COST
from mlagents_transfer.spec import COST_PREFIX, AgentSpec
from mlagents_transfer.storage.onnx.source import JOINED_VECTORS
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors


class ModelPlayer:
    def __init__(self, model: Model, agent: AgentSpec, deterministic: bool) -> None:
        sent = split_sensors(agent.sensors, None, read=model.source_sensors)
        self._model, self._deterministic, self._costs = model, deterministic, sent.costs
        self._inputs = _sensors_by_input(model, agent, sent.places(sent.kept))
        self._memories: dict[int, np.ndarray] = {}

    def forget(self, agent: int) -> None:
        self._memories.pop(agent, None)

    def costs(self, observations: list[np.ndarray], row: int) -> dict[str, float]:
        found: dict[str, float] = {}
        for place, sensor in self._costs:
            name = sensor.removeprefix(COST_PREFIX)
            values = observations[place][row]
            found[name] = found.get(name, 0.0) + float(
                np.where(values == UNKNOWN_COST, np.nan, values.clip(min=0)).sum()
            )
        return found

    def act(self, asking: DecisionSteps) -> ActionTuple:
        agents, blank = asking.agent_id.tolist(), np.zeros(self._model.memory_size, np.float32)
        observations = [np.hstack([asking.obs[index] for index in sensors]) for sensors in self._inputs]
        allowed = ~np.hstack(asking.action_mask) if asking.action_mask else None
        memory = np.array([self._memories.get(agent, blank) for agent in agents])
        decision = self._model.act(observations, allowed, memory, self._deterministic)
        self._memories.update(zip(agents, decision.memory))
        return ActionTuple(decision.continuous, decision.discrete)


def _sensors_by_input(model: Model, agent: AgentSpec, kept: list[int]) -> list[list[int]]:
    """Pairs them in their order, as Unity does. Only the `kept` ones are in a finished game."""
    inputs, shapes = [[index] for index in kept], [agent.sensors[index].shape for index in kept]
    if model.sensors[0].name == JOINED_VECTORS:
        vectors = [index for index in kept if agent.sensors[index].kind == "vector"]
        inputs = [vectors, *([index] for index in kept if index not in vectors)]
        shapes = [(sum(agent.sensors[index].size for index in vectors),), *(each for each in shapes if len(each) > 1)]
    if shapes != [each.shape for each in model.sensors] or agent.actions != model.actions:
        raise Refusal(
            f"{model.path} does not fit the agent, so Unity would not run it either.\n"
            f"  The model reads {', '.join(map(str, model.sensors))}, and its actions are {model.actions}.\n"
            f"  The agent has {', '.join(map(str, agent.sensors))}, and its actions are {agent.actions}.\n"
            "Take any sensor of teacher_sensors off the agent. If the agent has changed, transfer the model first."
        )
    return inputs
