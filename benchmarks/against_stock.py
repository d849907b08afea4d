"""Steps and time from scratch until an export has 90% of the best score, on each game: ours beside stock."""

import argparse
import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from benchmarks.support.common import median_and_range, parse_arguments, print_table
from benchmarks.support.sweeping import Looks, Scores, jobs_of, max_steps, play_all
from mlagents_transfer.cli.compare.curves import read_curves
from mlagents_transfer.cli.sweep.file import Job
from mlagents_transfer.cli.sweep.launch import launch

ALGORITHMS = ("ppo", "sac")
CONTENDERS = {"ours": "ours", "same": "stock, our hyperparameters", "unity": "stock, Unity's config"}
GOOD_SHARE = 0.9
FIRST_LOOK, GROWTH = 2000, 1.2
EPISODES = {"3dball": 40, "pole": 50, "ball_target": 100, "grid": 400, "collector": 150, "hybrid_collector": 150}
TIMED_STEPS = {"ppo": 7000, "sac": 3000}  # for stock, and always past its first update


@dataclass(frozen=True)
class Result:
    steps: list[int]  # for each seed. One that never had the score counts with all of its steps.
    reached: int
    final: list[float]
    pace: float = math.nan  # in seconds per step

    def at(self, pace: float) -> "Result":
        return replace(self, pace=pace)

    @property
    def seconds(self) -> float:
        return median(self.steps) * self.pace

    @property
    def is_a_bound(self) -> bool:
        return 2 * self.reached <= len(self.steps)


def looks_for(job: Job, episodes: int, goal: float | None) -> Looks:
    steps = [FIRST_LOOK]
    while steps[-1] * GROWTH**1.5 < max_steps(job):
        steps.append(round(steps[-1] * GROWTH))
    return Looks([*steps, max_steps(job)], episodes, goal)


def _sets_the_best(algorithm: str, job: Job) -> bool:
    """These go their whole length. The others cost several times as much, and stop at the goal."""
    return job.variant.endswith("-ours") or (algorithm == "ppo" and job.variant.endswith("-same"))


def race(options: argparse.Namespace) -> tuple[dict[str, float], dict[str, dict[str, list[Scores]]]]:
    """Each game's best score, and by algorithm and variant, the scores of each seed."""
    jobs, scores = {each: jobs_of(f"scratch_{each}", options.seeds) for each in ALGORITHMS}, {}
    for each in ALGORITHMS:
        whole = [job for job in jobs[each] if _sets_the_best(each, job)]
        scores[each] = play_all(
            whole, lambda job: looks_for(job, EPISODES[str(job.game)], None), options.results_dir / each, options
        )
    finals = [(name, median(run[-1][1] for run in runs)) for each in scores.values() for name, runs in each.items()]
    best = {game: max(final for name, final in finals if name.rpartition("-")[0] == game) for game in EPISODES}

    def until_the_goal(job: Job) -> Looks:
        return looks_for(job, EPISODES[str(job.game)], GOOD_SHARE * best[str(job.game)])

    for each in ALGORITHMS:
        rest = [job for job in jobs[each] if not _sets_the_best(each, job)]
        scores[each] |= play_all(rest, until_the_goal, options.results_dir / each, options)
    return best, scores


