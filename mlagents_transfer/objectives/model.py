"""The world model's losses."""

import torch
from torch import Tensor
from torch.nn import functional

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.latents import Latents
from mlagents_transfer.objectives.masking import masked_mean

WEIGHTS = {
    "forward_loss": 10.0,
    "contrastive_loss": 3.0,
    "forward_sigma_loss": 1.0,
    "reward_loss": 1.5,
    "done_loss": 1.5,
    "inverse_loss": 0.5,
    "kl_loss": 0.2,
}
PULL_SHARE = 1 / 128  # of the algorithm's own pull on the latent, for each unit of model_weight
MOST_CONTRASTED = 256  # steps of a batch, since the cost grows with their square
RULED_OUT = -1e4  # a logit


def forward_loss(predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    return masked_mean(0.5 * (predicted - target).square().sum(dim=1), mask)


def contrastive_loss(predicted: Tensor, next_z: Tensor, mask: Tensor) -> Tensor:
    """Asks each prediction to lie nearer to its own next latent than to the other steps' (InfoNCE; Oord et al., 2018).

    The forward loss alone is lowest for a latent that never changes, and a camera's encoder gets there within a hundred
    updates. This one is then at its worst.
    """
    predicted, next_z, mask = (each[:MOST_CONTRASTED] for each in (predicted, next_z, mask))
    # These are minus the squared distances, but for a term that is the same all along a row.
    logits = 2 * predicted @ next_z.T - next_z.square().sum(dim=1) + RULED_OUT * (1 - mask)
    return masked_mean(-logits.log_softmax(dim=1).diagonal(), mask)


def sigma_loss(log_sigma: Tensor, error: Tensor, mask: Tensor) -> Tensor:
    """Returns the Gaussian negative log-likelihood, without its constant. It is lowest where σ equals the error."""
    return masked_mean((log_sigma + 0.5 * (error.detach() / log_sigma.exp()).square()).sum(dim=1), mask)


def reward_loss(predicted: Tensor, reward: Tensor, mask: Tensor) -> Tensor:
    return masked_mean((predicted - reward).square(), mask)


def done_loss(logit: Tensor, terminal: Tensor, mask: Tensor) -> Tensor:
    return masked_mean(functional.binary_cross_entropy_with_logits(logit, terminal, reduction="none"), mask)


def inverse_loss(predicted: Tensor, logits: list[Tensor], continuous: Tensor, discrete: Tensor, mask: Tensor) -> Tensor:
    error = (predicted - continuous).square().sum(dim=1)
    for branch, branch_logits in enumerate(logits):
        error = error + functional.cross_entropy(branch_logits, discrete[:, branch], reduction="none")
    return masked_mean(error, mask)


def kl_loss(mean: Tensor, log_sigma: Tensor, mask: Tensor) -> Tensor:
    """Returns the KL divergence of the latent's Gaussian from the prior N(0, I)."""
    return masked_mean(0.5 * (mean.square() + torch.exp(2 * log_sigma) - 2 * log_sigma - 1).sum(dim=1), mask)


def model_losses(
    graph: Graph, batch: Batch, latents: Latents, *, attached: bool, with_prior: bool
) -> dict[str, Tensor]:
    """Returns each loss under its name in WEIGHTS. If `attached`, the forward and reward models train the encoder."""
    z, next_z, mask = batch.now(latents.sampled), batch.after(latents.sampled), batch.mask
    z_in = z if attached else z.detach()
    target = batch.after(latents.target)
    action = graph.action_encoder(batch.continuous, batch.discrete)

    predicted, log_sigma = graph.forward(z_in, action)
    # A frozen model's squared error would draw every latent into one of the model's fixed points.
    is_frozen = "forward" not in graph.learning
    losses = {"forward_loss": forward_loss(predicted.detach() if is_frozen else predicted, target, mask)}
    if attached:
        losses["contrastive_loss"] = contrastive_loss(predicted, next_z, mask)
    if log_sigma is not None:
        losses["forward_sigma_loss"] = sigma_loss(log_sigma, predicted - target, mask)
    if graph.reward is not None:
        reward, done_logit = graph.reward(z_in, action)
        losses["reward_loss"] = reward_loss(reward, batch.reward, mask)
        losses["done_loss"] = done_loss(done_logit, batch.terminal, mask)
    if graph.inverse is not None:
        continuous, logits = graph.inverse(z, next_z)
        losses["inverse_loss"] = inverse_loss(continuous, logits, batch.continuous, batch.discrete, mask)
    if with_prior and latents.gaussian is not None:
        mean, latent_log_sigma = map(batch.now, latents.gaussian)
        losses["kl_loss"] = kl_loss(mean, latent_log_sigma, mask)
    return losses


def encoder_loss(losses: dict[str, Tensor], algorithms: Tensor, batch: Batch, latents: Latents) -> Tensor:
    """Returns the model's loss for where it trains the encoder, in units that suit every algorithm and every game.

    The algorithms' own gradients differ in size a hundredfold, so the unit is that of `algorithms`' loss on one latent.
    """
    if "reward_loss" in losses:
        losses = {**losses, "reward_loss": losses["reward_loss"] / (1 + masked_mean(batch.reward.square(), batch.mask))}
    gradient = None
    if algorithms.requires_grad and latents.raw.requires_grad:
        (gradient,) = torch.autograd.grad(algorithms, latents.raw, retain_graph=True, allow_unused=True)
    pull = 1.0 if gradient is None else (gradient.square().sum() * batch.mask.sum()).sqrt()
    return PULL_SHARE * pull * model_loss(losses)


def model_loss(losses: dict[str, Tensor]) -> Tensor:
    total, *rest = (WEIGHTS[name] * loss for name, loss in losses.items())
    return sum(rest, total)
