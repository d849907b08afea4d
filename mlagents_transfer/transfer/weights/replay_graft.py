"""Moves the source's replay along the match, so that SAC and DQN go on from it as a resume would.

A skilled agent's new play has few starts of episodes and no failures, and a critic soon forgets what its replay lacks.
"""

from dataclasses import dataclass

import numpy as np
import torch

from mlagents_transfer.experience.columns import Columns, frame_columns
from mlagents_transfer.networks.blueprint import Blueprint
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.matching.feeds import Feed
from mlagents_transfer.transfer.planning.plan import Plan

LEAST_TODAY = 300  # steps of today's play, from which the values that the source never saw are filled in
MOST_ROWS = 25_000  # The game may now pay other rewards, so no more are taken than new play soon replaces.
RECOVERED = 0.9  # of the old values' variance, which a student's filled-in sensors must give back
RIDGE = 1.0


@dataclass(frozen=True)
class OldReplay:
    state: Tensors
    frames: dict[str, np.ndarray]  # by today's column, with NaN for each value that the source never saw
    students: list[str]  # the columns that a student reads

    @staticmethod
    def of(source: Checkpoint, plan: Plan, new: Blueprint) -> "OldReplay | None":
        """Returns None unless the critic is kept, the actions are as they were, and all new inputs are vectors."""
        old = source.manifest.blueprint
        assert plan.actions is not None
        is_alike = not plan.actions.words and old.sizes.memory_size == new.sizes.memory_size
        if not (source.has("replay") and plan.starts_skilled and plan.keeps_critic and is_alike):
            return None
        saved = Columns(old.spec, old.sizes.memory_size, MOST_ROWS, old.privileged)
        saved.restore(state := source.read("replay"))
        state = {name: column[-MOST_ROWS:] for name, column in state.items()} | saved.state()
        matches, frames = {match.new: match for match in plan.for_critic}, {}
        columns = frame_columns(new.spec, new.privileged)
        for place, (name, sensor) in enumerate(columns.items()):
            match = matches.get(place)
            was = match and old.spec.sensors[match.old]
            if match and was and sensor.kind == "vector":
                frames[name] = Feed.back(match, was, sensor).read(
                    [saved.data[each][: saved.rows] for each in _own(old)]
                )
            elif match and match.columns is None:
                frames[name] = state[_own(old)[match.old]].numpy()
            elif sensor.kind == "vector":
                frames[name] = np.full((saved.rows, sensor.size), np.nan, np.float32)
            else:
                return None
        return OldReplay(state, frames, _own(new) if plan.method_class.teaches else [])

    def grafted(self, today: Tensors, rng: np.random.Generator) -> Tensors | None:
        """Fills in each missing value from the others by least squares, plus what that misses in a step of `today`.

        So a new value that follows from the old ones is right, and any other is noise of the right size. Returns None
        where a student could not learn from the result.
        """
        vectors = [name for name, each in self.frames.items() if each.ndim == 2]
        frames = dict(self.frames)
        if vectors and (missing := np.isnan(old := np.hstack([frames[name] for name in vectors])).any(axis=0)).any():
            new = np.hstack([today[name].numpy() for name in vectors]).astype(float)
            known, unknown = new[:, ~missing], new[:, missing]
            if self.students and not _gives_back(known, [today[name].numpy() for name in self.students]):
                return None
            predicted = _least_squares(known, unknown, np.vstack([known, old[:, ~missing]]))
            misses = unknown - predicted[: len(new)]
            old[:, missing] = predicted[len(new) :] + misses[rng.integers(len(new), size=len(old))]
            frames |= zip(
                vectors, np.hsplit(old, np.cumsum([frames[name].shape[1] for name in vectors[:-1]], dtype=int))
            )
        return {**self.state, **{name: torch.from_numpy(each) for name, each in frames.items()}}


def _own(blueprint: Blueprint) -> list[str]:
    return list(frame_columns(blueprint.spec, ()))


def _gives_back(known: np.ndarray, frames: list[np.ndarray]) -> bool:
    if any(each.ndim != 2 for each in frames):
        return False
    seen = np.hstack(frames).astype(float)
    left = (known - _least_squares(seen, known, seen)).var(axis=0) / (known.var(axis=0) + 1e-12)
    return bool(left.size and 1 - left.mean() >= RECOVERED)


def _least_squares(inputs: np.ndarray, outputs: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Returns the outputs for the inputs that are `asked`."""
    centre, scale = inputs.mean(axis=0), np.where(inputs.std(axis=0) > 0, inputs.std(axis=0), np.inf)
    standard = (inputs - centre) / scale
    weights = np.linalg.solve(standard.T @ standard + RIDGE * np.eye(len(scale)), standard.T @ outputs)
    return outputs.mean(axis=0) + (asked - centre) / scale @ weights
