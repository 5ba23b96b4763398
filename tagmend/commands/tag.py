"""Tag photos and folders of photos."""

import argparse
import dataclasses
import itertools
import json
import logging
from pathlib import Path

from tqdm import tqdm

from tagmend.commands.options import add_engine_options, open_tagger
from tagmend.errors import TagmendError
from tagmend.output import pick_format, to_file, to_stdout
from tagmend.photos import count_photos, find_photos
from tagmend.results import Selection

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
    form = pick_format(args.out, tagger.tags if args.scores else ())
    if args.out and args.out.resolve() in (Path(path).resolve() for path in args.paths):
        raise TagmendError(f"--out {args.out} is also an input. Choose another --out.")
    total = count_photos(args.paths)
    job = json.dumps({"model": tagger.manifest.id, "precision": tagger.precision, **dataclasses.asdict(selection)})
    photos = find_photos(args.paths)
    output = to_file(form, photos, args.out, job, args.overwrite) if args.out else to_stdout(form, photos)
    tagged = failed = 0
    with output as (write, remaining, done):
        if done:
            logger.info("Continuing %s, which has %d records", args.out, done)
        names, sources = itertools.tee(remaining)
        outcomes = tqdm(tagger.score(sources), total=max(total, done), initial=done, unit="photo", disable=None)
        for outcome, name in zip(outcomes, names, strict=True):
            write(tagger.result(name, outcome, selection))
            failed += isinstance(outcome, TagmendError)
            tagged += not isinstance(outcome, TagmendError)
    logger.info("Tagged %d photos (%s); %d failed", tagged, tagger.precision, failed)
    if failed and not tagged and not done:
        raise TagmendError("no photo could be tagged; each record gives its cause")
