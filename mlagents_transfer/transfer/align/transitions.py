"""Stored play as tensors, with descriptors for its frames and the source's layout for its actions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import NO_ROW, to_tensor
from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.matching.actions import ActionChanges


@dataclass(frozen=True)
class Transitions:
    """One row a frame. The step's columns are 0 in a row from which no step was taken."""

    descriptors: Tensor
    action: Tensor  # about 0 on average under random play
    allowed: Tensor
    reward: Tensor
    terminal: Tensor
    stepped: Tensor  # 1 where a step was taken
    following: Tensor  # the next frame's row, or this one's
    age: Tensor  # steps since the chain began

    @staticmethod
    def of(play: Rollout, descriptors: Tensor, actions: Actions, changes: ActionChanges | None = None) -> "Transitions":
        """With `changes`, the play has the new actions, and those that the source lacked are left out."""
        stepped = play["next"] != NO_ROW
        choices = [np.eye(size)[play["discrete"][:, branch]] - 1 / size for branch, size in enumerate(actions.branches)]
        action, allowed = np.hstack([3**0.5 * play["continuous"], *choices]), play["allowed"]
        if changes is not None:
            continuous, options = np.hsplit(action, [actions.continuous])
            old = changes.old
            action = np.hstack(
                [
                    _as_before(continuous * changes.signs, changes.continuous, old.continuous),
                    _as_before(options, changes.options, old.options),
                ]
            )
            allowed = _as_before(allowed, changes.options, old.options)
        steps = (
            action * stepped[:, None],
            allowed * stepped[:, None],
            play["reward"] * stepped,
            play["terminal"] * stepped,
        )
        following = np.where(stepped, play["next"], np.arange(play.rows))
        floats = (to_tensor(column.astype(np.float32)) for column in (*steps, stepped))
        return Transitions(descriptors, *floats, to_tensor(following), to_tensor(play.positions()))  # type: ignore[call-arg]

    @staticmethod
    def joined(parts: Sequence["Transitions"]) -> "Transitions":
        firsts = np.cumsum([0, *map(len, parts)]).tolist()
        moved = [
            replace(transitions, following=transitions.following + first) for transitions, first in zip(parts, firsts)
        ]
        return Transitions(
            *(torch.cat([getattr(transitions, field.name) for transitions in moved]) for field in fields(Transitions))
        )

    def __len__(self) -> int:
        return len(self.descriptors)

    def seen_as(self, descriptors: Tensor) -> "Transitions":
        return replace(self, descriptors=descriptors)

    @property
    def steps(self) -> Tensor:
        """The rows from which a step was taken."""
        return self.stepped.nonzero()[:, 0]

    @property
    def changes(self) -> Tensor:
        """The change of the descriptors in each step."""
        return self.descriptors[self.following[self.steps]] - self.descriptors[self.steps]

    def chains(self, starts: Tensor, length: int) -> Tensor:
        """[length + 1, starts] rows. One that ends early repeats its last."""
        rows = [starts]
        for _ in range(length):
            rows.append(self.following[rows[-1]])
        return torch.stack(rows)


def _as_before(columns: np.ndarray, origins: Sequence[int | None], count: int) -> np.ndarray:
    old = np.zeros((len(columns), count))
    for now, was in enumerate(origins):
        if was is not None:
            old[:, was] = columns[:, now]
    return old
