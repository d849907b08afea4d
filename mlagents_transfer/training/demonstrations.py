"""Finds the .demo files that a config names, and checks them against the agent."""

from dataclasses import dataclass

from google.protobuf.message import DecodeError
from mlagents.trainers.buffer import AgentBuffer, BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer, load_demonstration
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs.base_env import BehaviorSpec

from mlagents_transfer.errors import Refusal, did_you_mean
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.spec import Actions, AgentSpec
from mlagents_transfer.transfer.teacher_sensors import Wire

_BESIDE_OBSERVATIONS = BufferKey.CONTINUOUS_ACTION, BufferKey.DISCRETE_ACTION, BufferKey.DONE


@dataclass(frozen=True)
class Demonstrations:
    path: str
    spec: BehaviorSpec  # as recorded
    kept: list[int]  # the agent's own sensors among the recorded ones

    @staticmethod
    def find(typed: str, wire: Wire, actions: Actions) -> "Demonstrations":
        """They may have been recorded with the teacher's sensors on the agent, or without."""
        path = find_path(typed)
        if path is None:
            near = did_you_mean(tidied(typed).name, (each.name for each in tidied(typed).parent.glob("*.demo")))
            raise Refusal(f"`demo_path: {typed}` does not exist.{near} Name a .demo file, or a folder of them.")
        try:
            spec, steps, _ = load_demonstration(str(path))
        except (OSError, ValueError, RuntimeError, IndexError, DecodeError) as error:
            raise Refusal(
                f"`demo_path: {typed}` cannot be read ({error}). Name a .demo file that Unity's Demonstration Recorder "
                "wrote, or a folder of them."
            ) from None
        if len(steps) < 2:
            raise Refusal(f"`demo_path: {typed}` holds no whole step. Record for longer.")
        recorded = AgentSpec.from_host(spec)
        shapes = [sensor.shape for sensor in recorded.sensors]
        for sensors, kept in [(wire.kept_sensors, range(len(wire.kept))), (wire.sensors, wire.kept)]:
            if recorded.actions == actions and shapes == [sensor.shape for sensor in sensors]:
                return Demonstrations(str(path), spec, list(kept))
        raise Refusal(
            f"`demo_path: {typed}` was recorded with another agent:"
            f"\n  - recorded: {', '.join(map(str, recorded.sensors))}; actions: {recorded.actions}"
            f"\n  - now: {', '.join(map(str, wire.kept_sensors))}; actions: {actions}"
            "\nRecord it again, or remove `gail` and `behavioral_cloning`: a transfer keeps the skill without them."
        )

    def steps(self) -> AgentBuffer:
        recorded, own = demo_to_buffer(self.path, 1)[1], AgentBuffer()
        for now, was in enumerate(self.kept):
            own[ObsUtil.get_name_at(now)] = recorded[ObsUtil.get_name_at(was)]
        for key in filter(recorded.__contains__, _BESIDE_OBSERVATIONS):
            own[key] = recorded[key]
        return own
