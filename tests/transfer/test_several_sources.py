"""`transfer_from` with a list."""

import logging

import numpy as np
import pytest

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.games.riddles import Riddle
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from mlagents_transfer.transfer.distillation.ensemble import Ensemble
from tests.builders import MEMORY, same
from tests.card import a_card
from tests.host import reopened, stage_of, tiny, train

PPO, DQN = "ppo_transfer", "dqn_transfer"


class Doors(Riddle):
    """Each level has its own right door, and a sign shows the level."""

    behavior, actions, levels = "Doors", Actions(branches=(8,)), (0, 1)
    places = max_decisions = 4

    def __init__(self, agents, rng):
        super().__init__(agents, rng)
        self.level = np.zeros(agents, int)

    def reset(self, who):
        self.place[who], self.level[who] = 0, self.rng.choice(self.levels, len(who))

    def step(self, who, continuous, discrete):
        self.place[who] += 1
        return (discrete[:, 0] == self.level[who]).astype(float), self.place[who] == self.places

    def state(self, who):
        return np.column_stack([self.level[who], self.extra(who)])


def doors(*levels, sensors="state", agents=None, behavior="Doors"):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(GAMES, "doors", type("Doors", (Doors,), {"levels": levels, "behavior": behavior}))
        return World("doors", sensors, agents)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each run has mastered one level. They differ in their trainers, their sensors and their behaviours' names."""
    results = tmp_path_factory.mktemp("results")
    worlds = doors(0), doors(1, sensors="state,extra_after", behavior="Gates"), doors(2)
    for level, world in enumerate(worlds):
        config = tiny(PPO, 1500, learning_rate=0.02, num_epoch=3) if level else tiny(DQN, 800, steps_per_update=4)
        train(results, f"level{level}", config, world=world)
    train(results, "ball", tiny(PPO, 200))
    return results


@pytest.fixture(autouse=True)
def says_everything(caplog):
    caplog.set_level(logging.INFO)


def is_at(stage):
    return lambda running: stage_of(running) == stage


@pytest.mark.statistical
def test_the_one_source_that_helps_is_transferred_as_if_it_were_alone(results, caplog):
    config = tiny(DQN, 9000, transfer_from=["level2/Doors.onnx", "ball", "level0", "level1"])
    run = train(results, "one", config, world=doors(0), until=is_at("training")).trainer.run
    assert run.plan.method == "surgery" and "level0" in run.source["path"] and run.steps < 2000
    assert "it starts from level0" in caplog.text and "ball cannot play Doors's game, and is left out" in caplog.text


@pytest.mark.statistical
def test_the_winner_still_gets_its_own_search_for_a_map(results, caplog):
    world = doors(0, sensors="state:keep=1+0+1")
    world.sends_layout = False
    config = tiny(DQN, 9000, transfer_from=["level2", "level0"])
    run = train(results, "searched", config, world=world, until=is_at("training")).trainer.run
    assert "level0" in run.source["path"] and "only the game can tell" in caplog.text


@pytest.mark.statistical
def test_sources_that_each_master_half_teach_the_whole(results, caplog, tmp_path):
    (alone := tmp_path / "Doors.onnx").write_bytes((results / "level0" / "Doors.onnx").read_bytes())
    config = tiny(PPO, 9000, transfer_from=[str(alone), "level1", "level2"])
    trained = train(results, "both", config, world=doors(0, 1), until=is_at("training"))
    assert play_episodes(doors(0, 1, agents=50), OnnxPolicy(trained.folder.export)).mean() > 3.4  # Either has 2 of 4.
    taught = caplog.text.partition("each old model teaches where it does best")[2].partition("\n")[0]
    assert "level1" in taught and "level2" not in taught

    teacher, again = trained.trainer.run.teacher, reopened(trained, config).run.teacher
    assert isinstance(again, Ensemble) and same(teacher.tensors(), again.tensors())
    asked = list("abcdefgh"), doors(0, 1).observations, np.ones((8, 8), bool)
    assert np.array_equal(teacher.label(*asked), again.label(*asked))


@pytest.mark.statistical
@pytest.mark.parametrize(("trainer", "network"), [(DQN, {}), ("sac_transfer", {}), ("poca_transfer", MEMORY)])
def test_an_ensemble_teaches_any_trainer_and_a_survey_matches_its_members(results, trainer, network):
    world = doors(0, 1, sensors="state:keep=1+0+1,extra_after")
    world.sends_layout = False
    config = tiny(trainer, 9000, network, transfer_from=["level0", "level1"])
    with a_card():
        trained = train(results, trainer, config, world=world, until=is_at("training"))
    assert (
        play_episodes(
            doors(0, 1, sensors="state:keep=1+0+1,extra_after", agents=50), OnnxPolicy(trained.folder.export)
        ).mean()
        > 3
    )


@pytest.mark.statistical
def test_a_run_that_stops_while_the_ensemble_teaches_goes_on_without_its_sources(results):
    config = tiny(PPO, 9000, transfer_from=["level0", "level1"])
    train(results, "stopped", config, world=doors(0, 1), until=is_at("distillation"))
    config["default_settings"]["hyperparameters"]["transfer_from"] = ["gone", "gone too"]
    trained = train(results, "stopped", config, world=doors(0, 1), until=is_at("training"), resume=True)
    assert play_episodes(doors(0, 1, agents=50), OnnxPolicy(trained.folder.export)).mean() > 3.4


@pytest.mark.statistical
def test_sources_that_know_the_same_form_no_ensemble(results):
    config = tiny(DQN, 9000, transfer_from=["level0", "level0/Doors"])
    assert train(results, "twins", config, world=doors(0), until=is_at("training")).trainer.run.plan.method == "surgery"


def test_a_run_that_stops_during_the_play_off_saves_nothing_and_says_so(results, caplog):
    config = tiny(PPO, 9000, transfer_from=["level0", "level1"])
    trained = train(results, "early", config, world=doors(0, 1), until=lambda running: running.policy.decisions > 100)
    assert trained.folder.newest() is None and "before it had chosen among its old models" in caplog.text


@pytest.mark.parametrize(
    ("listed", "more", "message"),
    [
        (["level0", "levl1"], {}, "Did you mean 'level1'"),
        (["ball", "ball/3DBall.onnx"], {}, "ball cannot play"),
        (["level0", "level1"], {"top": {"self_play": {}}}, "only their scores can choose"),
        (["level0", "level1"], {"keep_as_shipped": True}, "plays one model"),
        ([str(each) for each in range(33)], {}, "at most 32"),
    ],
)
def test_what_cannot_work_is_refused(results, listed, more, message):
    with pytest.raises(Refusal, match=message):
        train(results, "refused", tiny(PPO, transfer_from=listed, **more), world=doors(0))


def test_a_run_that_lists_itself_loses_nothing(results):
    before = (results / "level2" / "Doors.onnx").read_bytes()
    with pytest.raises(Refusal, match="its own source"):
        train(results, "level2", tiny(PPO, transfer_from=["level0", "level2"]), world=doors(0), force=True)
    assert (results / "level2" / "Doors.onnx").read_bytes() == before


@pytest.mark.parametrize(
    ("typed", "read"), [([], None), (["a"], "a"), (["a", " a", None], "a"), (["a", 2], ["a", "2"])]
)
def test_a_list_of_one_is_that_one(typed, read):
    assert converters.path_or_paths(typed) == read
