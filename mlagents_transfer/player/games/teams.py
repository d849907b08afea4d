"""Games that a group of agents plays together, for a reward that they share."""

from abc import abstractmethod

import numpy as np

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

LARGEST_TEAM = 100
AGENT_RADIUS, WALL = 0.06, 0.95
STEPS = np.array([[0, 0], [0, 1], [0, -1], [-1, 0], [1, 0]])


class TeamGame(Game):
    """Each arena holds one team, or two in a duel. An arena's agents have consecutive indices."""

    team_size: int
    smallest_team = 1

    def __init__(
        self, agents: int, rng: np.random.Generator, team_size: int | None = None, is_duel: bool = False
    ) -> None:
        """`agents` is rounded up to whole arenas."""
        self.team_size = self.team_size if team_size is None else team_size
        if not self.smallest_team <= self.team_size <= LARGEST_TEAM:
            raise Refusal(f"--team-size is {team_size}. Give {self.smallest_team} to {LARGEST_TEAM} for this game.")
        self.is_duel, self.per_arena = is_duel, self.team_size * (1 + is_duel)
        self.arenas = -(-agents // self.per_arena)
        super().__init__(self.arenas * self.per_arena, rng)
        self.own_reward = np.zeros(self.agents)  # the part of each agent's last reward that was not its group's
        self.places = np.zeros((self.arenas, self.team_size * (1 + self.has_rival), 2))
        self.is_alive = np.ones(self.places.shape[:2], bool)
        self.age = np.zeros(self.arenas, int)  # in decisions
        self.things = np.zeros((self.arenas, 2, 2))  # two more objects, such as a ball and a goal

    def seats(self, who: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each agent's arena, and its number there."""
        return np.divmod(who, self.per_arena)

    def reset(self, who: np.ndarray) -> None:
        arenas = np.unique(self.seats(who)[0])
        self.is_alive[arenas], self.age[arenas] = True, 0
        self._lay_out(arenas)

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward is the agent's own plus its group's. An agent that is not among `who` stands still."""
        arena, seat = self.seats(who)
        arenas, row = np.unique(arena, return_inverse=True)
        moves = np.zeros_like(self.places[arenas])
        moves[row, seat] = self.pace * self._moves(who, continuous, discrete)
        self.age[arenas] += 1
        own, shared, is_over = self._play(arenas, moves)
        self.own_reward[who] = own[row, seat]
        return own[row, seat] + shared[row] * self._side(who), is_over[row] | ~self.is_alive[arena, seat]

    @abstractmethod
    def _lay_out(self, arenas: np.ndarray) -> None: ...

    @abstractmethod
    def _moves(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _play(self, arenas: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each seat's own reward, and for each arena its first team's reward and whether the game is over."""

    def _side(self, who: np.ndarray) -> np.ndarray:
        """Returns 1 for the first team, and -1 for the second, which sees the arena turned round."""
        return 1 - 2 * (self.seats(who)[1] // self.team_size)

    def _place(self, who: np.ndarray) -> np.ndarray:
        return self.places[self.seats(who)] * self._side(who)[:, None]

    def _way_to(self, who: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`points` has one for each arena."""
        return points[self.seats(who)[0]] * self._side(who)[:, None] - self._place(who)

    def _way_to_nearest(self, who: np.ndarray, of_own_team: bool = True) -> np.ndarray:
        """Is 0 where there is nobody. Only the nearest is seen, so that the sensors suit a team of any size."""
        arena, seat = self.seats(who)
        seats, ways = np.arange(self.places.shape[1]), self.places[arena] - self.places[arena, seat, None]
        is_mate = seats // self.team_size == seat[:, None] // self.team_size
        counts = self.is_alive[arena] & (is_mate == of_own_team) & (seats != seat[:, None])
        nearest = np.where(counts, np.linalg.norm(ways, axis=2), np.inf).argmin(axis=1)
        return ways[np.arange(len(who)), nearest] * (self._side(who) * counts.any(axis=1))[:, None]

    def _scene(self, who: np.ndarray, radii: tuple[float, float]) -> Scene:
        """The things have the tags 0 and 1. The agents have 2, and the one that looks is drawn larger."""
        arena, seats = self.seats(who)[0], self.places.shape[1]
        living = np.where(self.is_alive[arena, :, None], self.places[arena], 9.0)
        others = np.concatenate([self.things[arena], living], axis=1) * self._side(who)[:, None, None]
        return Scene(
            centres=np.concatenate([others, self._place(who)[:, None]], axis=1),
            radii=np.array([*radii, *[AGENT_RADIUS] * seats, 2 * AGENT_RADIUS]),
            tags=np.array([0, 1, *[2] * (seats + 1)]),
            eye=self._place(who),
            heading=np.zeros(len(who)),
        )


class Push(TeamGame):
    """Push a block into the goal. It moves only while two push at once, unless the team is of one."""

    behavior = "Push"
    actions = Actions(continuous=2)
    agents, team_size, max_decisions = 16, 2, 30
    BLOCK, GOAL, SPEED, REACH = 0.3, 0.3, 0.2, 0.5

    def _lay_out(self, arenas: np.ndarray) -> None:
        self.places[arenas] = self.rng.uniform(-0.9, 0.9, self.places[arenas].shape)
        angle = self.rng.uniform(-np.pi, np.pi, len(arenas))
        self.things[arenas, 0] = self.rng.uniform(-0.15, 0.15, (len(arenas), 2))
        self.things[arenas, 1] = 0.75 * np.column_stack([np.cos(angle), np.sin(angle)])

    def _moves(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        return self.SPEED * continuous.clip(-1, 1)

    def _play(self, arenas: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The group is paid for the block's progress and for the goal, and an agent a little for coming near."""
        block, goal = self.things[arenas].transpose(1, 0, 2)
        gap = np.linalg.norm(self.places[arenas] - block[:, None], axis=2)
        pushers = (pushes := gap < self.REACH).sum(axis=1, keepdims=True)
        push = (moves * pushes[..., None]).sum(axis=1) / np.maximum(pushers, 1) * (pushers >= min(2, self.team_size))
        moved = self.things[arenas, 0] = (block + push).clip(-WALL, WALL)
        places = self.places[arenas] = (self.places[arenas] + moves).clip(-WALL, WALL)
        before, after = (np.linalg.norm(goal - each, axis=1) for each in (block, moved))
        nearer = gap - np.linalg.norm(places - moved[:, None], axis=2)
        return 0.1 * nearer, 0.5 * (before - after) + (after < self.GOAL), after < self.GOAL

    def state(self, who: np.ndarray) -> np.ndarray:
        block, goal = (self._way_to(who, self.things[:, index]) for index in range(2))
        return np.hstack([block, goal - block, self._way_to_nearest(who)])

    def extra(self, who: np.ndarray) -> np.ndarray:
        return self._place(who)

    def scene(self, who: np.ndarray) -> Scene:
        return self._scene(who, (self.BLOCK, self.GOAL))


class Escape(TeamGame):
    """The door opens once an agent has run into the dragon, which kills both. Whoever reaches it before the roof falls
    in wins for the group. The agent that died has left the group by then, and is never paid."""

    behavior = "Escape"
    actions = Actions(branches=(len(STEPS),))
    agents, team_size, smallest_team, max_decisions = 18, 3, 2, 16
    REACH, SPEED, SLAIN = 0.35, 0.25, 9.0

    def _lay_out(self, arenas: np.ndarray) -> None:
        self.places[arenas] = self.rng.uniform(-0.3, 0.3, self.places[arenas].shape)
        angle = self.rng.uniform(-np.pi, np.pi, (len(arenas), 2))
        self.things[arenas] = 0.8 * np.dstack([np.cos(angle), np.sin(angle)])

    def allowed(self, who: np.ndarray) -> np.ndarray:
        return (self._place(who) @ STEPS.T) < WALL

    def _moves(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        return self.SPEED * STEPS[discrete[:, 0]]

    def _play(self, arenas: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places = self.places[arenas] = (self.places[arenas] + moves).clip(-WALL, WALL)
        touches = np.linalg.norm(places[:, None] - self.things[arenas, :, None], axis=3) < self.REACH
        fights, leaves = (touches & self.is_alive[arenas, None]).transpose(1, 0, 2)
        has_won, is_slain = self._is_open[arenas] & leaves.any(axis=1), fights.any(axis=1)
        self.is_alive[arenas[is_slain], fights.argmax(axis=1)[is_slain]] = False
        self.things[arenas[is_slain], 0] = self.SLAIN
        return np.zeros(moves.shape[:2]), has_won.astype(float), has_won | (self.age[arenas] >= self.max_decisions)

    @property
    def _is_open(self) -> np.ndarray:
        return self.things[:, 0, 0] == self.SLAIN

    def state(self, who: np.ndarray) -> np.ndarray:
        dragon, door = (self._way_to(who, self.things[:, index]) for index in range(2))
        is_open = self._is_open[self.seats(who)[0], None]
        return np.hstack([dragon * ~is_open, door, is_open, self._way_to_nearest(who)])

    def extra(self, who: np.ndarray) -> np.ndarray:
        return self._place(who)

    def scene(self, who: np.ndarray) -> Scene:
        return self._scene(who, (self.REACH, self.REACH))


class Football(TeamGame):
    """The first goal wins. A player kicks the ball away from itself. The game's own team runs slowly at the ball."""

    behavior = "Football"
    actions = Actions(branches=(3, 3))  # stay, forward or back; straight, left or right
    agents, team_size, max_decisions = 16, 2, 30
    has_rival = True
    SPEED, RIVALS_SPEED, REACH, KICK, ROLL, MOUTH = 0.15, 0.04, 0.3, 0.2, 0.75, 0.7

    def __init__(
        self, agents: int, rng: np.random.Generator, team_size: int | None = None, is_duel: bool = False
    ) -> None:
        super().__init__(agents, rng, team_size, is_duel)
        self.velocity = np.zeros((self.arenas, 2))

    def _lay_out(self, arenas: np.ndarray) -> None:
        self.places[arenas] = self.rng.uniform((-0.8, -0.6), (-0.4, 0.6), self.places[arenas].shape)
        self.places[arenas, self.team_size :] *= -1
        self.things[arenas, 0] = self.rng.uniform((-0.1, -0.4), (0.1, 0.4), (len(arenas), 2))
        self.things[arenas, 1], self.velocity[arenas] = (1, 0), 0

    def _moves(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> np.ndarray:
        return self.SPEED * np.array([0, 1, -1])[discrete] * self._side(who)[:, None]

    def _play(self, arenas: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Besides the goal, a team is paid a little for the ball's progress, and the other team pays as much."""
        ball, rivals = self.things[arenas, 0], slice(self.team_size, None)
        if not self.is_duel:
            behind_ball = ball[:, None] + (self.REACH / 2, 0) - self.places[arenas, rivals]
            moves[:, rivals] = behind_ball.clip(-self.pace * self.RIVALS_SPEED, self.pace * self.RIVALS_SPEED)
        places = self.places[arenas] = (self.places[arenas] + moves).clip(-WALL, WALL)
        gaps = np.linalg.norm(ways := ball[:, None] - places, axis=2, keepdims=True)
        kick = self.KICK * (ways / np.maximum(gaps, 1e-6) * (gaps < self.REACH)).sum(axis=1)
        velocity = (self.ROLL * self.velocity[arenas] + kick).clip(-2 * self.KICK, 2 * self.KICK)
        moved = ball + self.pace * velocity
        goal = np.sign(moved[:, 0]) * (np.abs(moved[:, 0]) > WALL) * (np.abs(moved[:, 1]) < self.MOUTH)
        self.velocity[arenas] = np.where(np.abs(moved) > WALL, -velocity, velocity)
        moved = self.things[arenas, 0] = moved.clip(-WALL, WALL)
        return np.zeros(moves.shape[:2]), goal + 0.2 * (moved[:, 0] - ball[:, 0]), goal != 0

    def state(self, who: np.ndarray) -> np.ndarray:
        nearest = (self._way_to_nearest(who, of_own_team) for of_own_team in (True, False))
        return np.hstack([self._place(who), self._way_to(who, self.things[:, 0]), *nearest])

    def extra(self, who: np.ndarray) -> np.ndarray:
        return self.velocity[self.seats(who)[0]] * self._side(who)[:, None]

    def scene(self, who: np.ndarray) -> Scene:
        scene = self._scene(who, (AGENT_RADIUS, 0.1))
        scene.centres[:, 1] = 1, 0  # the goal at which this team shoots
        return scene
