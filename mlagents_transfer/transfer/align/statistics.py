"""Statistics of random play that do not depend on the sensors, so that a correct fit preserves them."""

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.transfer.align.dynamics import Dynamics
from mlagents_transfer.transfer.align.transitions import Transitions

PAST_DECAYS, FUTURE_DECAYS, AGE_SCALES = (0.0, 0.5, 0.8, 0.95, 1.0), (0.0, 0.6, 0.9), (0.5, 2.0, 6.0)
FEWEST_EVENTS = 8


def context(transitions: Transitions, dynamics: Dynamics) -> Tensor:
    """For each frame: sums of the actions before it, the rewards and endings after it, its age and its mask."""
    columns = (
        transitions.action,
        transitions.following,
        dynamics.standardised(transitions.reward) * transitions.stepped,
        transitions.terminal,
    )
    action, following, reward, terminal = (column.cpu().numpy() for column in columns)
    steps, decays = transitions.steps.tolist(), np.array(PAST_DECAYS)[:, None]
    past = np.zeros((len(transitions), len(decays) + 2, action.shape[1]))
    for row in steps:
        past[following[row], :-2] = decays * past[row, :-2] + action[row]
        past[following[row], -2:] = decays[2:4] * past[row, -2:] + past[row, 2:4]  # a push moves a place this way
    events = np.column_stack([reward.clip(min=0), -reward.clip(max=0), terminal])
    future = np.zeros((len(transitions), len(FUTURE_DECAYS), events.shape[1], 1 + action.shape[1]))
    for row in reversed(steps):
        future[row] = np.array(FUTURE_DECAYS)[:, None, None] * future[following[row]]
        future[row, ..., 0] += events[row]
        future[row, ..., 1:] += future[row, ..., :1] * action[row]  # and the actions that led to them
    youth = np.exp(-transitions.age.cpu().numpy()[:, None] / AGE_SCALES)
    summed = np.hstack([past.reshape(len(transitions), -1), future.reshape(len(transitions), -1), youth]).astype(
        np.float32
    )
    return torch.cat([to_tensor(summed), transitions.allowed, transitions.stepped[:, None]], dim=1)


def responses(transitions: Transitions) -> Tensor:
    """Returns [actions, descriptors]: how each action moves each descriptor."""
    steps = transitions.steps
    action = transitions.action[steps] - transitions.action[steps].mean(dim=0)
    return (action / (action.std(dim=0) + 1e-6)).T @ transitions.changes / len(steps)


def events(transitions: Transitions, dynamics: Dynamics) -> list[Tensor]:
    """The rows before and after a large reward, a large penalty and any other ending, and those that begin a chain."""
    reward = dynamics.standardised(transitions.reward) * transitions.stepped
    kinds = [reward > 1, reward < -1, (transitions.terminal > 0) & (reward.abs() <= 1)]
    before = [kind.nonzero()[:, 0] for kind in kinds]
    return [
        *before,
        *(transitions.following[rows] for rows in before),
        ((transitions.age == 0) * transitions.stepped).nonzero()[:, 0],
    ]
