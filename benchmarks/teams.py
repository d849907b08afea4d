"""poca_transfer beside stock poca, in the team games."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.support.common import mean_and_error, parse_arguments, print_table
from benchmarks.support.goals import arrivals_in_words, median_arrival
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.stopwatch import alone
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.cli.scores import SCORING_SEED, exports
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.onnx.run import OnnxPolicy

OURS, STOCK = "poca_transfer", "poca"
GAMES = {"push": 2, "escape": 3, "football": 2}  # with the size of a team
STEPS, EXPORTS, EPISODES, TIMED_STEPS = 40_000, 20, 300, 8000


def _config(trainer: str, steps: int, export_steps: int) -> dict[str, Any]:
    """Stock gets the values of our shipped config."""
    config = shipped_config(OURS)
    settings = config["default_settings"]
    settings.update(trainer_type=trainer, max_steps=steps, checkpoint_interval=export_steps, keep_checkpoints=1000)
    for key in ("first_buffer_size", "transfer_method") if trainer == STOCK else ():
        del settings["hyperparameters"][key]
    return config


def _score(model: Path, game: str) -> float:
    """A team's score is its best agent's, since one that has died is paid no more."""
    size = GAMES[game]
    world = World(game, "state", EPISODES * size, SCORING_SEED, team_size=size)
    return float(play_episodes(world, OnnxPolicy(model)).reshape(-1, size).max(axis=1).mean())


def _steps_to(score: float, steps: list[int], scores: list[float]) -> int | None:
    return next((step for step, each in zip(steps, scores) if each >= score), None)


def from_scratch(results: Path, seed: int, trainer: str, game: str) -> dict[str, Any]:
    config, world = _config(trainer, STEPS, STEPS // EXPORTS), World(game, "state", None, seed, team_size=GAMES[game])
    with tempfile.TemporaryDirectory() as folder:
        saved = exports(train(Path(folder), "run", config, world=world, seed=seed).folder.path)
        return {"steps": list(saved), "scores": [_score(model, game) for model in saved.values()]}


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


def main() -> None:
    options = parse_arguments(__doc__, "teams")
    cases, rows = [(trainer, game) for game in GAMES for trainer in (OURS, STOCK)], []
    found = measure_all(from_scratch, cases, options, options.jobs)
    for game in GAMES:
        last = [[each[-1] for each in found[trainer, game]["scores"]] for trainer in (STOCK, OURS)]
        ours, bar = found[OURS, game], statistics.mean(last[0])
        steps = [_steps_to(bar, *run) for run in zip(ours["steps"], ours["scores"])]
        pace = alone(_seconds_a_step, STOCK, game) / alone(_seconds_a_step, OURS, game)
        times = f"{pace:.1f}", f"{pace * STEPS / median_arrival(steps):.1f}"
        rows.append([game, *(mean_and_error(each, ".2f") for each in last), arrivals_in_words(steps), *times])
    scores = ["last export: stock", "ours", "our steps to stock's last score"]
    print_table(["game", *scores, "times less time a step", "times less time to that score"], rows)


if __name__ == "__main__":
    main()
