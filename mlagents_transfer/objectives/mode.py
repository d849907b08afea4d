"""The training settings that a stage of a transfer passes to the optimizer."""

from collections.abc import Callable
from dataclasses import dataclass

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.policy import ActionDistribution


@dataclass(frozen=True)
class TrainingMode:
    """Which parts learn, and which extra losses apply. The defaults are those of a fresh start."""

    learning: frozenset[str]
    warms_up: bool = False  # The critic is trained while the policy is frozen.
    is_skilled: bool = False  # Turns off the settings that speed up early learning, which would harm a trained policy.
    keeps_latent: bool = False  # The encoder's input layers compensate for each update of its normalisers.
    slows_wide_layers: bool = (
        False  # Lowers wide encoder layers' learning rate, since the full rate would quickly ruin a trained policy.
    )
    anchor: Callable[[Batch], ActionDistribution] | None = None  # A KL penalty holds the policy near this one.
    anchor_strength: float = 1.0  # A multiplier on the KL penalty, which decays from 1 to 0.
