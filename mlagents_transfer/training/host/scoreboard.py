"""Tells TensorBoard and the curriculum how each episode went."""

from collections import defaultdict, deque

import numpy as np
from mlagents.trainers.stats import StatsReporter
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_transfer.converters import SCORE
from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import batch_of
from mlagents_transfer.training.host.trajectories import Return
from mlagents_transfer.training.optimizer import TransferOptimizer
from mlagents_transfer.training.progress.measures import measures


class Scoreboard:
    def __init__(self, reporter: StatsReporter, curriculum: deque[float]) -> None:
        self._reporter, self._curriculum = reporter, curriculum
        self._signal_sums: dict[str, dict[str, float]] = {}  # the episode's reward so far, by agent and then by signal

    def note(self, optimizer: TransferOptimizer, chunk: Chunk, earned: Return | None, is_taught: bool) -> None:
        """The curves and the curriculum count the same rewards as under ML-Agents' own trainers."""
        report, signal_sums = self._reporter.add_stat, self._sum_signals(optimizer, chunk)
        if earned is not None and earned.actor == Actor.POLICY:
            report("Environment/Cumulative Reward", earned.own, StatsAggregationMethod.HISTOGRAM)
            if optimizer.algorithm.shares_credit and not chunk.steps["is_outlived"][-1]:
                report("Environment/Group Cumulative Reward", earned.group, StatsAggregationMethod.HISTOGRAM)
            extrinsic = optimizer.algorithm.strength * (earned.own + earned.group + earned.mates)
            for name, total in {"Extrinsic": extrinsic, **signal_sums}.items():
                report(f"Policy/{name} Reward", total)
            self._curriculum.appendleft(earned.own)
            measures.note(self._reporter.category, SCORE, earned.own + earned.group)
        if is_taught and earned is not None and earned.actor == Actor.TEACHER:
            report("Teacher/Cumulative Reward", earned.own)
        if is_taught:
            report("Teacher/Share of Steps", float(np.mean(chunk.steps["actor"] == Actor.TEACHER)))

    def _sum_signals(self, optimizer: TransferOptimizer, chunk: Chunk) -> dict[str, float]:
        if not (signals := [each for each in optimizer.algorithm.signals if each.is_charted]):
            return {}
        earlier = self._signal_sums.pop(chunk.agent, {})
        sums = defaultdict(float, earlier if chunk.start else {})
        batch = batch_of(chunk, optimizer.graph.blueprint.spec, optimizer.graph.blueprint.sizes.memory_size)
        for signal in signals:
            sums[signal.name] += signal.rewards(batch).sum().item()
        if not chunk.ended:
            self._signal_sums[chunk.agent] = sums
        return sums
