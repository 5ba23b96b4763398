"""The shapes of a label table. Each collects its rows compactly, then builds the label matrix at once."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.limits import MAX_TAGS, check_table_size
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.columns import Columns
from tagmend_train.data.readers.tables.rows import Cell
from tagmend_train.data.readers.tables.taglists import build_vocabulary, choose_separator, split_cell
from tagmend_train.data.readers.tables.verdicts import MINUS_ONE, parse_verdict
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN, Labels, tag_key


@dataclass(frozen=True)
class Entries:
    """The rows to use, and for each its image number and its line."""

    rows: NDArray[np.int64]
    images: NDArray[np.int64]
    lines: NDArray[np.int64]
    image_count: int

    def first_rows(self) -> NDArray[np.int64]:
        return np.unique(self.images, return_index=True)[1]


class _Shape:
    def __init__(self, path: Path, columns: Columns, options: ReadOptions) -> None:
        self.path, self.columns, self.options = path, columns, options
        self.notes: list[str] = []
        self.cautions: list[str] = []
        self._verdicts = bytearray()
        self._byte_of: dict[Cell, int] = {}
        # The first column twice, since itemgetter gives no tuple for one item.
        self._pick = itemgetter(*columns.verdicts, *columns.verdicts[:1]) if columns.verdicts else None

    def add(self, line: int, cells: Sequence[Cell]) -> None:
        if self._pick is None:
            return
        picked = self._pick(cells)[:-1]
        try:
            self._verdicts += bytes(map(self._byte_of.__getitem__, picked))
        except KeyError:
            self._learn_verdicts(line, cells)
            self._verdicts += bytes(map(self._byte_of.__getitem__, picked))

    def _learn_verdicts(self, line: int, cells: Sequence[Cell]) -> None:
        for column in self.columns.verdicts:
            verdict = parse_verdict(cells[column])
            if verdict is None:
                raise TagmendError(
                    f"{self.path}, line {line}: {cells[column]!r} in column {self.columns.header[column]!r} is not "
                    "0/1, yes/no, true/false or blank. Correct it, or leave the column out with --ignore-columns."
                )
            if verdict == UNKNOWN and self.options.blank == "absent":
                verdict = ABSENT
            self._byte_of[cells[column]] = verdict % 256
        if {ABSENT, MINUS_ONE} <= set(map(parse_verdict, self._byte_of)):
            raise TagmendError(
                f"{self.path}, line {line}: the table has both 0 and -1, and either could mean absent or unknown. "
                "Write absent as 0 and leave unknown cells blank."
            )

    def verdicts(self, entries: Entries) -> Labels:
        matrix = np.frombuffer(self._verdicts, dtype=np.int8).reshape(-1, len(self.columns.verdicts))
        if MINUS_ONE in self._byte_of.values():
            matrix[matrix == MINUS_ONE] = ABSENT
        return matrix if len(entries.rows) == len(matrix) else matrix[entries.rows]

    def contradiction(self, line: int, tag: str) -> TagmendError:
        return TagmendError(
            f"{self.path}, line {line}: {tag!r} is absent here, but another row has it present for the same image. "
            "Keep one of the two, or leave both blank."
        )

    def caution_of_repeats(self, entries: Entries) -> None:
        repeats = np.delete(entries.lines, entries.first_rows())
        self.cautions.append(
            f"Rows that repeat an image, whose tags were combined: {len(repeats):,}, the first on line {repeats[0]}"
        )


class ColumnPerTag(_Shape):
    def check_size(self, rows: int, images: int) -> None:
        check_table_size(self.path, images, len(self.columns.verdicts))

    def finish(self, entries: Entries) -> tuple[tuple[str, ...], Labels]:
        tags = tuple(self.columns.header[column] for column in self.columns.verdicts)
        self.check_size(len(entries.rows), entries.image_count)
        labels = given = self.verdicts(entries)
        if entries.image_count < len(given):
            labels = given[entries.first_rows()]
            np.maximum.at(labels, entries.images, given)
            for row, column in np.argwhere((given == ABSENT) & (labels[entries.images] == PRESENT))[:1]:
                raise self.contradiction(entries.lines[row], tags[column])
            self.caution_of_repeats(entries)
        self.notes.append(f"Shape: one column per tag; a blank is {self.options.blank or 'unknown'}")
        if set(self._byte_of.values()) == {PRESENT, UNKNOWN % 256} and self.options.blank is None:
            self.cautions.append("No tag is ever marked absent. If a blank means absent, pass --blank absent.")
        return tags, labels


class TagNames(_Shape):
    """Cells that name tags: a list per image, or a row per image and tag, with or without a verdict."""

    def __init__(self, path: Path, columns: Columns, options: ReadOptions) -> None:
        super().__init__(path, columns, options)
        self.spilled: tuple[int, str] | None = None  # the first line whose tags ran on into further cells, and how
        self._number_of: dict[Cell, int] = {}  # equal cells are split only once
        self._first_lines = array("q")
        self._cell_numbers = array("q")

    def add(self, line: int, cells: Sequence[Cell]) -> None:
        super().add(line, cells)
        tags = self.columns.tags
        cell = cells[tags[0]] if len(tags) == 1 else tuple(str(cells[column]) for column in tags)
        number = self._number_of.setdefault(cell, len(self._number_of))
        self._cell_numbers.append(number)
        if number == len(self._first_lines):
            self._first_lines.append(line)

    def check_size(self, rows: int, images: int) -> None:
        if len(self._number_of) < 1000:  # too little evidence to choose a separator, and far from any limit
            return
        cells = islice(self._number_of, 2 * MAX_TAGS)
        separator = self._separator(rows, images)
        pieces = {piece for cell in cells for piece in split_cell(cell, separator)}
        check_table_size(self.path, images, len(set(map(tag_key, pieces)) - {""}))

    def _separator(self, rows: int, images: int) -> str:
        # A few repeated images are slips in a list; many make it a row per image and tag.
        one_per_cell = self.columns.singular and (bool(self.columns.verdicts) or images <= 0.9 * rows)
        first_lines = dict(zip(self._number_of, self._first_lines, strict=True))
        separator = choose_separator(self.path, first_lines, self.options, one_per_cell)
        if self.spilled and separator != self.spilled[1] and self.options.tag_separator is None:
            raise TagmendError(
                f"{self.path}, line {self.spilled[0]}: the row has more cells than the header, while other tags are "
                f"separated by {separator!r}. Put quotes around the tags, and use one separator."
            )
        return separator

    def finish(self, entries: Entries) -> tuple[tuple[str, ...], Labels]:
        repeats = entries.image_count < len(entries.rows)
        cell_of = np.asarray(self._cell_numbers)[entries.rows]
        distinct_rows = len(np.unique(entries.images * len(self._number_of) + cell_of)) if repeats else len(cell_of)
        separator = self._separator(distinct_rows, entries.image_count)
        piece_of: dict[str, int] = {}
        pieces, ends = array("q"), array("q", [0])
        for cell in self._number_of:
            pieces.extend([piece_of.setdefault(piece, len(piece_of)) for piece in split_cell(cell, separator)])
            ends.append(len(pieces))

        # One element per mention of a tag: the entry it stands in, and how it is spelled there.
        counts = np.diff(ends)[cell_of]
        entry = np.repeat(np.arange(len(cell_of)), counts)
        offsets = np.asarray(ends)[cell_of] - (np.cumsum(counts) - counts)
        spelling = np.asarray(pieces)[np.arange(len(entry)) + offsets[entry]]

        uses = zip(piece_of, np.bincount(spelling, minlength=len(piece_of)).tolist(), strict=True)
        vocabulary = build_vocabulary(+Counter(dict(uses)), self.options.keep_case)
        column = np.array([vocabulary.column_of.get(piece, -1) for piece in piece_of], dtype=np.int64)[spelling]
        entry, column = entry[column >= 0], column[column >= 0]
        self.cautions += vocabulary.cautions

        titles = ", ".join(repr(self.columns.header[column]) for column in self.columns.tags)
        self.notes.append(f"Tags: column {titles}" + (f", separated by {separator!r}" if separator else ", not split"))
        if self.columns.verdicts:
            return vocabulary.tags, self._with_verdicts(entries, entry, column, vocabulary.tags)
        row_per_tag = repeats and len(entry) <= len(entries.rows)
        self.notes.append("Shape: one row per image and tag" if row_per_tag else "Shape: a tag list per image")
        if repeats and not row_per_tag:
            self.caution_of_repeats(entries)
        labels = label_matrix(self.path, entries.image_count, len(vocabulary.tags), entries.images[entry], column)
        return vocabulary.tags, labels

    def _with_verdicts(
        self, entries: Entries, entry: NDArray[np.int64], column: NDArray[np.int64], tags: tuple[str, ...]
    ) -> Labels:
        given = self.verdicts(entries)[entry, 0]
        # A file that spells out its negatives has said nothing about the pairs that it leaves out.
        unlisted = self.options.blank or ("unknown" if (given == ABSENT).any() else "absent")
        labels = label_matrix(self.path, entries.image_count, len(tags))
        if unlisted == "unknown":
            labels.fill(UNKNOWN)
        pairs = (entries.images[entry], column)
        labels[pairs] = UNKNOWN
        np.maximum.at(labels, pairs, given)
        for clash in np.flatnonzero((given == ABSENT) & (labels[pairs] == PRESENT))[:1]:
            raise self.contradiction(entries.lines[entry[clash]], tags[column[clash]])
        title = self.columns.header[self.columns.verdicts[0]]
        self.notes.append(f"Shape: one row per image and tag, verdict in {title!r}; an unlisted pair is {unlisted}")
        return labels
