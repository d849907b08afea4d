"""Draws an environment parameter from one of ML-Agents' samplers, as Unity does."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def drawn(parameters: Mapping[str, Any], rng: np.random.Generator) -> float:
    """Takes a config's `sampler_parameters`, whose keys tell the kind of sampler."""
    if "value" in parameters:
        return parameters["value"]
    if "mean" in parameters:
        return parameters["mean"] + parameters["st_dev"] * rng.standard_normal()
    lows, highs = np.array(parameters.get("intervals") or [(parameters["min_value"], parameters["max_value"])]).T
    chosen = np.argmax((highs - lows + 1e-12) / rng.exponential(size=len(lows)))  # in proportion to their lengths
    return rng.uniform(lows[chosen], highs[chosen])
