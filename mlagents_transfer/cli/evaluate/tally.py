"""Keeps the scores of the episodes that count."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from mlagents_envs.side_channel.stats_side_channel import EnvironmentStats, StatsAggregationMethod


@dataclass
class _Statistic:
    total: float = 0.0
    count: int = 0
    last: float = 0.0
    method: StatsAggregationMethod = StatsAggregationMethod.AVERAGE


@dataclass
class Tally:
    """Counts the first episodes to begin. The first to end would be the short ones, which score unlike the rest."""

    wanted: int
    max_decisions: int
    scores: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    last_rewards: list[float] = field(default_factory=list)  # Between teams, their signs tell who has won.
    costs: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by name, of all the scored episodes
    cut_short: int = 0
    was_stopped: bool = False
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why its score may be lower than the model deserves
    _statistics: dict[str, _Statistic] = field(default_factory=lambda: defaultdict(_Statistic))
    _ended: int = 0  # episodes, also those that do not count, since the game's statistics do not tell them apart
    _open: dict[Hashable, tuple[float, int]] = field(default_factory=dict)
    _open_costs: dict[Hashable, dict[str, float]] = field(default_factory=dict)
    _playing: set[Hashable] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        return len(self.scores) >= self.wanted

    def counts(self, agent: Hashable) -> bool:
        return agent in self._open

    def note(
        self,
        agent: Hashable,
        reward: float,
        ends: bool,
        costs: Mapping[str, float] | None = None,
        timed_out: bool = False,
    ) -> None:
        """The reward that comes with an episode's first request is left out, since no action of the model earned it."""
        if agent in self._open:
            score, length = self._open.pop(agent)
            earlier = self._open_costs.pop(agent, {})
            spent = {name: cost + earlier.get(name, 0.0) for name, cost in (costs or {}).items()}
            if ends or length >= self.max_decisions:
                self.costs.update({name: self.costs[name] + cost for name, cost in spent.items()})
                self.scores.append(score + reward)
                self.lengths.append(length)
                self.last_rewards.append(reward * (ends and not timed_out))
                self.cut_short += not ends
            else:
                self._open[agent], self._open_costs[agent] = (score + reward, length + 1), spent
        elif not ends and agent not in self._playing and len(self.scores) + len(self._open) < self.wanted:
            self._open[agent] = 0.0, 1
        self._ended += ends
        (self._playing.discard if ends else self._playing.add)(agent)

    def note_statistics(self, recorded: EnvironmentStats) -> None:
        for name, values in recorded.items():
            for value, method in values:
                self._add(name, _Statistic(value, 1, value, method))

    def _add(self, name: str, more: _Statistic) -> None:
        was = self._statistics[name]
        self._statistics[name] = _Statistic(was.total + more.total, was.count + more.count, more.last, more.method)

    @property
    def statistics(self) -> dict[str, float]:
        """What the game gave to its StatsRecorder: a mean, the most recent value, or a sum for each episode."""
        episodes = max(self._ended, len(self.scores), 1)
        return {
            name: {
                StatsAggregationMethod.MOST_RECENT: each.last,
                StatsAggregationMethod.SUM: each.total / episodes,
            }.get(each.method, each.total / each.count)
            for name, each in sorted(self._statistics.items())
        }

    def extend(self, later: "Tally") -> None:
        """Takes in the episodes of a later round, once both rounds are over."""
        self.scores += later.scores
        self.lengths += later.lengths
        self.last_rewards += later.last_rewards
        self.costs.update({name: self.costs[name] + cost for name, cost in later.costs.items()})
        for name, each in later._statistics.items():
            self._add(name, each)
        self._ended += later._ended
        self.cut_short, self.was_stopped = self.cut_short + later.cut_short, later.was_stopped

    @property
    def is_stuck(self) -> bool:
        """Whether only episodes that were cut short are going on, which may never end."""
        return bool(self.cut_short) and not self._open and not self.is_whole
