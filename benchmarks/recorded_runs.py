"""Whether a change of the code has changed any training. `record` before it, and `check` after it.

Short seeded runs of each trainer and method must give the same weights and curves, bit for bit. Rounding differs
between processors, so a recording holds only on the machine that made it.
"""

import argparse
import hashlib
import json
import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.in_process import train
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.training.host.curves import NAMES

PPO, SAC, DQN = "ppo_transfer", "sac_transfer", "dqn_transfer"
RECORDING = Path("results", "benchmarks", "recorded_runs.json")
POLE = str(Path(__file__).parents[1] / "tests" / "fixtures" / "sources" / "pole" / "Pole")
# By name: the trainer, the pole's sensors, the steps at which it stops and resumes, and its hyperparameters.
RUNS: dict[str, tuple[str, str, list[int], dict[str, Any]]] = {
    "ppo": (PPO, "state", [1500, 2000], {}),
    "sac": (SAC, "state:keep=0-2", [2500, 2800], {"probe_steps": 600}),
    "dqn": (DQN, "state", [1000], {}),
    "surgery": (PPO, "shifted_state", [1500, 6500, 7500], {"transfer_from": POLE}),
    "surgery under SAC": (SAC, "state:keep=0-2,extra_after", [2600], {"transfer_from": "sac"}),
    "teacher": (PPO, "mixed,teacher/state", [900, 8000], {"transfer_from": POLE}),
    "teacher under SAC": (SAC, "state", [6000], {"transfer_from": POLE}),
    "align": (PPO, "shuffled_state:name=Other", [6500], {"transfer_from": POLE}),
    "model": (PPO, "mixed", [1500], {"transfer_from": POLE, "transfer_method": "model"}),
    "a source that hurts": (PPO, "state", [5000], {"transfer_from": POLE}),
}


def digests(results: Path, name: str) -> dict[str, str]:
    trainer, sensors, stops, keys = RUNS[name]
    found, rules = {}, Rules(reward_scale=-1 if "hurts" in name else 1)
    pace = {"num_epoch": 1} if trainer == PPO else {"steps_per_update": 20}
    for stop in stops:
        config = shipped_config(trainer)
        deep_update_dict(config["default_settings"], {"max_steps": stop, "hyperparameters": {**pace, **keys}})
        torch.manual_seed(0)
        run = train(results, name, config, world=World("pole", sensors, rules=rules), resume=stop != stops[0])
        arrays = {curve: [np.array(values)] for curve, values in run.curves.items() if values}
        arrays.pop(NAMES["steps_per_second"], None)  # It goes by the clock.
        arrays |= {
            part: [each.numpy() for each in module.state_dict().values()] for part, module in run.graph.parts.items()
        }
        for what, values in arrays.items():
            found[f"{name}, at {stop}: {what}"] = hashlib.sha256(b"".join(map(np.ndarray.tobytes, values))).hexdigest()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["record", "check"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        found = {what: digest for name in RUNS for what, digest in digests(Path(folder), name).items()}
    if options.what == "record":
        RECORDING.parent.mkdir(parents=True, exist_ok=True)
        RECORDING.write_text(json.dumps(found))
        return
    recorded = json.loads(RECORDING.read_text())
    changed = [what for what in {**recorded, **found} if recorded.get(what) != found.get(what)]
    print(*changed, f"{len(changed)} of {len(recorded)} networks and curves have changed.", sep="\n")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
