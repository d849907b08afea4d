"""Errors for mistakes that the user can fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mlagents.trainers.exception import TrainerConfigError


class Refusal(TrainerConfigError, SystemExit):
    """An error whose message names a cause and its fix.

    It is also a SystemExit, so if nobody catches it, the program ends with the message and exit status 1, and prints no
    traceback.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"[ERROR] {message}"

    def reworded(self, message: str) -> "Refusal":
        self.args, self.code = (message,), f"[ERROR] {message}"
        return self


class ChangedSizes(Refusal):
    """A checkpoint's network sizes no longer match the config."""


class Faults:
    """Collects refusals, so that one launch reports everything that is wrong."""

    def __init__(self) -> None:
        self.found: list[Refusal] = []

    def add(self, message: str) -> None:
        self.found.append(Refusal(message))

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.found.append(refusal)

    def refuse(self) -> None:
        """Raises all the refusals as one. It has the last one's class, which may decide what advice is added."""
        if len(messages := dict.fromkeys(map(str, self.found))) > 1:
            raise self.found[-1].reworded("\n".join(messages))
        if messages:
            raise self.found[0]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a suggestion with a leading space, or an empty string when no choice is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def known_choice(name: str, choices: list[str], what: str) -> str:
    if name.lower() not in choices:
        raise Refusal(f"There is no {what} '{name}'.{did_you_mean(name, choices)} Choose from: {', '.join(choices)}.")
    return name.lower()
