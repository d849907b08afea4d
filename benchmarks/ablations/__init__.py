"""What each tuning constant buys: the same cases are run with one of them switched off at a time."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

Ablation = Mapping[str, Any]  # a neutral value for each "module.CONSTANT", or "module.TABLE[key]"


@contextmanager
def ablated(package: str, ablation: Ablation) -> Iterator[None]:
    with ExitStack() as patches:
        for place, value in ablation.items():
            path, _, key = place.rstrip("]").partition("[")
            module_name, _, name = path.rpartition(".")
            module = importlib.import_module(f"{package}.{module_name}")
            patch = (
                mock.patch.dict(getattr(module, name), {key: value}) if key else mock.patch.object(module, name, value)
            )
            patches.enter_context(patch)
        yield
