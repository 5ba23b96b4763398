"""Fetching an archive and unpacking it, in steps that can be interrupted and taken up again."""

import hashlib
import logging
import shutil
import tarfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock
from tqdm import tqdm

from tagmend.errors import TagmendError

log = logging.getLogger(__name__)

CHUNK_BYTES = 2**20
TIMEOUT_SECONDS = 60
RETRY_PAUSES = (1.0, 5.0, 20.0)


@dataclass(frozen=True)
class Archive:
    url: str
    size: int
    checksum: str  # "algorithm:hex digest"
    provides: str  # a path under the data set's folder that shows that this archive is in place
    into: str = "."
    growth: float = 1.05  # unpacked size over packed size

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def _marker(archive: Archive, folder: Path) -> Path:
    return folder / f".{archive.name}.unpacking"


def is_unfinished(folder: Path) -> bool:
    """Whether an archive is being unpacked there, or was when its process ended."""
    return any(folder.glob(".*.unpacking"))


def _lacking(archives: Sequence[Archive], folder: Path) -> list[Archive]:
    return [one for one in archives if not (folder / one.provides).exists() or _marker(one, folder).exists()]


def provide(archives: Sequence[Archive], folder: Path) -> None:
    """Download and unpack what `folder` lacks. A complete copy is never written to, so it may be read-only."""
    if not _lacking(archives, folder):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        log.info("Fetching the data set into %s, or waiting for the process that does.", folder)
        with FileLock(folder / ".download.lock"):
            lacking = _lacking(archives, folder)
            _check_disk(lacking, folder)
            for archive in lacking:
                _install(archive, folder)
    except OSError as error:
        raise TagmendError(
            f"Cannot write the data set to {folder}: {error.strerror or error}. Choose another folder with --data-dir."
        ) from error


def _partial(archive: Archive, folder: Path) -> Path:
    return folder / f"{archive.name}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check_disk(archives: Sequence[Archive], folder: Path) -> None:
    # Each download is deleted once unpacked, so only the largest counts on top of the contents.
    to_fetch = [one.size - _size(_partial(one, folder)) - _size(folder / one.name) for one in archives]
    needed = sum(one.size * one.growth for one in archives) + max(to_fetch, default=0)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise TagmendError(
            f"The data set needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are free. "
            "Make room, or name another folder or an existing copy with --data-dir."
        )


def _install(archive: Archive, folder: Path) -> None:
    placed_by_user, partial = folder / archive.name, _partial(archive, folder)
    file = placed_by_user if placed_by_user.exists() else partial
    if file == partial:
        _download(archive, partial)
    algorithm, _, expected = archive.checksum.partition(":")
    log.info("Checking %s", archive.name)
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    if found != expected:
        partial.unlink(missing_ok=True)
        cure = "It was deleted; run again" if file == partial else "Delete it and run again"
        raise TagmendError(
            f"{file} has the {algorithm} checksum {found}, not {expected}. {cure}, or unpack a copy that you trust "
            f"into {folder / archive.into}."
        )
    _marker(archive, folder).touch()
    _unpack(file, folder / archive.into, archive.name)
    _marker(archive, folder).unlink()
    partial.unlink(missing_ok=True)


def _download(archive: Archive, partial: Path) -> None:
    pauses = iter(RETRY_PAUSES)
    while (before := _size(partial)) < archive.size:
        problem = _fetch_rest(archive, partial)
        if _size(partial) > before:
            pauses = iter(RETRY_PAUSES)
            continue
        pause = next(pauses, None)
        if pause is None or (isinstance(problem, HTTPError) and problem.code < 500):
            raise TagmendError(
                f"Cannot download {archive.url}: {problem or 'the transfer ended early'}. Run again to resume, "
                f"put the file into {partial.parent} yourself, or name an existing copy with --data-dir."
            )
        time.sleep(pause)


def _fetch_rest(archive: Archive, partial: Path) -> Exception | None:
    """One attempt. A network failure is returned for a retry; a failure to write is raised."""
    start = _size(partial)
    try:
        response = urlopen(Request(archive.url, headers={"Range": f"bytes={start}-"}), timeout=TIMEOUT_SECONDS)
    except (OSError, HTTPException) as error:
        return error
    if response.status != 206:  # this server cannot resume, and sends everything again
        start = 0
    progress = tqdm(desc=archive.name, total=archive.size, initial=start, unit="B", unit_scale=True)
    partial.touch()
    with response, progress, partial.open("r+b") as file:
        file.seek(start)
        while file.tell() < archive.size:
            try:
                chunk = response.read1(min(CHUNK_BYTES, archive.size - file.tell()))
            except (OSError, HTTPException) as error:
                return error
            if not chunk:
                break
            progress.update(file.write(chunk))
    return None


def _unpack(file: Path, target: Path, name: str) -> None:
    try:
        if name.endswith(".zip"):
            with zipfile.ZipFile(file) as zipped:  # which keeps every member inside the target, and makes no links
                for member in tqdm(zipped.infolist(), desc=f"Unpacking {name}", unit="file"):
                    zipped.extract(member, target)
        else:
            with tarfile.open(file) as tar:
                tar.extractall(target, tqdm(tar, desc=f"Unpacking {name}", unit="file"), filter="data")
    except (zipfile.BadZipFile, tarfile.TarError) as error:
        raise TagmendError(f"Cannot unpack {file}: {error}. Delete it and run again.") from error
