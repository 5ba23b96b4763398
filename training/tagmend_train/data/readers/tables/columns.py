"""Which row is the header, and what each column is for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.limits import check_table_size
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.rows import Cell, Row, is_file_name, is_filled
from tagmend_train.data.readers.tables.verdicts import parse_verdict
from tagmend_train.data.table import ABSENT, tidy_tag

# Without case, spaces or punctuation; the likeliest first.
IMAGE_NAMES = (
    *("imagepath", "imgpath", "filepath", "image", "filename", "imagefile", "imagefilename", "imagename", "imgname"),
    *("path", "file", "img", "fname", "photo", "picture", "images", "imageindex", "imageid", "imgid", "photoid"),
    *("id", "name"),
)
LIST_NAMES = ("labels", "tags", "classes", "categories", "keywords", "findinglabels", "attributeids", "genres")
SINGLE_NAMES = ("tag", "tagname", "labelname", "classname", "class", "category", "keyword", "label", "genre", "target")
VERDICT_NAMES = ("verdict", "present", "ispresent", "value", "confidence", "label", "target", "answer", "given", "y")
SPLIT_NAMES = ("split", "subset", "partition")
COUNTER_NAMES = ("id", "index", "idx", "unnamed0", "indexlevel0")
NUMBERED_TAGS = re.compile(r"(tag|label|keyword|class|category)\d+")
TITLE_ROWS = 50


@dataclass(frozen=True)
class Columns:
    header: list[str]
    header_row: Sequence[Cell] | None  # as it stands in the file, to be skipped where files were concatenated
    first_row: int  # the position of the first row of data
    image: int
    tags: list[int]  # columns that hold tag names; empty if there is a column per tag
    singular: bool  # the header says "tag" and not "tags"
    verdicts: list[int]  # one beside a tags column, or else one per tag
    group: int | None
    split: int | None

    def unused(self) -> list[str]:
        used = {self.image, self.group, self.split, *self.tags, *self.verdicts}
        return [name for column, name in enumerate(self.header) if name and column not in used]


def _key(name: Cell) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _find_header(sample: list[Row], options: ReadOptions) -> int:
    """The header's position, or -1 if the file starts with data."""
    rows = [cells for _, cells in sample[:TITLE_ROWS]]
    if sample[0][0] == 0:  # JSON Lines and Parquet name their columns themselves
        return 0
    first_photo = next(
        (at for at, cells in enumerate(rows) if any(map(is_file_name, cells)) and len(cells) > 1), len(rows)
    )
    image_names = {_key(options.image_column)} if options.image_column else set(IMAGE_NAMES)
    tag_names = {_key(options.tags_column)} if options.tags_column else {*LIST_NAMES, *SINGLE_NAMES}

    def likeness(at: int) -> tuple[bool, bool, int]:
        keys = [_key(cell) for cell in rows[at] if is_filled(cell)]
        has_image = not image_names.isdisjoint(keys)
        return has_image and len(keys) > 1, has_image and not tag_names.isdisjoint(keys), len(keys)

    best = max(range(first_photo), key=likeness, default=-1)
    if best >= 0 and likeness(best)[0]:
        return best
    if first_photo < len(rows):
        titled = first_photo > 0 and len(rows[first_photo - 1]) > 1
        return first_photo - 1 if titled else -1
    return next((at for at, cells in enumerate(rows) if sum(map(is_filled, cells)) > 1), 0)


class _Chooser:
    """Hands out each column at most once, judging by its name and a sample of its values."""

    def __init__(self, path: Path, line: int, header: list[str], body: list[Row]) -> None:
        self.where = f"{path}, line {line}" if line else str(path)
        self.header = header
        self.keys = list(map(_key, header))
        self.free = dict.fromkeys(range(len(header)))
        self.body = body

    def values(self, column: int) -> list[Cell]:
        return [cells[column] for _, cells in self.body if column < len(cells) and is_filled(cells[column])]

    def holds_verdicts(self, column: int) -> bool:
        """True also with a few stray values, which are then reported with their line."""
        values = self.values(column)
        return 2 * sum(parse_verdict(value) is not None for value in values) >= len(values)

    def holds_text(self, column: int) -> bool:
        """Clearly something other than verdicts."""
        values = self.values(column)
        return 10 * sum(parse_verdict(value) is None for value in values) > len(values)

    def holds_file_names(self, column: int) -> bool:
        values = self.values(column)
        return 2 * sum(map(is_file_name, values)) > len(values)

    def named(self, name: str | None, option: str) -> int | None:
        if name is None:
            return None
        exact = [column for column in self.free if self.header[column] == name.strip()]
        found = exact or [column for column in self.free if self.keys[column] == _key(name)]
        if not found:
            raise self.error(f"there is no column {name!r} for {option}", "Check its spelling")
        del self.free[found[0]]
        return found[0]

    def usual(self, names: Sequence[str], fits: Callable[[int], bool] = lambda column: True) -> int | None:
        for name in names:
            if found := [column for column in self.free if self.keys[column] == name and fits(column)]:
                if len(found) > 1:
                    raise self.error(f"two columns are called {self.header[found[0]]!r}", "Rename or remove one")
                del self.free[found[0]]
                return found[0]
        return None

    def first(self, fits: Callable[[int], bool]) -> int | None:
        for column in filter(fits, self.free):
            del self.free[column]
            return column
        return None

    def error(self, problem: str, cure: str) -> TagmendError:
        return TagmendError(f"{self.where}: {problem}. The columns are {some_of(self.header)}. {cure}.")


