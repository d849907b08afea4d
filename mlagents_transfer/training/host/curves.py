"""The name under which TensorBoard shows each metric. docs/reference.md explains them."""

import functools
from collections.abc import Mapping
from typing import Any

Curves = dict[str, float]  # metric values, keyed by their TensorBoard names

NAMES = {
    "score": "Progress/Score",
    "share_of_source": "Progress/Share of Source's Skill",
    "lead": "Progress/Lead over Earlier Model",
    "steps_per_second": "Progress/Steps per Second",
    "policy_loss": "Losses/Policy Loss",
    "value_loss": "Losses/Value Loss",
    "baseline_loss": "Losses/Baseline Loss",
    "q1_loss": "Losses/Q1 Loss",
    "q2_loss": "Losses/Q2 Loss",
    "entropy_coefficient_loss": "Losses/Entropy Coeff Loss",
    "distribution_loss": "Losses/Distribution Loss",
    "imitation_loss": "Losses/Imitation Loss",
    "forward_loss": "Losses/Forward Loss",
    "contrastive_loss": "Losses/Contrastive Loss",
    "forward_sigma_loss": "Losses/Forward Sigma Loss",
    "reward_loss": "Losses/Reward Loss",
    "done_loss": "Losses/Done Loss",
    "inverse_loss": "Losses/Inverse Loss",
    "kl_loss": "Losses/KL Loss",
    "model_loss": "Losses/Model Loss",
    "bisimulation_loss": "Losses/Bisimulation Loss",
    "policy_entropy": "Policy/Entropy",
    "continuous_entropy_coefficient": "Policy/Continuous Entropy Coeff",
    "discrete_entropy_coefficient": "Policy/Discrete Entropy Coeff",
    "q_value": "Policy/{signal} Value",
    "value_estimate": "Policy/{signal} Value Estimate",
    "baseline_estimate": "Policy/{signal} Baseline Estimate",
    "clip_range": "Policy/Epsilon",
    "entropy_weight": "Policy/Beta",
    "exploration_chance": "Policy/Exploration",
    "imitation_weight": "Policy/Imitation Weight",
    "learning_rate": "Policy/Learning Rate",
    "model_learning_rate": "Policy/Model Learning Rate",
    "action_change": "Shaping/Action Change",
    "smoothing_weight": "Shaping/Smoothing Weight",
    "success_loss": "Losses/Success Loss",
    "model_error": "Model/Multi-step Error",
    "imitation_error": "Teacher/Imitation Error",
    "student_share": "Teacher/Student's Share of Score",
    "align_model_error": "Align/Model Error",
    "align_loss": "Align/Misfit",
    "align_share": "Align/Share of Source's Gain",
}


@functools.cache
def curve_name(metric: str) -> str | None:
    """Returns the TensorBoard name, or None if the metric is not plotted. A name with a "/" is one already."""
    if "/" in metric:
        return metric
    signal, _, name = metric.rpartition(".")
    return NAMES[name].format(signal=signal) if name in NAMES else None


def as_curves(metrics: Mapping[str, Any]) -> Curves:
    return {name: float(value) for metric, value in metrics.items() if (name := curve_name(metric))}
