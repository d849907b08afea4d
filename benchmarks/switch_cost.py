"""What each switch of the world model adds to the time of an update, on 3DBall, or under DQN on the grid."""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from benchmarks.support.common import print_table
from benchmarks.support.in_process import parse
from benchmarks.support.sources import DQN
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.experience.chunk import Chunk
from mlagents_transfer.experience.columns import step_columns
from mlagents_transfer.networks.adam import NamedAdam
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.player.world import World
from mlagents_transfer.plugin import TRAINERS
from mlagents_transfer.training.configuration import make_blueprint
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.trainer import TransferTrainer

SWITCHES = {
    "as shipped": {},
    "`predict_return: false`": {"predict_return": False},
    "`reuse_encoder: false`": {"reuse_encoder": False},
    **{
        f"`{key}`": {key: True}
        for key in ("use_var_predict", "use_var_encoder", "use_inverse_model", "use_bisim", "model_trains_encoder")
    },
}
TORCHS_ADAM = "`torch.optim.Adam` in place of ours"
NO_MODEL = "no world model at all"
TIMED = [each for each in TRAINERS if not each.algorithm_class.shares_credit]  # The made-up play has no team-mates.
ROUNDS, STEPS = 21, 2048
SETTLED = 10**6  # updates, after which an idle world model learns as seldom as it ever will


class WithoutModel(TransferOptimizer):
    _trains_model = False


class TorchsAdam(NamedAdam):
    """At its cheapest: fused, with one group for each learning rate, and with the same check of the gradients."""

    _adam: torch.optim.Adam | None = None

    def step(self, learning_rates: Mapping[str, float], gradients: Any = None, gains: Any = None) -> bool:
        if self._adam is None:
            groups = defaultdict(list)
            for entry in self._entries.values():
                groups[learning_rates[entry.part]].append(entry.parameter)
            self._adam = torch.optim.Adam([{"params": each, "lr": rate} for rate, each in groups.items()], fused=True)
        learning = [each for each in self.learning if id(each) in gradients]
        for parameter in learning:
            parameter.grad = gradients[id(parameter)]
        if is_sound := not self._check.is_absurd([gradients[id(each)] for each in learning]):
            self._adam.step()
        return is_sound


def optimizer_with(trainer: type[TransferTrainer], switches: dict[str, bool]) -> TransferOptimizer:
    config = shipped_config(trainer.name)
    config["default_settings"]["hyperparameters"].update(switches)
    settings = parse(config).default_settings
    spec = World("grid" if trainer.name == DQN else "3dball").spec
    graph = Graph(make_blueprint(spec, settings, trainer.algorithm_class))
    optimizer = TransferOptimizer(trainer.algorithm_class, graph, settings, False, 0)
    optimizer.algorithm.update_count = SETTLED
    return optimizer


def seconds_per_update(optimizer: TransferOptimizer) -> float:
    rng, spec = np.random.default_rng(0), optimizer.graph.blueprint.spec
    steps: dict[str, np.ndarray] = {
        name: rng.normal(size=(STEPS, *shape)).astype(kind) for name, (shape, kind) in step_columns(spec, 0).items()
    }
    frames = [rng.normal(size=(STEPS + 1, *sensor.shape)) for sensor in spec.sensors]
    steps.update(actor=np.zeros(STEPS), discrete=np.zeros_like(steps["discrete"]))
    optimizer.algorithm.add(Chunk("agent", 0, 0, frames, steps, ended=True))
    optimizer.algorithm.is_ready(decisions=96)
    started = time.perf_counter()
    optimizer.refresh(step=0)
    updates = len(list(optimizer.updates()))
    return (time.perf_counter() - started) / updates


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    columns = []
    for trainer in TIMED:
        optimizers = [optimizer_with(trainer, switches) for switches in SWITCHES.values()]
        optimizers += [optimizer_with(trainer, {}) for _ in range(2)]
        optimizers[-2].__class__, optimizers[-1]._adam.__class__ = WithoutModel, TorchsAdam
        rounds = [[seconds_per_update(optimizer) for optimizer in optimizers] for _ in range(ROUNDS)]
        # Ratios within a round, since the machine's own speed drifts.
        ratios = [statistics.median(each[number] / each[0] for each in rounds) for number in range(1, len(optimizers))]
        shipped = statistics.median(each[0] for each in rounds)
        columns.append([f"1 ({1000 * shipped:.1f} ms)", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(["switch", *(trainer.name for trainer in TIMED)], zip([*SWITCHES, NO_MODEL, TORCHS_ADAM], *columns))


if __name__ == "__main__":
    main()
