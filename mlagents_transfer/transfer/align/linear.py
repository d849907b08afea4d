"""The linear algebra that the fit needs."""

import torch
from torch import Tensor


def covariance(x: Tensor, y: Tensor | None = None) -> Tensor:
    y = x if y is None else y
    return (x - x.mean(dim=0)).T @ (y - y.mean(dim=0)) / len(x)


def ridge(x: Tensor, y: Tensor, penalty: float) -> Tensor:
    """The weights that best give y's deviations from x's."""
    return solve(covariance(x), covariance(x, y), penalty)


def solve(gram: Tensor, right: Tensor, penalty: float) -> Tensor:
    eye = torch.eye(len(gram), dtype=torch.float64, device=gram.device)
    return torch.linalg.solve(gram.double() + penalty * eye, right.double()).to(right.dtype)


def inverse_root(matrix: Tensor, floor: float) -> Tensor:
    """Whitens values with this covariance. A direction whose variance is below `floor` stays small."""
    variances, directions = torch.linalg.eigh(matrix.double())
    return (directions * (variances.clamp(min=0) + floor).rsqrt()).to(matrix.dtype)


def whitening(x: Tensor, floor: float) -> Tensor:
    """[columns, directions], whatever the columns' units. Directions that hardly vary are left out."""
    spread = x.std(dim=0, correction=0)
    scale = torch.where(spread > 1e-6 * x.abs().amax(dim=0), 1 / spread, 0.0)
    correlation = covariance((x * scale).double())
    root = inverse_root(correlation, floor)
    varies = ((correlation @ root) * root).sum(dim=0) > 0.1
    return scale[:, None] * root[:, varies].to(x.dtype)
