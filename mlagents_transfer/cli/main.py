"""The mlagents-transfer command."""

from __future__ import annotations  # `doctor` must start on an old Python, in order to report it

import argparse
import contextlib
import importlib
import io
import json
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import NoReturn

# Each is a module with `add_arguments` and `run`. Only the one that is asked for is imported, as that takes seconds.
COMMANDS = {
    "demo": ("demo.command", "Train 3DBall, swap its sensor for a camera, and draw what the transfer gains."),
    "init": ("init.command", "Write a config, or convert a stock one and keep its comments."),
    "doctor": ("doctor", "Check the installation, and give the fix for each problem."),
    "inspect": ("inspect.command", "Show what a run, a model or a .demo file holds, and whether Unity loads it."),
    "plan": ("plan", "Connect to the game, and print what a transfer would do. Train and save nothing."),
    "evaluate": ("evaluate.command", "Score a model in a game, rank a run's exports, or make difficulty levels."),
    "imitate": ("imitate.command", "Learn a model from .demo recordings alone, with no game."),
    "compare": ("compare.command", "Compare runs, stock ones too, in one HTML page and a picture."),
    "sweep": ("sweep.command", "Train every variant in a sweep file with every seed, or search for good settings."),
}
INTERRUPTED = 130
EVALUATE_ERROR = 2  # as for a wrong flag. Its status 1 says that a model has failed a check, and nothing else.


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")  # ML-Agents imports it
    output = sys.stdout
    if isinstance(output, io.TextIOWrapper):
        output.reconfigure(errors="backslashreplace")  # a name may hold what the console's code page lacks
    # ML-Agents' loggers bind to stdout when they are imported, so it is redirected before the import.
    with contextlib.redirect_stdout(sys.stderr if "--json" in arguments else output):
        try:
            options = _parser(arguments[:1]).parse_args(arguments)
            report = options.run(options)
        except BaseException as error:
            if "--json" in arguments and (message := _message_of(error)):
                print(json.dumps({"error": message}, indent=2), file=output)
            if isinstance(error, KeyboardInterrupt):
                sys.exit(INTERRUPTED)
            if arguments[:1] == ["evaluate"]:
                _end_with(error, EVALUATE_ERROR)
            raise
    if report is not None:
        print(json.dumps(report.data, indent=2) if options.json else report.text, file=output)
        if report.status:
            sys.exit(report.status)


def _end_with(error: BaseException, status: int) -> None:
    """Prints the error as Python would. One that has a status of its own is left to that."""
    if not isinstance(error, SystemExit):
        sys.excepthook(type(error), error, error.__traceback__)
    elif isinstance(error.code, str):
        print(error.code, file=sys.stderr)
    else:
        return
    raise SystemExit(status) from error


def _message_of(error: BaseException) -> str | None:
    if isinstance(error, KeyboardInterrupt):
        return "It was interrupted."
    if isinstance(error, SystemExit):  # a refusal, a wrong flag, or the end of --help
        return (
            str(error.code if isinstance(error.code, str) else error.__cause__).removeprefix("[ERROR] ")
            if error.code
            else None
        )
    return f"{type(error).__name__}: {error}"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        try:
            super().error(message)
        except SystemExit as ending:
            raise ending from ValueError(message)


def _parser(wanted: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="mlagents-transfer", description="Tools beside the transfer trainers.")
    with contextlib.suppress(metadata.PackageNotFoundError):  # `doctor` must run in a clone that is not installed
        parser.add_argument("--version", action="version", version=f"%(prog)s {metadata.version(parser.prog)}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name != "demo":
            command.add_argument("--json", action="store_true", help="print the result as JSON, and all else to stderr")
        if name in wanted:
            try:
                module = importlib.import_module(f"{__package__}.{module_name}")
            except Exception as error:  # a wrong protobuf raises a TypeError, and a wrong numpy an AttributeError
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                sys.exit(f"[ERROR] The installation is broken ({cause}). `mlagents-transfer doctor` gives the fix.")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
