"""Recognises a full disk and a lack of memory, whichever library reports them.

torch, ONNX Runtime and safetensors raise general errors for both, so only their words tell.
"""

import errno
import os
from collections.abc import Iterator

from tagmend.errors import TagmendError

_FULL_DISK_WORDS = tuple(os.strerror(code).lower() for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
_NO_MEMORY_WORDS = (
    os.strerror(errno.ENOMEM).lower(),
    "defaultcpuallocator",  # torch
    "out of memory",  # CUDA
    "alloc_failed",  # cuBLAS and cuDNN
    "failed to allocate memory",  # ONNX Runtime
    "bad_alloc",  # C++
    "bad allocation",  # C++ on Windows
    "can't start new thread",  # no room for its stack
    "failed to map segment",  # no room for a library
)


def is_full_disk(error: BaseException) -> bool:
    return any(_mentions(cause, _FULL_DISK_WORDS) for cause in _causes(error))


def is_out_of_memory(error: BaseException) -> bool:
    return any(isinstance(cause, MemoryError) or _mentions(cause, _NO_MEMORY_WORDS) for cause in _causes(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that led to it, since libraries wrap one another's."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or error.__context__


def _mentions(error: BaseException, phrases: tuple[str, ...]) -> bool:
    if isinstance(error, TagmendError):  # its message may quote the user's own words
        return False
    message = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return any(phrase in message.lower() for phrase in phrases)
