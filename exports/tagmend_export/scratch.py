"""The hidden folder in which a bundle is built, and its removal however the export ends."""

import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

NEW_BUNDLE, OLD_BUNDLE, LOCK = "new", "old", "lock"


@contextmanager
def scratch_beside(bundle: Path) -> Iterator[Path]:
    prefix = f".{bundle.name}-"
    for sibling in list(bundle.parent.iterdir()):
        if re.fullmatch(re.escape(prefix) + r"\w{8}", sibling.name):  # as `mkdtemp` names them
            _remove_if_abandoned(sibling, bundle)
    with _sigterm_as_exit():
        scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=bundle.parent))
        try:
            with FileLock(scratch / LOCK):
                yield scratch
        finally:
            _remove(scratch, bundle)


def _remove_if_abandoned(scratch: Path, bundle: Path) -> None:
    """An export that was killed outright could not clean up. One that still runs holds its lock."""
    with suppress(OSError):  # which includes the timeout on a lock that is held
        contents = {entry.name for entry in scratch.iterdir()} - {LOCK}
        if contents and contents <= {NEW_BUNDLE, OLD_BUNDLE}:
            with FileLock(scratch / LOCK, blocking=False):
                _remove(scratch, bundle)


def _remove(scratch: Path, bundle: Path) -> None:
    if (scratch / OLD_BUNDLE).exists() and not bundle.exists():  # the export stopped between its two moves
        (scratch / OLD_BUNDLE).rename(bundle)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _sigterm_as_exit() -> Iterator[None]:
    """By default SIGTERM ends Python with no clean-up. A handler of the caller's own is left alone."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
