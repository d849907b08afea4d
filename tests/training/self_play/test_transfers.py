"""A transfer under self-play is judged by play against a fixed opponent."""

import logging

import numpy as np
import pytest
from mlagents.trainers.ghost.trainer import GhostTrainer

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.world import World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.evaluator import Evaluator
from mlagents_transfer.storage.host_logs import source_elo
from mlagents_transfer.training.self_play.ghost import LeagueTrainer
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.guarding.guard import Outcome, SelfPlayGuard
from tests.builders import same
from tests.host import stage_of, tiny, train
from tests.short_stages import shorten_stages
from tests.streams import chunk

PPO = "ppo_transfer"
RIVALRY = {"self_play": {"save_steps": 200, "swap_steps": 20, "team_change": 1000, "window": 2}}


def duel(results, run_id, steps, sensors=None, trainer=PPO, game="nim", keys=(), **flags):
    config = tiny(trainer, steps, top=RIVALRY, **dict(keys))
    return train(results, run_id, config, world=World(game, sensors, is_duel=True), **flags)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return duel(tmp_path_factory.mktemp("duels"), "v1", 1000, keys={"probe_steps": 600}).folder


@pytest.fixture
def leagues(monkeypatch):
    made, make = [], LeagueTrainer.__init__
    monkeypatch.setattr(LeagueTrainer, "__init__", lambda league, *given: made.append(league) or make(league, *given))
    return made


