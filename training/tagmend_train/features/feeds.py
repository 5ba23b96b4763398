"""The two sources of tokens: the feature cache, or pixels through the backbone."""

from collections.abc import Callable, Sequence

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
        size = 128 if self.world.device.type == "cuda" else 16
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        mine = batches[self.world.rank :: self.world.size]
        results = []
        with torch.no_grad(), self.world.autocast(), progress_bar("Scoring", len(mine), "batch") as progress:
            for batch, inputs in zip(mine, map_ahead(self.load, mine, self.threads), strict=True):
                tokens = self.encoder(inputs.to(self.world.device, non_blocking=True))
                results.append(function(tokens, batch).to("cpu", copy=True))  # a view would keep the batch alive
                progress.update()
        parts = self.world.gather(results)
        return torch.cat([parts[index % len(parts)][index // len(parts)] for index in range(len(batches))])

    def _empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, pin_memory=self.world.device.type == "cuda")


class TokenFeed(Feed):
    def __init__(self, photos: PhotoSet, store: Store, world: World) -> None:
        super().__init__(world)
        self.digests, self.store = photos.digests, store
        self.patches = store.shape[0] - 1
        self.encoder = _Cast(DTYPES[world.precision])
        self.threads = world.spare_threads

    def load(self, rows: Rows, patches: NDArray[np.int64] | None = None) -> Tensor:
        tokens = np.arange(1 + self.patches) if patches is None else np.r_[0, 1 + patches]
        batch = self._empty((len(rows), len(tokens), self.store.shape[1]), torch.float16)
        for row, target in zip(rows, batch.numpy(), strict=True):
            self.store[self.digests[row]].take(tokens, axis=0, out=target, mode="clip")
        return batch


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
