"""From cells such as `dog; traffic light` to tags. The whole column is the evidence for what separates them."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.rows import Cell
from tagmend_train.data.table import tag_key, tidy_tag

SEPARATOR_NAMES = {"space": " ", "tab": "\t", "\\t": "\t", "none": ""}
CLEAR_SEPARATORS = ";|\t\n"  # unlike a comma or a space, these are hardly ever part of a tag
QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
EVIDENCE_CELLS = 20_000


@dataclass(frozen=True)
class Vocabulary:
    tags: tuple[str, ...]
    column_of: dict[str, int]  # for every spelling that occurs; blank pieces are left out
    cautions: list[str]


def choose_separator(path: Path, first_lines: Mapping[Cell, int], options: ReadOptions, one_per_cell: bool) -> str:
    """`first_lines` has each distinct cell with the line it first stands on. An empty result means no splitting."""
    if options.tag_separator is not None:
        return SEPARATOR_NAMES.get(options.tag_separator, options.tag_separator)
    texts = {cell.strip(): line for cell, line in first_lines.items() if isinstance(cell, str) and not _is_list(cell)}
    everything = "\0".join(texts)
    for separator in CLEAR_SEPARATORS:
        if separator in everything:
            return separator
    if one_per_cell:
        return ""
    separator = "," if "," in everything else " "
    lists = {text: pieces for text in list(texts)[:EVIDENCE_CELLS] if (pieces := _pieces(text, separator))}
    several = [text for text, pieces in lists.items() if len(pieces) > 1]
    if not several:
        return separator if separator == "," else ""
    separates = _commas_separate(lists) if separator == "," else _spaces_separate(lists)
    if separates is None:
        name = "," if separator == "," else "space"
        raise TagmendError(
            f"{path}, line {texts[several[0]]}: {several[0]!r} could be one tag or several. "
            f"Pass --tag-separator {name} if it is several, or --tag-separator none if it is one."
        )
    return separator if separates else ""


def _pieces(text: str, separator: str) -> list[str]:
    return [tag_key(piece) for piece in text.split(separator) if piece.strip()]


def _recurring_share(lists: Iterable[list[str]]) -> float:
    """Of the pieces that stand beside others, the share that also occurs in another combination."""
    distinct = set(map(frozenset, lists))
    counts = Counter(chain.from_iterable(distinct))
    beside_others = [counts[piece] > 1 for pieces in distinct if len(pieces) > 1 for piece in pieces]
    return sum(beside_others) / max(1, len(beside_others))


def _commas_separate(lists: dict[str, list[str]]) -> bool | None:
    # A name such as "red, dark" has a space after its comma, two parts, and no part that turns up elsewhere.
    tight = any(re.search(r",\S", text) for text in lists)
    return True if tight or max(map(len, lists.values())) > 2 or _recurring_share(lists.values()) >= 0.5 else None


def _spaces_separate(lists: dict[str, list[str]]) -> bool | None:
    # Tags combine freely, so there are more combinations than words. The words of names ("hot dog") do not.
    recurring = _recurring_share(lists.values())
    if recurring <= 0.5:
        return False if max(map(len, lists.values())) < 4 or recurring < 0.25 else None
    words = Counter(chain.from_iterable(lists.values()))
    neighbours = Counter(chain.from_iterable(map(pairwise, lists.values())))
    inseparable = any(count > 1 and words[a] == count == words[b] for (a, b), count in neighbours.items())
    free = recurring >= 0.9 and len(lists) >= len(words) and max(map(len, lists.values())) > 2
    return True if free and not inseparable else None


def _is_list(text: str) -> bool:
    text = text.strip()
    return text.startswith("[") and text.endswith("]") and (text.count("[") == 1 or text[1:].lstrip()[0] in "'\"")


def split_cell(cell: Cell, separator: str) -> Sequence[str]:
    if not isinstance(cell, str):
        return cell
    if "[" in cell and _is_list(cell):  # how pandas, NumPy and JSON write a list into a cell
        inner = cell.strip()[1:-1]
        if QUOTED.sub("", inner).strip(", \r\n"):
            return inner.split("," if "," in inner or not inner.replace(" ", "").isdigit() else None)
        return [_unquoted(item) for item in QUOTED.findall(inner)]
    return cell.split(separator) if separator else (cell,)


def _unquoted(item: str) -> str:
    try:
        return ast.literal_eval(item) if "\\" in item else item[1:-1]
    except SyntaxError:
        return item[1:-1]


def build_vocabulary(uses: Mapping[str, int], keep_case: bool) -> Vocabulary:
    """Sorted tags. Pieces that differ only in letter case are one tag, spelled as most rows spell it."""
    tidy = {piece: tidy_tag(piece) for piece in uses if piece.strip()}
    spellings: dict[str, Counter[str]] = {}
    for piece, spelling in tidy.items():
        spellings.setdefault(spelling if keep_case else tag_key(spelling), Counter())[spelling] += uses[piece]
    chosen = {}
    for counts in spellings.values():
        chosen.update(dict.fromkeys(counts, max(sorted(counts, reverse=True), key=counts.__getitem__)))
    columns = {tag: column for column, tag in enumerate(sorted(set(chosen.values())))}

    cautions = []
    if merged := [f"{spelling} → {tag}" for spelling, tag in chosen.items() if spelling != tag]:
        cautions.append(f"Tags that differ only in letter case were merged (see --keep-case): {some_of(merged)}")
    compounds = [
        tag for tag in columns if len(parts := re.split(r"\s*[;|,]\s*", tag)) > 1 and set(parts) <= columns.keys()
    ]
    if compounds:
        cautions.append(
            f"Read as one tag each, though their parts are tags too (see --tag-separator): {some_of(compounds)}"
        )
    return Vocabulary(tuple(columns), {piece: columns[chosen[spelling]] for piece, spelling in tidy.items()}, cautions)
