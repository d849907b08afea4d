"""Games that need memory, curiosity, demonstrations or self-play: ours beside stock, and ours without the feature.

Stock and ours get the same config but for trainer_type, and the same number of steps.
"""

import argparse
import copy
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlagents.trainers.settings import deep_update_dict

from benchmarks.ablations import Ablation, ablated
from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import Case, measure_all
from mlagents_transfer.cli.scores import score
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.main import DEMO_EPISODES
from mlagents_transfer.player.recorder import expert_steps, write_records, write_take
from mlagents_transfer.player.world import World

EPISODES = 300
HYPERPARAMETERS: dict[str, dict[str, Any]] = {
    "ppo": {"batch_size": 64, "buffer_size": 256, "num_epoch": 3, "beta": 0.005, "shared_critic": False},
    "sac": {"batch_size": 64, "buffer_size": 50_000, "steps_per_update": 10, "tau": 0.05, "init_entcoef": 0.05},
    "dqn": {},  # its defaults. Stock has none.
}
SMALL = {"network_settings": {"hidden_units": 32, "num_layers": 1}, "learning_rate": 0.003}
NOVELTY = {"strength": 1.0, "gamma": 0.9, **SMALL}
GAIL = {"strength": 1.0, "gamma": 0.5, "use_actions": True, **SMALL}


@dataclass(frozen=True)
class Feature:
    game: str
    steps: int
    settings: dict[str, Any]
    for_sac: dict[str, Any] | None = field(default_factory=dict)  # hyperparameters. None: PPO alone, to save time.
    game_without: str | None = None


FEATURES = {
    "memory": Feature("recall", 8000, {"network_settings": {"memory": {"memory_size": 32, "sequence_length": 6}}}),
    "curiosity": Feature(
        "lock",
        12_000,
        {"reward_signals": {"curiosity": NOVELTY}},
        {"steps_per_update": 5, "tau": 0.1, "init_entcoef": 0.005},
    ),
    "rnd": Feature("lock", 12_000, {"reward_signals": {"rnd": NOVELTY}}, None),
    "gail": Feature("vault", 12_000, {"reward_signals": {"gail": GAIL}}),
    "vail": Feature("vault", 12_000, {"reward_signals": {"gail": {**GAIL, "use_vail": True}}}, None),
    "cloning": Feature("vault", 4000, {"behavioral_cloning": {"strength": 1.0}}),
    "self_play": Feature(
        "nim", 12_000, {"self_play": {"save_steps": 1000, "swap_steps": 250, "team_change": 4000}}, {}, "scripted_nim"
    ),
}

# The piece of ours that each of these rows is there to try, switched off.
UNAIDED: dict[tuple[str, str], Ablation] = {
    ("gail", "ppo"): {"training.signals.stock.HEAD_START_REPEATS": 1},
}


def config_for(feature: str, trainer: str, with_it: bool, demo: Path) -> dict[str, Any]:
    chosen = FEATURES[feature]
    rates = {"learning_rate": 0.002, "learning_rate_schedule": "constant"}
    settings: dict[str, Any] = {
        "trainer_type": trainer,
        "hyperparameters": {**HYPERPARAMETERS[trainer.removesuffix("_transfer")], **rates},
        "network_settings": {"hidden_units": 64, "num_layers": 2},
        "reward_signals": {"extrinsic": {"gamma": 0.95}},
        "max_steps": chosen.steps,
    }
    if trainer.startswith("sac"):
        settings["hyperparameters"].update(chosen.for_sac)
    if with_it:
        deep_update_dict(settings, copy.deepcopy(chosen.settings))
    for imitation in (settings["reward_signals"].get("gail"), settings.get("behavioral_cloning")):
        if imitation is not None:
            imitation["demo_path"] = str(demo)
    if "behavioral_cloning" in settings:  # it follows each update, and a replay's are 25 times as many or more
        settings["behavioral_cloning"]["num_epoch"] = 10 if trainer.startswith("ppo") else 1
    return {"default_settings": settings}


def _record(demo: Path, world: World, is_for_stock: bool) -> None:
    """Stock does not move the late actions of Unity's recorder, so it gets them moved for it, and is at its best."""
    write = write_records if is_for_stock else write_take
    write(demo, world.game.behavior, world.spec.actions, list(expert_steps(world, DEMO_EPISODES)))


def final_score(results: Path, seed: int, feature: str, algorithm: str, contender: str) -> dict[str, Any]:
    chosen, run_id = FEATURES[feature], f"{feature}-{algorithm}-{contender}-{seed}"
    with_it, demo = contender != "without", results / f"{run_id}.demo"
    config = config_for(feature, algorithm if contender == "stock" else f"{algorithm}_transfer", with_it, demo)
    if with_it and chosen.game == "vault":
        _record(demo, World(chosen.game, seed=seed + 100), is_for_stock=contender == "stock")
    world = World(chosen.game if with_it else chosen.game_without or chosen.game, seed=seed)
    duels = Duels(world, seed) if "self_play" in config["default_settings"] else None
    with ablated("mlagents_transfer", UNAIDED[feature, algorithm] if contender == "unaided" else {}):
        run = train(results, run_id, config, world=world, player=duels, seed=seed)
    return {"score": score(run.folder.export, chosen.game, "state", EPISODES)}


def _same_without(feature: str) -> str:
    """Features that share a game and its steps share their baseline."""
    own = FEATURES[feature]
    return next(name for name, each in FEATURES.items() if (each.game, each.steps) == (own.game, own.steps))


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--features", nargs="+", choices=list(FEATURES), default=list(FEATURES))
    parser.add_argument("--algorithms", nargs="+", choices=list(HYPERPARAMETERS), default=list(HYPERPARAMETERS))


def main() -> None:
    options = parse_arguments(__doc__, "features", _add_arguments)
    rows = {
        (feature, algorithm): [
            (feature, algorithm, "ours"),
            None if algorithm == "dqn" else (feature, algorithm, "stock"),
            (_same_without(feature), algorithm, "without"),
            (feature, algorithm, "unaided") if (feature, algorithm) in UNAIDED else None,
        ]
        for feature in options.features
        for algorithm in options.algorithms
        if algorithm == "ppo" or FEATURES[feature].for_sac is not None
    }
    cases = list(dict.fromkeys(case for row in rows.values() for case in row if case))
    found = measure_all(final_score, cases, options, options.jobs)

    def cell(case: Case | None) -> str:
        scores = found[case]["score"] if case else []
        return f"{statistics.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})" if scores else ""

    table = [
        [feature, algorithm.upper(), f"{FEATURES[feature].steps:,}", *map(cell, row)]
        for (feature, algorithm), row in rows.items()
    ]
    print_table(["feature", "algorithm", "steps", "ours", "stock", "ours without it", "ours unaided"], table)


if __name__ == "__main__":
    main()
