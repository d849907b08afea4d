"""What the commands share."""

import argparse
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlagents_transfer.converters import whole
from mlagents_transfer.errors import Refusal
from mlagents_transfer.paths import tidied

NO_PICTURE = "There is no picture without matplotlib, which training does not need. Run `pip install matplotlib`."


def can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def at_least(lowest: int) -> Callable[[str], int]:
    def convert(typed: str) -> int:
        try:
            return whole(lowest)(typed)
        except ValueError as advice:
            raise argparse.ArgumentTypeError(f"it is {typed}. {advice}") from None

    return convert


def add_results_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--results-dir", type=tidied, default="results", help="where runs are (default: %(default)s)")


@contextmanager
def writing(out: Path, flag: str | None = "--out") -> Iterator[None]:
    """Creates the folder for a file that `flag` names, and turns an OSError while writing into a Refusal."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        advice = f"Choose another place with {flag}." if flag else "Close any program that has it open."
        raise Refusal(f"{out} cannot be written ({error.strerror}). {advice}") from None


def in_columns(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
