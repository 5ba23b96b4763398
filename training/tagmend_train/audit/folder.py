"""The output folder of an audit or a spot check."""

import itertools
import logging
from collections.abc import Iterable
from pathlib import Path

from tagmend.errors import TagmendError

log = logging.getLogger(__name__)

SUMMARY_FILE = "audit.json"
TABLES = ("questions", "issues", "tags", "confusions", "duplicates")


def check_audit_folder(out: Path) -> None:
    check_folder(out, SUMMARY_FILE, ["review.html", "skipped.csv", *(f"{name}.csv" for name in TABLES)])


def keep_answered_questions(out: Path) -> None:
    """A questions.csv that was changed after its audit holds someone's answers, so it moves aside."""
    questions = out / "questions.csv"
    if questions.exists() and _has_answers(questions):
        kept = next(path for number in itertools.count(1) if not (path := out / f"answered-{number}.csv").exists())
        questions.rename(kept)
        log.warning(
            "%s held answers, which are now in %s. Give that file as --corrections from now on.", questions, kept
        )


def _has_answers(questions: Path) -> bool:
    """As the audit writes it, every row ends in a blank label and its source."""
    return not all(line.endswith(b",,questions") for line in questions.read_bytes().splitlines()[1:])


def check_folder(out: Path, marker: str, names: Iterable[str]) -> None:
    """Files are replaced only in a folder that has this command's marker, and other files never are."""
    if out.exists() and not out.is_dir():
        raise TagmendError(f"{out} is a file. Give a folder as --out.")
    if not (out / marker).exists() and (taken := [name for name in names if (out / name).exists()]):
        raise TagmendError(f"{out / taken[0]} exists, and this command did not write it. Choose another --out.")
