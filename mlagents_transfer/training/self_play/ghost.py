"""Subclasses ML-Agents' self-play wrapper, which goes on taking turns and working out the ELO, to choose opponents."""

from typing import Any

import numpy as np
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.ghost.trainer import GhostTrainer
from mlagents.trainers.policy import Policy
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.trainer import Trainer, trainer_factory
from mlagents.trainers.training_status import GlobalTrainingStatus
from mlagents.trainers.trajectory import Trajectory

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.training.host.trajectories import last_actor
from mlagents_transfer.training.self_play.opponents import Opponent, Pool
from mlagents_transfer.training.trainer import TransferTrainer
from mlagents_transfer.transfer.run import Run

TURN = "turn"  # in a behaviour's training status: which team learns, and at which step its turn began


class LeagueTrainer(GhostTrainer):
    trainer: TransferTrainer

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rng = np.random.default_rng([self.trainer.seed, 7])
        is_prioritized = self.trainer_settings.hyperparameters.opponent_draw == "prioritized"
        self.pool = Pool(self.window, is_prioritized, self._rng)
        self.opponent = self._random_play = Opponent(None, self.current_elo)
        self._run: Run | None = None
        self._examiner: Opponent | None = None
        self._newest: Opponent | None = None  # As in ML-Agents, it shares the learner's rating.
        # ML-Agents forgets whose turn it was, and on a resume takes that turn to have begun at step 0.
        self._stopped_turn = GlobalTrainingStatus.saved_state[self.brain_name].get(TURN, {})

    @property
    def parameters(self) -> TrainerSettings:
        return self.trainer.parameters

    def add_policy(self, parsed_behavior_id: BehaviorIdentifiers, policy: Policy) -> None:
        super().add_policy(parsed_behavior_id, policy)
        if len(self.policies) == 1:
            self.last_team_change = min(self._stopped_turn.get("began", self.get_step), self.get_step)
        if parsed_behavior_id.team_id == self._stopped_turn.get("team"):
            self._give_turn(parsed_behavior_id.team_id)
        self._follow_run()

    def _give_turn(self, team: int) -> None:
        controller = self.controller
        while controller.get_learning_team != team:
            controller._queue.append(controller.get_learning_team)
            controller._learning_team = controller._queue.popleft()
        for each in controller._ghost_trainers.values():
            each._learning_team = team
            if isinstance(each, LeagueTrainer):
                each._follow_run()

    def advance(self) -> None:
        super().advance()
        turn = {"team": self._learning_team, "began": self.last_team_change}
        GlobalTrainingStatus.saved_state[self.brain_name][TURN] = turn
        self._follow_run()

    def _follow_run(self) -> None:
        if (league := self.trainer.league) is None:  # The behaviour was refused.
            return
        league.learning_team, run = self._learning_team, self.trainer.run
        is_new, self._run = run is not self._run, run
        if is_new:
            source = run.source or {}
            elo = self.initial_elo if "dropped_at" in source else source.get("elo") or self.initial_elo
            if not self.trainer.load:
                self.policy_elos[-1] = elo
            self.pool.source = None if run.rival is None else Opponent(run.rival, elo)
            self.pool.fixed = league.fixed.values()
            self.pool.snapshots.clear()
            self._save_snapshot()
        has_lost_source = run.rival is None and self.pool.source is not None
        if has_lost_source:
            self.pool.source = None
        # A transfer is judged by its score, which means something only against an opponent that stays the same.
        is_judged = run.guard is not None or self.trainer.controller.stage.is_on_trial
        earlier, self._examiner = self._examiner, (self.pool.source or self._random_play) if is_judged else None
        if is_new or has_lost_source or self._examiner is not earlier:
            self._swap_snapshots()

    def _save_snapshot(self) -> None:
        if (league := self.trainer.league) is not None:
            self.pool.snapshots.append(Opponent(league.snapshot(), self.current_elo))

    def _swap_snapshots(self) -> None:
        if (league := self.trainer.league) is None:
            return
        if self._examiner is not None:
            self.opponent = self._examiner
        elif self._rng.random() < self.play_against_latest_model_ratio:
            self.opponent = self._newest = Opponent(league.snapshot(), self.current_elo)
        else:
            self.opponent = self.pool.draw()
        league.opponent = self.opponent.player

    def get_opponent_elo(self) -> float:
        return self.current_elo if self.opponent is self._newest else self.opponent.elo

    def change_opponent_elo(self, change: float) -> None:
        self.opponent.elo -= change
        if self.opponent is self._newest:
            self.change_current_elo(-change)

    def _process_trajectory(self, trajectory: Trajectory) -> None:
        """Random play and a teacher's say nothing of the learner, so their games count for nothing."""
        if not (trajectory.done_reached and trajectory.all_group_dones_reached):
            return
        others = [each for team, each in self.controller._ghost_trainers.items() if team != self._learning_team]
        opponents = {each.opponent for each in others if isinstance(each, LeagueTrainer)}
        if self.trainer.league is None or last_actor(trajectory) != Actor.POLICY:
            return
        if all(each.player is not None for each in opponents):
            super()._process_trajectory(trajectory)
        last = trajectory.steps[-1]
        for each in opponents:
            each.note_game(0.5 if last.interrupted else (1 - np.sign(last.reward + last.group_reward)) / 2)


def wrap_ours_in_leagues() -> None:
    """Rebinds the name by which ML-Agents makes its wrapper, since it has no hook for that."""

    def wrapped(trainer: Trainer, *arguments: Any) -> GhostTrainer:
        return (LeagueTrainer if isinstance(trainer, TransferTrainer) else GhostTrainer)(trainer, *arguments)

    vars(trainer_factory)["GhostTrainer"] = wrapped
