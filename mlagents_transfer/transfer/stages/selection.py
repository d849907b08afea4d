"""The play-off between the old models that `transfer_from` lists. Nothing is trained or saved meanwhile."""

from collections.abc import Generator, Iterator, Sequence

from mlagents_transfer.experience.chunk import Actor, Chunk, Player
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.bounds import Bounds
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.transfer.distillation.ensemble import Ensemble
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.guarding.guard import SKILLED
from mlagents_transfer.transfer.method import Decisions
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.stages.stage import Stage

UPDATES_PER_STEP = 20  # of the game, while the ensemble is fitted
MOST_VALUES = 200_000_000  # of the observations that are kept for that


class Selection(Stage):
    """Notes the best of the run's `sources`, and their ensemble if that does better."""

    name = "selection"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert run.sources is not None
        self._sources, self._work = run.sources, self._select()
        self._seated: Sequence[Player] = [Actor.SURVEY]
        self._teachers: dict[Player, Teacher] = {}
        self._plays: dict[Player, Rollout] = {}
        self._most_rows = (
            MOST_VALUES // sum(each.size for each in run.game_sensors.sensors) // len(run.sources.teachers)
        )

    def shares(self) -> Shares:
        return dict.fromkeys(self._seated, 1 / len(self._seated))

    def act(self, decisions: Decisions) -> None:
        for player, teacher in self._teachers.items():
            teacher.play(decisions, decisions.actor == player, self.run.graph, self.run.rng)

    def end_episode(self, agent: str) -> None:
        for teacher in self._teachers.values():
            teacher.end_episode(agent)

    def observe(self, chunk: Chunk) -> None:
        for player, play in self._plays.items():
            for own in chunk.played_by(player) if play.rows < self._most_rows else ():
                play.add(own)
        if self.run.evaluator.steps[Actor.TEACHER] < self._most_rows:
            self._sources.lessons += chunk.played_by(Actor.TEACHER)

    def advance(self, final: bool) -> bool:
        if final:
            self.run.say("the run has ended before it had chosen among its old models, so nothing is saved.", True)
            return False
        return next(self._work, True) is not None

    def _select(self) -> Iterator[None]:
        run, sources, blueprint = self.run, self._sources, self.run.graph.blueprint
        assert run.recording is not None
        while sources.need_survey and not run.recording.holds(budgets.SURVEY_LOOKS[-1]):
            yield
        names = dict(enumerate(sources.teachers, Actor.CANDIDATE))
        self._teachers = {player: sources.teachers[name](run.recording) for player, name in names.items()}
        self._plays = {player: Rollout(blueprint.spec, blueprint.sizes.memory_size, 1) for player in names}
        helpful = yield from self._helpful(list(names))
        sources.best, outcome = names[helpful[0]], f"It starts from {names[helpful[0]]}"
        if len(helpful) > 1:
            ensemble = Ensemble([self._teachers[each] for each in helpful], blueprint, run.game_sensors.kept)
            self._seated, plays, self._plays = helpful, [self._plays[each] for each in helpful], {}
            for update, _ in enumerate(ensemble.fit(plays, run.optimizer.algorithm.gamma, run.rng)):
                yield from [None] * (update % UPDATES_PER_STEP == 0)
            run.teacher, names[Actor.TEACHER] = ensemble, " with ".join(names[each] for each in helpful)
            while not (is_ahead := self._bounds(Actor.TEACHER).low > self._bounds(helpful[0]).high) and self._seat(
                [Actor.TEACHER]
            ):
                yield from self._play()
            if is_ahead or self._bounds(Actor.TEACHER).low > self._bounds(helpful[0]).value:
                shares = ensemble.steps_taught / ensemble.steps_taught.sum()
                taught = [f"{names[each]} in {share:.0%} of the steps" for each, share in zip(helpful, shares)]
                sources.ensemble, outcome = ensemble, f"Each teaches where it does best: {', '.join(taught)}"
        scores = "".join(
            f"\n  {name}: {self._bounds(each)}" for each, name in {**names, Actor.PROBE: "random play"}.items()
        )
        run.say(f"{outcome}. The scores in this game:{scores}" if len(names) > 1 else f"{outcome}.")

    def _helpful(self, players: list[Player]) -> Generator[None, None, list[Player]]:
        """Returns the best source first, and then the others that have a fair share of its gain over random play."""
        while len(players) > 1 and self._seat([Actor.PROBE, *players]):
            yield from self._play()
            bounds = {each: self._bounds(each) for each in players}
            best = max(players, key=lambda each: bounds[each].low)
            least = _fair_share(bounds[best].low, self._bounds(Actor.PROBE).value)
            players = [each for each in players if each == best or bounds[each].high >= least]
        best, *others = sorted(players, key=lambda each: -self._bounds(each).value)
        least = _fair_share(self._bounds(best).value, self._bounds(Actor.PROBE).value)
        return [best, *(each for each in others if self._bounds(each).value > least)]

    def _seat(self, players: Sequence[Player]) -> bool:
        """Returns whether any has yet to play. One that fails soon is soon done, and leaves the agents to others."""
        evaluator = self.run.evaluator
        play_off, least = PlayOff(evaluator, budgets.SOURCE_LOOK), budgets.TRIAL_LOOK.steps(evaluator.agents)
        waiting = [
            each
            for each in players
            if evaluator.steps[each] < least or not play_off.is_spent(each, budgets.SOURCE_PLAY)
        ]
        self._seated = waiting or self._seated
        return bool(waiting)

    def _play(self) -> Iterator[None]:
        evaluator = self.run.evaluator
        look = evaluator.steps.total() + budgets.SOURCE_LOOK.steps(evaluator.agents)
        while evaluator.steps.total() < look:
            yield

    def _bounds(self, player: Player) -> Bounds:
        return Bounds.of(
            self.run.evaluator.play(player), self.run.evaluator.play(Actor.PROBE, Actor.TEACHER, *self._teachers).reward
        )


def _fair_share(best: float, random: float) -> float:
    return SKILLED * best + (1 - SKILLED) * random
