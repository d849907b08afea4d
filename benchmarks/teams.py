"""poca_transfer in the team games: beside stock poca, after a change, under self-play, and in large groups."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.sizes import alone
from benchmarks.support.common import mean_and_error, median_and_range, print_chosen_tables, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.stopwatch import config_for, time_trainer
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED, exports
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy

OURS, STOCK, LONE = "poca_transfer", "poca", "ppo_transfer"
GAMES = {"push": 2, "escape": 3, "football": 2}  # with the size of a team
STEPS, EXPORTS, EPISODES, TIMED_STEPS = 40_000, 20, 300, 8000
# From two agents with `state` in the escape: the sensors afterwards, those of the teacher, and the size of the team.
EDITS = {
    "an added sensor": ("state,extra_after", "", 2),
    "swapped sensors, with a teacher": ("mixed", ",teacher/state", 2),
    "swapped sensors, by align": ("mixed", "", 2),
    "from 2 to 4 agents": ("state", "", 4),
}
RIVALRY = {"save_steps": 5000, "swap_steps": 1000, "team_change": 20_000, "window": 12}
SELF_PLAY_STEPS = 60_000


def _config(trainer: str, steps: int, export_steps: int, **keys: Any) -> dict[str, Any]:
    """Stock gets the values of our shipped config."""
    config = shipped_config(OURS)
    settings = config["default_settings"]
    settings.update(trainer_type=trainer, max_steps=steps, checkpoint_interval=export_steps, keep_checkpoints=1000)
    settings["hyperparameters"].update(keys)
    for key in ("first_buffer_size", "transfer_method") if trainer == STOCK else ():
        del settings["hyperparameters"][key]
    return config


def _score(model: Path, game: str, sensors: str, size: int) -> float:
    """A team's score is its best agent's, since one that has died is paid no more."""
    world = World(game, sensors, EPISODES * size, SCORING_SEED, team_size=size)
    return float(play_episodes(world, OnnxPolicy(model)).reshape(-1, size).max(axis=1).mean())


def _curve(
    folder: Path, seed: int, trainer: str, game: str, sensors: str, size: int, teachers: str = "", **keys: Any
) -> dict[str, Any]:
    config, world = (
        _config(trainer, STEPS, STEPS // EXPORTS, **keys),
        World(game, sensors + teachers, None, seed, team_size=size),
    )
    saved = exports(train(folder.parent, folder.name, config, world=world, seed=seed, force=True).folder.path)
    return {"steps": list(saved), "scores": [_score(model, game, sensors, size) for model in saved.values()]}


def _steps_to(score: float, steps: list[int], scores: list[float]) -> float:
    return next((step for step, each in zip(steps, scores) if each >= score), np.inf)


def _shown(steps: list[float]) -> str:
    middle, never = statistics.median(steps), steps.count(np.inf)
    return (f"{middle:,.0f}" if middle < np.inf else f"over {STEPS:,}") + f", {never} never" * bool(never)


def from_scratch(results: Path, seed: int, trainer: str, game: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return _curve(Path(folder, "run"), seed, trainer, game, "state", GAMES[game])


def _seconds_a_step(trainer: str, game: str) -> float:
    """With the game's own time and ML-Agents', from after the probe until as many steps again have been played."""
    moments: dict[int, float] = {}

    def is_done(running: Any) -> bool:
        if running.get_step >= TIMED_STEPS * (1 + len(moments)):
            moments[running.get_step] = time.perf_counter()
        return len(moments) == 2

    with tempfile.TemporaryDirectory() as folder:
        train(Path(folder), "run", _config(trainer, STEPS, 10**9), game, until=is_done)
    (first, began), (last, ended) = moments.items()
    return (ended - began) / (last - first)


def scratch(options: argparse.Namespace) -> None:
    cases = [(trainer, game) for game in GAMES for trainer in (OURS, STOCK)]
    found, rows = measure_all(from_scratch, [*cases, (LONE, "escape")], options, options.jobs), []
    for game in GAMES:
        last = {trainer: [each[-1] for each in runs["scores"]] for (trainer, its), runs in found.items() if its == game}
        ours, bar = found[OURS, game], statistics.mean(last[STOCK])
        steps = [_steps_to(bar, *run) for run in zip(ours["steps"], ours["scores"])]
        finals = [mean_and_error(last[each], ".2f") if each in last else "" for each in (STOCK, OURS, LONE)]
        rows.append([game, *finals, _shown(steps)])
        if options.timed:
            pace = alone(_seconds_a_step, STOCK, game) / alone(_seconds_a_step, OURS, game)
            rows[-1] += [
                f"{pace:.1f}",
                f"{pace * STEPS / middle:.1f}" if (middle := statistics.median(steps)) < np.inf else "",
            ]
    columns = ["game", "last export: stock", "ours", "our PPO", "our steps to stock's last score"]
    print_table(columns + ["times less time a step", "times less time to that score"] * options.timed, rows)


def after_edits(results: Path, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        source, found = Path(name, "source"), {}
        found["source"] = _curve(source, seed, OURS, "escape", "state", 2)
        for number, (edit, (sensors, teachers, size)) in enumerate(EDITS.items()):
            agent = seed, OURS, "escape", sensors, size
            found[edit] = _curve(Path(name, f"edit{number}"), *agent, teachers, transfer_from=str(source))
            if (fresh := f"{sensors} {size}") not in found:
                found[fresh] = _curve(Path(name, f"fresh{number}"), *agent)
        return found


def transfer(options: argparse.Namespace) -> None:
    found, rows = measure_all(after_edits, [()], options, options.jobs)[()], []
    print("The source scores", mean_and_error([each["scores"][-1] for each in found["source"]], ".2f"))
    for edit, (sensors, _, size) in EDITS.items():
        both = found[edit], found[f"{sensors} {size}"]
        bars = [0.9 * max(each["scores"]) for each in both[0]]
        steps = [_shown([_steps_to(bar, **each) for bar, each in zip(bars, runs)]) for runs in both]
        ends = [(both[0], 0), (both[0], -1), (both[1], -1)]
        rows.append(
            [edit, *(mean_and_error([each["scores"][at] for each in runs], ".2f") for runs, at in ends), *steps]
        )
    print_table(["", "first export", "last", "fresh start's last", "steps to 90% of its best", "fresh start's"], rows)


def _win_rate(model: Path, opponent: Path) -> float:
    """A draw counts as half a win."""
    world = World("football", agents=4 * EPISODES, seed=SCORING_SEED, is_duel=True)
    is_first, policies = world.everyone % 4 < 2, (OnnxPolicy(model), OnnxPolicy(opponent))

    def act(*seen: Any) -> tuple[np.ndarray, np.ndarray]:
        (continuous, own), (_, others) = (each(*seen) for each in policies)
        return continuous, np.where(is_first[:, None], own, others)

    return float(np.rint(play_episodes(world, act)[::4]).mean() + 1) / 2


def against_itself(results: Path, seed: int, draw: str) -> dict[str, Any]:
    config = _config(OURS, SELF_PLAY_STEPS, RIVALRY["save_steps"], opponent_draw=draw)
    config["default_settings"]["self_play"] = RIVALRY
    with tempfile.TemporaryDirectory() as folder:
        run = train(Path(folder), "run", config, world=World("football", seed=seed, is_duel=True), seed=seed)
        earlier = [model for step, model in exports(run.folder.path).items() if step < 0.95 * SELF_PLAY_STEPS]
        rates = [_win_rate(run.folder.export, each) for each in earlier]
        return {
            "worst": min(rates),
            "mean": statistics.mean(rates),
            "score": _score(run.folder.export, "football", "state", 2),
        }


def self_play(options: argparse.Namespace) -> None:
    found = measure_all(against_itself, [("prioritized",), ("uniform",)], options, options.jobs)
    rows = [[*case, *(mean_and_error(each, ".3f") for each in figures.values())] for case, figures in found.items()]
    print_table(["opponent_draw", "worst win rate", "mean win rate", "score against the game's team"], rows)


def _update_seconds(trainer: str, size: int) -> float:
    config = config_for(trainer, buffer_size=1024)
    config["default_settings"]["time_horizon"] = 16
    return time_trainer(config, "push", "state", 3000, 5500, 40, size).update


def groups(options: argparse.Namespace) -> None:
    rows = []
    for trainer in (OURS, STOCK):
        small, large = zip(
            *([alone(_update_seconds, trainer, size) for size in (2, 20)] for _ in range(options.rounds))
        )
        times = [f"{1e3 * statistics.median(each):.1f}" for each in (small, large)]
        rows.append([trainer, *times, median_and_range([more / less for more, less in zip(large, small)], ".1f")])
    print_table(["", "update, ms: groups of 2", "of 20", "ratio"], rows)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=2, help="of `groups`")
    parser.add_argument("--timed", action="store_true", help="also times `scratch`, which needs an idle machine")


def main() -> None:
    print_chosen_tables(__doc__, "teams", (scratch, transfer, self_play, groups), _add_arguments)


if __name__ == "__main__":
    main()
