"""Answers a game's requests with an ONNX model, as Unity's inference would."""

import numpy as np
from mlagents_envs.base_env import ActionTuple, DecisionSteps

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import AgentSpec
from mlagents_transfer.storage.onnx_contract import OLDER_VERSION
from mlagents_transfer.storage.onnx_run import OnnxPolicy
from mlagents_transfer.storage.onnx_source import JOINED_VECTORS, OnnxSource
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors


class ModelPlayer:
    """Plays the agents of one team."""

    def __init__(self, model: OnnxSource, agent: AgentSpec, deterministic: bool, seed: int) -> None:
        self._model, self._deterministic, self._rng = model, deterministic, np.random.default_rng(seed)
        self._inputs = _sensors_by_input(model, agent)
        self._policy = None if model.version == OLDER_VERSION else OnnxPolicy(model.content, seed=seed)
        self._memories: dict[int, np.ndarray] = {}

    def forget(self, agent: int) -> None:
        self._memories.pop(agent, None)

    def act(self, asking: DecisionSteps) -> ActionTuple:
        agents, blank = asking.agent_id.tolist(), np.zeros(self._model.memory_size, np.float32)
        observations = [np.hstack([asking.obs[index] for index in sensors]) for sensors in self._inputs]
        blocked = asking.action_mask or [np.zeros((len(agents), self._model.spec.actions.options), bool)]
        memory = np.array([self._memories.get(agent, blank) for agent in agents])
        continuous, discrete, memory = self._decide(observations, ~np.hstack(blocked), memory)
        self._memories.update(zip(agents, memory.reshape(len(agents), len(blank))))
        return ActionTuple(continuous, discrete)

    def _decide(self, observations: list[np.ndarray], allowed: np.ndarray, memory: np.ndarray) -> list[np.ndarray]:
        nothing = np.zeros((len(allowed), 0))
        if self._policy is not None:
            outputs = self._policy.run(observations, allowed, memory[:, None])
            if not self._deterministic or any(name.startswith("deterministic_") for name in outputs):
                prefix = "deterministic_" if self._deterministic else ""
                actions = [outputs.get(f"{prefix}{kind}_actions", nothing) for kind in ("continuous", "discrete")]
                return [*actions, outputs.get("recurrent_out", memory)]
        # An older model has no output for what is asked, so the action is drawn here, from its distribution.
        answer, noise = self._model.answer(observations, allowed, memory), float(not self._deterministic)
        continuous = (answer.action + noise * answer.spread * self._rng.normal(size=answer.spread.shape)).clip(-1, 1)
        lots = answer.chances / self._rng.exponential(size=answer.chances.shape) ** noise
        choices = [branch.argmax(axis=1) for branch in self._model.spec.actions.split(lots)]
        return [continuous, np.column_stack([nothing, *choices]), answer.memory]


def _sensors_by_input(model: OnnxSource, agent: AgentSpec) -> list[list[int]]:
    """Returns each input's sensors, matched by order as in Unity. Privileged ones are skipped, as in a shipped game."""
    kept = split_sensors(agent.sensors, None).kept
    inputs, shapes = [[index] for index in kept], [agent.sensors[index].shape for index in kept]
    if model.spec.sensors[0].name == JOINED_VECTORS:
        vectors = [index for index in kept if agent.sensors[index].kind == "vector"]
        inputs = [vectors, *([index] for index in kept if index not in vectors)]
        shapes = [(sum(agent.sensors[index].size for index in vectors),), *(each for each in shapes if len(each) > 1)]
    if shapes != [each.shape for each in model.spec.sensors] or agent.actions != model.spec.actions:
        raise Refusal(
            f"{model.path} does not fit the agent, so Unity would not run it either.\n"
            f"  The model reads {', '.join(map(str, model.spec.sensors))}, and its actions are {model.spec.actions}.\n"
            f"  The agent has {', '.join(map(str, agent.sensors))}, and its actions are {agent.actions}.\n"
            "Take any sensor of teacher_sensors off the agent. If the agent has changed, transfer the model first."
        )
    return inputs