def _first(*choices: Callable[[], int | None]) -> int | None:
    return next((column for choice in choices if (column := choice()) is not None), None)


def find_columns(path: Path, sample: list[Row], options: ReadOptions) -> Columns:
    at = _find_header(sample, options)
    line, header_row = sample[at] if at >= 0 else (sample[0][0], None)
    header = [tidy_tag(str(cell)) for cell in header_row or ("image", "labels")]
    while header and not header[-1]:
        header.pop()
    check_table_size(path, 0, len(header) - 1)
    body = [row for row in sample[at + 1 :] if row[1] != header_row]
    if not body:
        raise TagmendError(f"{path} has a header but no rows. Add a row for each image.")
    if header_row is None and not all(is_file_name(cells[0]) or len(cells) == 1 for _, cells in body):
        raise TagmendError(f"{path}, line {line}: there is no header. Add one, such as image,labels.")
    if header_row is None and all(parse_verdict(cells[-1]) is not None for _, cells in body):
        raise TagmendError(f"{path}, line {line}: there is no header. Add one that names each column.")

    choose = _Chooser(path, line, header, body)
    for name in filter(str.strip, (options.ignore_columns or "").split(",")):
        choose.named(name, "--ignore-columns")
    image = choose.named(options.image_column, "--image-column")
    tag = choose.named(options.tags_column, "--tags-column")
    verdict = choose.named(options.verdict_column, "--verdict-column")
    group = choose.named(options.group_column, "--group-column")

    image = _first(
        lambda: image,
        lambda: choose.usual(IMAGE_NAMES, choose.holds_file_names),
        lambda: choose.first(choose.holds_file_names),
        lambda: choose.usual(IMAGE_NAMES, choose.holds_text),
        lambda: choose.usual(IMAGE_NAMES),
    )
    if image is None:
        raise choose.error("no column of image names was recognised", "Name it with --image-column")
    split = choose.usual(SPLIT_NAMES, choose.holds_text)
    # Among 0/1 columns, "label" and "group" are tags like any other.
    tag = _first(
        lambda: tag,
        lambda: choose.usual(LIST_NAMES + SINGLE_NAMES, choose.holds_text),
        lambda: choose.usual(LIST_NAMES, lambda column: len(choose.free) < 3 or not choose.values(column)),
        lambda: choose.usual(SINGLE_NAMES, lambda _: len(choose.free) == 1 or _names_repeat(choose, image)),
    )
    tags = [tag] if tag is not None else _numbered_tag_columns(choose)
    if group is None:
        group = choose.usual(["group", "groupid"], lambda column: bool(tags) or choose.holds_text(column))

    singular = bool(tags) and choose.keys[tags[0]] not in LIST_NAMES
    if tags:
        repeats = _names_repeat(choose, image)
        if verdict is None and (singular or repeats):
            verdict = _verdict_column(choose, repeats)
        verdicts = [] if verdict is None else [verdict]
    else:
        verdicts = _columns_per_tag(choose, image)
    return Columns(header, header_row, at + 1, image, tags, singular, verdicts, group, split)


def _names_repeat(choose: _Chooser, image: int) -> bool:
    names = choose.values(image)
    return len(set(names)) < len(names)


def _numbered_tag_columns(choose: _Chooser) -> list[int]:
    numbered = [column for column in choose.free if NUMBERED_TAGS.fullmatch(choose.keys[column])]
    return numbered if any(map(choose.holds_text, numbered)) else []


def _verdict_column(choose: _Chooser, names_repeat: bool) -> int | None:
    verdict = choose.usual(VERDICT_NAMES, lambda column: choose.holds_verdicts(column) and bool(choose.values(column)))
    if verdict is None and names_repeat:
        for column in choose.free:
            says_no = ABSENT in map(parse_verdict, choose.values(column))
            if choose.keys[column] in VERDICT_NAMES or (says_no and not choose.holds_text(column)):
                raise choose.error(
                    f"{choose.header[column]!r} may or may not say whether the row's tag is present",
                    "Name it with --verdict-column, or with --ignore-columns",
                )
    return verdict


def _columns_per_tag(choose: _Chooser, image: int) -> list[int]:
    def is_counter(column: int) -> bool:
        if not choose.header[column]:  # pandas' index, or a gap between columns
            return column < image or not choose.values(column)
        return choose.keys[column] in COUNTER_NAMES and choose.holds_text(column)

    columns = [column for column in choose.free if choose.holds_verdicts(column) and not is_counter(column)]
    if not columns or (len(columns) < len(choose.free) and not any(map(choose.values, columns))):
        raise choose.error(
            "neither a column of tags nor a 0/1 column per tag was recognised", "Name the tags with --tags-column"
        )
    seen: dict[str, int] = {}
    for column in columns:
        if not choose.header[column]:
            raise choose.error(f"column {column + 1} has verdicts but no name", "Name it after its tag")
        if seen.setdefault(choose.header[column], column) != column:
            raise choose.error(f"two columns are called {choose.header[column]!r}", "Rename or remove one")
    return columns
