import codecs
import json
from pathlib import Path

import pytest

from mlagents_transfer.cli.learn import shipped_file
from mlagents_transfer.cli.main import main
from mlagents_transfer.errors import Refusal

STOCK = """\
# Größe: trainer_type: ppo was slow
behaviors:
  Walker:
    trainer_type: ppo   # for now
    max_steps: 5.0e6
  Team: {trainer_type: poca}
  Arm:
    "trainer_type": 'sac'
"""
CONVERTED = (
    STOCK.replace("ppo   #", "ppo_transfer   #").replace("'sac'", "'sac_transfer'").replace("poca", "poca_transfer")
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(content):
    Path("my game.yaml").write_bytes(content)
    main(["init", "my game.yaml", "--json"])
    assert Path("my game.yaml").read_bytes() == content
    return Path("my game_transfer.yaml").read_bytes()


@pytest.mark.parametrize(("flags", "trainer"), [([], "ppo_transfer"), (["--trainer=SAC_transfer"], "sac_transfer")])
def test_it_writes_a_shipped_config_and_never_over_an_edited_one(flags, trainer, capsys):
    main(["init", *flags])
    main(["init", *flags])
    file = Path("config", shipped_file(trainer).name)
    assert f"mlagents-learn {file.as_posix()} --run-id=v1" in capsys.readouterr().out
    file.write_text("mine")
    with pytest.raises(Refusal, match="add --force"):
        main(["init", *flags])
    assert file.read_text() == "mine"
    main(["init", *flags, "--force"])
    assert file.read_bytes() == shipped_file(trainer).read_bytes()


def test_only_the_trainers_change_and_other_defaults_are_named(capsys):
    assert converted(STOCK.encode()) == CONVERTED.encode()
    notes = json.loads(capsys.readouterr().out)["notes"]
    assert notes[:3] == [
        "Walker: ppo is now ppo_transfer",
        "Team: poca is now poca_transfer",
        "Arm: sac is now sac_transfer",
    ]
    assert "Arm: tau is not set, so it takes our default of 0.02, where stock's is 0.005" in notes


@pytest.mark.parametrize(
    ("saved_as", "written_as"), [("utf-8-sig", "utf-8"), ("utf-16", "utf-8"), ("cp1252", "cp1252")]
)
def test_as_windows_saves_it(saved_as, written_as):
    found = converted(STOCK.replace("\n", "\r\n").encode(saved_as))
    assert found == CONVERTED.replace("\n", "\r\n").encode(written_as) and not found.startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize(
    "marked",  # what stands between « and » is added
    [
        "behaviors:\n  A:  # mine\n«    trainer_type: ppo_transfer\n»\n    # long\n    max_steps: 9\n",
        "behaviors:\r\n  A: &a\r\n«    trainer_type: ppo_transfer\r\n»    max_steps: 9\r\n  B: *a",
        "behaviors: {A: {«trainer_type: ppo_transfer, »max_steps: 9}, B: {«trainer_type: ppo_transfer»}}",
        "default_settings:\n«  trainer_type: ppo_transfer\n»  max_steps: 9\nbehaviors:\n  A: {}",
        "default_settings: {trainer_type: poca«_transfer»}\nbehaviors:\n  A: {}\n  B: {trainer_type: ppo«_transfer»}",
        "behaviors:\n  A: &ppo\n    trainer_type: &t sac«_transfer»\n  B:\n    <<: *ppo\n  C: {trainer_type: *t}\n",
        "behaviors:\n  ppo: {trainer_type: ppo_transfer}\n  trainer_type: {trainer_type: ppo«_transfer»}",
    ],
)
def test_any_layout(marked):
    pieces = marked.replace("«", "»").split("»")
    assert converted("".join(pieces[::2]).encode()).decode() == "".join(pieces)


def test_unitys_configs_change_by_one_word_each(unity):
    for file in sorted((unity / "configs").glob("*.yaml")):
        main(["init", str(file), "--out=ours.yaml", "--force"])
        ours, stock = Path("ours.yaml").read_bytes(), file.read_bytes()
        assert ours.replace(b"_transfer", b"") == stock and ours.count(b"_transfer") == stock.count(b"trainer_type") > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no `behaviors`"),
        ("behaviors:\n\tA: {}", "never a tab"),
        ("behaviors: {A: {max_step: 9}}", "Did you mean 'max_steps'"),
        ("behaviors: {A: {max_steps: '5,000'}}", "`max_steps: 5,000`"),
        ("behaviors: {A: {summary_freq: 1e4}}", "`summary_freq: 1e4`"),
        ("behaviors: {A: {trainer_type: ppo, hyperparameters: {buffer_size: 3}}}", "above buffer_size"),
        ("behaviors: {A: {trainer_type: poca_transfer}}", "no stock trainer to convert, but poca_transfer"),
        ("default:\n  trainer: ppo\nPole:\n  max_steps: 100", "before ML-Agents' release 3.*upgrade_config"),
        ("behaviors: {A: {trainer: ppo, batch_size: 64}}", "before ML-Agents' release 3.*upgrade_config"),
        ("behaviours: {A: {trainer_type: ppo}}", "Did you mean 'behaviors'"),
        ("behaviors: {A: {network_settings: {conditioning_type: none}}}", "A: .*no key 'conditioning_type'"),
        ("behaviors: {A: {summary_freq: 0}, B: {self_play: {windw: 1}}}", "A: .*summary_freq: 0.*\n.*B: .*'window'"),
        ("behaviors: {A: {trainer_type: ppo_transfer, time_horizon: 0}}", "training would refuse it"),
        (CONVERTED, "no stock trainer to convert"),
    ],
)
def test_what_cannot_be_converted_writes_nothing(text, message):
    with pytest.raises(Refusal, match=message):
        converted(text.encode())
    assert [each.name for each in Path().iterdir()] == ["my game.yaml"]


def test_a_demonstration_that_is_not_here_is_a_note(capsys):
    converted(b"behaviors: {A: {behavioral_cloning: {demo_path: Gone.demo}}}")
    assert "`demo_path: Gone.demo` does not exist" in json.loads(capsys.readouterr().out)["notes"][-1]
