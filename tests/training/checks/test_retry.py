import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_transfer.errors import Refusal
from mlagents_transfer.training.checks.retry import OwnSource, for_the_shell, with_retry


@pytest.mark.parametrize(
    ("refusal", "typed", "retry"),
    [
        (Refusal, "learn a.yaml", "learn a.yaml --resume"),
        (Refusal, "learn --force a.yaml", "learn a.yaml --resume"),
        (Refusal, "learn --env-args --force --resume", "learn --resume --env-args --force --resume"),
        (OwnSource, "learn --run-id=v1 --force", "learn --run-id=v1 --run-id=v1-2"),
    ],
)
def test_the_command_comes_last(monkeypatch, refusal, typed, retry):
    monkeypatch.setattr("sys.argv", typed.split())
    assert str(with_retry(refusal("No."), Path("v1"), ["Saved"])).splitlines()[-1].strip() == retry


@given(st.lists(st.text(), min_size=1))
def test_every_word_stays_a_word(command):
    assert shlex.split(for_the_shell(command, windows=False)) == command


def test_on_windows_too():
    command = ["learn", "C:\\My Game\\a.yaml", "--run-id=R&D", "--results-dir=D:\\a(1)\\"]
    assert (
        for_the_shell(command, windows=True)
        == 'learn "C:\\My Game\\a.yaml" "--run-id=R&D" "--results-dir=D:\\a(1)\\\\"'
    )
