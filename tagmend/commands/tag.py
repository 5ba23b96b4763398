"""Tag photos and folders of photos."""

import argparse
import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from tagmend.commands.options import add_engine_options, open_tagger
from tagmend.errors import TagmendError
from tagmend.output import open_results
from tagmend.parallel import map_ahead
from tagmend.photos import count_photos, find_photos
from tagmend.record_formats import JsonLines, pick_format
from tagmend.results import Result, Selection
from tagmend.tagger import Tagger

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder to search")
    parser.add_argument("--out", type=Path, help="a .jsonl or .csv file; the same command again continues it")
    parser.add_argument("--overwrite", action="store_true", help="start --out afresh")
    parser.add_argument("--scores", action="store_true", help="also give every tag's score")
    parser.add_argument("--top-k", type=int, help="the K best tags, whatever their scores unless --threshold is given")
    parser.add_argument("--threshold", type=float, help="one threshold for every tag, in place of the model's")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    selection = Selection(args.top_k, args.threshold, args.scores)
    tagger = open_tagger(args.bundle, args)
    total = count_photos(args.paths)
    if args.out:
        failed = _tag_into_file(tagger, selection, args, total)
    else:
        failed = _tag_each(tagger, selection, find_photos(args.paths), _print, total)
    logger.info("Tagged %d of %d photos (%s); %d failed", total - failed, total, tagger.precision, failed)
    if failed >= total:
        raise TagmendError("no photo could be tagged; each record gives its cause")


def _tag_into_file(tagger: Tagger, selection: Selection, args: argparse.Namespace, total: int) -> int:
    """Tags the photos that the file lacks or that failed before. Returns how many fail now."""
    form = pick_format(args.out, tagger.tags if args.scores else ())
    if args.out.resolve() in (Path(path).resolve() for path in args.paths):
        raise TagmendError(f"--out {args.out} is also an input. Choose another --out.")
    job = {"model": tagger.manifest.id, "precision": tagger.precision, **dataclasses.asdict(selection)}
    with open_results(args.out, form, job, args.overwrite) as results:
        results.mend_end(tag_again=lambda photo: tagger.result(photo, next(tagger.score([photo])), selection))
        failed_before = results.failed_among(find_photos(args.paths))
        decoded = zip(failed_before, map_ahead(tagger.decode, failed_before, tagger.threads), strict=True)
        readable_now = [photo for photo, pixels in decoded if not isinstance(pixels, TagmendError)]
        results.forget_failures(readable_now)
        remaining, done = results.unrecorded_among(find_photos(args.paths))
        if done:
            logger.info("Continuing %s, which has %d records", args.out, done)
        with results.appending() as write:
            failed = _tag_each(tagger, selection, remaining, write, total, done)
    return failed + len(failed_before) - len(readable_now)


def _tag_each(
    tagger: Tagger,
    selection: Selection,
    photos: Iterator[str],
    write: Callable[[Result], None],
    total: int,
    done: int = 0,
) -> int:
    """Returns how many failed."""
    names, sources = itertools.tee(photos)
    failed = 0
    with tqdm(tagger.score(sources), total=max(total, done), initial=done, unit="photo", disable=None) as outcomes:
        for outcome, name in zip(outcomes, names, strict=True):
            write(tagger.result(name, outcome, selection))
            failed += isinstance(outcome, TagmendError)
    return failed


def _print(result: Result) -> None:
    print(JsonLines().encode(result).decode(), end="", flush=True)
