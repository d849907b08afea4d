"""Supervised learning for some of an agent's parts, apart from its algorithm."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping

from torch import Tensor, nn

from mlagents_transfer.networks.adam import NamedAdam, rate_share
from mlagents_transfer.networks.graph import Graph


class Fitter:
    """It serves a student, a refit, `align` and the `imitate` command, each of which brings its own lessons."""

    def __init__(self, graph: Graph, parts: Collection[str], helpers: Mapping[str, nn.Module] | None = None) -> None:
        """`helpers` are modules outside the graph, which learn along with these `parts`."""
        self._graph, self._parts = graph, parts
        self._modules = {name: part for name, part in graph.parts.items() if name in parts}
        self.adam = NamedAdam({**self._modules, **(helpers or {})}, rate_share)
        self.least_error = math.inf
        self._best: dict[str, dict[str, Tensor]] = {}

    def update(self, learn: Callable[[], None], rates: Mapping[str, float]) -> None:
        """`learn` leaves the gradients of one batch."""
        self._graph.let_learn(self._parts)  # The trainer sets its own between two steps of the game.
        learn()
        self.adam.step(rates)

    def updates(self, learn: Callable[[], None], rates: Mapping[str, float], count: int) -> Iterator[int]:
        """Yields the number of each update once it is made. The rates fall towards 0."""
        for done in range(count):
            self.update(learn, {name: rate * (1 - done / count) for name, rate in rates.items()})
            yield done + 1

    def note_error(self, held_out: float) -> bool:
        """Returns whether today's weights are the best so far."""
        if is_best := held_out < self.least_error:
            self.least_error = held_out
            self._best = copy.deepcopy({name: part.state_dict() for name, part in self._modules.items()})
        return is_best

    def finish(self) -> None:
        """Goes back to the weights with the least error, if any were noted. No target network lags after this."""
        for name, weights in self._best.items():
            self._modules[name].load_state_dict(weights)
        self._graph.let_learn(self._parts)
        self._graph.sync_targets()
