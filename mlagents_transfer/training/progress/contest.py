"""The play-off behind a run's claims: frozen models play for a small share of its steps, each for its own record.

While the agent learns, an exported model gets a few of the agents for a bout, now and then. The run's last steps are
the final, in which nothing learns, so that the newest model has a record too.
"""

import functools
import itertools
import weakref
from collections.abc import Sequence

import numpy as np

from mlagents_transfer.experience.chunk import ENTRANT, LONGEST_CHUNK, Actor, Chunk
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.record import REWARD, Record
from mlagents_transfer.scoring.score import Score
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.decisions import Decisions

BOUTS, ALL_MEASURING = 0.025, 0.04  # as shares of a run's steps. The rest of 5% is for episodes that run over.
BOUT_AGENTS, FINAL_AGENTS = 0.25, 0.5  # the most that a frozen model gets, as shares of the agents


class Entrant:
    """A model whose play is recorded. One without a `graph` is played by someone else: the learner or a teacher."""

    def __init__(self, number: int, graph: Graph | None, costs: Sequence[str]) -> None:
        self.number, self.graph, self.record = number, graph, Record(costs)
        self.memories: dict[str, np.ndarray] = {}

    @functools.cached_property
    def _file(self) -> OnnxPolicy:
        assert self.graph is not None
        return OnnxPolicy(export_onnx(self.graph), seed=self.number)

    def play(self, decisions: Decisions, rows: np.ndarray, sensors: Sequence[int]) -> None:
        agents, shape = [decisions.agents[row] for row in rows], self._file.inputs.get("recurrent_in")
        memory = np.stack([self.memories.get(agent, np.zeros(shape)) for agent in agents]) if shape else None
        frames = [decisions.observations[index][rows] for index in sensors]
        outputs = self._file.run(frames, decisions.allowed[rows], memory)
        self.memories.update(zip(agents, outputs.get("recurrent_out", ())))
        for name, actions in {
            "continuous_actions": decisions.continuous,
            "discrete_actions": decisions.discrete,
        }.items():
            if name in outputs:
                actions[rows] = outputs[name]


