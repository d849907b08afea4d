"""Trains 3DBall, adds sensors, transfers, and trains the changed game afresh for comparison."""

from pathlib import Path

from matplotlib.figure import Figure

from mlagents_transfer.cli.learn import Learn, progress_of, shipped_config
from mlagents_transfer.cli.scores import score_curve

GAME, BEHAVIOR = "3dball", "3DBall"
OLD_SENSORS, NEW_SENSORS = "state", "more_state,rays"
STEPS = 40_000
EXPORTS = 10
EPISODES = 50
GOOD_SHARE = 0.9  # of the first run's final score


def run_demo(results: Path, steps: int = STEPS) -> None:
    folder = _unused(results)
    print(f"A stand-in for Unity plays 3DBall for the real mlagents-learn. Everything goes to {folder}.")
    print(f"Each score is that of an exported ONNX file, over {EPISODES} episodes; 100 is the best.")
    first = _train("1/3  Train the agent", folder, "v1", OLD_SENSORS, steps)
    carried = _train("2/3  Add two values and a ray sensor, and carry on", folder, "v2", NEW_SENSORS, steps, "v1")
    afresh = _train("3/3  For comparison, train the changed agent afresh", folder, "afresh", NEW_SENSORS, steps)

    reached = first[max(first)]
    print(f"\nv1 ended with a score of {reached:.1f}. After the change:")
    for name, curve in [("carried on", carried), ("afresh", afresh)]:
        back = next((step for step, score in curve.items() if score >= GOOD_SHARE * reached), None)
        when = "in no export" if back is None else f"at step {back:,}"
        print(f"  {name:<11} had {GOOD_SHARE:.0%} of that score {when}, and ended with {curve[max(curve)]:.1f}")
    plot = folder / "curves.png"
    _plot(first, carried, afresh).savefig(plot, dpi=120)
    print(f"\nThe curves:             {plot}\nThe model for the game: {folder / 'v2' / f'{BEHAVIOR}.onnx'}")


def _unused(results: Path) -> Path:
    number = 1
    while (folder := results / ("demo" if number == 1 else f"demo-{number}")).exists():
        number += 1
    return folder


def _train(title: str, folder: Path, run_id: str, sensors: str, steps: int, source: str = "") -> dict[int, float]:
    config = shipped_config("ppo_transfer")
    interval = max(steps // EXPORTS, 1)
    config["default_settings"].update(
        max_steps=steps, summary_freq=interval, checkpoint_interval=interval, keep_checkpoints=2 * EXPORTS
    )
    flags = [f"--initialize-from={source}"] if source else []
    print(
        f"\n{title}\n  $ {' '.join(['mlagents-learn config/transfer.yaml', f'--run-id={run_id}', *flags])}", flush=True
    )
    in_plan = False
    for line in Learn(folder, run_id, config, GAME, sensors, flags=flags).lines():
        in_plan = "Transfer plan" in line or (in_plan and line.startswith("  "))
        if in_plan or line.startswith("[WARNING]"):
            print(f"  {line.removeprefix('[INFO] ')}", flush=True)
        elif progress := progress_of(line):
            step, reward = progress
            bar = "#" * (20 * step // steps)
            news = "" if reward is None else f"  episodes that ended scored {reward:.1f}"
            print(f"  [{bar:<20}] step {step:>6,}{news}", flush=True)
    curve = score_curve(folder / run_id / BEHAVIOR, GAME, sensors, EPISODES)
    print(f"  The first export scores {curve[min(curve)]:.1f}, and the last {curve[max(curve)]:.1f}.", flush=True)
    return curve


def _plot(first: dict[int, float], carried: dict[int, float], afresh: dict[int, float]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    before, after = figure.subplots(1, 2, sharey=True)
    for axes, curve, label, colour in [
        (before, first, "v1", "dimgrey"),
        (after, afresh, "afresh", "tab:orange"),
        (after, carried, "v2, with --initialize-from=v1", "tab:blue"),
    ]:
        axes.plot(list(curve), list(curve.values()), "o-", color=colour, label=label, markersize=4)
    for axes, title in [(before, "3DBall"), (after, "After sensors were added")]:
        axes.set(title=title, xlabel="steps", xlim=(0, None), ylim=(-5, 105))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(axis="x", nbins=5)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    before.set_ylabel("score of the exported ONNX")
    return figure
