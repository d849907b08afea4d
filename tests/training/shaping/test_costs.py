import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer import converters
from mlagents_transfer.errors import Refusal
from mlagents_transfer.experience.outliers import unknown_column
from mlagents_transfer.networks.critics.twin_q import OUTER_ATOMS
from mlagents_transfer.player import sensors
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.spec import Sensor
from mlagents_transfer.storage.onnx.source import OnnxSource
from mlagents_transfer.training import setting_up
from mlagents_transfer.training.shaping.cost_limit import limits_of
from mlagents_transfer.transfer.matching.teacher_sensors import split_sensors
from tests.builders import batch_for, chunk_for
from tests.host import tiny, train
from tests.shapers import shaped
from tests.streams import long_play

HITS, FIRE = "Cost/Wall hits", "Cost/Friendly fire"


def limited(trainer="ppo_transfer", limit=2):
    return shaped(trainer, [Sensor(HITS, (1,)), Sensor(FIRE, (1,))], cost_limit={"Wall hits": limit})


def play(optimizer, hits, episodes=100, reward=1.0):
    spec, rng = optimizer.graph.blueprint.spec, np.random.default_rng(hits)
    for _ in range(episodes):
        columns = {HITS: 1.0 * (np.arange(10) < hits), FIRE: np.ones(10), "reward": np.full(10, reward)}
        optimizer.shaping.observe(chunk_for(spec, 10, episode=rng.integers(10**4), ended=True, **columns))


@given(st.lists(st.sampled_from(["Own", "Teacher/Old", HITS, FIRE]), max_size=6), st.integers(0, 6))
def test_costs_are_set_apart_wherever_they_stand(names, place):
    names.insert(place, "Own")
    sent = split_sensors([Sensor(name, (1,)) for name in names], None)
    assert sent.places(sent.kept) == [place for place, name in enumerate(names) if name == "Own"]
    assert [names[place] for place in sent.places(sent.for_teacher)] == ["Teacher/Old"] * names.count("Teacher/Old")
    assert list(sent.costs) == [each for each in enumerate(names) if each[1] in (HITS, FIRE)]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("3", {HITS: 3, FIRE: 3}),
        (0, {HITS: 0, FIRE: 0}),
        ({" Wall hits ": "1e1", "Friendly fire": None}, {HITS: 10}),
        ({FIRE: 0}, {FIRE: 0}),
    ],
)
def test_a_limit_is_read_as_people_type_it(typed, meant):
    assert limits_of(converters.limits(converters.limits(typed)), [HITS, FIRE]) == meant


def test_a_misspelt_cost_is_refused():
    with pytest.raises(Refusal, match="names 'wall hit'.*Did you mean 'Wall hits'.*called: Wall hits, Friendly fire"):
        limits_of({"wall hit": 1}, [HITS, FIRE])


def test_the_price_rises_while_the_limit_is_broken_and_falls_to_0_once_there_is_room():
    optimizer, shaper = limited()
    (critic,) = shaper.signals
    play(optimizer, 5)
    early = critic.price
    play(optimizer, 5)
    assert critic.price > early > 0 and not shaper.is_met
    assert shaper.findings == [
        "In training, the cost 'Wall hits' has been 5 an episode, which is over its limit of 2.",
        "In training, the cost 'Friendly fire' has been 10 an episode, and it has no limit.",
    ]
    play(optimizer, 0, 200)
    assert critic.price == 0 and shaper.is_met and shaper.findings[0].endswith("within its limit of 2.")


def test_the_price_is_in_the_rewards_units_and_rests_while_the_policy_does():
    (small, _), (large, _), (resting, _) = (limited() for _ in range(3))
    resting.shaping.is_active = False
    for optimizer, reward in [(small, 1), (large, -1000), (resting, 1)]:
        play(optimizer, 5, reward=reward)
    prices = [each.algorithm.signals[0].price for each in (small, large, resting)]
    assert prices[0] and prices[1:] == [pytest.approx(1000 * prices[0]), 0]


@pytest.mark.parametrize(("hits", "earned"), [(0, 1.7), (2, -0.3), (5, -3.3)])
def test_an_episode_is_charged_only_for_what_is_beyond_the_aim_so_failing_at_once_saves_nothing(hits, earned):
    optimizer, shaper = limited()
    play(optimizer, 5)
    batch = batch_for(optimizer.graph).with_extras({HITS: 1.0 * (torch.arange(10) < hits)})
    assert shaper.signals[0].rewards(batch).sum() == pytest.approx(earned, abs=1e-5)


def test_ppo_turns_from_the_costly_step_as_far_as_the_price_says():
    optimizer, shaper = limited()
    (critic,), spec = shaper.signals, optimizer.graph.blueprint.spec
    frames = [np.zeros((2, 5), np.float32)]
    for episode, (reward, cost) in enumerate([(1, 0), (3, 4)]):
        columns = {HITS: [cost], "reward": [reward], "terminal": [True], "log_prob": np.full((1, 4), -99)}
        optimizer.algorithm.add(chunk_for(spec, 1, episode=episode, ended=True, frames=frames, **columns))
    critic.largest = 4.0
    for critic.price, preferred in [(0.49, 2), (0.51, 0)]:
        assert optimizer.algorithm.targets(optimizer.algorithm.rollout.positions())["advantage"][
            preferred
        ] == pytest.approx(1)


