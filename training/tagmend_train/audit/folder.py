"""The output folder of an audit or a spot check."""

from collections.abc import Iterable
from pathlib import Path

from tagmend.errors import TagmendError

SUMMARY_FILE = "audit.json"
_AUDIT_FILES = ("issues.csv", "review.html", "tags.csv", "confusions.csv", "duplicates.csv", "skipped.csv")


def check_audit_folder(out: Path) -> None:
    check_folder(out, SUMMARY_FILE, _AUDIT_FILES)


def check_folder(out: Path, marker: str, names: Iterable[str]) -> None:
    """Files are replaced only in a folder that has this command's marker, and other files never are."""
    if out.exists() and not out.is_dir():
        raise TagmendError(f"{out} is a file. Give a folder as --out.")
    if not (out / marker).exists() and (taken := [name for name in names if (out / name).exists()]):
        raise TagmendError(f"{out / taken[0]} exists, and this command did not write it. Choose another --out.")
