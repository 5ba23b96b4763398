"""From the columns that name tags to mentions: which row names which tag, and what it says of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.limits import MAX_TAGS, check_table_size
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Cell, Item, Scored, as_number, parse_list
from tagmend_train.data.readers.tables.columns import Roles
from tagmend_train.data.readers.tables.grid import Grid
from tagmend_train.data.readers.tables.header import LIST_TITLES
from tagmend_train.data.readers.tables.separators import NAMED, Marks, choose_separator, split_at
from tagmend_train.data.readers.tables.verdicts import parse_review, read_verdicts
from tagmend_train.data.table import PRESENT, tag_key, tidy_tag

WITH_SCORE = re.compile(r"(.*?\S)(?:\s*[:=(]\s*|\s+(?=[01]?\.|[\d.]+ ?%))(\d*\.?\d+ ?%?)\)?")  # dog:0.9, dog (90%)
FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
WRAPPED = re.compile(r"""^["“\[{]|^['‘].*['’]$|^\(.*\)$""")


@dataclass(frozen=True)
class Mentions:
    """`rows` and `spellings` have an element per mention; `names` and `verdicts` have one per spelling."""

    rows: NDArray[np.int64]
    spellings: NDArray[np.int64]
    names: list[str]
    verdicts: NDArray[np.int8]
    separator: Marks
    one_per_row: bool


def find_mentions(grid: Grid, roles: Roles, options: ReadOptions) -> Mentions:
    written = [value for column in roles.tags for value in column.values]
    cells = written if options.literal_tags else list(map(parse_list, written))
    separator = _separator(grid, roles, [cell for cell in cells if isinstance(cell, str)], options)
    if len(cells) > MAX_TAGS:  # so that a column of captions is refused before all of it is split
        pieces = {
            piece for cell in cells[: 2 * MAX_TAGS] if isinstance(cell, str) for piece in split_at(separator, cell)
        }
        check_table_size(grid.path, 0, len({WITH_SCORE.sub(r"\1", tag_key(piece)) for piece in pieces} - {""}))
    lists: Sequence[Sequence[Item]] = [split_at(separator, cell) if isinstance(cell, str) else cell for cell in cells]
    if not options.literal_tags and _are_vectors(grid, lists):
        lists = [[Scored(str(at), str(value)) for at, value in enumerate(items) if value] for items in lists]

    def where(test: Callable[[Item], bool]) -> str:
        return grid.where(roles.tags, next(written[at] for at, items in enumerate(lists) if any(map(test, items))))

    spelling_of: dict[Item, int] = defaultdict(count().__next__)
    spellings = np.fromiter(map(spelling_of.__getitem__, chain.from_iterable(lists)), np.int64)
    names, verdicts = _names_and_verdicts(list(spelling_of), where, options)

    # Each row repeats the stretch of `spellings` that belongs to its cell.
    starts = np.cumsum([0, *(len(column.values) for column in roles.tags)])
    cell_of = np.concatenate([start + column.codes for start, column in zip(starts, roles.tags, strict=False)])
    lengths = np.array(list(map(len, lists)))
    counts = lengths[cell_of]
    positions = np.arange(counts.sum()) + np.repeat(np.cumsum(lengths)[cell_of] - np.cumsum(counts), counts)
    rows = np.repeat(np.arange(len(cell_of)) % len(grid.lines), counts)
    one_per_row = len(roles.tags) == 1 and lengths.max() <= 1 and all(isinstance(cell, str) for cell in cells)
    return Mentions(rows, spellings[positions], names, verdicts, separator, one_per_row)


def _separator(grid: Grid, roles: Roles, texts: list[str], options: ReadOptions) -> Marks:
    if options.tag_separator is not None:
        return NAMED.get(options.tag_separator or "none", (options.tag_separator,))
    first, images = roles.tags[0], len(roles.image.values)
    one_per_cell = len(roles.tags) > 1
    # Label Studio writes several choices as a list, and a single one as it is.
    one_per_cell |= any(str(value).startswith('{"choices"') for value in first.sample())
    if first.key not in LIST_TITLES and grid.header.row:
        # A few repeated images are slips in a list; many make it a row per image and tag.
        pairs = roles.image.codes.astype(np.int64) * len(first.values) + first.codes
        one_per_cell |= bool(roles.verdicts) or (images < len(pairs) and images <= 0.9 * len(np.unique(pairs)))
    if grid.first_spilled_line and grid.delimiter != " ":
        delimiter = grid.delimiter or "\t"
        if any(mark in text for mark in ";|\t,".partition(delimiter)[0] for text in texts):
            raise TagmendError(
                f"{grid.path}, line {grid.first_spilled_line}: the row has more cells than the header, while other "
                "tags are separated in another way. Put quotes around the tags, and use one separator."
            )
        return (delimiter,)
    return choose_separator(texts, one_per_cell, lambda text: grid.where(roles.tags, text))


