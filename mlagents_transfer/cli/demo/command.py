"""Trains 3DBall on its state, swaps that for a camera, and trains the camera afresh for comparison."""

import argparse
from pathlib import Path

from mlagents_transfer.cli.command import NO_PICTURE, add_results_dir, at_least, can_draw
from mlagents_transfer.cli.learn import Learn, progress_of, shipped_config
from mlagents_transfer.cli.scores import exports, score

GAME, BEHAVIOR = "3dball", "3DBall"
OLD_SENSORS, NEW_SENSORS = "state", "camera"
STEPS, FEWEST_STEPS = 40_000, 1000
EXPORTS, PROGRESS_LINES = 20, 5
SCORED_EXPORTS = (0, 1, 2, 3, 5, 9, 14)  # and the last one. Scoring a camera model takes seconds.
EPISODES = 40
GOOD_SHARE = 0.9  # of the first run's final score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results_dir(parser)
    parser.add_argument(
        "--steps",
        type=at_least(FEWEST_STEPS),
        default=STEPS,
        help="for the first run; the camera's get half (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> None:
    run_demo(options.results_dir, options.steps)


def run_demo(results: Path, steps: int = STEPS) -> None:
    folder = _unused(results)
    print(f"A stand-in for Unity plays 3DBall for the real mlagents-learn. Everything goes to {folder}.")
    print(f"Each score is that of an exported ONNX file, over {EPISODES} episodes; 100 is the best.")
    first = _train("1/3  Train the agent on 8 numbers", folder, "v1", OLD_SENSORS, steps)
    taught = _train("2/3  Swap them for a camera, and let v1 teach", folder, "v2", NEW_SENSORS, steps // 2, "v1")
    afresh = _train("3/3  For comparison, train the camera afresh", folder, "afresh", NEW_SENSORS, steps // 2)

    reached = first[max(first)]
    print(f"\nv1 ended with a score of {reached:.1f}. From the camera alone:")
    for name, curve in [("taught", taught), ("afresh", afresh)]:
        back = next((step for step, each in curve.items() if each >= GOOD_SHARE * reached), None)
        when = "in no export" if back is None else f"at step {back:,}"
        print(f"  {name} had {GOOD_SHARE:.0%} of that score {when}, and ended with {curve[max(curve)]:.1f}")
    if can_draw():
        from mlagents_transfer.cli.demo.picture import draw

        draw(GAME, reached, taught, afresh).savefig(plot := folder / "curves.png", dpi=120)
        print(f"\nThe curves:             {plot}")
    else:
        print(f"\n{NO_PICTURE}")
    print(f"The model for the game: {folder / 'v2' / f'{BEHAVIOR}-best.onnx'}")


def _unused(results: Path) -> Path:
    number = 1
    while (folder := results / ("demo" if number == 1 else f"demo-{number}")).exists():
        number += 1
    return folder


def _train(title: str, folder: Path, run_id: str, sensors: str, steps: int, source: str = "") -> dict[int, float]:
    config = shipped_config("ppo_transfer")
    settings = config["default_settings"]
    settings.update(
        max_steps=steps,
        summary_freq=steps // PROGRESS_LINES,
        checkpoint_interval=steps // EXPORTS,
        keep_checkpoints=2 * EXPORTS,
    )
    if sensors == NEW_SENSORS:  # a learning rate that decayed within so few steps would handicap the fresh start
        settings["hyperparameters"]["learning_rate_schedule"] = "constant"
    flags = [f"--initialize-from={source}"] if source else []
    print(
        f"\n{title}\n  $ {' '.join(['mlagents-learn config/transfer.yaml', f'--run-id={run_id}', *flags])}", flush=True
    )
    on_the_agent = f"{sensors},teacher/{OLD_SENSORS}" if source else sensors
    in_plan = False
    for line in Learn(folder, run_id, config, GAME, on_the_agent, flags=flags).lines():
        in_plan = "Transfer plan" in line or (in_plan and line.startswith("  "))
        is_event = line.startswith(f"[INFO] {BEHAVIOR}, step") and "steps a second" not in line  # The bar is enough.
        if in_plan or is_event or line.startswith("[WARNING]"):
            print(f"  {line.removeprefix('[INFO] ')}", flush=True)
        elif progress := progress_of(line):
            step, reward = progress
            bar = "#" * (20 * step // steps)
            news = "" if reward is None else f"  episodes that ended scored {reward:.1f}"
            print(f"  [{bar:<20}] step {step:>6,}{news}", flush=True)
    models = list(exports(folder / run_id / BEHAVIOR).items())
    chosen = [each for number, each in enumerate(models[:-1]) if number in SCORED_EXPORTS and sensors == NEW_SENSORS]
    curve = {step: score(model, GAME, sensors, EPISODES) for step, model in [*chosen, models[-1]]}
    print(f"  The last export scores {curve[max(curve)]:.1f}.", flush=True)
    return curve
