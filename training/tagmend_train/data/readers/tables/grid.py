"""A table's rows as titled columns, so that every later rule can look at a whole column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.limits import check_table_size
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Cell, is_filled
from tagmend_train.data.readers.tables.frames import Source, path_of
from tagmend_train.data.readers.tables.header import COMMENTS, find_header, title_key
from tagmend_train.data.readers.tables.rows import SAMPLE_ROWS, Row, read_rows

ROWS_AT_ONCE = 512  # few enough to stay in the processor's cache while they are turned into columns
TOTALS = frozenset({"Total", "TOTAL", "total", "Total:", "Totals", "Grand Total", "Sum", "SUM"})


@dataclass(eq=False)
class Column:
    title: str
    values: list[Cell]  # each different cell once, so that it is interpreted once
    codes: NDArray[np.integer]  # per row, its position in `values`

    @property
    def key(self) -> str:
        return title_key(self.title)

    def sample(self) -> list[Cell]:
        return list(islice(filter(is_filled, self.values), SAMPLE_ROWS))

    def share(self, test: Callable[[Cell], bool]) -> float:
        """Of the rows that are filled, judged by the first thousand different values."""
        counts = zip(self.values, np.bincount(self.codes)[:SAMPLE_ROWS].tolist(), strict=False)
        filled = {value: rows for value, rows in counts if is_filled(value)}
        return sum(rows for value, rows in filled.items() if test(value)) / max(1, sum(filled.values()))

    def per_row(self, meaning: Callable[[Cell], object], dtype: type) -> NDArray:
        return np.array(list(map(meaning, self.values)), dtype=dtype)[self.codes]


class Grid:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.path = path_of(source)
        rows, self.delimiter = read_rows(source, options)
        sample = list(islice(rows, SAMPLE_ROWS))
        self.header = find_header(self.path, sample, options)
        check_table_size(self.path, 0, len(self.header.titles) - 1)
        self.left_out = Counter({"above the header": self.header.rows_above})  # rows, by the reason
        self.first_spilled_line: int | None = None
        self.lines, self.columns = _as_columns(self.header.titles, self._body(chain(sample, rows)))
        if not len(self.lines):
            raise TagmendError(f"{self.path} has a header but no rows. Add a row for each image.")

    def _body(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows of data, as wide as the header."""
        width, header_row = len(self.header.titles), self.header.row
        for line, cells in islice(rows, self.header.rows_above + bool(header_row), None):
            first = cells[0] if self.delimiter != " " else f"{cells[0]} "
            if self.delimiter and str(first).startswith(COMMENTS):
                self.left_out["with a comment"] += 1
            elif header_row and cells[0] == header_row[0] and list(cells[: len(header_row)]) == header_row:
                self.left_out["with the header again"] += 1
            else:
                yield line, cells if len(cells) == width else self._fitted(line, cells, width)

    def _fitted(self, line: int, cells: Sequence[Cell], width: int) -> list[Cell]:
        extra = [str(cell) for cell in cells[width:] if is_filled(cell)]
        if not extra:
            return [*cells[:width], *[""] * (width - len(cells))]
        if width != 2:
            cure = "Name that column, or put quotes around a cell that holds the delimiter"
            raise self.error(f"{extra[0]!r} stands beyond the header's {width} columns", cure, line)
        # In `a.jpg,dog,cat` under `image,labels`, the tags have spilled out of the last column.
        self.first_spilled_line = self.first_spilled_line or line
        return [cells[0], (self.delimiter or "\t").join([str(cells[1]), *extra])]

    def leave_out(self, rows: NDArray[np.bool_], reason: str) -> None:
        if rows.any():
            self.left_out[reason] += int(rows.sum())
            self.lines = self.lines[~rows]
            for column in self.columns:
                used, codes = np.unique(column.codes[~rows], return_inverse=True)
                column.values, column.codes = [column.values[at] for at in used], codes.astype(column.codes.dtype)

    def named(self, titles: str | None, flag: str) -> list[Column]:
        """The columns that a flag names, as A or A,B."""
        found = []
        whole = any(column.title == titles for column in self.columns)  # a title may have a comma
        for title in filter(str.strip, [str(titles)] if whole else (titles or "").split(",")):
            exact = [column for column in self.columns if column.title == title.strip()]
            if not (matches := exact or [column for column in self.columns if column.key == title_key(title)]):
                raise self.error(f"there is no column {title!r} for {flag}", "Check its spelling")
            found.append(matches[0])
        return found

    def where(self, columns: Sequence[Column], value: Cell) -> str:
        """The start of a message about the first cell with this value."""
        column = next(column for column in columns if value in column.values)
        line = self.lines[np.argmax(column.codes == column.values.index(value))]
        title = f" in column {column.title!r}" if len(self.columns) > 2 else ""
        return f"{self.path}, line {line}: {value!r}{title}"

    def error(self, problem: str, cure: str, line: int | None = None) -> TagmendError:
        """About a line or, without one, about the columns, which it then lists."""
        if line:
            return TagmendError(f"{self.path}, line {line}: {problem}. {cure}.")
        return TagmendError(f"{self.path}: {problem}. {cure}. The columns are {some_of(self.header.titles, 20)}.")


def _as_columns(titles: list[str], rows: Iterable[Row]) -> tuple[NDArray[np.int64], list[Column]]:
    code_of: list[dict[Cell, int]] = [defaultdict(count().__next__) for _ in titles]
    parts: list[list[NDArray[np.integer]]] = [[np.empty(0, np.uint8)] for _ in titles]
    lines = [np.empty(0, np.int64)]
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        numbers, cells = zip(*batch, strict=True)
        lines.append(np.array(numbers))
        for known, codes, values in zip(code_of, parts, zip(*cells, strict=True), strict=True):
            found = list(map(known.__getitem__, values))
            # A byte a cell where that suffices, since a table may have thousands of 0/1 columns.
            codes.append(np.frombuffer(bytes(found), np.uint8) if len(known) <= 256 else np.array(found, np.int32))
    columns = zip(titles, code_of, parts, strict=True)
    return np.concatenate(lines), [Column(title, list(known), np.concatenate(codes)) for title, known, codes in columns]
