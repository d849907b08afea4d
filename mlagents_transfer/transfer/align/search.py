"""Minimises the alignment loss by gradient descent from several starts."""

from collections.abc import Callable, Generator

import torch
from torch import Tensor

from mlagents_transfer.transfer.align.loss import AlignmentLoss, Maps

Work = Generator[float, None, Maps]  # yields the cost of each update

CANDIDATES, KEPT = 6, 2
FIRST_UPDATES, POLISH_UPDATES = 300, 200
RATE, POLISH_RATE = 0.03, 0.01


class Search:
    def __init__(self, loss: AlignmentLoss, linear_count: int, survivors: Maps, known: Tensor) -> None:
        """The values that are `known` stay as `survivors` gives them."""
        self.loss, self._linear_count, self._survivors, self._known = loss, linear_count, survivors, known

    def from_scratch(self, hints: Maps) -> Work:
        """Gives a few maps, the best first."""
        guess = self.loss.first_guess()
        sizes = torch.linspace(0, 1, CANDIDATES - len(hints.biases))[:, None, None]
        starts = self.loss.centred(guess.weights + sizes * self._noise(guess.weights.expand(len(sizes), -1, -1)))
        maps = yield from self._descend(Maps.joined(hints, starts), FIRST_UPDATES, RATE, 0.0)
        return self.ranked(maps).pick(slice(KEPT))

    def polish(self, maps: Maps) -> Work:
        return self.ranked((yield from self._descend(maps, POLISH_UPDATES, POLISH_RATE, 1.0)))

    def rescale(self, one: Maps, free: Tensor) -> Work:
        """Changes only the unit and the zero of the `free` values."""
        zeros = torch.zeros_like(one.biases)

        def scaled(gains: Tensor, shifts: Tensor) -> Maps:
            return Maps(one.weights * (1 + free * gains), one.biases + free * shifts)

        return (yield from self._adam(scaled, [zeros, zeros], POLISH_UPDATES // 2, RATE, 0.7))

    @torch.no_grad()
    def ranked(self, maps: Maps) -> Maps:
        return maps.pick(self.loss(maps, chains=None).nan_to_num(torch.inf).argsort())

    def _descend(self, maps: Maps, updates: int, rate: float, begin: float) -> Work:
        return self._adam(Maps, list(maps), updates, rate, begin)

    def _adam(self, build: Callable[..., Maps], start: list[Tensor], updates: int, rate: float, begin: float) -> Work:
        tensors = [tensor.clone().requires_grad_() for tensor in start]
        adam = torch.optim.Adam(tensors, betas=(0.9, 0.99))
        for update in range(updates):
            done = update / updates
            adam.param_groups[0]["lr"] = rate * min(1, 2 * (1 - done))
            adam.zero_grad()
            maps = self._hold(build(*tensors))
            self.loss(maps, begin + (1 - begin) * done).sum().backward()
            adam.step()
            yield 0.6 + maps.weights.numel() / 15_000
        return self._hold(build(*(tensor.detach() for tensor in tensors)))

    def _hold(self, maps: Maps) -> Maps:
        return Maps(*(torch.where(self._known, held, free) for held, free in zip(self._survivors, maps)))

    def _noise(self, weights: Tensor) -> Tensor:
        noise = torch.randn_like(weights) / self._linear_count**0.5
        noise[:, self._linear_count :] = 0
        return noise
