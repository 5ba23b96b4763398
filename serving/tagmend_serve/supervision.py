"""What the parent process shares with its workers: a private folder, and word of a failure that ends the server."""

import atexit
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from bentoml._internal.configuration.containers import BentoMLContainer

FAILURE_MARK = "failed"


def prepare_parent() -> None:
    # BentoML's own folder for metrics is shared, and wiped, by every server that this user starts.
    folder = Path(tempfile.mkdtemp(prefix="tagmend-metrics-"))
    BentoMLContainer.prometheus_multiproc_dir.set(str(folder))
    atexit.register(_finish, folder)


def fail_server() -> None:
    """From a worker. If it only ended itself, it would be respawned for ever."""
    try:
        Path(os.environ["PROMETHEUS_MULTIPROC_DIR"], FAILURE_MARK).touch()
    finally:
        os.kill(os.getppid(), signal.SIGTERM)


def _finish(folder: Path) -> None:
    failed = (folder / FAILURE_MARK).exists()
    shutil.rmtree(folder, ignore_errors=True)
    if failed:
        # BentoML takes every SIGTERM for a clean stop, and `sys.exit` can no longer change the status here.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
