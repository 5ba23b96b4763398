"""The review page: one HTML file and a folder of thumbnails, which open from disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagmend_train.audit.thumbnails import write_thumbnails
from tagmend_train.data.corrections import FORMAT_VERSION
from tagmend_train.data.table import PRESENT, LabelTable
from tagmend_train.pages import render_page

PAGE, THUMBNAILS = "review.html", "thumbnails"
DOWNLOAD_COLUMNS = ("image", "tag", "label", "format", "source", "time")

# Every listed photo costs a decode and some 30 kB, and these are hours of review already.
MOST_SUSPECTS = 5000
MOST_CONFUSIONS = 20
MOST_DUPLICATES = 500
MOST_DECIDED_THUMBNAILS = 2000  # older decisions are listed too, and show the original photo

_THUMBNAIL_SIDE = 448
_QUESTION_SIDE = 896  # a colleague who gets only the folder has no original to enlarge


class Question(NamedTuple):
    """Asked blind: the page shows nothing with it that could sway the answer."""

    row: int
    column: int


class Suspect(NamedTuple):
    row: int
    column: int
    suggested: int  # 1 add, 0 remove
    score: float
    heat: NDArray[np.uint8] | None = None  # a digit per patch of a square grid


class ConfusedPair(NamedTuple):
    belongs: int  # the column of the tag that the photos probably show
    given: int  # the column of the tag that they got instead
    rows: list[int]  # the photos where it probably happened, likeliest first


class DuplicatePair(NamedTuple):
    one: int  # rows
    other: int
    same_file: bool
    differing: list[int]  # columns of the tags that only one of them has


class Decision(NamedTuple):
    """A row of the corrections files that the audit was given."""

    row: int
    column: int
    label: int  # 1, 0, or -1 for unsure
    source: str  # where it was decided; written back unchanged
    time: int  # milliseconds since 1970, or 0 if the file had none


@dataclass(frozen=True)
class Review:
    table: LabelTable  # the labels as given, before any correction
    identity: str  # names the data, and so keys the browser's storage
    questions: Sequence[Question]  # grouped by tag, in the order to ask them
    suspects: Sequence[Suspect] = ()
    confusions: Sequence[ConfusedPair] = ()
    duplicates: Sequence[DuplicatePair] = ()
    decided: Sequence[Decision] = ()
    is_spot_check: bool = False  # only the questions, and the download is answers.csv
    next_command: str = ""  # shown when the user has finished


def write_page(out: Path, review: Review) -> None:
    """The page's download includes `review.decided`, so that one file holds every round of review."""
    listed = replace(
        review, confusions=review.confusions[:MOST_CONFUSIONS], duplicates=review.duplicates[:MOST_DUPLICATES]
    )
    table = review.table
    content = {
        "id": hashlib.sha256(review.identity.encode(errors="replace")).hexdigest()[:10],
        "isSpotCheck": review.is_spot_check,
        "nextCommand": review.next_command,
        "columns": DOWNLOAD_COLUMNS,
        "format": FORMAT_VERSION,
        "tags": table.tags,
        "descriptions": [table.descriptions.get(tag, "") for tag in table.tags],
        "photos": _photos(out, listed),
        "unlistedConfusions": len(review.confusions) - len(listed.confusions),
        "unlistedDuplicates": len(review.duplicates) - len(listed.duplicates),
        **_lists(listed),
    }
    render_page("review.html", out / PAGE, content=content, is_spot_check=review.is_spot_check)


def _photos(out: Path, review: Review) -> dict[int, dict[str, Any]]:
    """What the page knows of each photo that it mentions, by row."""
    table, sides = review.table, _thumbnail_sides(review)
    files = write_thumbnails(out / THUMBNAILS, [(table.paths[row], side) for row, side in sides.items()])
    thumbnails = {row: f"{THUMBNAILS}/{file}" for row, file in zip(sides, files, strict=True) if file}
    return {
        int(row): {
            "name": table.names[row],
            "thumbnail": thumbnails.get(row),
            "original": Path(table.paths[row]).absolute().as_uri(),
            "given": [] if review.is_spot_check else np.flatnonzero(table.labels[row] == PRESENT).tolist(),
        }
        for row in {*sides, *(decision.row for decision in review.decided)}
    }


def _thumbnail_sides(review: Review) -> dict[int, int]:
    """By row, in pixels."""
    newest_first = sorted(review.decided, key=lambda decision: decision.time, reverse=True)
    decided_rows = list(dict.fromkeys(decision.row for decision in newest_first))
    rows = [
        *(suspect.row for suspect in review.suspects),
        *(row for pair in review.confusions for row in pair.rows),
        *(row for pair in review.duplicates for row in (pair.one, pair.other)),
        *decided_rows[:MOST_DECIDED_THUMBNAILS],
    ]
    return dict.fromkeys(rows, _THUMBNAIL_SIDE) | {question.row: _QUESTION_SIDE for question in review.questions}


def _lists(review: Review) -> dict[str, list[list[Any]]]:
    """Each entry's fields in their declared order, as plain numbers: JSON does not take NumPy's."""
    return {
        "questions": [[int(row), int(column)] for row, column in review.questions],
        "suspects": [
            [int(row), int(column), int(suggested), round(float(score), 3), _digits(heat)]
            for row, column, suggested, score, heat in review.suspects
        ],
        "confusions": [[int(belongs), int(given), list(map(int, rows))] for belongs, given, rows in review.confusions],
        "duplicates": [
            [int(one), int(other), bool(same_file), list(map(int, differing))]
            for one, other, same_file, differing in review.duplicates
        ],
        "decided": [
            [int(row), int(column), "unsure" if label < 0 else str(label), source, int(time)]
            for row, column, label, source, time in review.decided
        ],
    }


def _digits(heat: NDArray[np.uint8] | None) -> str:
    return "" if heat is None else (heat + ord("0")).tobytes().decode()
