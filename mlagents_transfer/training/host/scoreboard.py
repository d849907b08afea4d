"""Tells TensorBoard and the curriculum how each episode went."""

from collections import defaultdict, deque

import numpy as np
from mlagents.trainers.stats import StatsReporter
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.experience.columns import batch_of
from mlagents_transfer.training.optimizer import TransferOptimizer


class Scoreboard:
    def __init__(self, reporter: StatsReporter, curriculum: deque[float]) -> None:
        self._reporter, self._curriculum = reporter, curriculum
        self._signal_sums: dict[str, dict[str, float]] = {}  # the episode's reward so far, by agent and then by signal

    def note(self, optimizer: TransferOptimizer, chunk: Chunk, scores: dict[Actor, float], is_taught: bool) -> None:
        """`scores` has an entry only if the chunk ends an episode that one actor played alone."""
        report, signal_sums = self._reporter.add_stat, self._sum_signals(optimizer, chunk)
        if (score := scores.get(Actor.POLICY)) is not None:
            report("Environment/Cumulative Reward", score, StatsAggregationMethod.HISTOGRAM)
            for name, total in {"Extrinsic": optimizer.strength * score, **signal_sums}.items():
                report(f"Policy/{name} Reward", total)
            self._curriculum.appendleft(score)
        if Actor.TEACHER in scores:
            report("Teacher/Cumulative Reward", scores[Actor.TEACHER])
        if is_taught:
            report("Teacher/Share of Steps", float(np.mean(chunk.steps["actor"] == Actor.TEACHER)))

    def _sum_signals(self, optimizer: TransferOptimizer, chunk: Chunk) -> dict[str, float]:
        if not optimizer.signals:
            return {}
        earlier = self._signal_sums.pop(chunk.agent, {})
        sums = defaultdict(float, earlier if chunk.start else {})
        batch = batch_of(chunk, optimizer.graph.blueprint.spec, optimizer.graph.blueprint.sizes.memory_size)
        for signal in optimizer.signals:
            sums[signal.name] += signal.rewards(batch).sum().item()
        if not chunk.ended:
            self._signal_sums[chunk.agent] = sums
        return sums
