"""The old sensors are gone: steps until the export has 90% of the source's gain over random play."""

import functools
from pathlib import Path
from typing import Any

from benchmarks.old_agents import OLD_AGENTS, old_agent, with_random_model
from benchmarks.race import Race, run_until
from benchmarks.sources import PPO, SAC

GOAL = 0.9
NEW_SENSORS = {"mixed": "mixed", "poses": "poses:name=PoseSensor", "shuffled": "shuffled", "rays": "shuffled_rays"}
PPO_CAP, SAC_CAP, SHORT_CAP = 120_000, 8_000, 30_000
# Trainer, cap, source and hyperparameters.
BASELINES: dict[str, tuple[str, int, str | None, dict[str, Any]]] = {
    "ppo": (PPO, PPO_CAP, None, {}),
    "sac": (SAC, SAC_CAP, None, {}),
    "model_losses": (PPO, SHORT_CAP, "random", {"transfer_method": "model", "train_model": True}),
    "new_encoder": (
        PPO,
        SHORT_CAP,
        "trained",
        {"transfer_method": "model", "load_policy": True, "load_value": True, "model_weight": 0},
    ),
    "model": (PPO, SHORT_CAP, "trained", {"transfer_method": "model"}),
}


def baseline(results: Path, seed: int, name: str, sensors: str, arm: str) -> dict[str, Any]:
    trainer, cap, source, hyperparameters = BASELINES[arm]
    old, agent = old_agent(results, PPO, name, seed), OLD_AGENTS[name].but(sensors=NEW_SENSORS.get(sensors, sensors))
    folder = source and (with_random_model(results, old) if source == "random" else old.folder)
    race = Race(functools.lru_cache(1)(lambda model: old.share(agent.score(model))), GOAL, cap, first_look=2000)
    run_until(race, trainer, agent.world(seed), seed, folder, {"hyperparameters": hyperparameters})
    return {"steps": race.steps, "reached": race.reached, "share": race.curve[-1][1], "seconds": race.seconds}
