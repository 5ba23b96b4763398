"""An audit from start to end: the scan, the tables that come of it, and the review page."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tagmend_train.audit.confusions import find_confusions
from tagmend_train.audit.folder import SUMMARY_FILE
from tagmend_train.audit.look_alikes import near_copies
from tagmend_train.audit.page import MOST_QUESTIONS, Question, write_page
from tagmend_train.audit.ranking import Issues
from tagmend_train.audit.scan import Scan, scan
from tagmend_train.config.settings import Settings
from tagmend_train.data.corrections import Corrections
from tagmend_train.data.table import PRESENT, LabelTable
from tagmend_train.features.photo_set import observe
from tagmend_train.release.quality import noise_shares
from tagmend_train.runtime.files import write_table, write_text
from tagmend_train.runtime.world import World


@dataclass(frozen=True)
class Findings:
    """Each table has the columns of the CSV file of its name."""

    summary: dict[str, Any]  # as in audit.json
    issues: pa.Table = field(repr=False)
    tags: pa.Table = field(repr=False)
    confusions: pa.Table = field(repr=False)
    duplicates: pa.Table = field(repr=False)
    warnings: list[str] = field(default_factory=list)


def run_audit(
    settings: Settings, table: LabelTable, corrections: Corrections, out: Path | None, identity: str
) -> Findings:
    """`identity` names the data, so that a browser keeps its decisions from one audit of it to the next."""
    world = World(settings.mixed_precision, settings.threads)
    photos = observe(table, settings, corrections)
    if out:
        world.on_main(lambda: _claim(out))
    scanned = scan(settings, photos, world, out and out / "skipped.csv")
    decided, table = corrections.named(table), scanned.photos.table
    issues = scanned.issues()
    if decided:
        pairs = zip(issues.rows, issues.columns, strict=True)
        issues = issues[np.flatnonzero([(table.names[row], table.tags[tag]) not in decided for row, tag in pairs])]
    features = scanned.whole_image_features()
    findings = world.on_main(lambda: _tabulate(scanned, issues, near_copies(features, table.paths)))
    if out:
        asked = issues[:MOST_QUESTIONS]
        columns = (values.tolist() for values in (asked.rows, asked.columns, 1 - asked.given, asked.score))
        questions = [Question(*entry) for entry in zip(*columns, scanned.heat_maps(asked), strict=True)]
        world.on_main(lambda: _write(out, findings, table, questions, identity, decided))
    return findings


def _claim(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / SUMMARY_FILE).touch()
    (out / "skipped.csv").unlink(missing_ok=True)


def _tabulate(scanned: Scan, issues: Issues, copies: dict[tuple[int, int], float]) -> Findings:
    table = scanned.photos.table
    noise, tags = _tag_table(scanned, issues)
    confusions = _confusion_table(table, issues)
    duplicates = _duplicate_table(table, scanned.photos.digests, copies)
    summary = {
        "images": len(table),
        "suspects": len(issues),
        "likely_wrong": int((issues.score >= 0.5).sum()),
        "noise": noise,
        "confused_pairs": len(confusions),
        "duplicate_pairs": len(duplicates),
        "disagreeing_duplicates": sum(map(bool, duplicates["tags_that_differ"].to_pylist())),
    }
    return Findings(summary, _issue_table(table, issues), tags, confusions, duplicates)


def _write(
    out: Path,
    findings: Findings,
    table: LabelTable,
    questions: list[Question],
    identity: str,
    decided: dict[tuple[str, str], int],
) -> None:
    shown = {f"{name}.csv": list(_rows(getattr(findings, name))) for name in ("tags", "confusions", "duplicates")}
    write_table(out / "issues.csv", _rows(findings.issues))
    for name, rows in shown.items():
        write_table(out / name, rows)
    write_page(out, table, questions, identity, decided, shown)
    write_text(out / SUMMARY_FILE, json.dumps(findings.summary) + "\n")


def _rows(table: pa.Table) -> Iterator[list[Any]]:
    yield table.column_names
    for batch in table.to_batches(65_536):
        yield from map(list, zip(*batch.to_pydict().values(), strict=True))


def _issue_table(table: LabelTable, issues: Issues) -> pa.Table:
    return pa.table(
        {
            "image": pa.array(table.names).take(issues.rows),
            "tag": pa.array(table.tags).take(issues.columns),
            "given": issues.given,
            "suggested": 1 - issues.given,
            "score": issues.score,
        }
    )


def _tag_table(scanned: Scan, issues: Issues) -> tuple[dict[str, float], pa.Table]:
    table, likely = scanned.photos.table, issues[issues.score >= 0.5]
    overall, rates = noise_shares(scanned.survey.noise_model().rates, scanned.survey.problem.tag_rates())
    missing, wrong = (np.bincount(likely.columns[likely.given == given], minlength=len(table.tags)) for given in (0, 1))
    columns = {
        "tag": table.tags,
        "given": table.count(PRESENT),
        "missing_rate": rates["missing"].double().numpy().round(3),
        "wrong_rate": rates["wrong"].double().numpy().round(3),
        "likely_missing": missing,
        "likely_wrong": wrong,
    }
    return overall, pa.table(columns).take(np.argsort(-missing - wrong, kind="stable"))


def _confusion_table(table: LabelTable, issues: Issues) -> pa.Table:
    pairs = find_confusions(issues, *table.labels.shape)
    return pa.table(
        {
            "belongs": [table.tags[pair.belongs] for pair in pairs],
            "given_instead": [table.tags[pair.given] for pair in pairs],
            "images": [round(pair.images, 1) for pair in pairs],
            "times_chance": [round(pair.lift, 1) for pair in pairs],
        }
    )


def _duplicate_table(table: LabelTable, digests: list[str], copies: dict[tuple[int, int], float]) -> pa.Table:
    """Those whose labels disagree come first."""
    first_copy: dict[str, int] = {}
    copies = copies | {(first_copy.setdefault(digest, row), row): 1.0 for row, digest in enumerate(digests)}
    # A sum of 1 means that one has the tag and the other has not: it is never so with an unknown label.
    differing = {
        (one, other): np.flatnonzero(table.labels[one] + table.labels[other] == 1)
        for one, other in copies
        if one != other
    }
    pairs = sorted(differing, key=lambda pair: (not len(differing[pair]), -round(copies[pair], 3)))
    return pa.table(
        {
            "image": [table.names[one] for one, _ in pairs],
            "other_image": [table.names[other] for _, other in pairs],
            "same_file": [int(digests[one] == digests[other]) for one, other in pairs],
            "similarity": [round(copies[pair], 3) for pair in pairs],
            "tags_that_differ": ["; ".join(table.tags[tag] for tag in differing[pair]) for pair in pairs],
        }
    )
