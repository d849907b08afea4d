"""Records the rewards of each player (the policy, a teacher, random play), and compares them on a common basis."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlagents_transfer.experience.chunk import Actor, Chunk, Player
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer, Estimate
from mlagents_transfer.scoring.play import RATE_HORIZON, Play
from mlagents_transfer.scoring.score import Basis, Score, score_of_newest

FEWEST_KEPT = 50_000  # steps of each player


@dataclass(frozen=True)
class Comparison:
    basis: Basis
    scores: list[Estimate]  # one for each play
    is_tie: bool  # every step of every play had the same reward
    prize: float  # the largest reward, by its distance from the usual one

    @property
    def is_whole(self) -> bool:
        """False while only partial episodes are compared, which may miss a reward that comes at the end."""
        return self.basis != Basis.STRETCH

    @property
    def lead(self) -> Estimate:
        return self.scores[0] - self.scores[1]

    @property
    def share_of_prize(self) -> Estimate:
        """Returns the lead in units of the largest reward, which under self-play is what a win pays."""
        return self.lead / self.prize

    def answer(self, share: float = 1.0) -> Answer:
        """Tests the first score against `share` of the second. For a negative score too, a share below 1 is lower."""
        return self.lead.against((share - 1) * abs(self.scores[1].value))


def compare(*plays: Play, prize: float = 0.0) -> Comparison:
    """Scores all plays on one basis. `prize` is the size of a known reward, which widens the errors if it is rare."""
    prize = max(prize, *(play.prize for play in plays))
    rewards = np.concatenate([play.reward for play in plays])
    is_tie = bool((rewards == rewards[:1]).all())
    if all(play.has_whole_episodes for play in plays):
        return Comparison(Basis.EPISODES, [play.by_episodes(prize) for play in plays], is_tie, prize)
    if any(play.is_endless for play in plays):
        return Comparison(Basis.RATE, [play.by_rate(prize) for play in plays], is_tie, prize)
    # Compare on the episode steps that all partial plays cover, unless few are shared, as when players share one agent.
    ages = [np.flatnonzero(np.bincount(play.age)) for play in plays if not play.has_whole_episodes]
    is_common = np.bincount(np.concatenate(ages), minlength=budgets.LONGEST_EPISODE) == len(ages)
    if 2 * is_common.sum() >= min(map(len, ages)):
        plays = tuple(play.where(is_common[play.age]) for play in plays)
    return Comparison(Basis.STRETCH, [play.by_rate(prize) for play in plays], is_tie, prize)


class _Stretch(NamedTuple):
    serial: int  # how many steps its player had made before it
    episode: int
    start: int
    rewards: np.ndarray
    terminal: bool
    ended: bool
    players: frozenset[Player]  # everyone who has played in its episode so far


class Evaluator:
    def __init__(self) -> None:
        self.agents = 1  # the most that have played at one time
        self.longest = 0  # the most decisions that an episode has had
        self.steps: Counter[Player] = Counter()
        self._stretches: dict[Player, deque[_Stretch]] = defaultdict(deque)
        self._players: dict[str, frozenset[Player]] = {}  # by agent: who has played in its current episode

    @property
    def is_endless(self) -> bool:
        return self.longest > budgets.LONGEST_EPISODE

    def assume_endless(self) -> None:
        self.longest = max(self.longest, budgets.LONGEST_EPISODE + 1)

    def take_random_play(self, earlier: "Evaluator") -> None:
        """Goes on from another policy's evaluator, of which only the random play still holds."""
        self.agents, self.longest = earlier.agents, earlier.longest
        self._players = dict.fromkeys(earlier._players, frozenset({Actor.PROBE}))
        self.steps[Actor.PROBE] = earlier.steps[Actor.PROBE]
        self._stretches[Actor.PROBE] = earlier._stretches[Actor.PROBE]

    def note_agents(self, count: int) -> None:
        self.agents = max(self.agents, count)

    def observe(self, chunk: Chunk) -> None:
        earlier = self._players.pop(chunk.agent, frozenset())
        players = earlier if chunk.start else frozenset()
        self.longest = max(self.longest, chunk.start + len(chunk))
        for actor in map(int, dict.fromkeys(chunk.steps["actor"].tolist())):
            player = Actor.PROBE if actor == Actor.SURVEY else actor  # both play at random
            players |= {player}
            for own in chunk.played_by(actor):
                rewards, terminal = own.steps["reward"], bool(own.steps["terminal"][-1])
                self._add(player, own.episode, own.start, rewards, terminal, own.ended, players)
        if not chunk.ended:
            self._players[chunk.agent] = players

    def recall(self, actor: Player, play: Play) -> None:
        """Adds play that was saved in a checkpoint."""
        for episode in np.unique(play.episode):
            own = play.where(play.episode == episode)
            ended = bool(own.ended[-1])
            self._add(actor, -1 - int(episode), 0, own.reward, ended, ended, frozenset({actor}))

    def _add(
        self,
        actor: Player,
        episode: int,
        start: int,
        rewards: np.ndarray,
        terminal: bool,
        ended: bool,
        players: frozenset[Player],
    ) -> None:
        stretches = self._stretches[actor]
        stretches.append(_Stretch(self.steps[actor], episode, start, rewards, terminal, ended, players))
        self.steps[actor] += len(rewards)
        kept = 2 * max(self.agents, budgets.REPORTED_EPISODES) * min(self.longest, budgets.LONGEST_EPISODE)
        while self.steps[actor] - stretches[0].serial > max(kept, FEWEST_KEPT):
            stretches.popleft()

    def has_one_player(self, chunk: Chunk) -> bool:
        """Whether one actor alone has played in the chunk's episode. It is asked before the chunk is observed."""
        earlier = self._players.get(chunk.agent, frozenset()) if chunk.start else frozenset()
        return len(earlier.union(chunk.steps["actor"].tolist())) == 1

    def has_own_episode(self, actor: Player) -> bool:
        """Whether the actor's newest steps are of an episode in which no other has played."""
        return bool(self._stretches[actor]) and self._stretches[actor][-1].players == {actor}

    def play(self, *actors: Player, since: int = 0) -> Play:
        """Returns the actors' steps, the newest stretch first. `since` is an earlier value of `steps[actor]`."""
        found = []
        for actor in actors:
            for stretch in reversed(self._stretches[actor]):
                if stretch.serial < since:
                    break
                found.append(stretch)
        lengths = np.array([len(each.rewards) for each in found], int)
        firsts, lasts = np.cumsum(lengths) - lengths, np.cumsum(lengths) - 1
        terminal, ended = np.zeros((2, lengths.sum()), bool)
        terminal[lasts], ended[lasts] = [each.terminal for each in found], [each.ended for each in found]
        return Play(
            np.repeat(np.array([each.episode for each in found], int), lengths),
            np.repeat(np.array([each.start for each in found], int) - firsts, lengths) + np.arange(lengths.sum()),
            np.concatenate([np.zeros(0), *(each.rewards for each in found)]),
            terminal,
            ended,
            np.repeat(np.array([each.players.issubset(actors) for each in found], bool), lengths),
        )

    def current(self, actor: Player, since: int | None = None, oldest: int = 0) -> Score | None:
        """Scores the actor's steps from `since` on, or else its newest. No step before `oldest` is used."""
        episodes = int(np.clip(self.agents, budgets.FEWEST_EPISODES, budgets.REPORTED_EPISODES))
        if since is None:
            window = episodes * RATE_HORIZON if self.is_endless else budgets.SCORE_ROUND.steps(self.agents)
            since = self.steps[actor] - window
        since, reach = max(since, oldest), 2 * max(self.agents, episodes) * self.longest * (not self.is_endless)
        play = self.play(actor, since=max(since - reach, oldest))
        return score_of_newest(play, self.steps[actor] - since, episodes, self.is_endless)
