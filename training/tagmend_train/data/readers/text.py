"""Label files as text."""

import codecs
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import webencodings

from tagmend.errors import TagmendError
from tagmend_train.data.readers.limits import check_file_size


def read_text(path: Path, encoding: str | None) -> str:
    """By its byte order mark, else in `encoding`, else in UTF-8."""
    check_file_size(path, path.stat().st_size)
    name = encoding or "utf-8"
    try:
        text, _ = webencodings.decode(path.read_bytes(), webencodings.Encoding(name, codecs.lookup(name)), "strict")
    except LookupError as error:
        raise TagmendError(f"--encoding {name} is not known. Give a name such as cp1252 or shift_jis.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TagmendError(
            f"{path}, line {line}: not text in {encoding or 'UTF-8'}. Save it as UTF-8, or name its encoding: Excel "
            "writes --encoding cp1252 in Western Europe and the Americas, and cp1250 in Central Europe."
        ) from error
    if "\0" in text:
        raise TagmendError(
            f"{path} is not text in {encoding or 'UTF-8'}: it has zero bytes. Save it as UTF-8. "
            "If it is UTF-16 without a byte order mark, pass --encoding utf-16-le or utf-16-be."
        )
    return text


def glimpse(path: Path, size: int = 2**20) -> str:
    """The start of a file, well enough to tell its format before its encoding is known."""
    with path.open("rb") as file:
        return webencodings.decode(file.read(size), webencodings.UTF8)[0].replace("\0", "")


def read_lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    """The lines that are neither empty nor comments, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path, encoding).splitlines()), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_json(path: Path, encoding: str | None, decode: Callable[[str], Any] = json.loads) -> Any:
    try:
        return decode(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise TagmendError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Export it again; "
            "if it has one record per line, name it .jsonl."
        ) from error
