import json
import re

import attr
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from mlagents.plugins import all_trainer_settings
from mlagents.trainers.exception import TrainerConfigError
from mlagents.trainers.settings import ScheduleType

from mlagents_transfer import plugin
from mlagents_transfer.cli.learn import shipped_config
from mlagents_transfer.errors import Refusal
from mlagents_transfer.training.checks.host_errors import reword
from tests.host import TRAINERS, parse

both = pytest.mark.parametrize("trainer", TRAINERS)
CLASSES = {trainer.name: trainer.settings_class for trainer in plugin.TRAINERS}


def read(line, trainer="ppo_transfer"):
    config = {"default_settings": {"trainer_type": trainer, "hyperparameters": yaml.safe_load(line)}}
    return parse(config).behaviors["Any"].hyperparameters


@both
def test_every_key_of_the_stock_twin_is_taken(trainer):
    stock = all_trainer_settings[trainer.removesuffix("_transfer")]()
    ours = CLASSES[trainer](**attr.asdict(stock))
    assert attr.asdict(stock).items() <= attr.asdict(ours).items()


def test_unitys_configs_are_read_with_one_word_changed(unity):
    files = sorted((unity / "configs").glob("*.yaml"))
    assert files
    for file in files:
        stock = parse(yaml.safe_load(file.read_text()))
        ours = parse(yaml.safe_load(re.sub(r"trainer_type: (\w+)", r"\g<0>_transfer", file.read_text())))
        for name, behavior in stock.behaviors.items():
            assert ours.behaviors[name].hyperparameters.learning_rate == behavior.hyperparameters.learning_rate


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('predict_return: "false"', False),
        ("use_bisim: 'True '", True),
        ("load_model: no", False),
        ("load_model: None", None),
        ("learning_rate: 3e-4", 3e-4),
        ("buffer_size: 1e5", 100_000),
        ("batch_size: '64'", 64),
        ("batch_size:", 1024),
        ("transfer_method: Surgery", "surgery"),
        ("model_schedule: Linear", ScheduleType.LINEAR),
        ("transfer_from: 2024", "2024"),
        (r"transfer_from: results\run1", r"results\run1"),
        ("sensor_map: {A: B}", {"A": {"from": "B", "inserted": [], "removed": []}}),
        (
            'sensor_map: {A: {inserted: 0, removed: ["4-6", 1]}}',
            {"A": {"from": "A", "inserted": [0], "removed": [1, 4, 5, 6]}},
        ),
    ],
)
def test_values_as_people_type_them(line, value):
    assert getattr(read(line), line.partition(":")[0]) == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("encoder_tau: 1.5", "`encoder_tau: 1.5`. Write a number above 0, and at most 1."),
        ("learning_rate: -1", "learning_rate"),
        ("learning_rate: .nan", "learning_rate"),
        ("learning_rate: 0,001", "learning_rate"),
        ("feature_size: 0", "whole number of 1 or more"),
        ("batch_size: 2.5", "whole number"),
        ("num_epoch: true", "whole number"),
        ("use_bisim: maybe", "true or false"),
        ("transfer_method: surgary", "Did you mean 'surgery'"),
        (r'transfer_from: "results\run1"', "control character"),
        ("sensor_map: A", "new_name: old_name"),
        ("sensor_map: {A: {insert: [1]}}", "Did you mean 'inserted'"),
        ("sensor_map: {A: {inserted: [-1]}}", "no position"),
        ("{batch_size: 64, buffer_size: 32}", "above buffer_size"),
        ("{use_bisim: true, predict_return: false}", "needs `predict_return: true`"),
        ("with_prior: true", "needs `use_var_encoder: true`"),
        ("{shared_critic: true, separate_value_train: true}", "Remove one"),
    ],
)
def test_a_bad_value_names_its_key_and_the_fix(line, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        read(line)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["A", "from", "inserted"]), inner),
    max_leaves=4,
)


@both
@given(value=anything)
def test_any_value_is_refused_or_read_the_same_twice(trainer, value):
    for key in attr.fields_dict(CLASSES[trainer]):
        try:
            settings = CLASSES[trainer](**{key: value})
        except Refusal as refusal:
            assert key in str(refusal)
        else:
            assert attr.evolve(settings) == settings


@pytest.mark.parametrize(
    ("place", "key", "advice"),
    [
        ("hyperparameters", "feature_sise", "Did you mean 'feature_size'?"),
        ("hyperparameters", "tau", "a key of sac_transfer"),
        ("hyperparameters", "hidden_units", "under `network_settings:`"),
        ("hyperparameters", "max_steps", "out of `hyperparameters:`"),
        ("hyperparameters", "zzz", "docs/reference.md"),
        (None, "transfer_from", "under `hyperparameters:`"),
    ],
)
def test_an_unknown_key(place, key, advice):
    config = shipped_config("ppo_transfer")
    config["default_settings"].get(place, config["default_settings"])[key] = 1
    with pytest.raises(TrainerConfigError) as raised:
        parse(config)
    assert key in reword(raised.value, CLASSES) and advice in reword(raised.value, CLASSES)


def test_a_stock_trainers_errors_are_left_alone():
    with pytest.raises(TrainerConfigError) as raised:
        read("feature_size: 3", "ppo")
    assert reword(raised.value, CLASSES) is None and reword(ValueError("x"), CLASSES) is None


@both
def test_settings_survive_the_hosts_merging_and_its_configuration_yaml(trainer):
    config = shipped_config(trainer)
    config["default_settings"]["hyperparameters"]["sensor_map"] = {"A": "B"}
    config["behaviors"] = {"Named": {"hyperparameters": {"sensor_map": {"C": "D"}}}}
    options = parse(config)
    assert list(options.behaviors["Other"].hyperparameters.sensor_map) == ["A"]
    assert list(options.behaviors["Named"].hyperparameters.sensor_map) == ["A", "C"]
    again = parse(json.loads(json.dumps(options.as_dict())))
    assert again.behaviors["Named"] == options.behaviors["Named"]


@pytest.mark.parametrize(
    ("trainer", "key"), [("ppo_transfer", "first_buffer_size"), ("sac_transfer", "entcoef_learning_rate")]
)
def test_a_shipped_configs_own_key_reaches_our_behaviours_alone(trainer, key):
    config = shipped_config(trainer)
    stock = {"trainer_type": trainer.removesuffix("_transfer")}
    config["behaviors"] = {"Named": {"max_steps": 9}, "Without": {"hyperparameters": {key: None}}, "Stock": stock}
    shipped, behaviors = config["default_settings"]["hyperparameters"][key], parse(config).behaviors
    found = [getattr(behaviors[name].hyperparameters, key, None) for name in ("Named", "Other", "Without", "Stock")]
    assert found == [shipped, shipped, None, None]
