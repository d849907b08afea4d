"""The error for a mistake that the user can mend."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mlagents.trainers.exception import TrainerConfigError


class Refusal(TrainerConfigError, SystemExit):
    """Names a cause and its fix.

    It is a SystemExit too, so that one that nobody catches ends the program with its message and status 1, and no
    traceback.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"[ERROR] {message}"

    def reworded(self, message: str) -> "Refusal":
        self.args, self.code = (message,), f"[ERROR] {message}"
        return self


class ChangedSizes(Refusal):
    """What a checkpoint holds does not fit the config any more."""


class Faults:
    """Gathers refusals, so that one try shows all that is wrong."""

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
        """The last one gives its class, which may decide the advice that follows."""
        if len(messages := dict.fromkeys(map(str, self.found))) > 1:
            raise self.found[-1].reworded("\n".join(messages))
        if messages:
            raise self.found[0]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing when no choice is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def known_choice(name: str, choices: list[str], what: str) -> str:
    if name.lower() not in choices:
        raise Refusal(f"There is no {what} '{name}'.{did_you_mean(name, choices)} Choose from: {', '.join(choices)}.")
    return name.lower()
