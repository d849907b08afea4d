"""The sensors that any game can be given, named and laid out as Unity does it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.spec import TEACHER_PREFIX

TAGS = 3
RAYS_PER_DIRECTION = 5
MAX_RAY_DEGREES = 75
RAY_LENGTH = 2.0
CAMERA_SIDE = 32
ENTITY_RANGE = 1.2
STACKED_POSES = 9
MIXED_VALUES = 24


def cast_rays(scene: Scene, per_direction: int = RAYS_PER_DIRECTION, degrees: float = MAX_RAY_DEGREES) -> np.ndarray:
    """For each ray, from the centre outwards in turn: one column a tag, a miss flag and the distance."""
    turns = [0] + [side * n for n in range(1, per_direction + 1) for side in (-1, 1)]
    angles = scene.heading[:, None] + np.radians(degrees / per_direction) * np.array(turns)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    ways = scene.centres - scene.eye[:, None]
    along = directions @ ways.transpose(0, 2, 1)  # [agents, rays, discs]
    half_chord_squared = scene.radii**2 - np.square(ways).sum(axis=2)[:, None] + along**2
    entry = along - np.sqrt(np.maximum(half_chord_squared, 0))
    distances = np.where((half_chord_squared > 0) & (entry > 0), entry / RAY_LENGTH, np.inf)
    nearest = distances.min(axis=2)
    column = np.where(nearest < 1, scene.tags[distances.argmin(axis=2)], TAGS)
    rays = np.concatenate([np.eye(TAGS + 1)[column], np.minimum(nearest, 1)[..., None]], axis=2)
    return rays.reshape(len(rays), -1)


def render(scene: Scene) -> np.ndarray:
    """A view from above, [agents, 3, side, side], with one colour a tag and in a PNG's 256 shades."""
    axis = np.linspace(-1, 1, CAMERA_SIDE, dtype=np.float32)
    x, y = scene.centres.astype(np.float32).transpose(2, 0, 1)[..., None, None]
    distance = np.sqrt(np.square(axis - x) + np.square(axis[::-1, None] - y))  # hypot is far slower
    # A soft edge lets a position show between pixels.
    cover = np.clip((scene.radii[:, None, None] - distance) * CAMERA_SIDE / 2 + 0.5, 0, 1)
    channels = [cover[:, scene.tags == tag].max(axis=1) for tag in range(TAGS)]
    return np.rint(np.stack(channels, axis=1) * 255) / 255


def from_the_eye(scene: Scene) -> Scene:
    """The scene for a camera that follows the agent and turns with it. Ahead is up, and the agent near the bottom."""
    x, y = (scene.centres - scene.eye[:, None]).transpose(2, 0, 1)
    cos, sin = np.cos(scene.heading)[:, None], np.sin(scene.heading)[:, None]
    return replace(scene, centres=np.dstack([x * sin - y * cos, x * cos + y * sin - 0.8]))


def mix(values: np.ndarray) -> np.ndarray:
    """The same facts in other terms: a fixed, non-linear mix of all the values."""
    weights = np.random.default_rng(0).normal(size=(values.shape[1] + 1, MIXED_VALUES))
    return np.tanh((values @ weights[1:] + weights[0]) / values.shape[1] ** 0.5)


def list_entities(scene: Scene) -> np.ndarray:
    """The discs in range, as seen from the eye: ahead, to the left, and the tag. Rows of zeros pad the list."""
    x, y = (scene.centres - scene.eye[:, None]).transpose(2, 0, 1)
    cos, sin = np.cos(scene.heading)[:, None], np.sin(scene.heading)[:, None]
    tags = np.broadcast_to(np.eye(TAGS)[scene.tags], (*x.shape, TAGS))
    out_of_range = np.hypot(x, y) > ENTITY_RANGE
    rows = np.dstack([x * cos + y * sin, y * cos - x * sin, tags]) * ~out_of_range[..., None]
    return np.take_along_axis(rows, np.argsort(out_of_range, axis=1, kind="stable")[..., None], axis=1)


@dataclass(frozen=True)
class SensorSet:
    name: str  # {size} stands for the size of one frame
    read: Callable[[Game, np.ndarray], np.ndarray]
    frames: int = 1

    def for_teacher(self) -> "SensorSet":
        """Unity writes the stacking prefix before the name that a sensor was given."""
        stacking = self.name[: self.name.index("_", len("StackingSensor_")) + 1] if self.frames > 1 else ""
        return replace(self, name=f"{stacking}{TEACHER_PREFIX}{self.name.removeprefix(stacking)}")


_VECTOR = "VectorSensor_size{size}"
_STACKED = f"StackingSensor_size{STACKED_POSES}_{_VECTOR}"
_MEMBER = f"StackingSensor_size{STACKED_POSES}_ObservableAttribute:Agent."
SENSOR_SETS = {
    "state": SensorSet(_VECTOR, lambda game, who: game.state(who)),
    "more_state": SensorSet(_VECTOR, lambda game, who: np.hstack([game.state(who), game.extra(who)])),
    "shifted_state": SensorSet(_VECTOR, lambda game, who: np.hstack([game.extra(who), game.state(who)])),
    "extra_before": SensorSet("AddedSensor", lambda game, who: game.extra(who)),
    "extra_after": SensorSet("WorldSensor", lambda game, who: game.extra(who)),
    "poses": SensorSet(_STACKED, lambda game, who: game.pose(who), STACKED_POSES),
    "more_poses": SensorSet(_STACKED, lambda game, who: np.hstack([game.pose(who), game.extra(who)]), STACKED_POSES),
    "pose_start": SensorSet(f"{_MEMBER}Rotation", lambda game, who: game.pose(who)[:, :2], STACKED_POSES),
    "pose_rest": SensorSet(f"{_MEMBER}Position", lambda game, who: game.pose(who)[:, 2:], STACKED_POSES),
    "mixed": SensorSet("MixedSensor", lambda game, who: mix(np.hstack([game.state(who), game.extra(who)]))),
    "rays": SensorSet("RayPerceptionSensor", lambda game, who: cast_rays(game.scene(who))),
    "wide_rays": SensorSet("WideRaySensor", lambda game, who: cast_rays(game.scene(who), 8, 100)),
    "camera": SensorSet("CameraSensor", lambda game, who: render(game.scene(who))),
    "agent_camera": SensorSet("AgentCameraSensor", lambda game, who: render(from_the_eye(game.scene(who)))),
    "entities": SensorSet("BufferSensor", lambda game, who: list_entities(game.scene(who))),
}
