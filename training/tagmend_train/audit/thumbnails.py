"""Small copies of photos, for the review page."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from tagmend.hardware import cpu_count
from tagmend.images import UnreadableImageError, load_pixels
from tagmend.parallel import map_ahead
from tagmend_train.runtime.progress import progress_bar

log = logging.getLogger(__name__)


def write_thumbnails(folder: Path, wanted: Sequence[tuple[str, int]]) -> list[str | None]:
    """For each photo's path and longest side, a file name in `folder`. None if the photo is gone or unreadable."""
    folder.mkdir(parents=True, exist_ok=True)
    distinct = list(dict.fromkeys(wanted))  # two threads must not write one file
    written = map_ahead(lambda photo: _write(folder, *photo), distinct, cpu_count(), ahead=4 * cpu_count())
    names = dict(zip(distinct, progress_bar("Thumbnails", len(distinct), "photo", written), strict=True))
    return [names[photo] for photo in wanted]


def _write(folder: Path, path: str, side: int) -> str | None:
    try:
        name = _file_name(path, side)
        if (folder / name).exists():
            return name
        pixels = load_pixels(path, side, keep_shape=True)
    except (OSError, UnreadableImageError) as error:
        log.warning("No thumbnail for %s: %s", path, error)
        return None
    partial = folder / f".{name}"
    Image.fromarray(pixels).save(partial, quality=80)
    partial.replace(folder / name)
    return name


def _file_name(path: str, side: int) -> str:
    """It gives no label away, and stays the same while the photo does, so that a later audit reuses the file."""
    status = Path(path).stat()
    return hashlib.sha256(ascii([path, status.st_mtime_ns, status.st_size, side]).encode()).hexdigest()[:16] + ".jpg"
