"""What random play shows alike in the old game and the new, whatever the sensors. A true fit keeps all of it."""

import numpy as np
import torch
from torch import Tensor

from mlagents_transfer.experience.columns import to_tensor
from mlagents_transfer.transfer.align.dynamics import Dynamics
from mlagents_transfer.transfer.align.transitions import Transitions

PAST_DECAYS, FUTURE_DECAYS, AGE_SCALES = (0.0, 0.5, 0.8, 0.95, 1.0), (0.0, 0.6, 0.9), (0.5, 2.0, 6.0)
FEWEST_EVENTS = 8


def context(track: Transitions, dynamics: Dynamics) -> Tensor:
    """For each frame: sums of the actions before it, the rewards and endings after it, its age and its mask."""
    columns = track.action, track.following, dynamics.standardised(track.reward) * track.stepped, track.terminal
    action, following, reward, terminal = (column.cpu().numpy() for column in columns)
    steps, decays = track.steps.tolist(), np.array(PAST_DECAYS)[:, None]
    past = np.zeros((len(track), len(decays) + 2, action.shape[1]))
    for row in steps:
        past[following[row], :-2] = decays * past[row, :-2] + action[row]
        past[following[row], -2:] = decays[2:4] * past[row, -2:] + past[row, 2:4]  # a push moves a place this way
    events = np.column_stack([reward.clip(min=0), -reward.clip(max=0), terminal])
    future = np.zeros((len(track), len(FUTURE_DECAYS), events.shape[1], 1 + action.shape[1]))
    for row in reversed(steps):
        future[row] = np.array(FUTURE_DECAYS)[:, None, None] * future[following[row]]
        future[row, ..., 0] += events[row]
        future[row, ..., 1:] += future[row, ..., :1] * action[row]  # and the actions that led to them
    youth = np.exp(-track.age.cpu().numpy()[:, None] / AGE_SCALES)
    summed = np.hstack([past.reshape(len(track), -1), future.reshape(len(track), -1), youth]).astype(np.float32)
    return torch.cat([to_tensor(summed), track.allowed, track.stepped[:, None]], dim=1)


def responses(track: Transitions) -> Tensor:
    """[actions, facts]: how each action moves each fact."""
    steps = track.steps
    action = track.action[steps] - track.action[steps].mean(dim=0)
    return (action / (action.std(dim=0) + 1e-6)).T @ track.changes / len(steps)


def events(track: Transitions, dynamics: Dynamics) -> list[Tensor]:
    """The rows before and after a large reward, a large penalty and any other ending, and those that begin a chain."""
    reward = dynamics.standardised(track.reward) * track.stepped
    kinds = [reward > 1, reward < -1, (track.terminal > 0) & (reward.abs() <= 1)]
    before = [kind.nonzero()[:, 0] for kind in kinds]
    return [*before, *(track.following[rows] for rows in before), ((track.age == 0) * track.stepped).nonzero()[:, 0]]
