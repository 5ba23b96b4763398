"""Show what replacing one bundle by another would change, per tag."""

import argparse
import dataclasses
import json
from pathlib import Path

from tqdm import tqdm

from tagmend.commands.options import add_engine_options, open_tagger
from tagmend.comparison import Comparison, compare
from tagmend.errors import TagmendError
from tagmend.photos import count_photos, find_photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the bundle in use")
    parser.add_argument("new", type=Path, metavar="NEW", help="the bundle that would replace it")
    parser.add_argument("paths", nargs="+", metavar="PHOTOS", help="photos, or folders of them; no labels are needed")
    parser.add_argument("--json", action="store_true", help="every tag, with more example photos")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    old, new = open_tagger(args.old, args), open_tagger(args.new, args)
    photos = tqdm(find_photos(args.paths), total=count_photos(args.paths), unit="photo", disable=None)
    report = compare(old, new, photos)
    if not report.images:
        raise TagmendError(f"none of the {report.failed} files could be scored. `tagmend tag` gives each one's cause.")
    print(json.dumps(dataclasses.asdict(report), indent=1) if args.json else _as_text(report))


def _as_text(report: Comparison) -> str:
    lines = [f"{report.changed} of {report.images} photos ({report.changed / report.images:.1%}) would get other tags."]
    if report.failed:
        lines.append(f"{report.failed} more could not be scored.")
    rows = [
        (
            _printable(change.tag) + (f" (only in {change.only_in})" if change.only_in else ""),
            *map(str, (change.old, change.new, change.gained, change.lost)),
            _printable(next(iter(change.lost_examples + change.gained_examples), "")),
        )
        for change in report.tags
        if change.gained or change.lost or change.only_in
    ]
    if rows:
        width = max(len("tag"), *(len(row[0]) for row in rows))
        lines.append("")
        for tag, *counts, example in [("tag", "old", "new", "gained", "lost", "example"), *rows]:
            lines.append(f"{tag:<{width}}{''.join(f'{count:>8}' for count in counts)}  {example}".rstrip())
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return text if text.isprintable() else ascii(text)
