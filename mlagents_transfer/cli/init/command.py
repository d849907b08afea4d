"""mlagents-transfer init"""

import argparse
import copy
import json
from collections.abc import Iterator
from pathlib import Path

import attr
import yaml
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.exception import TrainerConfigError
from mlagents.trainers.settings import RunOptions, TrainerSettings

from mlagents_transfer import plugin
from mlagents_transfer.cli.command import writing
from mlagents_transfer.cli.init.conversion import legible, with_trainers
from mlagents_transfer.cli.learn import shipped_file
from mlagents_transfer.cli.report import Report
from mlagents_transfer.errors import Faults, Refusal
from mlagents_transfer.paths import find_path, tidied
from mlagents_transfer.settings import TransferSettings
from mlagents_transfer.storage import atomic
from mlagents_transfer.training.checks import typed_config
from mlagents_transfer.training.checks.config_layout import wrong_layout
from mlagents_transfer.training.checks.host_errors import unreadable_config
from mlagents_transfer.training.checks.retry import for_the_shell
from mlagents_transfer.training.configuration import demo_paths
from mlagents_transfer.training.signals.demonstrations import demo_files

OURS = {trainer.name.removesuffix("_transfer"): trainer.name for trainer in plugin.TRAINERS}
FOR_STOCK = {name: OURS[name] for name in ("ppo", "sac", "poca")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("config", nargs="?", help="a stock config to convert. It is left as it is")
    which.add_argument("--trainer", choices=OURS, type=_algorithm, help="for a new config (default: ppo)")
    parser.add_argument("--out", type=tidied, help="default: config/transfer.yaml, or <config>_transfer.yaml")
    parser.add_argument("--force", action="store_true", help="replaces a file that is there")


def _algorithm(typed: str) -> str:
    return typed.lower().removesuffix("_transfer")


def run(options: argparse.Namespace) -> Report:
    if options.config is None:
        shipped = shipped_file(OURS[options.trainer or "ppo"])
        content, notes, usual = shipped.read_bytes(), list[str](), Path("config", shipped.name)
    else:
        if (stock := find_path(options.config)) is None or not stock.is_file():
            raise Refusal(f"The config '{options.config}' is no file. Name a stock one, or none to get ours.")
        (content, notes), usual = convert(stock), stock.with_name(f"{stock.stem}_transfer{stock.suffix}")
    out = options.out or usual
    out = out / usual.name if out.is_dir() else out
    with writing(out):
        is_there = out.exists() and out.read_bytes().splitlines() == content.splitlines()
        if out.exists() and not (is_there or options.force):
            raise Refusal(f"{out} exists, and is left as it is. Choose another name with --out, or add --force.")
        if not is_there:
            atomic.write_file(out, content)
    train = ["mlagents-learn", out.as_posix()]
    lines = [
        f"{out} is there already." if is_there else f"Wrote {out}.",
        *(f"  {note}" for note in notes),
        f"Train, and press Play:     {for_the_shell([*train, '--run-id=v1'])}",
        f"After changing the agent:  {for_the_shell([*train, '--run-id=v2', '--initialize-from=v1'])}",
    ]
    return Report({"file": str(out), "notes": notes}, "\n".join(lines))


def convert(file: Path) -> tuple[bytes, list[str]]:
    """Returns the converted file's content, and notes on what changes for each behaviour."""
    try:
        content = file.read_bytes()
        # ML-Agents cannot read UTF-16, nor a BOM on Windows. Bytes in a legacy code page pass through unchanged.
        text = content.decode(json.detect_encoding(content), "surrogateescape")
        if fault := wrong_layout(yaml.safe_load(legible(text))):
            raise Refusal(f"{file} {fault}")
        before = _behaviors(file, text)
        converted = with_trainers(text, FOR_STOCK)
        after = _behaviors(file, converted)
    except Refusal:
        raise
    except Exception as error:  # ML-Agents raises many exception types for a bad config
        raise Refusal(
            f"{file} is not converted. {unreadable_config(error, lambda: yaml.safe_load(legible(text)))}"
        ) from None
    if converted == text:
        found = ", ".join(sorted({each.trainer_type for each in before.values()}))
        advice = f"but {found}. Use it as it is, or run" if found else "and no behaviour at all. Run"
        raise Refusal(f"{file} has no stock trainer to convert, {advice} `init` alone.")
    notes = [f"{name}: {note}" for name in after for note in _differences(before[name], after[name])]
    notes += [f"{name}: {note}" for name, settings in after.items() for note in _missing_demonstrations(settings)]
    return converted.encode(errors="surrogateescape"), notes


def _behaviors(file: Path, text: str) -> dict[str, TrainerSettings]:
    """Returns each behaviour's settings as mlagents-learn parses them, after running our trainers' checks."""
    config = yaml.safe_load(legible(text))
    for key in config.keys() - attr.fields_dict(RunOptions):  # ML-Agents checks this only on its command line
        raise TrainerConfigError(f"The option {key} was specified in your YAML file, but is invalid.")
    register_trainer_plugins()
    TrainerSettings.default_override = None
    options = RunOptions.from_dict(copy.deepcopy(config))
    defaults = {"default_settings": options.default_settings} if options.default_settings else {}
    every, faults = {**defaults, **options.behaviors}, Faults()
    for name, settings in every.items():
        if isinstance(settings.hyperparameters, TransferSettings):
            try:
                typed_config.check(name, settings, options, config)
            except Refusal as refusal:
                faults.add(f"\n  - {name}: {refusal}".replace(".\n", ". "))
    if faults.found:
        raise Refusal(f"{file} is not converted, since training would refuse it:{''.join(map(str, faults.found))}")
    return every


def _missing_demonstrations(settings: TrainerSettings) -> list[str]:
    """Returns notes on missing demonstration files. They are no error, since training may start in another folder."""
    faults = Faults()
    for path in dict.fromkeys(demo_paths(settings)):
        with faults.gathered():
            demo_files(path, f"`demo_path: {path}`")
    return [f"seen from this folder, {fault}" for fault in faults.found]


def _differences(stock: TrainerSettings, ours: TrainerSettings) -> Iterator[str]:
    if stock.trainer_type == ours.trainer_type:
        yield f"stays {stock.trainer_type}"
        return
    yield f"{stock.trainer_type} is now {ours.trainer_type}"
    for key, was in attr.asdict(stock.hyperparameters).items():
        if (now := getattr(ours.hyperparameters, key)) not in (was, None):
            yield f"{key} is not set, so it takes our default of {now}, where stock's is {was}"
