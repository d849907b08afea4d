"""Checks a config's overall structure, before any of its keys is read."""

from typing import Any

import attr
from mlagents.trainers.settings import RunOptions

_MAY_BE_EMPTY = {"default_settings", "environment_parameters", "debug"}


def wrong_layout(config: Any) -> str | None:
    """Returns the problem as a phrase to print after the file's name, or None if the layout is valid."""
    if not isinstance(config, dict):
        what = "is empty" if config is None else "is no list of `key: value` lines"
        return f"{what}: it has no `behaviors` and no `default_settings`. `mlagents-transfer init` writes a good one."
    behaviors = config["behaviors"] if isinstance(config.get("behaviors"), dict) else {}
    if any(isinstance(block, dict) and "trainer" in block for block in (*config.values(), *behaviors.values())):
        return (
            "has the layout from before ML-Agents' release 3, which mlagents-learn no longer reads. Convert it with "
            "`python -m mlagents.trainers.upgrade_config <this file> <a new file>`, and use the new one."
        )
    sections = {key: config[key] for key in attr.fields_dict(RunOptions) if key in config and key not in _MAY_BE_EMPTY}
    for key, block in {**sections, **behaviors}.items():
        if not isinstance(block, dict):
            return f"has no settings under `{key}:`. Indent them below it, or remove that line."
    return None
