"""Remaps the weights of each part that reads or outputs actions, after the action space has changed."""

import itertools
from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor

from mlagents_transfer.networks.critics.twin_q import ATOMS, TWINS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.networks.pointer import Pointer
from mlagents_transfer.transfer.matching.actions import NEW_SPREAD, ActionChanges
from mlagents_transfer.transfer.matching.match import Match
from mlagents_transfer.transfer.matching.names import Origins

State = dict[str, Tensor]


@torch.no_grad()
def graft_actions(
    part: str, source: Graph, graph: Graph, changes: ActionChanges, matches: Sequence[Match] = ()
) -> None:
    """Loads a part so that it treats each old action as before, and gives the new actions neutral weights."""
    state = dict(source.parts[part].state_dict())
    if changes.words:
        if part in ("policy", "target_policy"):
            _policy(state, graph, changes)
        elif part == "entropy":
            state["log_alpha"] = _entropy(state["log_alpha"], changes)
        elif part in ("value", "target_value") and graph.blueprint.sizes.value_form == "action":
            _twin_q(state, changes)
        elif part == "inverse":
            _move_outputs(state, "head", _action_picker(changes))
        elif part == "group_value":
            _action_inputs(state, ["actions"], changes)
        elif part == "action_encoder" or (part in ("forward", "reward") and "action_encoder" not in graph.parts):
            _action_inputs(state, ["hidden.0"] if "hidden.0.weight" in state else ["change", "spread", "head"], changes)
    own = graph.parts[part].state_dict()
    graph.parts[part].load_state_dict({key: (own if key.startswith("pointer") else state)[key] for key in own})
    links = {match.new: match.links(source.blueprint.spec.sensors[match.old]) for match in matches}
    for name, pointer in graph.parts[part].named_modules():
        if isinstance(pointer, Pointer):
            _pointer(cast(Pointer, source.parts[part].get_submodule(name)), pointer, changes, links)


def _pointer(old: Pointer, new: Pointer, changes: ActionChanges, links: Mapping[int, list[tuple[int, int]]]) -> None:
    """`links` has each new sensor's columns, after the old ones that they were. Any other column gets no weight."""
    old_sensors = {each.branch: each.sensor for each in changes.old.entity_branches}
    for branch, sensor, _ in changes.new.entity_branches:
        if (was := changes.branches[branch].old) in old_sensors:
            new.branches[str(branch)].load_state_dict(old.branches[str(was)].state_dict())
            state, network = old.sensors[str(old_sensors[was])].state_dict(), new.sensors[str(sensor)]
            weight = torch.zeros_like(network.get_parameter("row.weight"))
            for old_column, new_column in links[sensor]:
                weight[:, new_column] = state["row.weight"][:, old_column]
            network.load_state_dict({**state, "row.weight": weight})


def graft_critic(old: State, changes: ActionChanges) -> State:
    """Does the same for the weights of a reward signal's critic. Only SAC's reads the actions."""
    state = dict(old)
    if changes.words and "head_bias" in state:
        _twin_q(state, changes)
    return state


def _picker(origins: Origins, old_count: int) -> Tensor:
    """Returns a [new, old] selection matrix, with a 1 where a new position comes from that old one."""
    return torch.tensor([float(was == old) for was in origins for old in range(old_count)]).view(
        len(origins), old_count
    )


def _continuous_picker(changes: ActionChanges) -> Tensor:
    """It has a -1 for an action that is inverted."""
    return _picker(changes.continuous, changes.old.continuous) * torch.tensor(changes.signs.tolist())[:, None]


def _branch_means(changes: ActionChanges) -> Tensor:
    """Returns an [old branches, old options] matrix whose rows average over each branch's options."""
    means = torch.zeros(len(changes.old.branches), changes.old.options)
    for branch, (first, stop) in enumerate(itertools.pairwise(itertools.accumulate(changes.old.branches, initial=0))):
        means[branch, first:stop] = 1 / (stop - first)
    return means


def _option_picker(changes: ActionChanges) -> Tensor:
    """Returns the selection matrix for options. An option added to an old branch gets the mean of that branch."""
    picker, means = _picker(changes.options, changes.old.options), _branch_means(changes)
    owners = [branch.old for branch in changes.branches for _ in branch.options]
    for option, (was, owner) in enumerate(zip(changes.options, owners)):
        if was is None and owner is not None:
            picker[option] = means[owner]
    return picker


