"""Takes from `align` what it knows of the source's game, to show that this knowledge is what helps."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from mlagents_transfer.experience.rollout import Rollout
from mlagents_transfer.spec import Actions
from mlagents_transfer.transfer.align import old_world
from mlagents_transfer.transfer.align.dynamics import Dynamics
from mlagents_transfer.transfer.align.track import Track


def untrained_model() -> AbstractContextManager[Any]:
    """The model keeps its random weights. The statistics of the source's real play stay."""

    def freeze(self: Dynamics) -> Iterator[float]:
        self.requires_grad_(False)
        return iter(())

    return patch.object(Dynamics, "fit", freeze)


def random_model() -> AbstractContextManager[Any]:
    """The source's play is rolled out anew by a random network, so the model and the statistics are both that one's."""
    seed = int(torch.randint(2**31, ()))

    class Imagined:
        joined = Track.joined

        @staticmethod
        def of(play: Rollout, state: torch.Tensor, actions: Actions) -> Track:
            track, size = Track.of(play, state, actions), state.shape[1]
            inputs = size + track.action.shape[1]
            weights = torch.randn(inputs, size, generator=torch.Generator().manual_seed(seed)) / inputs**0.5
            imagined = torch.randn_like(state)
            for row in track.steps.tolist():
                push = torch.tanh(torch.cat([imagined[row], track.action[row]]) @ weights)
                imagined[track.following[row]] = 0.9 * imagined[row] + 0.3 * push
            return replace(track, facts=imagined)

    return patch.object(old_world, "Track", Imagined)


CONTROLS = {"random_model": random_model, "untrained_model": untrained_model}