class Contest:
    def __init__(self, controller: TransferController, step: int, spent: int) -> None:
        self._controller, self._first_step, self._played = controller, step, step
        self.spent = spent  # the steps that measuring has taken from this run, also before a resume
        self._earlier_finals = max(spent - BOUTS * step, 0)  # These do not put off the bouts after a resume.
        self.cast: dict[Actor, Entrant] = {}  # whose record each player's steps go to
        self._numbers = itertools.count(1)
        self._entrants = weakref.WeakValueDictionary[int, Entrant]()
        self._bout_ends_at = 0.0  # in `spent`

    def enter(self, graph: Graph | None = None) -> Entrant:
        entrant = Entrant(next(self._numbers), graph, self._controller.run.game_sensors.cost_names)
        self._entrants[entrant.number] = entrant
        return entrant

    def total(self, entrant: Entrant | None, column: str = REWARD) -> Score | None:
        return None if entrant is None else entrant.record.total(self._controller.run.evaluator.is_endless, column)

    @property
    def guest(self) -> Entrant | None:
        """The frozen model that is playing now."""
        return self.cast.get(Actor.FROZEN)

    @property
    def is_final(self) -> bool:
        return self._controller.is_resting

    def act(self, decisions: Decisions) -> None:
        """Marks each step with its entrant at once, since the cast may have changed by the time its chunk arrives."""
        self._played += len(decisions.agents)
        self.spent += len(decisions.agents) * self.is_final
        for actor, entrant in self.cast.items():
            rows = np.flatnonzero(decisions.actor == actor)
            decisions.entrant[rows] = entrant.number
            if actor == Actor.FROZEN and rows.size:
                self.spent += rows.size * (not self.is_final)
                entrant.play(decisions, rows, self._controller.run.game_sensors.kept)

    def end_episode(self, agent: str) -> None:
        if self.guest is not None:
            self.guest.memories.pop(agent, None)

    def observe(self, chunk: Chunk) -> None:
        """Must come before the run's evaluator sees the chunk."""
        marks, evaluator = chunk.steps[ENTRANT], self._controller.run.evaluator
        if not marks.any() or not (evaluator.is_endless or evaluator.has_one_player(chunk)):
            return
        edges = [0, *(np.flatnonzero(np.diff(marks)) + 1).tolist(), len(chunk)]
        for first, stop in itertools.pairwise(edges):
            if entrant := self._entrants.get(int(marks[first])):
                entrant.record.note(chunk.cut(first, stop), evaluator.agents)

    def is_full(self, entrant: Entrant) -> bool:
        return entrant.record.is_full(self._controller.run.evaluator.is_endless)

    def bout_steps(self, step: int, episode_length: float) -> float:
        """Returns how long a bout could be now, or 0 for none. Waiting makes them few, as each needs an export."""
        allowance, full = BOUTS * step + self._earlier_finals - self.spent, _full_record(episode_length)
        saved_up = min(BOUTS * (step - self._first_step) / 2, full)
        least = max(_fewest_steps(episode_length), budgets.SHORTEST_BOUT, saved_up)
        has_room = sum(self._controller.shares.values()) + BOUT_AGENTS < 1
        return min(allowance, full) if allowance >= least and has_room else 0.0

    def begin_bout(self, guest: Entrant, steps: float, episode_length: float) -> None:
        """So few agents play at once that each gets through two episodes."""
        self._bout_ends_at = self.spent + steps + episode_length
        self._seat(guest, min(BOUT_AGENTS, steps / (2 * episode_length) / self._controller.run.evaluator.agents))

    @property
    def is_bout_over(self) -> bool:
        return self.guest is not None and not self.is_final and self.spent >= self._bout_ends_at

    def dismiss(self) -> None:
        self.cast.pop(Actor.FROZEN, None)
        self._controller.frozen_share = 0.0

    def _seat(self, guest: Entrant, share: float) -> None:
        guest.memories.clear()
        self.cast[Actor.FROZEN], self._controller.frozen_share = guest, share

    def final_steps(self, last_step: int, episode_length: float) -> int:
        """Returns how long the final of a run that ends at `last_step` is, or 0 if it could show nothing."""
        enough = 2 * max(_full_record(episode_length), self._controller.run.evaluator.agents * episode_length)
        steps = min(ALL_MEASURING * last_step - self.spent, ALL_MEASURING * (last_step - self._first_step), enough)
        return int(steps) if steps >= _fewest_steps(episode_length) else 0

    def would_show_whole_episodes(self, steps: int) -> bool:
        """Agents that are all at one point of a long episode show only a part of it in a short final."""
        evaluator = self._controller.run.evaluator
        newest = evaluator.play(Actor.POLICY, since=evaluator.steps[Actor.POLICY] - steps)
        return evaluator.is_endless or newest.has_whole_episodes

    def begin_last_bout(self, guest: Entrant, steps: int, episode_length: float) -> None:
        """Stands in for such a final. A few agents each play one whole episode."""
        self._bout_ends_at = self.spent + steps
        # Turns gives one agent more than its share to a player that has had to wait.
        self._seat(guest, (steps // episode_length - 1) / self._controller.run.evaluator.agents)

    def played(self, step: int) -> int:
        """Returns the trainer's `step`, with those that have been played and are yet to arrive."""
        return min(self._played, step + LONGEST_CHUNK * self._controller.run.evaluator.agents)

    def begin_final(self, rival: Entrant | None) -> Entrant:
        """Returns the entrant of the newest weights."""
        self.dismiss()
        self._controller.cut_turns_short()
        self._controller.is_resting, self.cast = True, {Actor.POLICY: self.enter()}
        self._controller.apply_mode()
        if rival is not None:
            self._seat(rival, FINAL_AGENTS)
        return self.cast[Actor.POLICY]


def _fewest_steps(episode_length: float) -> float:
    return budgets.FEWEST_EPISODES * episode_length


def _full_record(episode_length: float) -> float:
    return min(budgets.RECORD.episodes * episode_length, budgets.RECORD.steps)
