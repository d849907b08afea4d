"""Whole runs with shaping, and transfers in which it is the only change."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from mlagents.trainers.exception import TrainerConfigError

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.scoring import budgets
from mlagents_transfer.scoring.estimate import Answer
from mlagents_transfer.scoring.evaluator import Comparison
from mlagents_transfer.settings import PPOTransferSettings
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.onnx.export import export_onnx
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.training.checks.host_errors import reword
from mlagents_transfer.training.shipped.model import load_model
from mlagents_transfer.transfer.guarding.guard import Guard, Outcome, Verdict
from tests.builders import MEMORY, changed, same, snapshot
from tests.card import a_card
from tests.docs.pages import section
from tests.host import files_of, stage_of, tiny, train
from tests.shapers import WITH_COST, three_keys

PPO, SAC, DQN, POCA = "ppo_transfer", "sac_transfer", "dqn_transfer", "poca_transfer"


def short(seed=0, sensors=WITH_COST, game="yard"):
    return World(game, sensors, seed=seed, rules=Rules(max_step=10))


def at_once(trainer):
    return True


@pytest.mark.parametrize(("trainer", "network"), [(PPO, MEMORY), (SAC, None), (POCA, None), (DQN, None)])
def test_all_at_once_resume_exactly_and_export_the_agents_own_sensors(tmp_path, trainer, network):
    game, keys = ("fork", {"soft_q_temperature": 0.02}) if trainer == DQN else ("yard", three_keys(tmp_path))
    config = tiny(
        trainer, 900, network, probe_steps=0, **keys, **{"save_replay_buffer": True} if trainer == SAC else {}
    )
    first = train(tmp_path, "v1", config, world=short(game=game))
    saved = first.trainer.controller.parts()
    assert {f"shaping_{key}" for key in keys} <= saved.keys()
    assert [each.shape for each in load_model(first.folder.best_export).sensors] == [(2,)]
    explained = section("reference.md", "Curves")
    assert [name for name in first.curves if name.startswith("Shaping/") and f"`{name}`" not in explained] == []

    config["default_settings"]["max_steps"] *= 2
    restored = train(tmp_path, "v1", config, world=short(game=game), resume=True, until=lambda each: True)
    parts = restored.trainer.controller.parts()
    assert [name for name in saved if not same(saved[name], parts[name])] == []
    assert not restored.trainer.run.trades_score


@pytest.mark.parametrize("trainer", [PPO, SAC, DQN])
def test_no_tensor_strays_from_the_card(tmp_path, trainer):
    game, keys = ("fork", {"soft_q_temperature": 0.02}) if trainer == DQN else ("yard", three_keys(tmp_path))
    with a_card():
        train(tmp_path, "v1", tiny(trainer, 400, probe_steps=0, **keys), world=short(game=game))
        assert train(
            tmp_path, "v1", tiny(trainer, 900, probe_steps=0, **keys), world=short(game=game), resume=True
        ).curves["Losses/Value Loss"]


def test_without_its_key_a_cost_is_only_reported_and_changes_no_weight(tmp_path, caplog):
    plain, costly = (
        train(tmp_path, f"v{n}", tiny(PPO), world=short(0, each)) for n, each in enumerate(["state", WITH_COST])
    )
    assert not changed(snapshot(plain.graph), costly.graph) and not costly.trainer.optimizer.algorithm.signals
    assert "the cost 'Excess' has been" in caplog.text and "an episode, and it has no limit." in caplog.text
    assert files_of(plain.folder.path).keys() == files_of(costly.folder.path).keys()


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    results = tmp_path_factory.mktemp("sources")
    for trainer, game in [(PPO, "yard"), (DQN, "fork")]:
        train(results, trainer, tiny(trainer, 600, probe_steps=300), world=short(0, "state", game))
    return results


@pytest.mark.parametrize("key", ["action_smoothing", "cost_limit", "success_examples", "soft_q_temperature"])
def test_as_the_only_change_the_source_is_judged_first_and_a_falling_score_is_let_be(
    sources, tmp_path, monkeypatch, caplog, key
):
    trainer, game = (DQN, "fork") if key == "soft_q_temperature" else (PPO, "yard")
    value = {**three_keys(tmp_path), "soft_q_temperature": 0.02}[key]
    source = BehaviorFolder(sources / trainer / game.title()).newest().graph()
    judged = []

    def verdict(guard):
        guard.has_doubts = True
        judged.append(guard)
        return Verdict(Outcome.SKILLED) if guard.play_off.played > 700 else None

    def watch(running):
        if running.run.guard is not None:
            assert same(source.policy.state_dict(), running.run.graph.policy.state_dict())

    monkeypatch.setattr(Guard, "verdict", verdict)
    monkeypatch.setattr(Comparison, "answer", lambda *_: Answer.WORSE)
    config = tiny(trainer, 1800, transfer_from=str(sources / trainer), **{key: value})
    ended = train(tmp_path, "v2", config, world=short(1, game=game), until=watch)
    assert judged and "policy" in changed(snapshot(source), ended.graph)
    assert "no change was found in what" in caplog.text and f"shaping  {key}: it" in caplog.text
    assert "which is not held against the old model" in caplog.text
    assert ended.trainer.progress.best.snapshot.manifest.step > 1400


def test_a_guard_without_doubts_is_dismissed_when_the_policy_starts_to_learn(sources, tmp_path, monkeypatch):
    monkeypatch.setattr(Guard, "_look", lambda *_: None)
    for budget in ("GUARD_FIRST_LOOK", "GUARD_NOTICE"):
        monkeypatch.setattr(budgets, budget, budgets.Budget(0, 500))
    config = tiny(PPO, 1200, transfer_from=str(sources / PPO), action_smoothing=1)
    ended = train(tmp_path, "v2", config, world=short()).trainer
    assert stage_of(ended) == "training" and ended.run.guard is None and ended.run.reshaped_at >= 500


def test_only_a_change_of_the_keys_excuses_a_falling_score_and_the_price_carries_over(tmp_path):
    first = train(tmp_path, "v1", tiny(PPO, 900, cost_limit=0), world=short())
    (price,) = (each.price for each in first.trainer.optimizer.algorithm.signals)
    assert price > 0
    for limit, trades in [(0, False), (1, True), (None, False)]:
        world, config = short(0, f"{WITH_COST},extra_after"), tiny(PPO, cost_limit=limit)
        later = train(tmp_path, f"at{limit}", config, world=world, initialize_from="v1", until=at_once).trainer
        assert later.run.trades_score == trades
        assert [each.price for each in later.optimizer.algorithm.signals] == [price] * (limit is not None)
    resumed = train(tmp_path, "v1", tiny(PPO, 2000, cost_limit=1), world=short(), resume=True, until=at_once)
    assert resumed.trainer.run.reshaped_at >= 900


def test_a_limit_that_is_added_on_resuming_drops_a_replay_without_costs(tmp_path):
    train(tmp_path, "v1", tiny(SAC, 300, save_replay_buffer=True), world=short())
    config = tiny(SAC, 700, save_replay_buffer=True, cost_limit=1)
    ended = train(tmp_path, "v1", config, world=short(), resume=True)
    assert ended.trainer.optimizer.algorithm._steps_lost >= 300 and ended.curves["Policy/Cost Excess Value"]


def test_a_limit_that_is_not_kept_holds_off_an_early_stop_and_is_said_at_the_end(tmp_path, caplog):
    config = tiny(PPO, 3000, stop_at_score=-100, cost_limit=1)
    ended = train(tmp_path, "v1", config, world=short(0, "state,cost:above=-1"))
    assert ended.trainer.progress.why_stopped is None
    closing = caplog.text.rpartition("The model for your game is")[2]
    assert "Its cost 'Excess' is 10 an episode (95%" in closing and "so its limit of 1 is not kept." in closing
    assert "Its shaping had not settled at what you asked for" in closing


def test_a_team_under_self_play_learns_with_a_cost_limit(tmp_path):
    top = {"self_play": {"save_steps": 200, "swap_steps": 100, "team_change": 400}}
    config = tiny(POCA, 900, top=top, cost_limit=3, probe_steps=0)
    ended = train(tmp_path, "v1", config, world=World("football", "state,cost", is_duel=True))
    assert ended.curves["Policy/Cost Excess Value Estimate"] and not ended.has_failed
    assert ended.trainer.league.snapshot().policy is not ended.graph.policy


@pytest.mark.parametrize(
    ("trainer", "keys", "words"),
    [
        (DQN, {"cost_limit": 2}, "does not work under dqn_transfer.*ppo_transfer or sac_transfer or poca_transfer"),
        (DQN, {"cost_limit": 2, "action_smoothing": 1}, "(?s)action_smoothing does not.*cost_limit does not"),
        (DQN, {"success_examples": "a.demo"}, "success_examples does not work under dqn_transfer"),
        (SAC, {"soft_q_temperature": 1}, "soft_q_temperature does not work under sac_transfer.*to dqn_transfer"),
        (PPO, {"action_smoothing": 1}, r"smooths continuous actions, and the agent has only discrete branches \[4\]"),
        (PPO, {"cost_limit": 2}, "no sensor whose name starts with Cost/. Add a Cost Sensor"),
        (PPO, {"success_examples": "none.demo"}, "`success_examples: none.demo` does not exist"),
        (PPO, {"cost_limit": -1}, "`cost_limit: -1`. Write a number of 0 or more, or one for each cost"),
        (PPO, {"cost_limit": {"Hits": "few"}}, "Write a number of 0 or more, or one for each cost"),
    ],
)
def test_what_cannot_work_is_refused_by_name(tmp_path, trainer, keys, words):
    with pytest.raises(Refusal, match=words):
        train(tmp_path, "v1", tiny(trainer, **keys), "fork")
    assert not list(tmp_path.rglob("*.onnx"))


def test_format_5_resumes_and_transfers_for_good(tmp_path, monkeypatch):
    """The release that brought shaping saved this transfer, with three styles. Never make it again."""
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format_5" / "yard", tmp_path / "v2")
    monkeypatch.chdir(tmp_path / "v2")
    config = yaml.safe_load(Path("config.yaml").read_bytes())
    config["default_settings"]["max_steps"] *= 2
    with pytest.raises(TrainerConfigError, match="styles") as refused:
        train(tmp_path, "v2", config, world=short(), resume=True)
    assert "no hyperparameter 'styles'. Remove it" in reword(refused.value, {PPO: PPOTransferSettings})

    del config["default_settings"]["hyperparameters"]["styles"]
    folder, frames = BehaviorFolder(tmp_path / "v2" / "Yard"), short(0, "state").observations
    saved, (played, _) = folder.newest(), OnnxPolicy(folder.path / "Yard-880.onnx", deterministic=True)(frames, None)
    renewed = train(tmp_path, "v4", config, world=short(), until=at_once, initialize_from="v2").graph
    assert renewed.blueprint.sizes.trunk_form != saved.manifest.blueprint.sizes.trunk_form
    np.testing.assert_allclose(OnnxPolicy(export_onnx(renewed), True)(frames, None)[0], played, atol=1e-5)

    config["default_settings"]["hyperparameters"]["transfer_method"] = "surgery"
    for run_id, flags in [("v3", {"initialize_from": "v2"}), ("v2", {"resume": True})]:
        run = train(tmp_path, run_id, config, world=short(), until=at_once, **flags).trainer.run
        assert not changed(snapshot(saved.graph()), run.graph) - {"target_encoder"}
        np.testing.assert_allclose(OnnxPolicy(export_onnx(run.graph), True)(frames, None)[0], played, atol=1e-5)
        assert all(same(saved.read(name), state) for name, state in run.optimizer.shaping.state().items())
        assert run.trades_score == (run_id == "v2")
    assert train(tmp_path, "v2", config, world=short(), resume=True).trainer.get_step >= 1600
    assert load_model(shutil.copy(folder.path / "Yard-880.onnx", folder.run / "Yard-style2.onnx")).behavior == "Yard"
