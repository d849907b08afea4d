"""Steps and time from scratch until 90% of the best score: dqn_transfer beside Stable-Baselines3's tuned DQN."""

import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.against_stock import GOOD_SHARE, arrival_cells, looks_for, pace, result_of
from benchmarks.support.common import parse_arguments, print_table
from benchmarks.support.jobs import measure_all
from benchmarks.support.sweeping import Looks, Scores, jobs_of, play_all
from mlagents_transfer.cli.sweep.file import Job

# CartPole's is its limit. The grid's is the highest median of any trainer in benchmarks.against_stock.
BEST = {"grid": 0.92, "gym:CartPole-v1": 500.0}
EPISODES = {"grid": 400, "gym:CartPole-v1": 10}
TIMED_STEPS = 4096  # a whole number of its bursts of updates
JOBS = {job.variant.removesuffix("-ours"): job for job in jobs_of("scratch_dqn", seeds=1)}


def _looks(job: Job) -> Looks:
    return looks_for(job, EPISODES[str(job.game)], GOOD_SHARE * BEST[str(job.game)])


def baseline(results: Path, seed: int, name: str) -> dict[str, Any]:
    from benchmarks.support.baselines3 import greedy_score, train_dqn

    game, sensors, looks, scores = str(JOBS[name].game), str(JOBS[name].sensors), _looks(JOBS[name]), Scores()

    def is_over(model: Any) -> bool:
        if model.num_timesteps >= looks.steps[len(scores)]:
            scores.append((model.num_timesteps, greedy_score(model, game, sensors, looks.episodes)))
        return looks.is_whole(scores)

    train_dqn(game, sensors, seed, is_over)
    return {"scores": scores}


def baseline_pace(job: Job, needed: float) -> float:
    """Its mean over the `needed` steps, of which the first are without updates."""
    from benchmarks.support.baselines3 import TUNED_DQN, train_dqn

    idle, moments = TUNED_DQN["learning_starts"], list[float]()

    def is_over(_: Any) -> bool:
        moments.append(time.perf_counter())
        return len(moments) > idle + TIMED_STEPS

    train_dqn(str(job.game), str(job.sensors), 0, is_over)
    return (moments[idle] - moments[0] + (needed - idle) * (moments[-1] - moments[idle]) / TIMED_STEPS) / needed


def main() -> None:
    options = parse_arguments(__doc__, "dqn", lambda parser: parser.add_argument("--jobs", type=int, default=1))
    theirs = measure_all(baseline, [(name,) for name in JOBS], options, options.jobs)
    ours, rows = play_all(jobs_of("scratch_dqn", options.seeds), _looks, options.results_dir, options), []
    for name, job in JOBS.items():
        goal = GOOD_SHARE * BEST[str(job.game)]
        own, other = result_of(ours[job.variant], goal), result_of(theirs[name,]["scores"], goal)
        own = own.at(pace(job, options.results_dir / "timed", median(own.steps)))
        other = other.at(baseline_pace(job, median(other.steps)))
        ratios = median(other.steps) / median(own.steps), other.seconds / own.seconds
        rows.append(
            [name, *arrival_cells(own), *arrival_cells(other), *(f"{'≥' * other.is_a_bound}{x:.1f}" for x in ratios)]
        )
    print_table(["game", "ours: steps", "s", "SB3: steps", "s", "times fewer steps", "times less time"], rows)


if __name__ == "__main__":
    main()