@pytest.mark.parametrize(
    ("randoms_wins", "outcome"), [(0.1, Outcome.SKILLED), (0.5, Outcome.SKILLED), (0.95, Outcome.LOST)]
)
def test_the_guard_goes_by_how_random_play_fares_against_the_source(randoms_wins, outcome):
    guard, verdict = SelfPlayGuard(evaluator := Evaluator(), None, None), None
    for game in range(2000):
        actor, wins = [(Actor.POLICY, 0.5), (Actor.PROBE, randoms_wins)][game % 2]
        result = np.sign(wins - (game // 2 * 0.618) % 1)
        evaluator.observe(chunk(game, [0] * 9 + [result], actor=actor))
        if verdict := guard.verdict():
            break
    assert verdict.outcome == outcome and guard.has_doubts


@pytest.mark.parametrize("sensors", ["state,extra_after", "mixed,teacher/state"])
def test_the_source_is_the_opponent_until_the_verdict_and_then_one_of_them(
    source, tmp_path, leagues, monkeypatch, sensors
):
    monkeypatch.setattr(budgets, "GUARD_RANDOM", budgets.Limit(20, 10_000))
    seen = []

    def note(learner):
        if learner.run.rival is not None and learner.run is leagues[0]._run:
            seen.append((leagues[0]._examiner is not None, learner.league.opponent, leagues[0].current_elo))
        return sum(not is_judged for is_judged, *_ in seen) > 120

    keys = {"transfer_from": str(source.run), "opponent_draw": "uniform"}
    run = duel(tmp_path, "v2", 20_000, sensors, keys=keys, until=note).trainer.run
    during, after = ({who for is_judged, who, _ in seen if is_judged == wanted} for wanted in (True, False))
    assert during == {run.rival} and run.rival in after and len(after) > 2
    assert seen[0][2] == source_elo(source.newest(), "Nim") != 1200
    policy = {f"policy.{key}": each for key, each in source.newest().read("policy").items()}
    assert same({key: run.rival.tensors()[key] for key in policy}, policy)


def test_the_source_stays_an_opponent_after_a_resume(source, tmp_path, leagues):
    keys = {"transfer_from": str(source.run)}
    duel(tmp_path, "v2", 700, "state,extra_after", keys=keys)
    run = duel(tmp_path, "v2", 800, "state,extra_after", keys=keys, resume=True).trainer.run
    assert isinstance(run.rival, Teacher) and leagues[-1].pool.source.player is run.rival


def test_align_is_judged_against_random_play(source, tmp_path, leagues, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    shorten_stages(monkeypatch)
    opponents = set()

    def note(learner):
        opponents.add((stage_of(learner), learner.league.opponent is None))
        return learner.league.opponent is not None

    run = duel(tmp_path, "v2", 20_000, "mixed", keys={"transfer_from": str(source.run)}, until=note)
    assert (
        ("alignment", False) not in opponents and ("training", False) in opponents and not run.curves["Self-play/ELO"]
    )
    assert run.curves["Align/Share of Source's Gain"] and "of a sure win's gain over random play" in caplog.text


def test_teams_play_football_and_each_opponent_keeps_its_results(tmp_path, leagues):
    run = duel(tmp_path, "v1", 1500, trainer="poca_transfer", game="football", keys={"probe_steps": 0})
    assert run.curves["Self-play/ELO"] and run.curves["Losses/Baseline Loss"]
    assert len(leagues[0].pool.snapshots) == 2 and all(
        0 <= each.wins <= each.games for each in leagues[0].pool.snapshots
    )


@pytest.mark.parametrize("first_teams_reward", [1, -1])
def test_a_game_counts_for_the_opponent_that_played_it(tmp_path, leagues, monkeypatch, first_teams_reward):
    world = World("nim", is_duel=True)
    monkeypatch.setattr(Duels, "_report", _with_fixed_winner(first_teams_reward))
    config = tiny(PPO, 300, top={"self_play": {"play_against_latest_model_ratio": 0}}, probe_steps=0)
    train(tmp_path, "v1", config, world=world)
    # Which team learns first hangs on the order of a protobuf map, which differs from one process to the next.
    opponent, reward = leagues[0].opponent, first_teams_reward * (1 - 2 * leagues[0]._learning_team)
    assert opponent.games > 10 and opponent.wins == (reward < 0) * opponent.games
    assert np.sign(leagues[0].current_elo - 1200) == reward == np.sign(1200 - opponent.elo)


def test_games_against_the_newest_model_leave_the_rating_alone_as_in_stock(tmp_path, monkeypatch):
    monkeypatch.setattr(Duels, "_report", _with_fixed_winner(1))
    config = tiny(PPO, 200, top={"self_play": {"play_against_latest_model_ratio": 1}}, probe_steps=0)
    ratings = train(tmp_path, "v1", config, world=World("nim", is_duel=True)).curves["Self-play/ELO"]
    assert set(ratings) == {1200}


def _with_fixed_winner(first_teams_reward):
    report = Duels._report

    def fixed(duels, arena, team, _, timed_out):
        if timed_out is None:
            return report(duels, arena, team, 0.0, None)
        return report(duels, arena, team, first_teams_reward * (1 - 2 * team), False)

    return fixed


def test_a_stock_trainer_keeps_its_own_wrapper(tmp_path, leagues, monkeypatch):
    swaps, swap = [], GhostTrainer._swap_snapshots
    monkeypatch.setattr(GhostTrainer, "_swap_snapshots", lambda ghost: swaps.append(swap(ghost)))
    config = {"default_settings": {"trainer_type": "ppo", "max_steps": 100, **RIVALRY}}
    train(tmp_path, "v1", config, world=World("nim", is_duel=True))
    assert swaps and not leagues


@pytest.mark.parametrize("rival", [None, "Rival"])
@pytest.mark.parametrize("stop", [500, 1500])
def test_a_resumed_run_finishes_the_turn_that_it_was_in(tmp_path, leagues, rival, stop):
    def run(until, **flags):
        world, config = World("nim", is_duel=True), tiny(PPO, 10**5, top=RIVALRY, probe_steps=0)
        leagues.clear()
        train(tmp_path, "v1", config, world=world, player=Duels(world, 0, rival), until=lambda _: until(), **flags)
        return leagues[0].controller.get_learning_team

    def steps():
        return sum(each.get_step for each in leagues)

    (tmp_path / "v1" / "run_logs").mkdir(parents=True)
    learning = run(lambda: steps() > stop)
    assert run(lambda: leagues[0].controller.get_learning_team != learning, resume=True) == 1 - learning
    assert stop + 480 < steps() < stop + 600
