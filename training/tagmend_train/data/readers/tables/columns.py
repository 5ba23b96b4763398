"""What each column is for: a flag says so, or else its title and the kind of its values do."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Cell, as_number, is_file_name
from tagmend_train.data.readers.tables.grid import Column, Grid
from tagmend_train.data.readers.tables.header import IMAGE_TITLES, LIST_TITLES, SINGLE_TITLES
from tagmend_train.data.readers.tables.verdicts import parse_verdict

RARER_TAG_TITLES = ("choices", "choice", "species", "scientificname")
VERDICT_TITLES = ("verdict", "present", "ispresent", "value", "confidence", "label", "target", "answer", "given", "y")
SCORE_TITLES = ("score", "confidence", "probability", "prob", "conf", "value")
SPLIT_TITLES = ("split", "subset", "partition")
COUNTER_TITLES = ("id", "index", "idx", "unnamed0", "indexlevel0")
NUMBERED_TAGS = re.compile(r"(tag|label|keyword|class|category)\d+")


@dataclass(frozen=True)
class Roles:
    image: Column
    tags: list[Column]  # columns that hold tag names; empty if there is a column per tag
    verdicts: list[Column]  # one beside the tag names, or else one per tag
    group: Column | None
    split: Column | None
    unused: list[Column]  # apart from those that --ignore-columns names


def holds_photos(column: Column) -> bool:
    return column.share(is_file_name) > 0.5


def holds_text(column: Column) -> bool:
    """Clearly something other than verdicts."""
    return column.share(lambda value: parse_verdict(value) is None) > 0.1


def holds_verdicts(column: Column) -> bool:
    """True also with a few stray values, which are then reported with their line."""
    return column.share(lambda value: parse_verdict(value) is None) <= 0.5


def holds_scores(column: Column) -> bool:
    def is_score(value: Cell) -> bool:
        return (number := as_number(value)) is not None and 0 <= number <= 1

    return column.share(is_score) == 1 and None in map(parse_verdict, column.sample())


def _unnamed(grid: Grid, options: ReadOptions) -> list[Column]:
    """The columns that no flag names."""
    flags = [name for name in vars(options) if name.endswith(("_column", "_columns"))]
    named = [column for name in flags for column in grid.named(getattr(options, name), "--" + name.replace("_", "-"))]
    return [column for column in grid.columns if column not in named]


def _titled(grid: Grid, free: list[Column], titles: Sequence[str], fits: Callable[[Column], object]) -> list[Column]:
    """The column that fits and has the likeliest title, if any. It is taken out of `free`."""
    for title in titles:
        if found := [column for column in free if column.key == title and fits(column)]:
            if len(found) > 1:
                raise grid.error(f"two columns are called {found[0].title!r}", "Rename or remove one")
            free.remove(found[0])
            return found
    return []


def find_image_column(grid: Grid, options: ReadOptions) -> Column:
    free = _unnamed(grid, options)
    found = (
        grid.named(options.image_column, "--image-column")
        or _titled(grid, free, IMAGE_TITLES, holds_photos)
        or list(filter(holds_photos, free))
        or _titled(grid, free, IMAGE_TITLES, holds_text)
        or _titled(grid, free, IMAGE_TITLES if grid.header.row else ["1"], lambda _: True)
    )
    if found:
        return found[0]
    if any(set(column.title.split()) & set(" ".join(map(str, column.sample())).split()) for column in grid.columns):
        raise grid.error("the first row looks like data", "If so, pass --no-header; if not, --image-column NAME")
    raise grid.error(
        "no column of image names was recognised",
        "Name it with --image-column, or pass --no-header if the first row is data",
    )


def find_roles(grid: Grid, image: Column, options: ReadOptions) -> Roles:
    free = [column for column in _unnamed(grid, options) if column is not image]
    names_repeat = len(image.values) < len(grid.lines)
    split = grid.named(options.split_column, "--split-column") or _titled(grid, free, SPLIT_TITLES, holds_text)
    # Among 0/1 columns, "label", "group" and "split" are tags like any other.
    tags = (
        grid.named(options.tags_column, "--tags-column")
        or _titled(grid, free, LIST_TITLES + SINGLE_TITLES, holds_text)
        or _titled(grid, free, LIST_TITLES, lambda column: len(free) < 3 or not column.sample())
        or _titled(grid, free, SINGLE_TITLES, lambda _: len(free) == 1 or names_repeat)
        or _untitled_tags(grid, free)
    )
    split = split or _titled(grid, free, SPLIT_TITLES, lambda column: tags and column.sample())
    group = grid.named(options.group_column, "--group-column") or _titled(
        grid, free, ["group", "groupid"], lambda column: tags or holds_text(column)
    )
    verdicts = grid.named(options.verdict_column, "--verdict-column")
    if tags and not verdicts and options.min_score is not None:
        verdicts = _titled(grid, free, SCORE_TITLES, Column.sample)
    if tags and not verdicts and (names_repeat or tags[0].key not in LIST_TITLES):
        verdicts = _titled(grid, free, VERDICT_TITLES, lambda column: holds_verdicts(column) and column.sample())
    if not tags:
        verdicts = _columns_per_tag(grid, free, image, options)
    unused = [column for column in free if column not in tags and column not in verdicts]
    return Roles(image, tags, verdicts, next(iter(group), None), next(iter(split), None), unused)


def _untitled_tags(grid: Grid, free: list[Column]) -> list[Column]:
    """Columns tag1, tag2 and so on, the one that is left in a file without a header, or one with a rarer title."""
    numbered = [column for column in free if NUMBERED_TAGS.fullmatch(column.key)]
    if any(map(holds_text, numbered)):
        return numbered
    if not grid.header.row and len(free) == 1:
        return list(free)
    # Beside 0/1 columns, `species` is more likely a remark.
    per_tag = sum(holds_verdicts(column) and len(column.values) > 1 for column in free) > 1
    return [] if per_tag else _titled(grid, free, RARER_TAG_TITLES, holds_text)


def _columns_per_tag(grid: Grid, free: list[Column], image: Column, options: ReadOptions) -> list[Column]:
    def is_tag(column: Column) -> bool:
        if not column.title and (grid.columns.index(column) < grid.columns.index(image) or not column.sample()):
            return False  # pandas' index, or a gap between columns
        if column.key in COUNTER_TITLES and holds_text(column):
            return False
        return holds_verdicts(column) or (has_scores and holds_scores(column))

    # One column of fractions beside several of 0 and 1 is a measurement.
    has_scores = options.min_score is not None or sum(map(holds_scores, free)) > sum(map(holds_verdicts, free))
    columns = list(filter(is_tag, free))
    if not columns or (len(columns) < len(free) and not any(map(Column.sample, columns))):
        raise grid.error(
            "neither a column of tags nor a 0/1 column per tag was recognised",
            "Name the column or columns that hold tag names with --tags-column",
        )
    seen: dict[str, Column] = {}
    for column in columns:
        if not column.title:
            raise grid.error(f"column {grid.columns.index(column) + 1} has verdicts but no name", "Name it as its tag")
        if seen.setdefault(column.title, column) is not column:
            raise grid.error(f"two columns are called {column.title!r}", "Rename or remove one")
    return columns
