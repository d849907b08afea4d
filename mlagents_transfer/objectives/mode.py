"""The training settings that a stage of a transfer passes to the optimizer."""

from dataclasses import dataclass

UNKNOWN_AGE = 100_000  # steps, for a skill that comes without its run. By then, no aid of a fresh start is left.


@dataclass(frozen=True)
class TrainingMode:
    """Which parts learn, and how much they have learnt already. The defaults are those of a fresh start."""

    learning: frozenset[str]
    inherited_steps: int = 0  # that the sources had trained for, where the policy has their skill
    keeps_latent: bool = False  # The encoder's input layers compensate for each update of its normalisers.
    imitation_weight: float = 0.0  # of the steps' labels, from 1 down to 0
    explores: bool = False  # whether it imitates only what the teacher prefers, and not how little noise that has
