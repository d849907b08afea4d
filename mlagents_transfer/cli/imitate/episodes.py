"""Turns a recording's episodes into chunks."""

from collections.abc import Iterator

import numpy as np

from mlagents_transfer.experience.chunk import LONGEST_CHUNK, Actor, Chunk
from mlagents_transfer.experience.columns import step_columns
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.training.recordings.frames import as_floats
from mlagents_transfer.training.recordings.take import Take

IS_KNOWN, EPISODE = "is_known", "episode"  # two more columns: whether a step's action was recorded, and its episode


def chunks_of(take: Take, blueprint: Blueprint, first_episode: int) -> Iterator[Chunk]:
    """They are short, so that only a few frames are floats at a time."""
    columns = step_columns(blueprint.spec, blueprint.sizes.memory_size).items()
    for number, episode in enumerate(take.episodes, start=first_episode):
        for start in range(0, len(episode), LONGEST_CHUNK):
            rows = episode[start : start + LONGEST_CHUNK]
            steps: dict[str, np.ndarray] = {
                name: np.zeros((len(rows), *shape), kind) for name, (shape, kind) in columns
            }
            steps.update({name: column[rows] for name, column in take.steps.items()})
            steps["continuous"] = steps["continuous"].clip(-1, 1)
            for branch, allowed in enumerate(blueprint.spec.actions.split(steps["allowed"])):
                allowed[np.arange(len(rows)), steps["discrete"][:, branch]] = True  # A Heuristic may ignore the mask.
            steps["actor"], steps[EPISODE] = np.full(len(rows), Actor.TEACHER), np.full(len(rows), number)
            steps[IS_KNOWN] = take.is_known[rows]
            frames = [as_floats(each[rows.start : rows.stop + 1]) for each in take.frames]
            yield Chunk("recording", number, start, frames, steps, ended=rows.stop == episode.stop)
