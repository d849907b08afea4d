"""The real mlagents-learn, with real gRPC between it and the game."""

import contextlib
import os

import psutil
import pytest

from mlagents_transfer import GameOptions
from mlagents_transfer.cli import connection
from mlagents_transfer.cli.learn import Learn
from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.training.connection import port
from tests.host import files_of, tiny

PPO = "ppo_transfer"

# Runs inside the player. It sends a broken statistic, and notes all that the trainer sends, and where that listens.
SPY = """
import sys
if "--mlagents-port" in sys.argv:
    import pathlib, struct, uuid, psutil
    from mlagents_transfer.player import client
    exchange, notes = client._exchange, pathlib.Path(__file__).parent

    def spy(trainer, output, *status):
        if output is not None and output.HasField("rl_output"):
            for value in (float("nan"), 3e38, 0.5):
                body = struct.pack("<i", 8) + b"Accuracy" + struct.pack("<fi", value, 3)
                channel = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le
                output.rl_output.side_channel += channel + struct.pack("<i", len(body)) + body
        if not (notes / "listening").exists():
            worker = next(each for each in psutil.Process().parents() if each.net_connections())
            addresses = [each.laddr.ip for each in worker.net_connections() if each.status == "LISTEN"]
            (notes / "listening").write_text(" ".join(addresses))
        reply = exchange(trainer, output, *status)
        with open(notes / "heard", "ab") as heard:
            heard.write(reply.SerializeToString() if reply else b"")
        return reply

    client._exchange = spy
"""


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    """A game of staggered and irregular decisions, which quits once and is started again."""
    notes = tmp_path_factory.mktemp("secret")
    (notes / "sitecustomize.py").write_text(SPY)
    flags = ["--irregular", "--stagger=3", "--stop-after=400"]
    learn = Learn(notes, "v1", tiny(PPO, 900, probe_steps=0), "grid", "state", player_flags=flags)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(notes), prepend=os.pathsep)
        patch.delenv(port.LISTEN_ON, raising=False)
        return notes, learn.run()


def test_the_run_goes_on_after_a_restart(spied):
    notes, printed = spied
    assert printed.count("Restarting worker") == 1 and "Traceback" not in printed
    saved_at_the_stop, last = BehaviorFolder(notes / "v1" / "Grid").checkpoints()
    assert 0 < saved_at_the_stop < 900 < last


def test_a_broken_statistic_gets_one_warning_and_keeps_its_sound_values(spied):
    notes, printed = spied
    events = b"".join(path.read_bytes() for path in notes.rglob("events.*"))
    assert printed.count("The game's statistic 'Accuracy' was NaN") == 1 and b"Accuracy_hist" in events


def test_the_game_hears_no_path(spied):
    heard = (spied[0] / "heard").read_bytes()
    assert b"Grid?team=0" in heard and b"secret" not in heard and b"mlagents-transfer-player" not in heard


def test_only_this_machine_can_connect(spied):
    addresses = set((spied[0] / "listening").read_text().split())
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_watching_changes_no_file_even_if_it_is_killed(spied):
    notes, config = spied[0], tiny(PPO, 5000, probe_steps=0, learning_rate=0.1)
    before = files_of(notes / "v1")
    for end in (psutil.Process.terminate, psutil.Process.kill):
        flags = ["--resume", "--inference", "--time-scale=1"]
        with Learn(notes, "v1", config, "grid", "state", flags=flags).start() as learn:
            assert any("Step: 1400" in line for line in learn.stdout)
            children = psutil.Process(learn.pid).children(recursive=True)
            end(psutil.Process(learn.pid))
            for child in children if end == psutil.Process.kill else ():
                with contextlib.suppress(psutil.Error):
                    child.kill()
            learn.stdout.read()
        assert files_of(notes / "v1") == before


def test_a_source_that_lacks_a_named_behaviour_leaves_the_new_id_free(spied):
    notes, config = spied[0], {**tiny(PPO), "behaviors": {"Gird": {}}}
    with pytest.raises(Refusal, match="no behaviour 'Gird'"):
        Learn(notes, "v2", config, "grid", "state", flags=["--initialize-from=v1"]).run()
    assert not (notes / "v2").exists()


@pytest.mark.parametrize(
    ("stated", "listens"), [("0.0.0.0", "0.0.0.0"), (' "::" ', "[::]"), ("172.17.0.1", "172.17.0.1"), ("", "127.0.0.1")]
)
def test_one_setting_opens_the_port(monkeypatch, stated, listens):
    monkeypatch.setenv(port.LISTEN_ON, stated)
    assert listens in port.addresses() and ("127.0.0.1" in port.addresses()) == (listens not in ("0.0.0.0", "[::]"))


def test_a_setting_that_is_no_address_is_refused_before_the_game_starts(monkeypatch):
    monkeypatch.setenv(port.LISTEN_ON, "yes")
    with pytest.raises(Refusal, match="is 'yes'. Give an IP address"), connection.host_flags(GameOptions()):
        pass


@pytest.mark.parametrize("options", [GameOptions(), GameOptions(game="grid", base_port=6123)])
def test_a_tool_tries_no_port_but_the_one_that_it_is_to_use(monkeypatch, options):
    monkeypatch.setattr(connection, "reserved_ports", None)
    with connection.host_flags(options) as flags:
        assert [each for each in flags if "port" in each.partition("=")[0]] == ["--base-port=6123"] * bool(options.game)
