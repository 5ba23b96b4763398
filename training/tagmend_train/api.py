"""`inspect`, `train`, `audit` and `evaluate` as functions. They return data and print nothing.

`data` is a path or a data set's name, as on the command line, or a pandas or Arrow table. `options` are the commands'
other flags and settings, with underscores: `images="photos/"`, `method="asl"`, `epochs=3`.

torch is loaded only once the labels and settings have been read, so that a mistake in them is reported at once.
"""

import logging
import os
import shlex
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagmend.errors import TagmendError
from tagmend_export import check_destination
from tagmend_train.audit.folder import check_audit_folder
from tagmend_train.config.checking import build
from tagmend_train.config.settings import resolve_settings
from tagmend_train.data.corrections import read_corrections
from tagmend_train.data.health import table_warnings
from tagmend_train.data.inspection import Inspection, describe
from tagmend_train.data.readers.layouts.base import WHOLE_SET
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.source import (
    Data,
    default_test_split,
    name_of,
    open_labels,
    read_labels,
    read_test_labels,
    split_names,
)
from tagmend_train.data.readers.tables.frames import Source
from tagmend_train.data.table import LabelTable
from tagmend_train.data.vocabulary import Vocabulary, with_vocabulary
from tagmend_train.engine.run_folder import RunFolder
from tagmend_train.methods import DEFAULT_METHOD
from tagmend_train.runtime.progress import collected_warnings

if TYPE_CHECKING:
    from tagmend_train.audit.findings import Findings
    from tagmend_train.engine.loop import Observer
    from tagmend_train.release.finish import TrainedRun

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

QUESTIONS, _MOST_QUESTIONS = 300, 100_000


def inspect(data: Data, *, split: str | None = None, decode: bool = False, **options: Any) -> Inspection:
    """How the labels are understood, the counts per tag, and what looks wrong. `decode` also opens every photo."""
    reading = _read_options(options)
    with collected_warnings() as warnings:
        data = open_labels(data, reading)
        splits = split_names(data, reading)
        table = read_labels(data, split or (WHOLE_SET if WHOLE_SET in splits else None), reading)
    inspection = describe(table, splits, decode)
    inspection["warnings"][:0] = warnings
    return inspection


def train(
    data: Data,
    *,
    out: Location | None = None,
    tags: Vocabulary | None = None,
    split: str | None = None,
    test: Data | None = None,
    test_split: str | None = None,
    corrections: Source | Sequence[Source] = (),
    recipe: Location | None = None,
    run: Location | None = None,
    resume: bool = False,
    export: bool = True,
    on_epoch: "Observer | None" = None,
    **options: Any,
) -> "TrainedRun":
    """Trains a tagger in the folder `run`, and exports it to `out` unless `export` is false.

    `on_epoch` is called after each epoch with its record, the head and the problem.
    """
    reading, overrides = _split_options(options)
    settings = resolve_settings(recipe, overrides, DEFAULT_METHOD)
    if export:
        _check_bundle_folder(out, run)
    with collected_warnings() as warnings:
        opened = open_labels(data, reading)
        table = _read_training_labels(opened, split, tags, reading)
        test_table = _read_test_labels(opened, split, test, test_split, reading)
        del opened  # it holds every row of a table
        answers = read_corrections(corrections, table, reading.encoding)

        from tagmend_train.engine.fit import check_settings, fit
        from tagmend_train.features.photo_set import observe
        from tagmend_train.release.finish import finish
        from tagmend_train.release.scoring import TestSet

        check_settings(settings)
        photos = observe(table, settings, answers)
        test_set = None if test_table is None else TestSet.beside(photos, test_table)
        with fit(settings, photos, run, resume, on_epoch, name_of(data)) as fitted:
            bundle = Path(out or fitted.run.bundle) if export else None
            result = finish(fitted, settings, test_set, bundle, answers.describe(table))
    return replace(result, warnings=warnings)


