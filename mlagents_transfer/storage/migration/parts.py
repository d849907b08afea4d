"""Reads the parts of a checkpoint in formats 1 to 5 as today's networks take them."""

import re
from collections.abc import Callable

from torch import Tensor

from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.networks.normaliser import Normaliser
from mlagents_transfer.networks.statistics import RETURNS_WINDOW, SHORTEST_BLOCK, WINDOWS, RunningStatistics
from mlagents_transfer.storage.migration.manifests import NESTED_MODELS, Json
from mlagents_transfer.storage.migration.sac_critics import refitted, saved_inputs

Tensors = dict[str, Tensor]

_NORMALISER = re.compile(r"(.*sensors\.(\d+)\.normaliser\.)squares")
_RETURNS = re.compile(r"(.*)shift")


def stored_name(part: str) -> str:
    """The critic's trunk starts as a copy of the encoder, and the anchor becomes the teacher that kickstarts."""
    return {"trunk": "encoder", "kickstart": "anchor"}.get(part, part)


class OldParts:
    def __init__(self, blueprint: Blueprint, transfer: Json, stored: Callable[[str], Tensors]) -> None:
        """`stored` returns a part's tensors as they are in its file, or none if there is no such file."""
        self._blueprint, self._transfer, self._stored = blueprint, transfer, stored
        self._critics: dict[str, Tensors] = {}  # Fitting one takes a moment.

    def read(self, part: str) -> Tensors:
        nested = part in NESTED_MODELS and self._transfer["state"][part]["blueprint"]
        blueprint = Blueprint.from_json(nested) if nested else self._blueprint
        tensors = _with_statistics(self._stored(stored_name(part)), blueprint)
        is_sac = blueprint.sizes.value_form == "action"
        if part == "optimizer":
            return _moments(tensors, "trunk" in blueprint.parts, is_sac)
        if part == "kickstart":
            return {name: each for name, each in tensors.items() if not name.startswith("styles.")}
        if is_sac and part in ("value", "target_value"):
            return self._critic("value", "")
        if is_sac and part.startswith("signal_"):
            rest = {name: each for name, each in tensors.items() if not name.startswith(("critic", "target."))}
            critic = self._critic(part, "critic.")
            return rest | {f"{role}.{name}": each for role in ("critic", "target") for name, each in critic.items()}
        return tensors

    def _critic(self, part: str, prefix: str) -> Tensors:
        if part not in self._critics:
            old = {
                name.removeprefix(prefix): each for name, each in self._stored(part).items() if name.startswith(prefix)
            }
            plays = [self._stored(name) for name in ("recent", "probe")]
            inputs = saved_inputs(self._blueprint, self.read("encoder"), self._stored("value"), plays)
            self._critics[part] = refitted(self._blueprint, old, *inputs)
        return {name: each.clone() for name, each in self._critics[part].items()}


def _moments(old: Tensors, has_trunk: bool, is_sac: bool) -> Tensors:
    """The trunk gets the encoder's Adam moments too. Those of SAC's critic were of other weights."""
    gone = ("return_scale", "main/value.weights.", "main/value.biases.") if is_sac else ()
    kept = {name: each for name, each in old.items() if not name.startswith(gone)}
    encoders = {name: each for name, each in old.items() if has_trunk and name.startswith("main/encoder.")}
    return kept | {name.replace("encoder", "trunk", 1): each.clone() for name, each in encoders.items()}


def _with_statistics(old: Tensors, blueprint: Blueprint) -> Tensors:
    """Sums that never forgot, and backgrounds that never changed, become where the running statistics start."""
    tensors = dict(old)
    for prefix, index in (found.groups() for name in old if (found := _NORMALISER.fullmatch(name))):
        own = {name.removeprefix(prefix): tensors.pop(name) for name in old if name.startswith(prefix)}
        normaliser = Normaliser(blueprint.spec.sensors[int(index)], normalize=False)
        normaliser.load_state_dict({name: each for name, each in own.items() if "." not in name}, strict=False)
        spread = (own["squares"] / own["count"].clamp(min=1)).sqrt() * (own["high"] > own["low"])
        normaliser.statistics.start_at(own["mean"], spread, own["count"])
        if (background := normaliser.background) is not None and own.get("background.is_fixed", True):
            if "background.median" in own and (own["background.median"].any() or own["background.scale"] != 1):
                background.start_at(own["background.median"], own["background.scale"], own["count"][0])
            else:  # Cameras had no background in formats 1 and 2, and neither had their descendants.
                background.follows.fill_(False)
        tensors |= {name: each.cpu() for name, each in normaliser.state_dict(prefix=prefix).items()}
    for prefix in (found[1] for name in old if (found := _RETURNS.fullmatch(name)) and f"{found[1]}weight" in old):
        returns = RunningStatistics(1, RETURNS_WINDOW)
        returns.start_at(
            old[f"{prefix}shift"],
            old[f"{prefix}scale"],
            WINDOWS * SHORTEST_BLOCK * (tensors.pop(f"{prefix}weight") > 0),
        )
        tensors |= {name: each.cpu() for name, each in returns.state_dict(prefix=f"{prefix}returns.").items()}
    return tensors
