"""Unity's 3DBall, and a variant that rewards holding the ball on a moving spot."""

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import Actions

PHYSICS_STEP = 0.02
STEPS_PER_DECISION = 5
GRAVITY = 9.81
REST_HEIGHT = 3.05  # the height of the resting ball's centre above the platform's centre
HALF_WIDTH = 2.5
FALL_DISTANCE = 3.0
TILT_PER_UNIT = np.radians(2.0)
TILT_LIMIT = 0.25  # the limit on the x and z components of the platform's quaternion
SPIN_SHARE = 2 / 7  # the fraction of the downhill force that goes into a solid sphere's spin


class Ball(Game):
    behavior = "3DBall"
    actions = Actions(continuous=2)
    agents = 12
    max_decisions = 1000
    shot_reward = 0.05
    state_names = ("tilt.z", "tilt.x", *(f"{name}.{axis}" for name in ("offset", "velocity") for axis in "xyz"))
    extra_names: tuple[str, ...] = ("distance", "speed")

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.rotation = np.zeros((4, agents))  # a quaternion: w, x, y, z
        self.position = np.zeros((3, agents))
        self.velocity = np.zeros((3, agents))

    def reset(self, who: np.ndarray) -> None:
        about_x, about_z = np.radians(self.rng.uniform(-10, 10, (2, len(who))))
        level = np.repeat([[1.0], [0.0], [0.0], [0.0]], len(who), axis=1)
        self.rotation[:, who] = _turn_about_z(_turn_about_x(level, about_x), about_z)
        x, z = self.rng.uniform(-1.5, 1.5, (2, len(who)))
        self.position[:, who] = x, np.full(len(who), 4.0), z
        self.velocity[:, who] = 0.0

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        about_z, about_x = TILT_PER_UNIT * np.clip(continuous.T, -1, 1)
        rotation, position, velocity = self.rotation[:, who], self.position[:, who], self.velocity[:, who]
        for _ in range(max(1, round(STEPS_PER_DECISION * self.pace))):
            rotation = _turn_about_z(rotation, about_z * (np.sign(about_z) * rotation[3] < TILT_LIMIT))
            rotation = _turn_about_x(rotation, about_x * (np.sign(about_x) * rotation[1] < TILT_LIMIT))
            _roll(position, velocity, _up(rotation))
        self.rotation[:, who], self.position[:, who], self.velocity[:, who] = rotation, position, velocity
        fell = (position[1] < -2) | (np.abs(position[::2]).max(axis=0) > FALL_DISTANCE)
        return np.where(fell, -1.0, 0.1), fell

    def pose(self, who: np.ndarray) -> np.ndarray:
        return np.column_stack([self.rotation[3, who], self.rotation[1, who], self.position[:, who].T])

    def state(self, who: np.ndarray) -> np.ndarray:
        return np.column_stack([self.pose(who), self.velocity[:, who].T])

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the ball's distance from the centre, and its speed."""
        return np.column_stack([np.hypot(*self.position[::2, who]), np.hypot(*self.velocity[::2, who])])

    def on_target(self, who: np.ndarray) -> np.ndarray:
        """A shot is rewarded while the ball rolls to the right."""
        return self.velocity[0, who] > 0

    def scene(self, who: np.ndarray) -> Scene:
        """Shows the ball, a marker for the platform's tilt and the ball's trail, from above."""
        ball = self.position[::2, who].T / FALL_DISTANCE
        trail = ball - 0.3 * self.velocity[::2, who].T / FALL_DISTANCE
        lean = 1.5 * _up(self.rotation[:, who])[::2].T
        return Scene(
            centres=np.stack([ball, lean, trail], axis=1),
            radii=np.array([0.2, 0.15, 0.15]),
            tags=np.arange(3),
            eye=np.tile([0.0, -1.0], (len(who), 1)),
            heading=np.full(len(who), np.pi / 2),
        )


class BallTarget(Ball):
    """Only `extra` tells where the spot is, so the best score needs that sensor."""

    behavior = "BallTarget"
    max_decisions = 200
    extra_names = ("spot.x", "spot.z")
    DECISIONS_PER_SPOT = 50

    def __init__(self, agents: int, rng: np.random.Generator) -> None:
        super().__init__(agents, rng)
        self.spot = np.zeros((2, agents))
        self.age = np.zeros(agents, int)

    def reset(self, who: np.ndarray) -> None:
        super().reset(who)
        self.age[who] = 0
        self._move_spot(who)

    def step(self, who: np.ndarray, continuous: np.ndarray, discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, fell = super().step(who, continuous, discrete)
        closeness = np.exp(-0.5 * np.square(self.extra(who)).sum(axis=1))
        self.age[who] += 1
        self._move_spot(who[self.age[who] % self.DECISIONS_PER_SPOT == 0])
        return np.where(fell, -1.0, 0.02 + 0.08 * closeness), fell

    def extra(self, who: np.ndarray) -> np.ndarray:
        """Returns the vector from the ball to the spot."""
        return (self.spot[:, who] - self.position[::2, who]).T

    def _move_spot(self, who: np.ndarray) -> None:
        self.spot[:, who] = self.rng.uniform(-1.5, 1.5, (2, len(who)))


def _turn_about_x(rotation: np.ndarray, angle: np.ndarray) -> np.ndarray:
    w, x, y, z = rotation
    return np.cos(angle / 2) * rotation + np.sin(angle / 2) * np.array([-x, w, z, -y])


def _turn_about_z(rotation: np.ndarray, angle: np.ndarray) -> np.ndarray:
    w, x, y, z = rotation
    return np.cos(angle / 2) * rotation + np.sin(angle / 2) * np.array([-z, y, -x, w])


def _up(rotation: np.ndarray) -> np.ndarray:
    w, x, y, z = rotation
    return np.array([2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)])


def _roll(position: np.ndarray, velocity: np.ndarray, up: np.ndarray) -> None:
    """Runs one physics step in place. The platform moves by its transform, so it lifts the ball but never throws it."""
    velocity[1] -= GRAVITY * PHYSICS_STEP
    position += PHYSICS_STEP * velocity
    height = (position * up).sum(axis=0)
    over_platform = np.abs(position - height * up)[::2].max(axis=0) < HALF_WIDTH
    touching = over_platform & (height < REST_HEIGHT)
    position += touching * (REST_HEIGHT - height) * up
    velocity -= touching * np.minimum((velocity * up).sum(axis=0), 0) * up
    downhill = up[1] * up
    downhill[1] -= 1
    velocity -= touching * SPIN_SHARE * GRAVITY * PHYSICS_STEP * downhill