def test_sacs_policy_heeds_the_safety_critic_only_at_a_price():
    optimizer, shaper = limited("sac_transfer")
    (critic,), graph = shaper.signals, optimizer.graph
    batch = batch_for(graph).with_extras({HITS: torch.ones(6)})
    (z, value_z), critic.largest, pulls = graph.latents(batch.observations), 1.0, []
    for critic.price, change in [(0, 0), (0, 50), (2, 0)]:
        critic.critic.head_bias.data[:, OUTER_ATOMS] += change  # The first option becomes costly.
        torch.manual_seed(0)
        loss, _ = optimizer.algorithm.algorithm_loss(optimizer.algorithm.completed(batch), z, value_z, value_z)
        pulls.append(torch.autograd.grad(loss, graph.policy.logits[0].bias)[0][0])
    assert pulls[0] == pulls[1] < pulls[2] - 0.5


def test_a_step_gets_the_cost_that_the_next_frame_reports(tmp_path):
    config = tiny("sac_transfer", 300, cost_limit=1)
    replay = train(tmp_path, "v1", config, "3dball", "cost:value=2:above=0.7,state").trainer.optimizer.algorithm.replay
    steps = np.flatnonzero(replay.data["next"] >= 0)
    wanted = np.abs(replay.data["obs_0"][replay.data["next"][steps], 2]) > 0.7
    assert 0 < wanted.mean() < 1 and (replay.data["Cost/Excess"][steps] == wanted).all()


def with_costs(monkeypatch, read):
    monkeypatch.setitem(sensors.SENSOR_SETS, "cost", sensors.SensorSet(HITS, read))
    return World("yard", "state,cost", rules=Rules(max_step=10))


def test_a_negative_cost_gets_one_message_and_counts_as_0(tmp_path, monkeypatch, caplog):
    world = with_costs(monkeypatch, lambda game, who: np.full((len(who), 1), -1))
    ended = train(tmp_path, "v1", tiny("ppo_transfer", 600, cost_limit=1), world=world)
    assert caplog.text.count(f"The cost sensor {HITS} of Yard was negative") == 1
    assert set(ended.curves[HITS]) == {0} and not ended.has_failed


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38])
def test_a_cost_that_is_no_number_is_never_0_and_keeps_no_limit(tmp_path, monkeypatch, caplog, bad):
    world = with_costs(monkeypatch, lambda game, who: np.where(game.rng.random((len(who), 1)) < 0.02, bad, 0))
    ended = train(tmp_path, "v1", tiny("sac_transfer", 900, cost_limit=100), world=world)
    shaping, learnt = ended.trainer.optimizer.shaping, ended.trainer.optimizer.algorithm.replay.data[HITS]
    assert caplog.text.count(f"The cost sensor {HITS} of Yard was NaN") == 1 and set(learnt) == {0, 1}
    assert not shaping.is_met and "is not known" in shaping.findings[0] and HITS not in ended.curves


def test_a_cost_is_known_again_once_its_sensor_has_been_sound_for_a_while():
    optimizer, shaper = limited()
    spec = optimizer.graph.blueprint.spec
    columns = {HITS: np.ones(10), FIRE: np.ones(10), unknown_column(HITS): np.ones(10)}
    optimizer.shaping.observe(chunk_for(spec, 10, ended=True, **columns))
    play(optimizer, 0, 40)
    assert not shaper.is_met
    play(optimizer, 0)
    assert shaper.is_met


@pytest.mark.parametrize(
    ("length", "keys", "finding"),
    [
        (6000, {}, "9 an episode, which is over its limit of 2"),
        (None, {}, "so far in episodes that are still running, which is over its limit of 2"),
        (None, {"endless_episodes": True}, "1.5 in 1,000 decisions, which is within its limit of 2"),
    ],
)
def test_a_limit_is_for_an_episode_however_long_unless_the_config_says_otherwise(length, keys, finding):
    optimizer, shaper = shaped("ppo_transfer", [Sensor(HITS, (1,))], cost_limit=2, **keys)
    optimizer.shaping.agents, verdicts = 4, []
    for chunk in long_play(length, 13_000, **{HITS: 0.0015}):
        optimizer.shaping.observe(chunk)
        verdicts.append(shaper.is_met)
    assert finding in shaper.findings[0] and any(verdicts) == bool(keys)


def test_a_run_that_read_a_sensor_of_such_a_name_resumes_with_it(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(setting_up, "split_sensors", lambda sent, *_: split_sensors(sent, None, read=sent))
        train(tmp_path, "v1", tiny("ppo_transfer", 200), "yard", "state,cost")
    ended = train(tmp_path, "v1", tiny("ppo_transfer", 400), "yard", "state,cost", resume=True)
    assert len(OnnxSource(ended.folder.export).spec.sensors) == 2
