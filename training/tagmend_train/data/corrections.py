"""The corrections format: a table of reviewed (image, tag) pairs, laid over the labels."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.frames import Source, path_of
from tagmend_train.data.readers.tables.read import COMMENTS, TOTALS
from tagmend_train.data.readers.tables.rows import Row, read_rows
from tagmend_train.data.readers.tables.verdicts import parse_verdict
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN, LabelTable, tag_key, tidy_tag

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
COLUMNS = ("image", "tag", "label", "format")
UNSURE = UNKNOWN


@dataclass(frozen=True)
class Corrections:
    labels: dict[tuple[int, int], int] = field(default_factory=dict)  # by row and column: PRESENT, ABSENT or UNSURE

    def apply(self, table: LabelTable) -> LabelTable:
        """An unsure decision leaves the given label."""
        if not self.labels:
            return table
        labels = table.labels.copy()
        for cell, label in self.labels.items():
            if label != UNSURE:
                labels[cell] = label
        return replace(table, labels=labels)

    def trusted(self, table: LabelTable) -> NDArray[np.bool_] | None:
        if not self.labels:
            return None
        mask = np.zeros(table.labels.shape, dtype=bool)
        for cell, label in self.labels.items():
            mask[cell] = label != UNSURE
        return mask

    def named(self, table: LabelTable) -> dict[tuple[str, str], int]:
        return {(table.names[row], table.tags[column]): label for (row, column), label in self.labels.items()}


def read_corrections(files: Source | Sequence[Source], table: LabelTable) -> Corrections:
    """Where several files decide one pair, the last wins."""
    labels: dict[tuple[int, int], int] = {}
    for file in files if isinstance(files, Sequence) and not isinstance(files, str) else [files]:
        labels |= _read_file(file, table)
    return Corrections(labels)


def _read_file(source: Source, table: LabelTable) -> dict[tuple[int, int], int]:
    path = path_of(source)
    row_of = _lookup(table.names, map(_loose_name, table.names), table.paths)
    column_of = _lookup(table.tags, map(tag_key, table.tags))
    labels: dict[tuple[int, int], int] = {}
    strangers = []
    for line, image, tag, label in _decisions(source):
        row = row_of.get(image, row_of.get(_loose_name(image), row_of.get(os.path.abspath(path.parent / image))))
        column = column_of.get(tidy_tag(tag), column_of.get(tag_key(tag)))
        if row is None:
            strangers.append(image)
        elif column is None:
            raise TagmendError(f"{path}, line {line}: the labels have no tag {tag!r}. They have {some_of(table.tags)}.")
        elif labels.setdefault((row, column), label) != label:
            raise TagmendError(f"{path}, line {line}: {tag!r} on {image!r} was decided otherwise above. Keep one row.")
    if strangers and not labels:
        raise TagmendError(
            f"{path} is about other images ({some_of(strangers, 3)}) than the labels ({some_of(table.names, 3)}). "
            "Give the DATA and --split that were reviewed."
        )
    if strangers:
        log.warning("%s: %d decisions name images that the labels lack: %s", path, len(strangers), some_of(strangers))
    if not labels:
        log.warning("%s holds no decisions.", path)
    return labels


def _decisions(source: Source) -> Iterator[tuple[int, str, str, int]]:
    path = path_of(source)
    rows, _ = read_rows(source, ReadOptions())
    header = _header(path, rows)
    for line, cells in rows:
        texts = [str(cell).strip() for cell in cells]
        repeats_header = [text.casefold() for text in texts] == header  # two files joined
        if repeats_header or texts[0] in TOTALS or (len(texts) == 1 and texts[0].startswith(COMMENTS)):
            continue
        image, tag, word, version = (dict(zip(header, texts, strict=False)).get(name, "") for name in COLUMNS)
        if version.isdecimal() and int(version) > FORMAT_VERSION:
            raise TagmendError(
                f"{path} has the newer corrections format {version}, and this tagmend reads format "
                f"{FORMAT_VERSION}. Upgrade tagmend."
            )
        label = UNSURE if word.casefold() == "unsure" else parse_verdict(word)
        if label not in (PRESENT, ABSENT, UNSURE) or not image or not tag:
            raise TagmendError(
                f"{path}, line {line}: a row needs an image, a tag, and a label of 1, 0 or unsure. "
                f"This one has {image!r}, {tag!r} and {word!r}."
            )
        if word:  # a blank label is a row that nobody has looked at yet
            yield line, image, tag, label


def _header(path: Path, rows: Iterator[Row]) -> list[str]:
    for _, cells in rows:
        header = [str(cell).strip().casefold() for cell in cells]
        if {"image", "tag", "label"} <= set(header):
            return header
        if "suggested" in header:
            raise TagmendError(
                f"{path} holds suggestions, not decisions. Download a corrections file from the review page, or add "
                "a column `label` with 1 or 0 in the rows that you have checked."
            )
    raise TagmendError(f"{path} is not a corrections file: no row names the columns image, tag and label.")


def _loose_name(name: str) -> str:
    return tag_key(name.replace("\\", "/").removeprefix("./"))


def _lookup(*spellings: Iterable[str]) -> dict[str, int | None]:
    """The index by each spelling, the earlier kinds first. One that fits several entries finds none."""
    found: dict[str, int | None] = {}
    for names in spellings:
        unique: dict[str, int | None] = {}
        for index, name in enumerate(names):
            unique[name] = None if name in unique else index
        found = unique | found
    return found
