"""An exponential moving average of weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_HORIZON = 0.1  # of the steps so far, so that a short run forgets its initial weights and a long one averages long


class WeightAverage:
    def __init__(self, live: dict[str, Tensor]) -> None:
        self.live = [tensor.detach() for tensor in live.values()]
        self.averaged = {name: tensor.detach().clone() for name, tensor in live.items()}

    def update(self, step: int) -> None:
        if self.live:
            torch._foreach_lerp_(list(self.averaged.values()), self.live, 1 / (1 + _HORIZON * step))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside, the model holds the averaged weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for live, averaged in zip(self.live, self.averaged.values(), strict=True):
            held = live.clone()
            live.copy_(averaged)
            averaged.copy_(held)
