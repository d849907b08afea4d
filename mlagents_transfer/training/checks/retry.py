"""Builds the command that the user should run after a refusal."""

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
    """The run is its own source, so --force would overwrite the source."""


class Retry(Refusal):
    def __init__(self, plain: Refusal, advice: str) -> None:
        super().__init__(f"{plain}\n{advice}")
        self.plain = plain


def typed_command() -> list[str]:
    """Returns the command line with the program's full path, which works without activating its environment."""
    return list(sys.orig_argv if sys.argv[0].endswith(".py") else sys.argv)


def with_flag(command: Sequence[str], flag: str) -> list[str]:
    """Adds the flag after the other options, so that it overrides them, but before --env-args."""
    end = command.index(_REST_IS_THE_GAMES) if _REST_IS_THE_GAMES in command else len(command)
    return [*command] if flag in command[:end] else [*command[:end], flag, *command[end:]]


def for_the_shell(command: Sequence[str], windows: bool = os.name == "nt") -> str:
    return " ".join(map(_for_windows, command)) if windows else shlex.join(command)


def _for_windows(word: str) -> str:
    if set(word).isdisjoint("&|<>^();,"):
        return subprocess.list2cmdline([word])
    # These characters are special to the shell, but list2cmdline quotes only words that contain a space.
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]


def _free_id(run: Path) -> str:
    return next(name for number in itertools.count(2) if not run.with_name(name := f"{run.name}-{number}").exists())


def transfer_command(run: Path) -> str:
    """Returns the user's command, changed from resuming this run to transferring from it into a new one."""
    command, words = [], iter(typed_command())
    for word in words:
        if word == _REST_IS_THE_GAMES:
            command += [word, *words]
        elif word in ("--run-id", "--initialize-from"):
            next(words, None)
        elif word not in ("--resume", "--load", "--force") and not word.startswith(("--run-id=", "--initialize-from=")):
            command.append(word)
    return for_the_shell(with_flag(with_flag(command, f"--run-id={_free_id(run)}"), f"--initialize-from={run.name}"))


def _without_force() -> list[str]:
    command = typed_command()
    own = list(itertools.takewhile(lambda word: word != _REST_IS_THE_GAMES, command))
    return [word for word in own if word != "--force"] + command[len(own) :]


def resume_command() -> str:
    return for_the_shell(with_flag(_without_force(), "--resume"))


def with_retry(refusal: Refusal, run: Path, saved: Sequence[str] = ()) -> Refusal:
    """Adds the command to retry with, where the same one will not do.

    `saved` names the behaviours that have trained and been saved in the meantime.
    """
    if isinstance(refusal, OwnSource):
        command = for_the_shell(with_flag(_without_force(), f"--run-id={_free_id(run)}"))
        return Retry(refusal, f"Try again with:\n  {command}")
    if saved:
        advice = f"{TAKEN}, and what {' and '.join(saved)} had learnt is saved. So add --resume when you try again"
        return Retry(refusal, f"{advice}:\n  {resume_command()}")
    return refusal
