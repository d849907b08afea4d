"""Scores a run's exported models in our player's games."""

from pathlib import Path

from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy

SCORING_SEED = 987_654  # differs from every training seed


def exports(behavior_folder: Path) -> dict[int, Path]:
    """Returns the exported models by step. Stock trainers name their files in the same way."""
    return dict(sorted((int(path.stem.rpartition("-")[2]), path) for path in behavior_folder.glob("*-*.onnx")))


def score(model: Path | bytes, game: str, sensors: str, episodes: int, actions: str = "usual") -> float:
    """Returns the mean return with sampled actions, which is how Unity plays a model by default."""
    return float(play_episodes(World(game, sensors, episodes, SCORING_SEED, actions), OnnxPolicy(model)).mean())