def _action_picker(changes: ActionChanges) -> Tensor:
    return torch.block_diag(_continuous_picker(changes), _option_picker(changes))


def _removed_branches(changes: ActionChanges) -> Tensor:
    """Returns an [old options] vector that holds a uniform distribution over each removed branch, and 0 elsewhere."""
    kept = {branch.old for branch in changes.branches}
    return _branch_means(changes)[[index not in kept for index in range(len(changes.old.branches))]].sum(dim=0)


def _move_outputs(state: State, layer: str, picker: Tensor) -> None:
    for key in (f"{layer}.weight", f"{layer}.bias"):
        state[key] = picker @ state[key]


def _action_inputs(state: State, first: list[str], changes: ActionChanges) -> None:
    """Remaps the action inputs, which come last in the `first` layers. Removed branches are folded into the bias."""
    old, picker = changes.old, _action_picker(changes)
    for layer in (each for each in first if f"{each}.weight" in state):
        latent, action = state[f"{layer}.weight"].tensor_split([-picker.shape[1]], dim=1)
        state[f"{layer}.weight"] = torch.cat([latent, action @ picker.T], dim=1)
        state[f"{layer}.bias"] = state[f"{layer}.bias"] + action[:, old.continuous :] @ _removed_branches(changes)


def _policy(state: State, graph: Graph, changes: ActionChanges) -> None:
    old = {key: state.pop(key) for key in list(state) if not key.startswith(("memory.", "hidden."))}
    for key, fresh in graph.policy.state_dict().items():
        if key in state or key.startswith("pointer"):
            continue
        moved = state[key] = torch.zeros_like(fresh)
        origins, old_key = changes.continuous, key
        if key.startswith("logits."):
            _, index, kind = key.split(".")
            branch = changes.branches[int(index)]
            origins, old_key = (0,) * branch.rows + branch.options[branch.rows :], f"logits.{branch.old}.{kind}"
            if kind == "bias":
                moved.copy_(torch.tensor(branch.start_odds).log())
        elif key in ("log_sigma", "spread.bias"):
            moved.fill_(graph.policy.parameter_for_spread(NEW_SPREAD))
        for now, was in enumerate(origins):
            if was is not None:
                moved[now] = old[old_key][was] * (-1 if key.startswith("mean.") and now in changes.inverted else 1)


def _entropy(log_alpha: Tensor, changes: ActionChanges) -> Tensor:
    skipped = bool(changes.old.continuous)
    origins = [0 if skipped else None] * bool(changes.new.continuous)
    origins += [None if branch.old is None else skipped + branch.old for branch in changes.branches]
    return torch.stack([log_alpha.min() if was is None else log_alpha[was] for was in origins])


def _twin_q(state: State, changes: ActionChanges) -> None:
    old, new = changes.old, changes.new
    inputs, picker = len(state["gains.0"]), _continuous_picker(changes)

    def moved(by_input: Tensor, start: float) -> Tensor:
        """The actions are the last inputs. New ones get `start`. That is 1 for a scale, which has no sign."""
        features, actions = by_input.tensor_split([by_input.shape[-1] - old.continuous], dim=-1)
        return torch.cat(
            [features, actions @ (picker.abs() if start else picker).T + start * (1 - picker.abs().sum(dim=1))], dim=-1
        )

    for key, start in {"gains.0": 1.0, "biases.0": 0.0, "means": 0.0, "variances": 1.0}.items():
        state[key] = torch.cat([moved(state[key][:inputs].view(TWINS, -1), start).flatten(), state[key][inputs:]])
    first = "layers.0" if "layers.0" in state else "head"
    state[first] = moved(state[first], 0.0)

    # The branches' logits add up, so the mean of the removed ones is added to each option of the first branch.
    removed = _removed_branches(changes) if old.branches else torch.ones(1)
    options = (
        _option_picker(changes) if old.branches and new.branches else torch.zeros(max(new.options, 1), len(removed))
    )
    options[: new.branches[0] if new.branches else 1] += removed
    for key in ("head", "head_bias"):
        state[key] = torch.einsum("no,toai->tnai", options, state[key].unflatten(1, (-1, ATOMS))).flatten(1, 2)
