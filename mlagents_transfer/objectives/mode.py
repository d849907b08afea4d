"""What a stage of a transfer tells the optimizer."""

from collections.abc import Callable
from dataclasses import dataclass

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.policy import ActionDistribution


@dataclass(frozen=True)
class TrainingMode:
    """Which parts learn, and which extra losses apply. The defaults are those of a fresh start."""

    learning: frozenset[str]
    warms_up: bool = False  # The critic is fitted to a policy that does not learn.
    is_skilled: bool = False  # The settings that hurry a beginner along are off, since they would harm a skill.
    keeps_latent: bool = False  # The encoder's input layers make up for each change of its normalisers.
    slows_wide_layers: bool = (
        False  # At the full rate, an encoder's wide layer would undo a skill within a few updates.
    )
    anchor: Callable[[Batch], ActionDistribution] | None = None  # A KL penalty holds the policy near this one.
    anchor_strength: float = 1.0  # The penalty fades from 1 to 0.
