"""A folder of equally shaped arrays, one per image, looked up by the image's content digest."""

import hashlib
import json
import shutil
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tagmend_train.data.home import cache_home
from tagmend_train.runtime.files import replacing

_DISK_RESERVE = 2e9  # left free for checkpoints and the bundle
_ABANDONED_SECONDS = 3600


class Store:
    def __init__(self, kind: str, recipe: dict[str, Any], shape: tuple[int, ...], dtype: DTypeLike) -> None:
        """`recipe` is everything besides the image that decides an array's values."""
        self.shape, self.dtype = shape, np.dtype(dtype)
        key = hashlib.sha256(json.dumps([recipe, shape, self.dtype.str], sort_keys=True).encode()).hexdigest()
        self.folder = cache_home() / kind / key[:20]
        self.row_bytes = int(np.prod(shape)) * self.dtype.itemsize
        self._rows: dict[str, tuple[Path, int]] = {}
        self._shards: dict[Path, NDArray[Any]] = {}  # mapped on first use, since each holds a file descriptor
        self._opened: set[Path] = set()
        self.refresh()

    def __contains__(self, digest: str) -> bool:
        return digest in self._rows

    def __getitem__(self, digest: str) -> NDArray[Any]:
        path, row = self._rows[digest]
        if path not in self._shards:
            self._shards[path] = np.asarray(np.memmap(path, self.dtype, "r")).reshape(-1, *self.shape)
        return self._shards[path][row]

    def refresh(self) -> None:
        """Picks up the shards that this or any other process has finished."""
        for index in sorted(set(self.folder.glob("*.keys")) - self._opened):
            self._opened.add(index)
            digests, data = index.read_text().split(), index.with_suffix(".bin")
            # A shard that was cut short or deleted is simply computed again.
            if digests and data.exists() and data.stat().st_size == len(digests) * self.row_bytes:
                self._rows.update({digest: (data, row) for row, digest in enumerate(digests)})

    def add(self, batches: Iterable[tuple[Sequence[str], NDArray[Any]]]) -> None:
        """Writes one shard from batches of digests and arrays. The key file comes last and makes it visible."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for leftover in self.folder.glob(
            ".*.partial"
        ):  # of a killed process; a live one writes to its file all the time
            with suppress(FileNotFoundError):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_SECONDS:
                    leftover.unlink()
        stem = self.folder / uuid.uuid4().hex
        keys: list[str] = []
        with replacing(stem.with_suffix(".bin")) as partial, partial.open("wb") as data:
            for digests, arrays in batches:
                data.write(np.ascontiguousarray(arrays, self.dtype).data)
                keys.extend(digests)
        with replacing(stem.with_suffix(".keys")) as partial:
            partial.write_text("\n".join(keys))

    def fits(self, digests: Sequence[str], cap_bytes: float) -> bool:
        cache_home().mkdir(parents=True, exist_ok=True)
        wanted = set(digests)
        missing = len(wanted - self._rows.keys()) * self.row_bytes
        room = shutil.disk_usage(cache_home()).free - min(_DISK_RESERVE, missing)
        return len(wanted) * self.row_bytes <= cap_bytes and missing <= room
