"""Simulated play: rewards alone, of players whose skill is known."""

from dataclasses import dataclass, replace

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.scoring.turns import Turns
from mlagents_transfer.transfer.guarding.source_scores import Baseline, SourceScores

GOOD, USELESS = 0.8, 0.05  # skills
ENDLESS_SCALE = 500  # decisions that earn as much as an episode does


@dataclass(frozen=True)
class Game:
    """A player earns its skill in an episode, less the effort, which is a tenth of that and is paid at each step."""

    agents: int
    length: int | None
    rewards: str  # dense, sparse or end
    may_fail: bool = False  # then episodes differ in length

    @staticmethod
    def drawn(rng):
        agents, length = (round(np.exp(rng.uniform(*np.log(span)))) for span in [(1, 256), (10, 5000)])
        rewards = rng.choice(["dense", "sparse", "end"])
        is_endless = rewards != "end" and rng.random() < 0.2
        return Game(agents, None if is_endless else length, rewards, not is_endless and rng.random() < 0.5)

    def record(self, factor=1.0):
        scale = self.length or ENDLESS_SCALE
        marks = [
            Baseline(0.9 * USELESS * each * factor, 0.9 * (GOOD - USELESS) * each * factor)
            for each in (1, 1000 / scale)
        ]
        return SourceScores(*marks, prize=0.0, had_skill=True)


CORNERS = [
    Game(64, 500, "end"),
    Game(12, 500, "end"),
    Game(256, 5000, "end"),
    Game(1, 5000, "end"),
    Game(256, 10, "sparse", may_fail=True),
    Game(1, 10, "dense"),
    Game(64, None, "dense"),
    Game(1, None, "sparse"),
]


class Stream:
    """All agents start together, as in Unity, and hand in their steps a chunk at a time."""

    def __init__(self, game, skills, seed):
        self.game, self.skills, self.rng = game, skills, np.random.default_rng(seed)
        self.names = [str(agent) for agent in range(game.agents)]
        self.decisions = self._count = 0
        self._episodes = {}

    def chunks(self, actors):
        chunk_length = max(16, (self.game.length or 2000) // 8)
        self.decisions += min(chunk_length, self.game.length or chunk_length)
        return [self._chunk(name, actor, chunk_length) for name, actor in zip(self.names, actors)]

    def _chunk(self, name, actor, steps):
        game, rng = self.game, self.rng
        if name not in self._episodes:
            self._count += 1
            length = game.length and (rng.integers(game.length // 2, game.length + 1) if game.may_fail else game.length)
            self._episodes[name] = self._count, 0, length, rng.uniform(0.5, 1.5)
        number, start, length, luck = self._episodes.pop(name)
        steps, skill, scale = (
            min(steps, length - start) if length else steps,
            self.skills[actor],
            length or ENDLESS_SCALE,
        )
        ended = start + steps == length
        last = (np.arange(steps) == steps - 1) & ended
        if game.rewards == "dense":
            reward = (luck * skill + rng.normal(size=steps)) / scale
        elif game.rewards == "sparse":
            reward = (rng.random(steps) < 2 * skill / scale) / 2
        else:
            reward = last * (rng.random() < skill)
        if not ended:
            self._episodes[name] = number, start + steps, length, luck
        columns = {
            "reward": reward - 0.1 * skill / scale,
            "terminal": last & game.may_fail,
            "actor": np.full(steps, actor),
        }
        return Chunk(name, number, start, [], columns, ended)


def played(game, skill, seed, evaluator, shares):
    """Yields the steps of each round of chunks. The policy has this skill, and `shares` gives those of its rivals."""
    skills = {Actor.POLICY: skill, Actor.TEACHER: GOOD, Actor.PROBE: USELESS}
    stream, turns = Stream(game, skills, seed), Turns()
    evaluator.note_agents(game.agents)
    while True:
        chunks = stream.chunks(turns.choose(stream.names, shares(), evaluator.is_endless))
        for _ in range(len(chunks[0]) - 1):
            turns.choose(stream.names, shares(), evaluator.is_endless)
        for each in chunks:
            evaluator.observe(each)
            if each.ended:
                turns.end(each.agent)
        yield sum(map(len, chunks))


def chunk(episode, rewards, start=0, ended=True, actor=Actor.POLICY):
    last = (np.arange(len(rewards)) == len(rewards) - 1) & ended
    columns = {"reward": np.array(rewards, float), "terminal": last, "actor": np.full(len(rewards), actor)}
    return Chunk(str(episode), episode, start, [], columns, ended)


def long_play(length, decisions, agents=4, piece=250, **per_step):
    """Each step has the same amounts. Episodes last `length` decisions, or for ever."""
    for elapsed in range(0, decisions, piece):
        number, start = divmod(elapsed, length or decisions)
        for agent in range(agents):
            each = chunk(number * agents + agent, [-0.01] * piece, start, ended=start + piece == length)
            each.steps.update({name: np.full(piece, amount) for name, amount in per_step.items()})
            yield replace(each, agent=str(agent))
