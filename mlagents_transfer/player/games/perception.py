"""What rays, cameras, grids and entity lists see of a scene, laid out as Unity does it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games.game import Scene

TAG_NAMES = ("Red", "Green", "Blue")  # as a camera shows them
TAGS = len(TAG_NAMES)
EVERY_TAG = tuple(range(TAGS))
RAYS_PER_DIRECTION = 5
MAX_RAY_DEGREES = 75
RAY_LENGTH = 2.0
CAMERA_SIDE = 32
ENTITY_RANGE = 1.2
GRID_SIDE = 20
PAINTS = np.array([[1.0, 0.9, 0.8], [0.2, 0.9, 0.7], [0.6, 0.1, 0.2]])  # one per tag, of differing brightness
MIXED_VALUES = 24
WAVE_HEIGHT = 0.6  # the floor's peak brightness, as a fraction of a disc's


def cast_rays(
    scene: Scene,
    per_direction: int = RAYS_PER_DIRECTION,
    degrees: float = MAX_RAY_DEGREES,
    tags: Sequence[int] = EVERY_TAG,
    alternating: bool = True,
) -> np.ndarray:
    """Returns for each ray a one-hot tag, a miss flag and the distance. Discs with other tags still block the ray."""
    turns = [0] + [side * n for n in range(1, per_direction + 1) for side in (-1, 1)]
    spacing = np.radians(degrees / max(per_direction, 1))
    angles = scene.heading[:, None] + spacing * np.array(turns if alternating else sorted(turns))
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    ways = scene.centres - scene.eye[:, None]
    along = directions @ ways.transpose(0, 2, 1)  # [agents, rays, discs]
    half_chord_squared = scene.radii**2 - np.square(ways).sum(axis=2)[:, None] + along**2
    entry = along - np.sqrt(np.maximum(half_chord_squared, 0))
    distances = np.where((half_chord_squared > 0) & (entry > 0), entry / RAY_LENGTH, np.inf)
    nearest = distances.min(axis=2)
    column = np.where(nearest < 1, scene.tags[distances.argmin(axis=2)], TAGS)
    rays = np.concatenate([np.eye(TAGS + 1)[:, [*tags, TAGS]][column], np.minimum(nearest, 1)[..., None]], axis=2)
    return rays.reshape(len(rays), -1)


def render(scene: Scene, side: int = CAMERA_SIDE) -> np.ndarray:
    """Returns a top-down view, [agents, 3, side, side], with one channel for each tag, quantised to 8 bits."""
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    x, y = scene.centres.astype(np.float32).transpose(2, 0, 1)[..., None, None]
    distance = np.sqrt(np.square(axis - x) + np.square(axis[::-1, None] - y))  # hypot is far slower
    # Anti-aliased edges make sub-pixel positions visible.
    cover = np.clip((scene.radii[:, None, None] - distance) * side / 2 + 0.5, 0, 1)
    channels = [cover[:, scene.tags == tag].max(axis=1) for tag in range(TAGS)]
    return np.rint(np.stack(channels, axis=1) * 255) / 255


def paint(scene: Scene, side: int = CAMERA_SIDE, grey: bool = False) -> np.ndarray:
    """Renders the scene in colours that remain distinct in greyscale."""
    image = (render(scene, side)[:, :, None] * PAINTS[:, :, None, None].astype(np.float32)).max(axis=1)
    return np.rint((image.mean(axis=1, keepdims=True) if grey else image) * 255) / 255


def over_waves(scene: Scene, phases: np.ndarray, side: int = CAMERA_SIDE) -> np.ndarray:
    """Renders the scene over a distracting floor: one sine wave for each colour, with phases that differ by agent."""
    axis, ways = np.linspace(-1, 1, side), np.arange(TAGS)[:, None, None] * np.pi / TAGS
    along = axis * np.cos(ways) + axis[:, None] * np.sin(ways)
    floor, discs = WAVE_HEIGHT * (1 + np.sin(4 * along + 2 * phases[:, :TAGS, None, None])) / 2, render(scene, side)
    return np.rint((discs + floor * (1 - discs.max(axis=1, keepdims=True))) * 255) / 255


def shrink(
    screens: Sequence[np.ndarray],
    side: int = CAMERA_SIDE,
    grey: bool = False,
    band: Sequence[int] = (0, 100),
    follow: int = 100,
) -> np.ndarray:
    """Crops the screens and resizes them to `side` rows. `band` is the vertical range to keep, in percent from the top.
    `follow` is the percentage of the width to keep, centred on the foreground."""
    height, width, _ = screens[0].shape
    top, bottom = height * band[0] // 100, height * band[-1] // 100
    if not top < bottom <= height:
        raise Refusal(f"The sensor option band is {band[0]}-{band[-1]}. Give two percentages, as in 40-80.")
    if follow > 100:
        raise Refusal(f"The sensor option follow is {follow}. Give a percentage of the width, as in 60.")
    kept = math.ceil(width * follow / 100)
    size = max(round(side * kept / (bottom - top)), 1), side
    views = (_around_drawing(each[top:bottom], kept).copy() for each in screens)  # Pillow reads a slice slowly
    small = (Image.fromarray(each).resize(size, Image.Resampling.BOX) for each in views)
    shades = np.array([np.atleast_3d(np.asarray(each.convert("L" if grey else "RGB"))) for each in small])
    return shades.transpose(0, 3, 1, 2) / np.float32(255)


def _around_drawing(picture: np.ndarray, width: int) -> np.ndarray:
    """Crops to `width` around what stands out most from its row's median, staying inside the picture. Fainter things
    do not count, or a cart's swinging pole would move the crop."""
    if width == picture.shape[1]:
        return picture
    shades = picture[::4] @ np.ones(3, int)
    ink = np.abs(shades - np.median(shades[:, ::16], axis=1, keepdims=True)).max(axis=0)
    boldest = np.flatnonzero(ink == ink.max())
    left = np.clip((boldest[0] + boldest[-1] + 1 - width) // 2, 0, len(ink) - width)
    return picture[:, left : left + width]


def mark_cells(scene: Scene, tags: Sequence[int] = EVERY_TAG) -> np.ndarray:
    """Returns a one-hot grid, with a channel for each tag that is 1 in the cells which hold that tag."""
    return (render(scene, GRID_SIDE)[:, list(tags)] > 0.5).astype(np.float32)


def from_the_eye(scene: Scene) -> Scene:
    """Returns the scene as seen by a camera that follows the agent, which is near the bottom and faces up."""
    x, y = (scene.centres - scene.eye[:, None]).transpose(2, 0, 1)
    cos, sin = np.cos(scene.heading)[:, None], np.sin(scene.heading)[:, None]
    return replace(scene, centres=np.dstack([x * sin - y * cos, x * cos + y * sin - 0.8]))


def mix(values: np.ndarray) -> np.ndarray:
    """Returns a fixed, random, non-linear mix of the values, which carries the same information in another form."""
    weights = np.random.default_rng(0).normal(size=(values.shape[1] + 1, MIXED_VALUES))
    return np.tanh((values @ weights[1:] + weights[0]) / values.shape[1] ** 0.5)


def shuffle(values: np.ndarray) -> np.ndarray:
    """Applies a fixed permutation to the values, and gives each a different sign, scale and offset."""
    rng, count = np.random.default_rng(1), values.shape[1]
    units = rng.choice([-1, 1], count) * 10 ** rng.uniform(-1, 1, count)
    return (values[:, rng.permutation(count)] + rng.normal(size=count)) * units


def list_entities(scene: Scene) -> np.ndarray:
    """Returns a row for each disc in range: its offset ahead and to the left, and its tag. Zero rows pad the list."""
    x, y = (scene.centres - scene.eye[:, None]).transpose(2, 0, 1)
    cos, sin = np.cos(scene.heading)[:, None], np.sin(scene.heading)[:, None]
    tags = np.broadcast_to(np.eye(TAGS)[scene.tags], (*x.shape, TAGS))
    out_of_range = np.hypot(x, y) > ENTITY_RANGE
    rows = np.dstack([x * cos + y * sin, y * cos - x * sin, tags]) * ~out_of_range[..., None]
    return np.take_along_axis(rows, np.argsort(out_of_range, axis=1, kind="stable")[..., None], axis=1)
