"""model: the method of Sun et al., "Transfer RL across Observation Feature Spaces via Model-Based Regularization"."""

from mlagents_transfer.transfer.method import Method


class ModelRegularisation(Method):
    summary = "the source's world model shapes a new encoder, while a new policy learns from scratch"
    needs = ("forward",)
    loads = ("action", "model")
    freezes = ("action", "model")
    attaches_model = True