def pace(job: Job, results: Path, needed: float) -> float:
    """Of the real mlagents-learn, alone on the machine, from the moment when the game has connected."""
    record, settings = results / f"{job.variant}.json", job.config["default_settings"]
    if not record.exists():
        if job.variant.endswith("-ours"):  # timed all the way, since the probe makes its first steps cheaper
            steps = 1000 * math.ceil(needed / 1000)
        else:
            rollout = settings["hyperparameters"]["buffer_size"] if settings["trainer_type"] == "ppo" else 0
            steps = max(TIMED_STEPS[settings["trainer_type"]], 1000 * (rollout // 1000 + 2))
        shutil.rmtree(results / job.run_id, ignore_errors=True)
        short = replace(job, config={"default_settings": {**settings, "max_steps": steps}})
        if failure := launch(short, results, None, lambda step, score: None, lambda: False):
            raise SystemExit(failure)
        (folder,) = (each.parent for each in (results / job.run_id).glob("*/events.*"))
        curve = max(read_curves(folder).values(), key=lambda each: each.steps[-1])
        record.write_text(json.dumps(curve.seconds[-1] / curve.steps[-1]))
    return json.loads(record.read_text())


def result_of(runs: Sequence[Scores], goal: float) -> Result:
    arrivals = [next((steps for steps, score in run if score >= goal), None) for run in runs]
    steps = [arrival or run[-1][0] for arrival, run in zip(arrivals, runs)]
    return Result(steps, sum(map(bool, arrivals)), [run[-1][1] for run in runs])


def arrival_cells(result: Result) -> list[str]:
    missed = len(result.steps) - result.reached
    steps = median_and_range([steps / 1000 for steps in result.steps], ".1f") + f", {missed} never" * bool(missed)
    return [steps, f"{'≥' * result.is_a_bound}{result.seconds:.0f}"]


def _row(results: dict[str, Result]) -> list[str]:
    ours, cells = results["ours"], [cell for each in results.values() for cell in arrival_cells(each)]
    stocks = [results["same"], results["unity"]]
    return [*cells, *("" if ours.is_a_bound else f"{'≥' * s.is_a_bound}{s.seconds / ours.seconds:.1f}" for s in stocks)]


def draw(results: dict[str, dict[str, dict[str, Result]]]) -> Figure:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for panel, (algorithm, games) in zip(figure.subplots(1, 2, sharex=True, sharey=True), results.items()):
        for number, (contender, colour) in enumerate(zip(CONTENDERS, ("tab:blue", "darkgrey", "dimgrey"))):
            each = [game[contender] for game in games.values()]
            rows = [row + (number - 1) * 0.28 for row in range(len(games))]
            bars = panel.barh(rows, [one.seconds for one in each], 0.26, color=colour)
            panel.bar_label(bars, [f"{'over ' * one.is_a_bound}{one.seconds:.0f}" for one in each], padding=2, size=8)
        panel.set(title=algorithm.upper(), xlabel="seconds until 90% of the best score", ylim=(len(games) - 0.5, -0.5))
        panel.set_yticks(range(len(games)), list(games))
        panel.margins(x=0.18)
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(panel.containers, CONTENDERS.values(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    options = parse_arguments(
        __doc__, "against_stock", lambda parser: parser.add_argument("--jobs", type=int, default=1)
    )
    best, scores = race(options)
    results: dict[str, dict[str, dict[str, Result]]] = {}
    for algorithm in ALGORITHMS:
        for job in jobs_of(f"scratch_{algorithm}", seeds=1):
            game, _, contender = job.variant.rpartition("-")
            found = result_of(scores[algorithm][job.variant], GOOD_SHARE * best[game])
            seconds = pace(job, options.results_dir / f"{algorithm}-timed", median(found.steps))
            results.setdefault(algorithm, {}).setdefault(game, {})[contender] = found.at(seconds)
    header = [f"{name}: {what}" for name in CONTENDERS for what in ("steps", "s")]
    rows = [[name.upper(), game, *_row(each)] for name, games in results.items() for game, each in games.items()]
    print_table(["", "game", *header, "ratio to same", "ratio to unity"], rows)
    whole = [("ppo", "ours"), ("ppo", "same"), ("sac", "ours")]
    finals = [
        [game, *(median_and_range(results[a][game][c].final, ".3g") for a, c in whole)] for game in results["ppo"]
    ]
    print_table(["game", *(f"{algorithm}, {contender}" for algorithm, contender in whole)], finals)
    draw(results).savefig(options.results_dir / "against_stock.png", dpi=120)


if __name__ == "__main__":
    main()