def audit(
    data: Data,
    *,
    out: Location | None = None,
    tags: Vocabulary | None = None,
    split: str | None = None,
    corrections: Source | Sequence[Source] = (),
    questions: int = QUESTIONS,
    **options: Any,
) -> "Findings":
    """Finds suspect labels and the questions worth asking. With `out`, it writes its tables and review page there."""
    reading, overrides = _split_options(options)
    settings = resolve_settings(None, overrides, DEFAULT_METHOD)
    if not 0 <= questions <= _MOST_QUESTIONS:
        raise TagmendError(f"--questions is {questions}, but must be from 0 to {_MOST_QUESTIONS:,}.")
    folder = Path(out) if out else None
    if folder:
        check_audit_folder(folder)
    with collected_warnings() as warnings:
        table = _read_training_labels(data, split, tags, reading)
        answers = read_corrections(corrections, table, reading.encoding)

        from tagmend_train.audit.findings import run_audit

        identity = f"{os.path.abspath(name_of(data))} {split}"
        command = shlex.join(
            ["tagmend", "train", *data_arguments(data, split, tags, reading), "--corrections", "corrections.csv"]
        )
        findings = run_audit(settings, table, answers, questions, folder, identity, command)
    return replace(findings, warnings=warnings)


def evaluate(
    bundle: Location,
    data: Data,
    *,
    split: str | None = None,
    corrections: Source | Sequence[Source] = (),
    precision: str = "auto",
    **options: Any,
) -> dict[str, Any]:
    """A bundle's metrics on labelled photos, in percent, as `tagmend evaluate --json` gives them."""
    from tagmend.tagger import Tagger
    from tagmend_train.release.evaluation import evaluate_bundle

    reading = _read_options(options)
    with collected_warnings() as warnings:
        tagger = Tagger(bundle, precision)
        table = read_test_labels(data, split, reading)
        for note in table.notes:
            log.info("%s", note)
        for caution in table.cautions:
            log.warning("%s", caution)
        answers = read_corrections(corrections, table, reading.encoding)
        metrics = evaluate_bundle(tagger, answers.apply(table))
    return metrics | {"corrections": answers.describe(table), "warnings": warnings}


def _read_options(options: dict[str, Any]) -> ReadOptions:
    return build(ReadOptions, options, "Reading labels")


def _split_options(options: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """Those that say how to read the labels, and the settings."""
    reading = {field.name: options[field.name] for field in fields(ReadOptions) if field.name in options}
    return _read_options(reading), {name: value for name, value in options.items() if name not in reading}


def _check_bundle_folder(out: Location | None, run: Location | None) -> None:
    runs = Path(run) if run else RunFolder.HOME
    if out and runs.resolve().is_relative_to(Path(out).resolve()):
        raise TagmendError(f"The bundle {out} would hold the run folder {runs}. Choose another --out or --run.")
    if out or run:
        check_destination(out or RunFolder(runs).bundle)


def data_arguments(data: Data, split: str | None, tags: Vocabulary | None, reading: ReadOptions) -> list[str]:
    """What a command needs to read the same labels again."""
    arguments = [name_of(data)]
    for name, value in ({"split": split, "tags": tags} | vars(reading)).items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            arguments.append(flag)
        elif value is not False and isinstance(value, str | os.PathLike | int | float):
            arguments += [flag, str(value)]
    return arguments


def _read_training_labels(data: Data, split: str | None, tags: Vocabulary | None, reading: ReadOptions) -> LabelTable:
    table = read_labels(data, split, reading)
    labelled = table_warnings(table)
    wanted = table if tags is None else with_vocabulary(table, tags, reading.encoding)
    for note in wanted.notes:
        log.info("%s", note)
    for warning in (*labelled, *wanted.cautions[len(table.cautions) :]):
        log.warning("%s", warning)
    return wanted


def _read_test_labels(
    data: Data, split: str | None, test: Data | None, test_split: str | None, reading: ReadOptions
) -> LabelTable | None:
    """Those named, or else the test split that goes with the data's default training split."""
    if test is not None:
        return read_test_labels(test, test_split, reading)
    test_split = test_split or (default_test_split(data, reading) if split is None else None)
    return read_labels(data, test_split, reading) if test_split else None
