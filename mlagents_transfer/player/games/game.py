"""The interface that each of the player's games implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.spec import Actions

DISTRACTORS = 8
DRIFT_MEMORY = 0.95


@dataclass(frozen=True)
class Scene:
    """Discs on a square floor that reaches from -1 to 1: all that rays, cameras and entity lists see of a game."""

    centres: np.ndarray  # [agents, discs, 2]
    radii: np.ndarray  # [discs]
    tags: np.ndarray  # [discs], each 0, 1 or 2
    eye: np.ndarray  # [agents, 2], where the rays start
    heading: np.ndarray  # [agents], in radians


class Game(ABC):
    """One arena for each agent. `who` is an array of agents' indices, so that they can move at different times."""

    behavior: str
    actions: Actions
    agents: int  # the default number of agents
    max_decisions: int
    default_sensors = "state"
    pace = 1.0  # the time between two decisions, as a multiple of the default. Board games ignore it.
    shot_reward = 0.0  # gained for a shot on target, and lost for any other shot
    has_rival = False  # whether there is an opponent. The game plays the opponent's moves, unless `is_duel`.
    is_duel = False
    state_names: tuple[str, ...] = ()  # These two are for its layout. Without them, the values are numbered.
    extra_names: tuple[str, ...] = ()

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        self.agents = agents
        self.rng = rng
        self._drift = np.zeros((agents, DISTRACTORS // 2))

    @abstractmethod
    def reset(self, who: np.ndarray) -> None: ...

    @abstractmethod
    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Plays one decision. Returns each agent's reward, and whether its episode ended."""

    @abstractmethod
    def state(self, who: np.ndarray) -> np.ndarray:
        """Returns the vector observation, as Unity's CollectObservations would write it."""

    @abstractmethod
    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns further observations, of the kind that a developer might add to `state` later."""

    def take_parameters(self, who: np.ndarray, samplers: Mapping[str, Mapping[str, Any]]) -> None:
        """Is called as these agents' episodes start."""

    def pose(self, who: np.ndarray) -> np.ndarray:
        """Returns the state without its velocities."""
        return self.state(who)

    def distractors(self, who: np.ndarray) -> np.ndarray:
        """Returns values unrelated to the game: half drift slowly from call to call, and half are white noise."""
        steps, noise = self.rng.normal(size=(2, len(who), DISTRACTORS // 2))
        self._drift[who] = DRIFT_MEMORY * self._drift[who] + (1 - DRIFT_MEMORY**2) ** 0.5 * steps
        return np.hstack([self._drift[who], noise])

    @abstractmethod
    def scene(self, who: np.ndarray) -> Scene: ...

    def close(self) -> None:
        """Ends any subprocesses that the game started. They also end when this process exits."""

    def screens(self, who: np.ndarray) -> list[np.ndarray]:
        """Returns the game's own rendering for each agent, as [height, width, 3]."""
        raise Refusal(f"{self.behavior} draws no screen of its own. Use the sensor `camera`.")

    def is_cut_short(self, who: np.ndarray) -> np.ndarray:
        """Whether the game itself truncated the episode in the last step, before `max_decisions`."""
        return np.zeros(len(who), bool)

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """Whether a shot would be rewarded now. It matters only if an action edit has added a way to fire."""
        return np.zeros(len(who), bool)

    def allowed(self, who: np.ndarray) -> np.ndarray | None:
        """Returns the action mask, or None if the game has no masks."""
        return None

    def expert(self, who: np.ndarray) -> np.ndarray:
        """Returns the optimal discrete actions, for recording demonstrations."""
        raise Refusal(f"{self.behavior} has no expert to record. Use --game recall, lock or vault.")
