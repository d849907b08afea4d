"""What a game offers to the player."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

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
    agents: int  # the usual number
    max_decisions: int
    default_sensors = "state"
    pace = 1.0  # the time between two decisions, against the usual. A board game has none.
    shot_reward = 0.0  # won by a shot on target, and lost by any other
    has_rival = False  # whose moves it makes itself, unless it `is_duel`
    is_duel = False

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        self.agents = agents
        self.rng = rng
        self._drift = np.zeros((agents, DISTRACTORS // 2))

    @abstractmethod
    def reset(self, who: np.ndarray) -> None: ...

    @abstractmethod
    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Plays one decision. Gives each agent's reward, and whether its episode ended."""

    @abstractmethod
    def state(self, who: np.ndarray) -> np.ndarray:
        """What CollectObservations would write."""

    @abstractmethod
    def extra(self, who: np.ndarray) -> np.ndarray:
        """What a developer might add to it next week."""

    def pose(self, who: np.ndarray) -> np.ndarray:
        """The state without its velocities."""
        return self.state(who)

    def distractors(self, who: np.ndarray) -> np.ndarray:
        """Values that have nothing to do with the game: half drift with each look, and half are noise."""
        steps, noise = self.rng.normal(size=(2, len(who), DISTRACTORS // 2))
        self._drift[who] = DRIFT_MEMORY * self._drift[who] + (1 - DRIFT_MEMORY**2) ** 0.5 * steps
        return np.hstack([self._drift[who], noise])

    @abstractmethod
    def scene(self, who: np.ndarray) -> Scene: ...

    def close(self) -> None:
        """Ends any process that the game has started. They also end with this one."""

    def screens(self, who: np.ndarray) -> list[np.ndarray]:
        """What the game itself draws, each [height, width, 3]."""
        raise Refusal(f"{self.behavior} draws no screen of its own. Use the sensor `camera`.")

    def is_cut_short(self, who: np.ndarray) -> np.ndarray:
        """Whether the last step timed the episode out, before `max_decisions`."""
        return np.zeros(len(who), bool)

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """Whether a shot would pay now, for an agent that was given an action to fire with."""
        return np.zeros(len(who), bool)

    def allowed(self, who: np.ndarray) -> np.ndarray | None:
        """The action mask, for a game that has one."""
        return None

    def expert(self, who: np.ndarray) -> np.ndarray:
        """The discrete actions of perfect play."""
        raise Refusal(f"{self.behavior} has no expert to record. Use --game recall, lock or vault.")
