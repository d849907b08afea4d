"""What each of align's constants buys: how much of the old state its first fit recovers from 1,500 random steps."""

import argparse
import statistics
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from benchmarks.ablations import Ablation, ablated
from benchmarks.support.common import exporting_config, parse_arguments, print_table
from benchmarks.support.in_process import train
from benchmarks.support.jobs import measure_all
from benchmarks.support.sources import PPO
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import labels
from mlagents_transfer.transfer.align.descriptors import describe_play
from mlagents_transfer.transfer.align.fit import StateFitter
from mlagents_transfer.transfer.align.loss import WEIGHTS
from mlagents_transfer.transfer.align.source_model import SourceModel
from mlagents_transfer.transfer.distillation.teacher import GraphSource
from mlagents_transfer.transfer.matching.actions import match_actions
from mlagents_transfer.transfer.matching.feeds import feeds_for
from mlagents_transfer.transfer.matching.map_lines import entry_for
from mlagents_transfer.transfer.matching.sensors import match_sensors
from mlagents_transfer.transfer.run import Run

NOTHING = 1e-9  # The weights are interpolated on a log scale, so none can be 0.
SEARCH: dict[str, Ablation] = {
    "as shipped": {},
    **{f"no `{term}` term": {f"loss.WEIGHTS[{term}]": (NOTHING, NOTHING)} for term in WEIGHTS},
    "no non-linear features": {"fit.RANDOM_SCALE": NOTHING},
    "no robust loss": {"loss.POWER": (2.0, 2.0)},
}
PAIRING: dict[str, Ablation] = {
    "as shipped": {},
    **{
        f"no `{name}` weight": {f"pairing.{name}": 0}
        for name in ("SHAPE", "STEP_SIZE", "CONTEXT", "RESPONSE", "CORRELATION", "CHANGE_CORRELATION", "STEERED")
    },
    "no refining by the dynamics": {"fit.MOST_REFINEMENTS": 0},
    "no scaling by a value's bounds": {"pairing.BOUND_SHARE": 1},
}
CASES = {
    "search": [
        ("pole", "state", "poses"),
        ("3dball", "state", "poses"),
        ("grid", "state", "mixed"),
        ("ball_target", "more_state", "mixed"),
    ],
    "pairing": [
        ("gym:Hopper-v5", "state", "shuffled_state"),
        ("gym:LunarLander-v3", "state", "shuffled_state"),
        ("grid", "more_state", "shuffled"),
        ("collector", "rays", "shuffled_rays"),
    ],
}


def finished(work: Iterator[float] | Generator[float, None, Any]) -> Any:
    try:
        while True:
            next(work)
    except StopIteration as end:
        return end.value


def random_play(game: str, sensors: str, steps: int, seed: int) -> Run:
    config = exporting_config(PPO, steps + 400, steps)
    config["default_settings"]["hyperparameters"]["probe_steps"] = steps
    with tempfile.TemporaryDirectory() as folder:
        return train(Path(folder), "run", config, game, sensors, seed=seed).trainer.run


def recovered(results: Path, seed: int, kind: str, game: str, old_sensors: str, new_sensors: str) -> dict[str, float]:
    """1 less the squared error as a share of the state's variance, and at least 0."""
    source, run = (
        random_play(game, old_sensors, 3000, seed),
        random_play(game, f"{old_sensors}:name=A,{new_sensors}", 1500, seed + 100),
    )
    both, spec = run.probe.experience, run.graph.blueprint.spec
    new_spec = replace(spec, sensors=spec.sensors[1:])
    play, state = Rollout(new_spec, 0, 1), both.state()
    state["obs_0"] = state.pop("obs_1")  # The first sensor holds the truth, which the fit must not see.
    play.restore(state)
    truth = describe_play(spec.sensors, both)[:, : spec.sensors[0].size]
    feeds = feeds_for(
        match_sensors(
            source.graph.blueprint.spec.sensors,
            new_spec.sensors,
            dict.fromkeys(labels(new_spec.sensors), entry_for(None)),
        )
    )

    torch.manual_seed(seed)
    old, found = SourceModel(GraphSource(source.graph), source.probe.experience, source.probe.experience), {}
    finished(old.learn())
    for name, ablation in (SEARCH if kind == "search" else PAIRING).items():
        with ablated("mlagents_transfer.transfer.align", ablation):
            torch.manual_seed(seed)
            fitter = StateFitter(old, new_spec, feeds, match_actions(spec.actions, spec.actions, None), play)
            fit = finished(fitter.search(trust_pairing=kind == "pairing"))
        error = (fit(describe_play(new_spec.sensors, play)) - old.state(truth)).square().mean(dim=0)
        found[name] = (1 - error / old.state(truth).var(dim=0)).clamp(min=0).mean().item()
    return found


def main() -> None:
    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("kind", choices=CASES)
        parser.add_argument("--jobs", type=int, default=1)

    options = parse_arguments(__doc__, "align_ablations", add)
    cases = CASES[options.kind]
    found = measure_all(recovered, [(options.kind, *case) for case in cases], options, options.jobs).values()
    names = SEARCH if options.kind == "search" else PAIRING
    rows = [[name, *(f"{statistics.mean(case[name]):.3f}" for case in found)] for name in names]
    print_table(["", *(f"{game}, {new}" for game, _, new in cases)], rows)


if __name__ == "__main__":
    main()
