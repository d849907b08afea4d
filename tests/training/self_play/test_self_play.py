import numpy as np
import pytest
import torch

from mlagents_transfer.experience.chunk import Actor
from mlagents_transfer.player.duels import Duels
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.training.policy import TransferPolicy
from tests.builders import MEMORY
from tests.host import TRAINERS, tiny, train

both = pytest.mark.parametrize("trainer", TRAINERS)
RIVALRY = {"self_play": {"save_steps": 100, "swap_steps": 50, "team_change": 200, "window": 3}}


def duel(results, run_id, config, sensors=None, rival=None, **flags):
    world = World("nim", sensors)
    return train(results, run_id, config, world=world, player=Duels(world, 0, rival), **flags)


@both
@pytest.mark.parametrize("rival", [None, "Rival"])
def test_the_learning_team_alone_plays_the_live_networks(tmp_path, trainer, rival, monkeypatch):
    act, teams, frozen = TransferPolicy._act, [], {}

    def spy(policy, requests, worker):
        teams.append((policy.actor, int(requests.agent_id[0]) % 2))
        if policy.actor == Actor.GHOST:
            weights = policy.graph.policy.logits[0].weight
            assert torch.equal(frozen.setdefault(policy.graph, weights.clone()), weights)
        return act(policy, requests, worker)

    monkeypatch.setattr(TransferPolicy, "_act", spy)
    trained = duel(tmp_path, "v1", tiny(trainer, 600, MEMORY, RIVALRY, probe_steps=0), rival=rival)
    live = [team for actor, team in teams if actor == Actor.POLICY]
    assert 0.45 < len(live) / len(teams) < 0.55 and 2 <= np.count_nonzero(np.diff(live)) <= 20
    assert len(frozen) > 3 and trained.curves["Self-play/ELO"] and trained.curves["Losses/Policy Loss"]
    # The live networks' steps are those that are learnt from, but for what each change of teams cuts off.
    assert 0.75 < trained.trainer.get_step / trained.trainer.policy.decisions < 1.02


@pytest.mark.statistical
def test_a_teacher_hands_over_by_the_imitation_error(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(budgets, "STUDENT_ROUND", budgets.Budget(0, 150))
    caplog.set_level("INFO")
    duel(tmp_path, "v1", tiny("ppo_transfer", 600, top=RIVALRY, learning_rate=0.01))
    taught = duel(
        tmp_path,
        "v2",
        tiny("ppo_transfer", 8000, top={"self_play": {**RIVALRY["self_play"], "team_change": 700}}),
        "state:name=Copy:stack=2,teacher/state",
        initialize_from="v1",
        until=lambda learner: learner.controller.stage.is_worth_saving,
    )
    assert taught.trainer.controller.stage.is_worth_saving
    assert not taught.curves["Teacher/Student's Share of Score"] and "teacher's score" not in caplog.text


def test_a_time_horizon_longer_than_the_buffer(tmp_path):
    world = World("collector", agents=2, rules=Rules(max_step=100))
    top = {"self_play": {"team_change": 10_000}, "time_horizon": 1000}
    trained = train(tmp_path, "v1", tiny("sac_transfer", 700, top=top, buffer_size=32), world=world)
    assert trained.curves["Losses/Policy Loss"]


def test_under_dqn_only_the_learning_team_explores(tmp_path, monkeypatch):
    act, chances_by_actor = TransferPolicy._act, {Actor.POLICY: set(), Actor.GHOST: set()}

    def spy(policy, requests, worker):
        chances_by_actor[policy.actor].add(policy.exploration)
        return act(policy, requests, worker)

    monkeypatch.setattr(TransferPolicy, "_act", spy)
    trained = duel(tmp_path, "v1", tiny("dqn_transfer", 600, top=RIVALRY, probe_steps=0))
    at_first = trained.trainer.optimizer.algorithm.hyperparameters.exploration_initial_eps
    assert chances_by_actor[Actor.GHOST] == {0} and max(chances_by_actor[Actor.POLICY]) == at_first > 0
    assert trained.curves["Self-play/ELO"] and trained.curves["Losses/Value Loss"]