def _are_vectors(grid: Grid, lists: Sequence[Sequence[Item]]) -> bool:
    """As [1, 0, 1], with a place for each tag. A list of class numbers has other numbers, and none twice."""
    filled = [items for items in lists if any(items)]
    numbers = (as_number({"True": "1", "False": "0"}.get(str(item), item)) for item in chain.from_iterable(filled))
    if not filled or not all(number is not None and -1 <= number <= 1 for number in numbers):
        return False
    lengths = sorted(set(map(len, filled)))
    if len(lengths) > 1 and lengths[-1] > 2:
        raise TagmendError(
            f"{grid.path}: the lists of 0 and 1 have from {lengths[0]} to {lengths[-1]} places. Give each the same."
        )
    return lengths[0] > 2 or (lengths == [2] and len(filled) > 1)


def _names_and_verdicts(
    items: list[Item], where: Callable[[Callable[[Item], bool]], str], options: ReadOptions
) -> tuple[list[str], NDArray[np.int8]]:
    texts: dict[Item, str] = {item: tidy_tag(item) for item in items if isinstance(item, str)}
    scored: dict[Item, Scored] = {item: item for item in items if isinstance(item, Scored)}
    in_text: dict[Item, Scored] = {}
    if not options.literal_tags:
        in_text = _scored_in_text(texts)
        if odd := {item for item, text in texts.items() if item not in in_text and _has_list_syntax(text)}:
            raise TagmendError(
                f"{where(odd.__contains__)} gives a tag with brackets or quotes. Correct the cell, or pass "
                "--literal-tags if they belong to the name."
            )
    scored |= in_text
    scores: set[Cell] = {item.score for item in scored.values()}
    if options.min_score is None:
        # A tagger lists the tags that it found, each with its score.
        scores = {score for score in scores if not 0.5 <= (as_number(score) or 0) < 1}
        unclear = {score for score in scores if parse_review(score) is None and as_number(score) is not None}
        if doubtful := {item for item, one in scored.items() if item in in_text or one.score in unclear}:
            literal = ", or --literal-tags if the numbers belong to the names" if in_text else "; with 0, all are"
            raise TagmendError(
                f"{where(doubtful.__contains__)} has scores. Pass the lowest at which a tag is present, as in "
                f"--min-score 0.5{literal}."
            )
    meanings = read_verdicts(
        scores, lambda score: where(lambda item: item in scored and scored[item].score == score), options
    )
    names = [tidy_tag(scored[item].name) if item in scored else texts[item] for item in items]
    if all(re.fullmatch(r"(\d+(\.0)?)?", name) for name in names):  # pandas writes 3.0 in a column with gaps
        names = [name.removesuffix(".0") for name in names]
    verdicts = [meanings.get(scored[item].score, PRESENT) if item in scored else PRESENT for item in items]
    return names, np.array(verdicts, dtype=np.int8)


def _scored_in_text(texts: dict[Item, str]) -> dict[Item, Scored]:
    """Whole numbers are scores only if most tags have them, and several names do: `rating:1` and `16:9` are names."""
    matches = {item: WITH_SCORE.fullmatch(text) for item, text in texts.items()}
    scored: dict[Item, Scored] = {item: Scored(*found.groups()) for item, found in matches.items() if found}
    names = {one.name for one in scored.values() if not one.name.isdigit()}
    is_the_rule = len(names) > 1 and 2 * len(scored) > len(set(texts.values()) - {""})
    return scored if is_the_rule or any(re.search(r"[:(] ?0\.\d+\)?$", text) for text in texts.values()) else {}


def _has_list_syntax(tag: str) -> bool:
    return bool(WRAPPED.search(tag)) or any(tag.count(left) != tag.count(right) for left, right in ("()", "[]", "{}"))


def _typing_key(name: str) -> str:
    return re.sub(r"(?<=[^\W\d])\.$", "", tag_key(name.translate(FULL_WIDTH_TO_ASCII)))


def merge_spellings(uses: Counter[str], keep_case: bool) -> tuple[dict[str, str], list[str]]:
    """Each name's tag, and cautions. Names that are only typed differently are one tag, spelled as most rows do."""
    commonest: dict[str, str] = {}
    tag_of = {
        name: commonest.setdefault(name if keep_case else _typing_key(name), name)
        for name in sorted(sorted(uses, reverse=True), key=lambda name: (-uses[name], name != _typing_key(name)))
    }
    tags, cautions = set(tag_of.values()), []
    if merged := [f"{name} → {tag}" for name, tag in tag_of.items() if name != tag]:
        differences = "letter case, letter width or a full stop"
        cautions.append(f"Tags that differ only in {differences} were merged (see --keep-case): {some_of(merged)}")
    parts = {tag: re.split(r"\s*[;|,/、，；]\s*", tag) for tag in tags}
    if compounds := [tag for tag in tags if len(parts[tag]) > 1 and tags.issuperset(parts[tag])]:
        cautions.append(
            f"Read as one tag each, though their parts are tags too (see --tag-separator): {some_of(sorted(compounds))}"
        )
    return tag_of, cautions
