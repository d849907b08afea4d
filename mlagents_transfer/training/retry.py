"""The command to type after a refusal."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlagents_transfer.errors import Refusal

_REST_IS_THE_GAMES = "--env-args"


class OwnSource(Refusal):
    """Forcing it would overwrite the source."""


def typed_command() -> list[str]:
    """With the program's whole path, which works whether or not its environment is activated."""
    return list(sys.orig_argv if sys.argv[0].endswith(".py") else sys.argv)


def with_flag(command: Sequence[str], flag: str) -> list[str]:
    """The last of two flags wins."""
    end = command.index(_REST_IS_THE_GAMES) if _REST_IS_THE_GAMES in command else len(command)
    return [*command] if flag in command[:end] else [*command[:end], flag, *command[end:]]


def for_the_shell(command: Sequence[str], windows: bool = os.name == "nt") -> str:
    return " ".join(map(_for_windows, command)) if windows else shlex.join(command)


def _for_windows(word: str) -> str:
    if set(word).isdisjoint("&|<>^();,"):
        return subprocess.list2cmdline([word])
    # The shell reads these, and list2cmdline quotes only what has a space.
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]


def with_retry(refusal: Refusal, run_id: str) -> Refusal:
    """By the time a trainer can refuse, the host has made the run's folder, and would refuse the same command next."""
    if isinstance(refusal, OwnSource):
        advice = "Try again with"
        command = with_flag([word for word in typed_command() if word != "--force"], f"--run-id={run_id}-2")
    else:
        advice = "This run id is now taken, so add --force when you try again"
        command = with_flag(typed_command(), "--force")
    return Refusal(f"{refusal}\n{advice}:\n  {for_the_shell(command)}")


@contextmanager
def retry_advice(resuming: bool, run_id: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if resuming:
            raise
        raise with_retry(refusal, run_id) from None
