"""Results as JSON Lines or CSV, in a file that an interrupted run can continue."""

import csv
import io
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from tagmend.errors import TagmendError
from tagmend.results import Result
from tagmend.spreadsheet import escape_cell, unescape_cell

Write = Callable[[Result], None]


class JsonLines:
    header = b""

    def encode(self, result: Result) -> bytes:
        # A file name that is not UTF-8 comes out as a JSON escape.
        return json.dumps(result, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"

    def records(self, file: BinaryIO) -> Iterator[tuple[str, bytes]]:
        """Each whole record, with its image. One that was cut short ends the list."""
        for line in file:
            if not line.endswith(b"\n"):
                return
            yield json.loads(line)["image"], line


class Csv:
    """The columns `image,labels` that training reads, then `error`, then any scores."""

    def __init__(self, scored_tags: Sequence[str]) -> None:
        self._scored_tags = scored_tags
        self.header = self._row(["image", "labels", "error", *(f"score:{tag}" for tag in scored_tags)])

    def encode(self, result: Result) -> bytes:
        labels = ";".join(entry["tag"] for entry in result.get("tags", ()))
        error = "{code}: {message}".format(**result["error"]) if "error" in result else ""
        scores = [str(result.get("scores", {}).get(tag, "")) for tag in self._scored_tags]
        return self._row([result["image"], labels, error, *scores])

    def records(self, file: BinaryIO) -> Iterator[tuple[str, bytes]]:
        record = b""
        for line in file:
            record += line
            if record.endswith(b"\n") and record.count(b'"') % 2 == 0:  # else the break is inside a quoted cell
                yield unescape_cell(next(csv.reader([record.decode(errors="surrogateescape")]))[0]), record
                record = b""

    def _row(self, cells: Sequence[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text).writerow(map(escape_cell, cells))
        return text.getvalue().encode(errors="surrogateescape")


Format = JsonLines | Csv


def pick_format(out: Path | None, scored_tags: Sequence[str]) -> Format:
    if out is None or out.suffix.lower() == ".jsonl":
        return JsonLines()
    if out.suffix.lower() == ".csv":
        return Csv(scored_tags)
    raise TagmendError(f"--out must end in .jsonl or .csv, not {out.name}")


@contextmanager
def to_stdout(form: Format, photos: Iterator[str]) -> Iterator[tuple[Write, Iterator[str], int]]:
    def write(result: Result) -> None:
        sys.stdout.write(form.encode(result).decode())
        sys.stdout.flush()

    yield write, photos, 0


@contextmanager
def to_file(
    form: Format, photos: Iterator[str], out: Path, job: str, overwrite: bool
) -> Iterator[tuple[Write, Iterator[str], int]]:
    """A writer, the photos that `out` still lacks, and how many it has. `job` says how they were tagged."""
    note = out.with_name(f".{out.name}.tagmend")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(note.with_name(f"{note.name}.lock"), blocking=False):
            size = out.stat().st_size if out.exists() else 0
            ours = note.exists() and note.read_text(encoding="utf-8") == job
            if overwrite or not size or (ours and size < len(form.header)):
                out.write_bytes(form.header)
                note.write_text(job, encoding="utf-8")
            elif not ours:
                raise TagmendError(
                    f"{out} exists, and was not written with this model and these options. "
                    "Choose another --out, or pass --overwrite."
                )
            with out.open("r+b") as file:
                remaining, done = _resume(file, form, photos)

                def write(result: Result) -> None:
                    file.write(form.encode(result))
                    file.flush()

                yield write, remaining, done
    except Timeout as error:
        raise TagmendError(f"another `tagmend tag` is writing {out}. Wait for it, or choose another --out.") from error


def _resume(file: BinaryIO, form: Format, photos: Iterator[str]) -> tuple[Iterator[str], int]:
    """Leaves `file` ready for the next record. Names are held in memory only where the folder has changed."""
    unmatched: set[str] = set()
    done, end = 0, len(form.header)
    try:
        if file.read(end) != form.header:
            raise ValueError("its header has changed")
        for image, record in form.records(file):
            done, end = done + 1, end + len(record)
            if not unmatched and (photo := next(photos, None)) is not None:
                if photo == image:
                    continue
                photos = itertools.chain([photo], photos)
            unmatched.add(image)
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise TagmendError(f"{file.name} was edited and cannot be continued ({error}). Pass --overwrite.") from error
    file.seek(end, os.SEEK_SET)
    file.truncate()
    return (photo for photo in photos if photo not in unmatched), done
