"""`tagmend audit` from start to end: scan, then write the tables and the review page."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tagmend_train.audit.confusions import find_confusions
from tagmend_train.audit.look_alikes import near_copies
from tagmend_train.audit.page import MOST_QUESTIONS, Question, write_page
from tagmend_train.audit.ranking import Issues
from tagmend_train.audit.scan import Scan, scan
from tagmend_train.data.corrections import Corrections
from tagmend_train.data.table import PRESENT, LabelTable
from tagmend_train.files import write_table, write_text
from tagmend_train.photos import observe
from tagmend_train.quality import describe_noise, noise_shares
from tagmend_train.settings import Settings
from tagmend_train.world import World


def run_audit(settings: Settings, table: LabelTable, corrections: Corrections, out: Path, identity: str) -> None:
    """`identity` names the data, so that a browser keeps its decisions from one audit of it to the next."""
    world = World(settings.mixed_precision, settings.threads)
    photos = observe(table, settings, corrections)
    world.on_main(lambda: _claim(out))
    scanned = scan(settings, photos, world, out / "skipped.csv")
    decided, table = corrections.named(table), scanned.photos.table
    issues = scanned.issues()
    if decided:
        pairs = zip(issues.rows, issues.columns, strict=True)
        issues = issues[np.flatnonzero([(table.names[row], table.tags[tag]) not in decided for row, tag in pairs])]
    asked = issues[:MOST_QUESTIONS]
    heat, features = scanned.heat_maps(asked), scanned.whole_image_features()
    world.finish()
    if not world.is_main:
        return

    noise, tag_rows = _tag_rows(scanned, issues)
    confusions = [
        [table.tags[pair.belongs], table.tags[pair.given], round(pair.images, 1), round(pair.lift, 1)]
        for pair in find_confusions(issues, *table.labels.shape)
    ]
    duplicates = _duplicate_rows(table, scanned.photos.digests, near_copies(features, table.paths))
    tables: dict[str, list[list[Any]]] = {
        "tags.csv": [["tag", "given", "missing_rate", "wrong_rate", "likely_missing", "likely_wrong"], *tag_rows],
        "confusions.csv": [["belongs", "given_instead", "images", "times_chance"], *confusions],
        "duplicates.csv": [["image", "other_image", "same_file", "similarity", "tags_that_differ"], *duplicates],
    }
    write_table(out / "issues.csv", _issue_rows(table, issues))
    for name, rows in tables.items():
        write_table(out / name, rows)
    columns = (values.tolist() for values in (asked.rows, asked.columns, 1 - asked.given, asked.score))
    questions = [Question(*entry) for entry in zip(*columns, heat, strict=True)]
    write_page(out, table, questions, identity, decided, tables)
    summary = {
        "images": len(table),
        "suspects": len(issues),
        "likely_wrong": int((issues.score >= 0.5).sum()),
        "noise": noise,
        "confused_pairs": len(confusions),
        "duplicate_pairs": len(duplicates),
        "disagreeing_duplicates": sum(bool(row[-1]) for row in duplicates),
    }
    write_text(out / "audit.json", json.dumps(summary) + "\n")
    print(_SUMMARY.format(out=out, described=describe_noise(noise), **summary))


_SUMMARY = """\
Label noise  {described}
Suspects     {likely_wrong:,} labels are more likely wrong than right; {out}/issues.csv lists {suspects:,}
Confusions   {confused_pairs:,} pairs of tags
Duplicates   {duplicate_pairs:,} pairs of photos, {disagreeing_duplicates:,} of them with different labels
Review       open {out}/review.html, then pass its download to `tagmend train` as --corrections"""


def _claim(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "audit.json").touch()
    (out / "skipped.csv").unlink(missing_ok=True)


def _issue_rows(table: LabelTable, issues: Issues) -> Iterator[list[Any]]:
    yield ["image", "tag", "given", "suggested", "score"]
    for row, column, given, score in zip(*(values.tolist() for values in vars(issues).values()), strict=True):
        yield [table.names[row], table.tags[column], given, 1 - given, score]


def _tag_rows(scanned: Scan, issues: Issues) -> tuple[dict[str, float], list[list[Any]]]:
    table, likely = scanned.photos.table, issues[issues.score >= 0.5]
    overall, rates = noise_shares(scanned.survey.noise_model().rates, scanned.survey.problem.tag_rates())
    counts = [np.bincount(likely.columns[likely.given == given], minlength=len(table.tags)) for given in (0, 1)]
    shares = (rates[kind].double().round(decimals=3) for kind in ("missing", "wrong"))
    columns = (np.asarray(values).tolist() for values in [table.count(PRESENT), *shares, *counts])
    return overall, sorted(map(list, zip(table.tags, *columns, strict=True)), key=lambda row: -row[4] - row[5])


def _duplicate_rows(table: LabelTable, digests: list[str], pairs: dict[tuple[int, int], float]) -> list[list[Any]]:
    """Those whose labels disagree come first."""
    first_copy: dict[str, int] = {}
    pairs = pairs | {(first_copy.setdefault(digest, row), row): 1.0 for row, digest in enumerate(digests)}
    rows = []
    for (one, other), similarity in pairs.items():
        if one != other:
            one_has_it = table.labels[one] + table.labels[other] == 1  # never so with an unknown label
            differing = "; ".join(table.tags[tag] for tag in np.flatnonzero(one_has_it))
            same_file = int(digests[one] == digests[other])
            rows.append([table.names[one], table.names[other], same_file, round(similarity, 3), differing])
    return sorted(rows, key=lambda row: (not row[-1], -row[3]))
