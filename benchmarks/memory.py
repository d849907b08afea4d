"""The trainer's resident memory after a tenth of a long run and at its end, with agents that come and go."""

import psutil

from benchmarks.support.common import parse_arguments, print_table
from mlagents_transfer.cli.learn import Learn, progress_of, shipped_config

# Fewer updates than shipped, to save time, and a replay buffer that is full before the first look.
PACES = {
    "ppo_transfer": {"num_epoch": 1},
    "sac_transfer": {"steps_per_update": 200, "buffer_size": 5000},
}
PLAYER = ["--agents", "100", "--irregular", "--max-step", "10"]


def main() -> None:
    options = parse_arguments(
        __doc__, "memory", lambda parser: parser.add_argument("--steps", type=int, default=100_000)
    )
    rows = []
    for trainer, pace in PACES.items():
        config = shipped_config(trainer)
        config["default_settings"].update(max_steps=options.steps, summary_freq=options.steps // 10)
        config["default_settings"]["checkpoint_interval"] = options.steps // 25
        config["default_settings"]["hyperparameters"].update(pace)
        sizes = []
        with Learn(options.results_dir, trainer, config, "grid", "state", player_flags=PLAYER).start() as process:
            for line in process.stdout or ():
                if progress_of(line):
                    sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
        print(trainer, process.returncode, sizes, flush=True)
        rows.append([trainer, f"{sizes[0]:.0f}", f"{sizes[-1]:.0f}", f"{sizes[-1] / sizes[0]:.3f}"])
    print_table(["trainer", f"MB at {options.steps // 10:,} steps", f"MB at {options.steps:,}", "ratio"], rows)


if __name__ == "__main__":
    main()
