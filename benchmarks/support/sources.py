"""The trained agents that the benchmarks on our own games start from."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support.common import exporting_config
from benchmarks.support.in_process import train
from mlagents_transfer.cli.scores import score

PPO, SAC = TRAINERS = "ppo_transfer", "sac_transfer"  # which learn every game
DQN = "dqn_transfer"
SENSORS = {"3dball": "state", "collector": "rays", "grid": "more_state", "hybrid_collector": "rays", "pole": "state"}
STEPS = {
    "3dball": {PPO: 50_000, SAC: 10_000},
    "collector": {PPO: 80_000, SAC: 15_000, DQN: 15_000},
    "grid": {PPO: 60_000, SAC: 30_000, DQN: 20_000},
    "hybrid_collector": {PPO: 80_000, SAC: 15_000},
    "pole": {PPO: 40_000, SAC: 10_000, DQN: 10_000},
}
EPISODES = 500


@dataclass(frozen=True)
class Source:
    folder: str
    score: float


def source(results: Path, trainer: str, game: str, seed: int) -> Source:
    """Trained once for each results folder."""
    name = f"source-{trainer}-{game}-{seed}"
    record = results / name / "score.json"
    if not record.exists():
        steps = STEPS[game][trainer]
        trained = train(results, name, exporting_config(trainer, steps, steps), game, SENSORS[game], seed=seed)
        record.write_text(json.dumps(score(trained.folder.export, game, SENSORS[game], EPISODES)))
    return Source(str((results / name).resolve()), json.loads(record.read_text()))
