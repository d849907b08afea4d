"""Projects the latents of a checkpoint's saved play onto two principal components, each with its value estimate."""

from dataclasses import dataclass

import numpy as np
import torch

from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.columns import NO_ROW
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.plugin import TRAINERS
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.training.algorithms.algorithm import Algorithm
from mlagents_transfer.transfer.saved_play import SavedPlay

ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class LatentMap:
    behavior: str
    step: int
    places: dict[str, np.ndarray]  # by kind of play: [steps, 2], along the first two principal components
    values: dict[str, np.ndarray]
    shares: tuple[float, float]  # of the latent's variance that each component explains


def latent_map(checkpoint: Checkpoint) -> LatentMap:
    manifest, saved, graph = checkpoint.manifest, SavedPlay(checkpoint), checkpoint.graph()
    algorithm = {each.name: each.algorithm_class for each in TRAINERS}[manifest.trainer_type]
    plays = {"random play": saved.probe, "newest play": saved.recent}
    found = {name: latents_and_values(graph, algorithm, play) for name, play in plays.items() if play.steps}
    if not found:
        raise Refusal(f"{checkpoint.path} holds no saved play, and so no latent. Resume the run for some more steps.")
    together = np.concatenate([z for z, _ in found.values()])
    centre, variances, directions = _principal_axes(together)
    first, second = variances / max(together.var(axis=0).sum(), 1e-30)
    places = {name: (z - centre) @ directions for name, (z, _) in found.items()}
    values = {name: each for name, (_, each) in found.items()}
    return LatentMap(manifest.behavior, manifest.step, places, values, (float(first), float(second)))


@torch.no_grad()
def latents_and_values(graph: Graph, algorithm: type[Algorithm], play: Rollout) -> tuple[np.ndarray, np.ndarray]:
    rows, latents, values = np.flatnonzero(play.data["next"] != NO_ROW), [], []
    for first in range(0, len(rows), ROWS_AT_ONCE):
        batch = play.batch(rows[first : first + ROWS_AT_ONCE])
        unsaved = [] if graph.trunk is None else graph.trunk.fronts[len(batch.observations) :]
        usual = [front.normaliser.usual().expand(batch.width, *front.normaliser.sensor.shape) for front in unsaved]
        z, value_z = graph.latents([*batch.observations_now, *usual])
        features, _ = graph.value.memory(value_z, batch.value_memory)
        latents.append(z)
        values.append(algorithm.worth(graph, batch.on_steps(graph.policy, z), features, batch.observations_now))
    return torch.cat(latents).numpy(force=True), torch.cat(values).numpy(force=True)


def _principal_axes(latents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the mean, and the two largest variances with their directions. A 1-D latent gets zeros for the second."""
    centre = latents.mean(axis=0, dtype=float)
    variances, directions = np.linalg.eigh((latents - centre).T @ (latents - centre) / len(latents))
    return centre, np.append(variances[::-1], 0)[:2].clip(min=0), np.pad(directions[:, ::-1], [(0, 0), (0, 1)])[:, :2]
