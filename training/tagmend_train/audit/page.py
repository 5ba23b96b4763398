"""The review page: one HTML file and a folder of thumbnails, which open from disk."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tagmend.hardware import cpu_count
from tagmend.images import UnreadableImageError, load_pixels
from tagmend.parallel import map_ahead
from tagmend_train.data.corrections import COLUMNS, FORMAT_VERSION
from tagmend_train.data.table import PRESENT, LabelTable
from tagmend_train.pages import render_page
from tagmend_train.runtime.progress import progress_bar

log = logging.getLogger(__name__)

PAGE, THUMBNAILS = "review.html", "thumbnails"
MOST_QUESTIONS = 100_000
_MOST_TABLE_ROWS = 1000
_THUMBNAIL_SIDE = 448


class Question(NamedTuple):
    row: int
    column: int
    suggested: int = 1
    score: float | None = None  # without one the page is blind: it shows nothing that could sway the answer
    heat: NDArray[np.uint8] | None = None  # a digit per patch


def write_page(
    out: Path,
    table: LabelTable,
    questions: Sequence[Question],
    identity: str,
    decided: Mapping[tuple[str, str], int] | None = None,
    tables: Mapping[str, list[list[Any]]] | None = None,
) -> None:
    """The page's download includes `decided`, so that one file holds every round of review."""
    blind = any(question.score is None for question in questions)
    place = {row: index for index, row in enumerate(dict.fromkeys(question.row for question in questions))}
    thumbnails = _write_thumbnails(out / THUMBNAILS, [table.paths[row] for row in place])
    content = {
        "id": hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:10],
        "blind": blind,
        "columns": COLUMNS,
        "format": FORMAT_VERSION,
        "tags": table.tags,
        "photos": [
            [table.names[row], thumbnail, [] if blind else np.flatnonzero(table.labels[row] == PRESENT).tolist()]
            for row, thumbnail in zip(place, thumbnails, strict=True)
        ],
        "patches": max((len(question.heat) for question in questions[:1] if question.heat is not None), default=0),
        "questions": [
            [place[row], column, suggested, round(score or 0, 3), _digits(heat)]
            for row, column, suggested, score, heat in questions
        ],
        "decided": [[*pair, label] for pair, label in (decided or {}).items()],
    }
    shown = {name: rows[: 1 + _MOST_TABLE_ROWS] for name, rows in (tables or {}).items()}
    render_page("review.html", out / PAGE, content=content, blind=blind, tables=shown)


def _digits(heat: NDArray[np.uint8] | None) -> str:
    return "" if heat is None else (heat + ord("0")).tobytes().decode().rstrip("0")


def _write_thumbnails(folder: Path, paths: list[str]) -> list[str]:
    """Named after the file and its time of change, so that a later audit reuses them."""
    folder.mkdir(parents=True, exist_ok=True)

    def write(path: str) -> str:
        status = Path(path).stat()
        name = hashlib.sha256(ascii([path, status.st_mtime_ns, status.st_size]).encode()).hexdigest()[:16] + ".jpg"
        if not (folder / name).exists():
            try:
                preview = Image.fromarray(load_pixels(path, _THUMBNAIL_SIDE, keep_shape=True))
            except UnreadableImageError as error:
                log.warning("No thumbnail for %s: %s", path, error)
                return name
            preview.save(partial := folder / f".{name}", quality=80)
            partial.replace(folder / name)
        return name

    written = map_ahead(write, paths, cpu_count(), ahead=4 * cpu_count())
    return list(progress_bar("Thumbnails", len(paths), "photo", written))
