"""Stop, perhaps an edit, and Play again."""

import logging

import onnx
import pytest

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.players import player_for
from mlagents_transfer.player.schedules import Staggered, StoppedAfter
from mlagents_transfer.player.world import World
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.transfer.controller import TransferController
from mlagents_transfer.transfer.distillation.teacher import Teacher
from mlagents_transfer.transfer.stages.distillation import Distillation
from tests.host import stage_of, tiny, train
from tests.sources import GRID, WIDE

PPO = "ppo_transfer"


@pytest.fixture(autouse=True)
def command(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("sys.argv", ["learn", "--run-id=v1", "--force"])


def edited(results, config, before, after, messages=60, **flags):
    first, second = (each if isinstance(each, World) else World("grid", each) for each in (before, after))
    player, later = StoppedAfter(player_for([first], 0), messages), [player_for([second], 0)]
    return train(results, "v1", config, world=first, player=player, later_players=later, **flags)


@pytest.mark.parametrize("threaded", [False, True])
def test_the_run_is_saved_before_the_game_is_back(tmp_path, threaded):
    folder, saved = BehaviorFolder(tmp_path / "v1" / "Grid"), []

    class Next:
        def answer(self, command):
            saved.extend(folder.checkpoints())
            raise KeyboardInterrupt

    player = StoppedAfter(player_for([World("grid")], 0), 200)
    train(tmp_path, "v1", tiny(PPO, 10**5, top={"threaded": threaded}), "grid", player=player, later_players=[Next()])
    assert len(saved) == 1 and saved[0] > 500


@pytest.mark.parametrize(
    ("before", "after", "keys", "words"),
    [
        ("state", "state,cost", {}, r"Cost/Excess \[1\] is new.*learn --run-id=v1 --resume"),
        ("state", "state,teacher/rays", {}, r"Teacher/Ray.* is new.*--resume"),
        ("state,cost", "state", {"cost_limit": 1}, r"Cost/Excess \[1\] is gone.*out of cost_limit.*--resume"),
        ("state", "more_state", {}, r"size4 \[4\] is gone.*size6 \[6\] is new.*--run-id=v1-2 --initialize-from=v1"),
        ("state,rays", "state", {}, "Ray.* is gone.*--initialize-from=v1"),
        ("state", "teacher/state,rays", {}, "--initialize-from=v1"),
        ("state", "state:name=Renamed", {}, "Renamed.* is new.*--initialize-from=v1"),
        ("state", World("grid", actions="added_branch"), {}, r"its actions were .*\[5\], and are .*\[5, 2\].*from=v1"),
    ],
)
def test_an_edit_ends_the_run_with_its_work_saved_and_the_command_to_run(tmp_path, before, after, keys, words):
    with pytest.raises(Refusal, match=f"(?s)came back with a changed Grid.*{words}") as end:
        edited(tmp_path, tiny(PPO, 10**5, **keys), before, after)
    step = BehaviorFolder(tmp_path / "v1" / "Grid").newest().manifest.step
    assert step > 200 and f"It is saved at step {step}." in str(end.value)


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ("state,teacher/rays", "state", {}),
        ("cost,state,teacher/rays", "state,teacher/rays", {}),
        ("cost,state,teacher/rays", "cost,state", {"cost_limit": 1}),
        ("rays,state", "state", {"teacher_sensors": "RayPerceptionSensor"}),
    ],
)
def test_it_goes_on_as_if_nothing_had_changed_where_only_a_sensor_for_training_has_gone(tmp_path, before, after, keys):
    keys = {**keys, "shared_critic": True}  # which reads no teacher sensor
    kept, lost = (
        edited(tmp_path / name, tiny(PPO, 1200, **keys), before, each) for name, each in [("a", before), ("b", after)]
    )
    assert lost.trainer.get_step > 1200 and onnx.load(lost.folder.export).graph == onnx.load(kept.folder.export).graph


def test_the_critic_gives_no_weight_to_a_sensor_that_has_gone(tmp_path, monkeypatch):
    weights, do_without = [], TransferController.do_without

    def watched(controller, gone):
        do_without(controller, gone)
        weights.append(controller.run.graph.trunk.skip.weight.clone())

    monkeypatch.setattr(TransferController, "do_without", watched)
    run = edited(tmp_path, tiny(PPO, 1200), "state,teacher/rays", "state")
    own = run.graph.blueprint.spec.sensors[0].size
    assert weights[0][:, :own].any() and not weights[0][:, own:].any() and run.trainer.get_step > 1200


def test_a_teacher_keeps_its_sensors_until_it_has_taught(tmp_path):
    config = tiny(PPO, 10**4, WIDE, transfer_from=str(GRID.path))
    with pytest.raises(Refusal, match="(?s)not finished teaching. Put its sensors back.*--resume"):
        edited(tmp_path, config, "mixed,teacher/state", "mixed", messages=40)
    assert BehaviorFolder(tmp_path / "v1" / "Grid").newest().has("teacher")


def test_an_old_model_that_has_lost_its_sensors_is_an_opponent_no_more(tmp_path, monkeypatch):
    def duel(sensors):
        return World("nim", sensors, is_duel=True)

    top = {"self_play": {"window": 2}}
    train(tmp_path, "old", tiny(PPO, 300, top=top), world=duel("state"))
    monkeypatch.setattr(Distillation, "advance", lambda stage, final: stage.run.is_checked)
    opponents = []

    def note(trainer):
        opponents.append((stage_of(trainer), isinstance(trainer.league.opponent, Teacher)))

    worlds = duel("mixed,teacher/state"), duel("mixed")
    edited(tmp_path, tiny(PPO, 1500, top=top), *worlds, messages=250, initialize_from="old", until=note)
    assert opponents[240][0] == "training" and any(is_old for _, is_old in opponents[:250])
    assert len(opponents) > 350 and not any(is_old for _, is_old in opponents[260:])


@pytest.mark.parametrize("trainer", ["poca_transfer", "ppo"])
@pytest.mark.parametrize("messages", [1, 2, 23])
def test_a_restarted_game_may_give_its_ids_to_other_agents(tmp_path, trainer, messages):
    """The second game's teams are of another size, and few of its agents decide in any one message."""
    first, second = (World("escape", agents=12, team_size=size) for size in (3, 2))
    stock = {"default_settings": {"trainer_type": "ppo", "max_steps": 400}}
    config = stock if trainer == "ppo" else tiny(trainer, 400, probe_steps=0)
    player, later = StoppedAfter(player_for([first], 0), messages), Staggered(player_for([second], 0), 5)
    groups = set()

    def note(each):
        squads = each.policy.squads._by_group.values() if trainer != "ppo" and later._sent.ByteSize() else ()
        groups.update((squad.group[1], int(agent.rpartition("-")[2])) for squad in squads for agent in squad.founders)

    run = train(tmp_path, "v1", config, world=first, player=player, later_players=[later], until=note)
    assert run.trainer.get_step > 400 and all(group == 1 + agent // 2 for group, agent in groups if agent < 12)
    assert groups or trainer == "ppo"
