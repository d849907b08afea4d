"""The ways in which a .demo file may have been written. Each takes the steps as they were played."""

import numpy as np
from mlagents.trainers.demo_loader import load_demonstration

from mlagents_transfer.player.recorder import write_records, write_take


def as_unity_does(path, actions, steps):
    write_take(path, "Any", actions, steps)


def in_their_own_step(path, actions, steps):
    """As `evaluate --record` wrote them up to commit e7d85c6, with zeros in each `done` record."""
    as_it_stands(path, actions, [(record, c * (not record.done), d * (not record.done)) for record, c, d in steps])


def as_written(path):
    pairs = [(each.agent_info, each.action_info) for each in load_demonstration(str(path))[1]]
    return [(info, np.array(each.continuous_actions), np.array(each.discrete_actions, int)) for info, each in pairs]


def without_last_actions(path, actions, steps):
    """Each action is one record late, and a `done` record only repeats the record before it."""
    as_unity_does(path, actions, steps)
    late = as_written(path)
    as_it_stands(path, actions, [(step[0], *late[at - step[0].done][1:]) for at, step in enumerate(late)])


def as_unity_does_and_then_moved(path, actions, steps):
    as_unity_does(path, actions, steps)
    as_unity_does(path, actions, as_written(path))


def as_it_stands(path, actions, steps):
    write_records(path, "Any", actions, steps)
