"""Subclasses UnityEnvironment, the only place that sees the game's package version and how each sensor is encoded."""

import glob
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.settings import RunOptions
from mlagents_envs import env_utils
from mlagents_envs.base_env import BehaviorSpec
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.exception import UnityEnvironmentException
from mlagents_envs.logging_util import get_logger

from mlagents_transfer.experience.columns import are_shades
from mlagents_transfer.experience.outliers import NEVER_SANE, UNKNOWN_COST
from mlagents_transfer.spec import COST_PREFIX, Layout, Sensor
from mlagents_transfer.training.connection.layouts import LayoutChannel
from mlagents_transfer.training.connection.port import LocalEnvironment
from mlagents_transfer.training.host import pictures

logger = get_logger(__name__)


class GameSpec(BehaviorSpec):
    """A BehaviorSpec plus what the game's first message revealed. The trainer gets it in place of the plain spec."""

    channels_last = False  # the layout of uncompressed images
    floats: frozenset[int] = frozenset()  # the cameras whose values cannot be stored as bytes
    layout: Layout | None = None


def launchable(build: str) -> str:
    """Rewrites a path that ML-Agents would misread: an upper-case `.EXE`, `.exe` or `.app` in a folder name, or a [."""
    bare = re.sub(r"\.(exe|app|x86_64|x86)$", "", build.strip(), flags=re.IGNORECASE)
    escaped = re.sub(r"\.(?=exe|app|x86)", "[.]", glob.escape(bare))
    return next(filter(env_utils.validate_environment_path, (build, bare, escaped)), build)


class GameEnvironment(LocalEnvironment):
    def __init__(
        self,
        file_name: str | None = None,
        *,
        channels_last: Mapping[str | None, bool | None] | None = None,
        **given: Any,
    ) -> None:
        """`channels_last` holds each behaviour's setting from the config, with the default under the key None."""
        self._stated, self._package = channels_last or {}, ""
        self._layouts, self._newcomers = LayoutChannel(), dict[str, GameSpec]()
        channels = [*(given.pop("side_channels", None) or ()), self._layouts]
        super().__init__(file_name and launchable(file_name), side_channels=channels, **given)

    def _send_academy_parameters(self, init_parameters: Any) -> Any:
        greeting = super()._send_academy_parameters(init_parameters)
        self._package = greeting.rl_initialization_output.package_version
        # ML-Agents would otherwise hand the game the whole config, with its paths, to pass on to Unity's analytics.
        greeting.rl_initialization_output.capabilities.trainingAnalytics = False
        return greeting

    def _update_behavior_specs(self, output: Any) -> None:
        super()._update_behavior_specs(output)
        for name, spec in self._env_specs.items():
            if not isinstance(spec, GameSpec):
                first = output.rl_output.agentInfos[name].value[0]
                self._env_specs[name] = self._newcomers[name] = self._described(name, spec, first)

    def _described(self, name: str, plain: BehaviorSpec, first: AgentInfoProto) -> GameSpec:
        behavior, spec = BehaviorIdentifiers.from_name_behavior_id(name).brain_name, GameSpec(*plain)
        stated = self._stated.get(behavior, self._stated.get(None))
        by_version = pictures.is_older(self._package, pictures.FIRST_WITH_CHANNELS_FIRST_VALUES)
        spec.channels_last = by_version if stated is None else stated
        for index, picture in enumerate(first.observations):
            if len(picture.shape) != 3:
                continue
            sensor = Sensor(picture.name, tuple(picture.shape))
            if pictures.is_older(self._package, pictures.FIRST_WITH_CHANNELS_FIRST_SHAPES):
                raise UnityEnvironmentException(
                    f"The game has version {self._package} of com.unity.ml-agents, which sends {behavior}'s sensor "
                    f"{sensor} with its channels last. ML-Agents 1.1 cannot train on that, nor could that version run "
                    "the model. In Unity's Package Manager, install com.unity.ml-agents 3.0 or later."
                )
            if len(picture.float_data.data) and not are_shades(np.array(picture.float_data.data, np.float32)):
                spec.floats |= {index}
            if stated is None and self._worker_id == 0 and pictures.is_scrambled(picture, spec.channels_last):
                logger.info(
                    f"{behavior}'s sensor {sensor} is uncompressed, and com.unity.ml-agents {self._package} sends such "
                    "a picture out of order. It is put right (`channels_last: false` turns that off)."
                )
            if self._worker_id == 0 and pictures.missing_pngs(picture):
                logger.info(
                    f"{behavior}'s sensor {sensor} is stacked, and com.unity.ml-agents {self._package} sends too few "
                    "PNGs for it as an episode begins. It is put right. For ML-Agents' own trainers alone, set its "
                    "Compression to None, or install package 4.1.0 or later."
                )
        return spec

    def _update_state(self, output: Any) -> None:
        for name, spec in self._env_specs.items():
            if name in output.agentInfos and any(len(each.shape) == 3 for each in spec.observation_specs):
                for agent in output.agentInfos[name].value:
                    for picture in (each for each in agent.observations if len(each.shape) == 3):
                        pictures.correct(picture, spec.channels_last)
            costs = [place for place, each in enumerate(spec.observation_specs) if each.name.startswith(COST_PREFIX)]
            for agent in output.agentInfos[name].value if costs and name in output.agentInfos else ():
                for values in (agent.observations[place].float_data.data for place in costs):
                    # ML-Agents would stop at these, and not say which sensor it was.
                    values[:] = [each if abs(each) <= NEVER_SANE else UNKNOWN_COST for each in values]
        super()._update_state(output)
        while self._newcomers:  # Only now have the side channels of their first message been read.
            name, spec = self._newcomers.popitem()
            spec.layout = self._layouts.layout_of(name, spec)


def stated_channels(options: RunOptions) -> dict[str | None, bool | None]:
    every = {None: options.default_settings, **options.behaviors}
    return {name: getattr(each.hyperparameters, "channels_last", None) for name, each in every.items() if each}
