"""Moves the weights of a part that reads or writes actions to their places among the changed actions."""

import itertools

import torch
from torch import Tensor

from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.transfer.matching.actions import NEW_SPREAD, ActionChanges, Origins

State = dict[str, Tensor]


@torch.no_grad()
def graft_actions(part: str, source: Graph, graph: Graph, changes: ActionChanges) -> None:
    """Afterwards the part treats each old action as it did, and is indifferent to the new ones."""
    state = dict(source.parts[part].state_dict())
    if changes.words:
        if part == "policy":
            _policy(state, graph, changes)
        elif part == "entropy":
            state["log_alpha"] = _entropy(state["log_alpha"], changes)
        elif part == "value" and graph.blueprint.sizes.value_form == "action":
            _twin_q(state, graph.blueprint.sizes.value_layers, changes)
        elif part == "inverse":
            rows = torch.block_diag(_picker(changes.continuous, changes.old.continuous), _option_picker(changes))
            _move_outputs(state, "head", rows)
        elif part == "action_encoder" or (part in ("forward", "reward") and "action_encoder" not in graph.parts):
            _action_inputs(state, changes)
    graph.parts[part].load_state_dict(state)


def _picker(origins: Origins, old_count: int) -> Tensor:
    """[new, old], with a 1 where a new position was that old one."""
    return torch.tensor([float(was == old) for was in origins for old in range(old_count)]).view(
        len(origins), old_count
    )


def _branch_means(changes: ActionChanges) -> Tensor:
    """[old branches, old options]"""
    means = torch.zeros(len(changes.old.branches), changes.old.options)
    for branch, (first, stop) in enumerate(itertools.pairwise(itertools.accumulate(changes.old.branches, initial=0))):
        means[branch, first:stop] = 1 / (stop - first)
    return means


def _option_picker(changes: ActionChanges) -> Tensor:
    """A new option of an old branch passes for the mean of that branch's options."""
    picker, means = _picker(changes.options, changes.old.options), _branch_means(changes)
    owners = [branch.old for branch in changes.branches for _ in branch.options]
    for option, (was, owner) in enumerate(zip(changes.options, owners)):
        if was is None and owner is not None:
            picker[option] = means[owner]
    return picker


def _removed_branches(changes: ActionChanges) -> Tensor:
    """[old options]: the mean choice in each branch that is gone."""
    kept = {branch.old for branch in changes.branches}
    return _branch_means(changes)[[index not in kept for index in range(len(changes.old.branches))]].sum(dim=0)


def _move_outputs(state: State, layer: str, picker: Tensor) -> None:
    for key in (f"{layer}.weight", f"{layer}.bias"):
        state[key] = picker @ state[key]


def _action_inputs(state: State, changes: ActionChanges) -> None:
    """The action is the last of the first layer's inputs."""
    old = changes.old
    picker = torch.block_diag(_picker(changes.continuous, old.continuous), _option_picker(changes))
    first = ["hidden.0"] if "hidden.0.weight" in state else ["change", "spread", "head"]
    for layer in (each for each in first if f"{each}.weight" in state):
        latent, action = state[f"{layer}.weight"].tensor_split([-picker.shape[1]], dim=1)
        state[f"{layer}.weight"] = torch.cat([latent, action @ picker.T], dim=1)
        state[f"{layer}.bias"] = state[f"{layer}.bias"] + action[:, old.continuous :] @ _removed_branches(changes)


def _policy(state: State, graph: Graph, changes: ActionChanges) -> None:
    old = {key: state.pop(key) for key in list(state) if not key.startswith(("memory.", "hidden."))}
    for key, fresh in graph.policy.state_dict().items():
        if key in state:
            continue
        moved = state[key] = torch.zeros_like(fresh)
        origins, old_key = changes.continuous, key
        if key.startswith("logits."):
            _, index, kind = key.split(".")
            branch = changes.branches[int(index)]
            origins, old_key = branch.options, f"logits.{branch.old}.{kind}"
            if kind == "bias":
                moved.copy_(torch.tensor(branch.start_odds).log())
        elif key in ("log_sigma", "spread.bias"):
            moved.fill_(graph.policy.parameter_for_spread(NEW_SPREAD))
        for now, was in enumerate(origins):
            if was is not None:
                moved[now] = old[old_key][was]


def _entropy(log_alpha: Tensor, changes: ActionChanges) -> Tensor:
    skipped = bool(changes.old.continuous)
    origins = [0 if skipped else None] * bool(changes.new.continuous)
    origins += [None if branch.old is None else skipped + branch.old for branch in changes.branches]
    return torch.stack([log_alpha.min() if was is None else log_alpha[was] for was in origins])


def _twin_q(state: State, last: int, changes: ActionChanges) -> None:
    old, new = changes.old, changes.new
    first = state["weights.0"]
    latent, action = first.tensor_split([first.shape[1] - old.continuous], dim=1)
    state["weights.0"] = torch.cat([latent, _picker(changes.continuous, old.continuous) @ action], dim=1)

    # The branches' values add up, so what the removed ones gave goes to each option of the first that is left.
    removed = _removed_branches(changes) if old.branches else torch.ones(1)
    picker = (
        _option_picker(changes) if old.branches and new.branches else torch.zeros(max(new.options, 1), len(removed))
    )
    picker[: new.branches[0] if new.branches else 1] += removed
    for key in (f"weights.{last}", f"biases.{last}"):
        state[key] = state[key] @ picker.T
