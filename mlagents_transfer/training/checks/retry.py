"""The command to type after a refusal."""

import itertools
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from mlagents_transfer.errors import Refusal

_REST_IS_THE_GAMES = "--env-args"
TAKEN = "This run id is now taken"


class OwnSource(Refusal):
    """Forcing it would overwrite the source."""


class Retry(Refusal):
    def __init__(self, plain: Refusal, advice: str) -> None:
        super().__init__(f"{plain}\n{advice}")
        self.plain = plain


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


def transfer_command(run: Path) -> str:
    """The typed command, turned from resuming this run into a transfer from it."""
    command, words = [], iter(typed_command())
    for word in words:
        if word == _REST_IS_THE_GAMES:
            command += [word, *words]
        elif word in ("--run-id", "--initialize-from"):
            next(words, None)
        elif word not in ("--resume", "--load", "--force") and not word.startswith(("--run-id=", "--initialize-from=")):
            command.append(word)
    free = next(name for number in itertools.count(2) if not run.with_name(name := f"{run.name}-{number}").exists())
    return for_the_shell(with_flag(with_flag(command, f"--run-id={free}"), f"--initialize-from={run.name}"))


def with_retry(refusal: Refusal, run_id: str, saved: Sequence[str] = ()) -> Refusal:
    """By the time a trainer can refuse, the host has made the run's folder, and would refuse the same command next.

    `saved` are the behaviours that have trained meanwhile.
    """
    if isinstance(refusal, OwnSource):
        advice = "Try again with"
        command = with_flag([word for word in typed_command() if word != "--force"], f"--run-id={run_id}-2")
    elif saved:
        advice = f"{TAKEN}, and what {' and '.join(saved)} had learnt is saved. So add --resume when you try again"
        command = with_flag([word for word in typed_command() if word != "--force"], "--resume")
    else:
        advice = f"{TAKEN}, so add --force when you try again"
        command = with_flag(typed_command(), "--force")
    return Retry(refusal, f"{advice}:\n  {for_the_shell(command)}")
