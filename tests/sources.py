"""Skilled agents that are stored, so that no test trains one, or depends on how well that went on its processor.

`python -m tests.sources` trains them anew.
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.support.common import exporting_config
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from tests.host import tiny, train

STORED = Path(__file__).parent / "fixtures" / "sources"
WIDE = {"hidden_units": 64}
BLIND = "more_state:keep=0-7:name=Ball"  # to the target

POLE = BehaviorFolder(STORED / "pole" / "Pole")  # it balances for good
GRID = BehaviorFolder(STORED / "grid" / "Grid")  # it walks to the goal
BALL = BehaviorFolder(STORED / "ball_target" / "BallTarget")  # it keeps the ball up for a while

if __name__ == "__main__":
    pole = exporting_config("ppo_transfer", 25_000, 25_000)
    pole["default_settings"]["hyperparameters"]["probe_steps"] = 3000
    pace = {"buffer_size": 512, "batch_size": 128}
    grid = tiny("ppo_transfer", 30_000, WIDE, **pace, num_epoch=4, learning_rate=0.003, probe_steps=800)
    ball = tiny("ppo_transfer", 12_000, WIDE, **pace, num_epoch=6, learning_rate_schedule="constant")
    for folder, config, sensors in [(POLE, pole, "state"), (GRID, grid, "state"), (BALL, ball, BLIND)]:
        config["default_settings"]["keep_checkpoints"] = 1
        with tempfile.TemporaryDirectory() as results:
            trained = train(Path(results), "run", config, folder.run.name, sensors).folder
            shutil.rmtree(folder.run, ignore_errors=True)
            shutil.copytree(trained.run, folder.run)
