"""The transfer methods, each with its life from top to bottom.

A survey may come before any of them. The probe and the guard run beside their stages.
"""

from mlagents_transfer.transfer.method import Method

EVERYTHING = ("encoder", "action", "model", "policy", "value")


class Surgery(Method):
    """The source's weights are moved to their new places, and new inputs start with no weight."""

    summary = "the agent plays as it did from the start, and learns to use what is new"
    automatic = True
    needs = ("encoder", "policy")
    loads = EVERYTHING


class Teaching(Method):
    """Policy distillation with DAgger. The teacher may read privileged sensors, which the student never sees."""

    summary = "the old model plays and teaches the new one, until that plays as well"
    automatic = True
    teaches = True
    loads = EVERYTHING
    stages = (
        "distillation",  # The source plays, and then the student. The source labels each step, whoever plays.
        "training",  # Everything learns.
    )


class Aligning(Method):
    """The old sensors are gone, so what they would say is recovered from the game's dynamics."""

    summary = "the agent plays at random for a moment, and works out from that what its old sensors would say"
    automatic = True
    fits = True
    loads = EVERYTHING
    stages = (
        "alignment",  # After random play, an encoder is fitted and tried in rounds, while the critic learns.
        "training",  # Everything learns.
    )


class ModelRegularisation(Method):
    """Sun et al., "Transfer RL across Observation Feature Spaces via Model-Based Regularization" (ICLR 2022)."""

    summary = "the agent learns from scratch, guided by what the old model knew of how the game moves"
    needs = ("forward",)
    loads = ("action", "model")
    freezes = ("action", "model")
    attaches_model = True


class Surveying(Method):
    """Stands in for the method until there is a plan."""

    stages = ("survey",)


class Selecting(Method):
    """Stands in for the method until one of several sources, or their ensemble, is chosen."""

    stages = ("selection",)


# By the name that transfer_method takes. `auto` tries them in this order.
METHODS: dict[str, type[Method]] = {
    "surgery": Surgery,
    "teacher": Teaching,
    "align": Aligning,
    "model": ModelRegularisation,
}
