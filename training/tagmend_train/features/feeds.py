"""The two sources of tokens: the feature cache, or pixels through the backbone."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tagmend.images import load_pixels
from tagmend.parallel import map_ahead
from tagmend_train.features.cache.store import Store
from tagmend_train.features.photo_set import PhotoSet
from tagmend_train.runtime.progress import progress_bar
from tagmend_train.runtime.world import DTYPES, World

Rows = NDArray[np.int64]


class Feed:
    encoder: nn.Module  # from what `load` gives to tokens
    threads: int

    def __init__(self, world: World) -> None:
        self.world = world

    def load(self, rows: Rows, patches: NDArray[np.int64] | None = None) -> Tensor:
        """One batch, on the host. `patches` asks for only these, where that saves work."""
        raise NotImplementedError

    def map(self, function: Callable[[Tensor, Rows], Tensor], rows: Rows) -> Tensor:
        """`function(tokens, rows)` over these rows, each once: shared between the ranks, whole on every rank's CPU."""
        parts = self.world.gather([result.to("cpu", copy=True) for result in self._each_batch(function, rows)])
        return torch.cat([parts[index % len(parts)][index // len(parts)] for index in range(sum(map(len, parts)))])

    def total(self, function: Callable[[Tensor, Rows], Tensor], rows: Rows, start: Tensor) -> Tensor:
        """As `map`, but the sum of each batch's result."""
        mine = sum(self._each_batch(function, rows), torch.zeros_like(start))
        return start + torch.stack(self.world.gather(mine.cpu())).sum(0).to(start)

    def _each_batch(self, function: Callable[[Tensor, Rows], Tensor], rows: Rows) -> Iterator[Tensor]:
        size = 128 if self.world.device.type == "cuda" else 16
        mine = [rows[start : start + size] for start in range(0, len(rows), size)][self.world.rank :: self.world.size]
        loaded = progress_bar("Scoring", len(mine), "batch", map_ahead(self.load, mine, self.threads))
        for inputs, batch in zip(loaded, mine, strict=True):
            with torch.no_grad(), self.world.autocast():
                result = function(self.encoder(inputs.to(self.world.device, non_blocking=True)), batch)
            yield result

    def _empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, pin_memory=self.world.device.type == "cuda")


class TokenFeed(Feed):
    def __init__(self, photos: PhotoSet, store: Store, patches: int, world: World) -> None:
        super().__init__(world)
        self.digests, self.store, self.patches = photos.digests, store, patches
        self.encoder = _Cast(DTYPES[world.precision])
        self.threads = world.spare_threads

    def load(self, rows: Rows, patches: NDArray[np.int64] | None = None) -> Tensor:
        return self._load_tokens(rows, np.arange(1 + self.patches) if patches is None else np.r_[0, 1 + patches])

    def _load_tokens(self, rows: Rows, tokens: NDArray[np.int64]) -> Tensor:
        batch = self._empty((len(rows), len(tokens), self.store.shape[1]), torch.float16)
        for row, target in zip(rows, batch.numpy(), strict=True):
            self.store[self.digests[row]].take(tokens, axis=0, out=target, mode="clip")
        return batch


class WindowFeed(TokenFeed):
    """The window vectors that are stored after the patches, in full precision."""

    def __init__(self, photos: PhotoSet, tokens: TokenFeed) -> None:
        super().__init__(photos, tokens.store, tokens.patches, tokens.world)
        self.encoder = _Cast(torch.float32)

    def load(self, rows: Rows, patches: NDArray[np.int64] | None = None) -> Tensor:
        return self._load_tokens(rows, np.arange(1 + self.patches, self.store.shape[0]))


class PixelFeed(Feed):
    def __init__(self, photos: PhotoSet, store: Store | None, backbone: nn.Module, size: int, world: World) -> None:
        super().__init__(world)
        self.photos, self.store, self.encoder, self.size = photos, store, backbone, size
        self.threads = world.spare_threads if store else world.cores

    def load(self, rows: Rows, patches: NDArray[np.int64] | None = None) -> Tensor:
        batch = self._empty((len(rows), self.size, self.size, 3), torch.uint8)
        for row, target in zip(rows, batch.numpy(), strict=True):
            if self.store:
                target[:] = self.store[self.photos.digests[row]]
            else:
                target[:] = load_pixels(self.photos.table.paths[row], self.size)
        return batch


class _Cast(nn.Module):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens.to(self.dtype)
