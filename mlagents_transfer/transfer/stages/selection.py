"""The play-off between the old models that `transfer_from` lists. Nothing is trained or saved meanwhile."""

from collections.abc import Generator, Iterator, Sequence

from mlagents_transfer.experience.chunk import Actor, Chunk, Player
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.figures import figure
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Estimate
from mlagents_transfer.scoring.evaluator import Comparison, compare
from mlagents_transfer.scoring.play_off import PlayOff
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.distillation.ensemble import Ensemble
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.guarding.guard import SKILLED
from mlagents_transfer.transfer.matching.survey.matcher import MOST_CANDIDATES
from mlagents_transfer.transfer.run import Run
from mlagents_transfer.transfer.stages.stage import Stage

FIRST_SOURCE = Actor.CANDIDATE + MOST_CANDIDATES  # A trial of maps may follow, and must not count their play.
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
        names = dict(enumerate(sources.teachers, FIRST_SOURCE))
        self._teachers = {player: sources.teachers[name](run.recording) for player, name in names.items()}
        self._plays = {player: Rollout(blueprint.spec, blueprint.sizes.memory_size, 1) for player in names}
        helpful = yield from self._helpful(list(names))
        sources.best, outcome = names[helpful[0]], f"it starts from {names[helpful[0]]}"
        if len(helpful) > 1 and (shares := (yield from self._try_ensemble(helpful))):
            taught = [f"{names[each]} in {share:.0%} of the steps" for each, share in zip(helpful, shares)]
            outcome = f"each old model teaches where it does best: {', '.join(taught)}"
        names |= {Actor.TEACHER: "together"} if sources.ensemble else {}
        scores = [f"\n  {name}: {self._score(each)}" for each, name in {**names, Actor.PROBE: "random play"}.items()]
        run.say(f"{outcome}." + f" The scores in this game:{''.join(scores)}" * (len(names) > 1))

    def _score(self, player: Player) -> str:
        alone = self._compare(player)
        return figure(alone.scores[0].value) + " at the pace of episodes that had not ended" * (not alone.is_whole)

    def _helpful(self, players: list[Player]) -> Generator[None, None, list[Player]]:
        """Returns the best source first, and then the others that have a fair share of its gain over random play.

        One is dropped early only by its whole episodes, since an opening may cost what the end pays back.
        """
        evaluator, margins = self.run.evaluator, dict.fromkeys(players, Estimate(1.0))
        while len(players) > 1 and self._seat([Actor.PROBE, *players]):
            yield from self._play()
            random, *scores = self._compare(Actor.PROBE, *players).scores
            best = max(scores, key=lambda each: each.value)
            fair = Estimate(SKILLED * best.value + (1 - SKILLED) * random.value, SKILLED * best.error)
            margins = {each: score - fair for each, score in zip(players, scores)}
            players = sorted(players, key=lambda each: -margins[each].value)
            players[1:] = [
                each for each in players[1:] if margins[each].value > -margins[each].error or not self._is_known(each)
            ]
            if all(
                margins[each].value > margins[each].error and evaluator.steps[each] >= budgets.SOURCE_PLAY.steps
                for each in players
            ):
                break
        return [players[0], *(each for each in players[1:] if margins[each].value > 0)]

    def _try_ensemble(self, members: list[Player]) -> Generator[None, None, list[float]]:
        """Returns each member's share of the steps, or nothing unless together they gain much more than the first.

        The first one's own weights, with its critic, learn on far faster than a student's.
        """
        run = self.run
        ensemble = Ensemble([self._teachers[each] for each in members], run.graph.blueprint, run.game_sensors.kept)
        self._seated, plays, self._plays = members, [self._plays[each] for each in members], {}
        for update, _ in enumerate(ensemble.fit(plays, run.optimizer.algorithm.gamma, run.rng)):
            yield from [None] * (update % UPDATES_PER_STEP == 0)
        run.teacher, first = ensemble, members[0]
        least = budgets.ENSEMBLE_PLAY.steps(run.evaluator.agents)
        lead = margin = Estimate(0.0)
        # The first may have been picked for its luck, so it plays on before the ensemble is turned down.
        while self._seat([Actor.TEACHER]) or self._seat([first], budgets.BEST_SOURCE_PLAY):
            yield from self._play()
            lead = self._compare(Actor.TEACHER, first).lead
            margin = lead - Estimate(SKILLED * abs(self._compare(first, Actor.PROBE).lead.value))
            if margin.value > margin.error and run.evaluator.steps[Actor.TEACHER] >= least:
                break
        if margin.value <= 0 or lead.value <= lead.error:
            return []
        self._sources.ensemble = ensemble
        return list(ensemble.steps_taught / ensemble.steps_taught.sum())

    def _compare(self, *players: Player) -> Comparison:
        return compare(*map(self.run.evaluator.play, players))

    def _is_known(self, player: Player) -> bool:
        evaluator = self.run.evaluator
        has_played = evaluator.steps[player] >= budgets.TRIAL_LOOK.steps(evaluator.agents)
        return has_played and (evaluator.is_endless or evaluator.play(player).has_whole_episodes)

    def _seat(self, players: Sequence[Player], limit: budgets.Limit = budgets.SOURCE_PLAY) -> bool:
        """Returns whether any has yet to play. One that fails soon is soon done, and leaves the agents to others."""
        play_off = PlayOff(self.run.evaluator, budgets.SOURCE_LOOK)
        waiting = [each for each in players if not (self._is_known(each) and play_off.is_spent(each, limit))]
        self._seated = waiting or self._seated
        return bool(waiting)

    def _play(self) -> Iterator[None]:
        evaluator = self.run.evaluator
        look = evaluator.steps.total() + budgets.SOURCE_LOOK.steps(evaluator.agents)
        while evaluator.steps.total() < look:
            yield
