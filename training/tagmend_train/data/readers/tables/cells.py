"""What a cell holds: text, so that `007` and `NA` stay what they are, or a list of tags."""

import ast
import csv
import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tagmend_train.data.readers.locate import has_image_suffix


class Scored(NamedTuple):
    """A tag that comes with a score or a verdict of its own."""

    name: str
    score: str


Item = str | Scored
Cell = str | tuple[Item, ...]
Row = tuple[int, Sequence[Cell]]  # with its line number, which is 0 for the column names of a typed format

decode_json = json.JSONDecoder(parse_int=str, parse_float=str).decode

LISTS = (list, tuple, set, frozenset, np.ndarray)
NAME_KEYS = ("tag", "name", "label", "class", "category", "tag_name", "label_name", "class_name", "category_name")
SCORE_KEYS = ("score", "confidence", "probability", "prob", "present", "verdict", "accepted")
BRACKETED = re.compile(r"(?:ARRAY|array|frozenset|set|list|c)?[\[{(].*[\]})]", re.DOTALL)
QUOTED = re.compile(r"""('(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")


def is_filled(cell: Cell) -> bool:
    return bool(cell.strip() if isinstance(cell, str) else cell)


def is_file_name(cell: Cell) -> bool:
    return isinstance(cell, str) and has_image_suffix(cell.strip())


def as_number(cell: Cell | Item) -> float | None:
    if not isinstance(cell, str) or not re.fullmatch(r"\s*[-−+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)? ?%?\s*", cell):
        return None
    return float(cell.replace(",", ".").replace("−", "-").replace("%", "")) / (100 if "%" in cell else 1)


def as_cell(value: Any) -> Cell:
    """From a value of a typed format. What is not understood keeps its brackets, for which it is refused as a tag."""
    if isinstance(value, str):
        return value
    if isinstance(value, LISTS):
        with suppress(TypeError):  # the usual list, of plain text
            return tuple(map(sys.intern, value))
        return tuple(item for element in value for item in _items(element))
    if isinstance(value, dict):
        return _items(value)
    if value is None or value != value:  # NaN
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _items(element: Any) -> tuple[Item, ...]:
    if isinstance(element, LISTS):
        pair = [str(as_cell(part)) for part in element]
        is_scored = len(pair) == 2 and as_number(pair[0]) is None and as_number(pair[1]) is not None
        return (Scored(*pair) if is_scored else str(pair),)
    if not isinstance(element, dict):
        return (str(as_cell(element)),)
    fields = {str(key).lower(): as_cell(value) for key, value in element.items()}
    score = next((str(fields[key]) for key in SCORE_KEYS if key in fields), "")
    for key in (*NAME_KEYS, *(key for key in fields if key.endswith(("labels", "choices", "tags")))):
        if (names := fields.get(key)) is not None:
            return names if isinstance(names, tuple) else (Scored(names, score) if score else names,)
    if all(value in ("True", "False") or as_number(value) is not None for value in fields.values()):
        return tuple(Scored(str(name), str(as_cell(value))) for name, value in element.items())
    return (str(element),)


def parse_list(cell: Cell) -> Cell:
    """The list that JSON, Python, NumPy, R or SQL wrote into a cell. Any other cell comes back as it is."""
    if not isinstance(cell, str) or not BRACKETED.fullmatch(text := cell.strip()):
        return cell
    text = text.removeprefix("ARRAY")
    for parse in (decode_json, _parse_python, _parse_unquoted):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, csv.Error):
            if isinstance(parsed := as_cell(parse(text)), tuple):
                return parsed
    return cell


def _parse_python(text: str) -> Any:
    def respelled(string: re.Match[str]) -> str:
        # Python would join NumPy's ['a' 'b'] into one string, and drop the apostrophe of SQL's 'it''s'.
        return re.sub(r"(?<=\w)''", r"\\'", string[1]) + ("," if string[2] else "")

    def evaluated(node: ast.expr) -> Any:
        match node:
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):  # {1,0,1} is an array in SQL
                return list(map(evaluated, elements))
            case ast.Call(ast.Attribute() | ast.Name("array" | "frozenset" | "set" | "list" | "c"), arguments):
                return evaluated(arguments[0]) if len(arguments) == 1 else list(map(evaluated, arguments))
            case ast.Name("nan"):
                return None
        return ast.literal_eval(node)

    source = QUOTED.sub(respelled, text) if re.search(r"""['"]\s*['"]""", text) else text
    return evaluated(ast.parse(source, mode="eval").body)


def _parse_unquoted(text: str) -> list[str]:
    """PostgreSQL's {dog,"traffic light"}, a typed [dog, cat] and NumPy's [1 0 1]."""
    inner = " ".join(text[1:-1].split())
    if text[0] not in "[{(" or re.search(r"[\[\]{}]", inner) or (text[0] == "(" and "," not in inner):
        raise ValueError(text)
    numbers = None not in map(as_number, inner.split())
    delimiter = next((mark for mark in ",;" if mark in inner), " " if numbers else ",")
    items = next(csv.reader([inner], delimiter=delimiter, escapechar="\\", skipinitialspace=True))
    return [item for item in items if item != "NULL"]
