"""Label Studio's full JSON export: a list of tasks, each with its annotations. Its flat exports are tables."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from tagmend.errors import TagmendError
from tagmend_train.data.health import some_of
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import Splits
from tagmend_train.data.readers.locate import has_image_suffix, locate_beside
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.names import merge_spellings
from tagmend_train.data.readers.text import glimpse, read_json
from tagmend_train.data.table import LabelTable, tidy_tag


def find(path: Path) -> Splits:
    start = glimpse(path).lstrip() if path.suffix.lower() == ".json" and path.is_file() else ""
    is_tasks = start.startswith("[") and re.search(r'"annotations"\s*:', start) and re.search(r'"data"\s*:', start)
    return {path.stem: partial(_read, path)} if is_tasks else {}


def _read(file: Path, options: ReadOptions) -> LabelTable:
    tasks = read_json(file, options.encoding)
    opinions: dict[str, list[frozenset[str]]] = {}  # per image, the tags of each annotation
    unanswered = 0  # tasks that nobody has done, which says nothing about their tags
    try:
        for task in tasks:
            done = [one for one in task.get("annotations") or () if not one.get("was_cancelled")]
            unanswered += not done
            for annotation in done:
                opinions.setdefault(_image(file, task["data"], options), []).append(_tags(annotation))
    except (KeyError, TypeError, AttributeError) as error:
        raise TagmendError(
            f"{file} is not Label Studio's JSON, in which each task has 'data', and 'annotations' with a 'result'. "
            "Export it again."
        ) from error
    lists = [frozenset().union(*own) for own in opinions.values()]
    tag_of, cautions = merge_spellings(Counter(name for names in lists for name in names), options.keep_case)
    column_of = {tag: column for column, tag in enumerate(sorted(set(tag_of.values())))}
    rows = [row for row, names in enumerate(lists) for _ in names]
    columns = [column_of[tag_of[name]] for names in lists for name in names]
    if disputed := [name for name, own in opinions.items() if len(set(own)) > 1]:
        cautions.append(f"Images whose annotations differ, and were combined ({len(disputed):,}): {some_of(disputed)}")
    paths, root = locate_beside(file, "", list(opinions), options.images)
    counts = f"Tasks: {len(tasks) - unanswered:,} read, {unanswered:,} left out for having no annotation"
    notes = (f"Label Studio JSON: {file}", counts, f"Images under {root}")
    labels = label_matrix(file, len(lists), len(column_of), rows, columns)
    return LabelTable(list(opinions), paths, tuple(column_of), labels, notes=notes, cautions=tuple(cautions))


def _image(file: Path, data: dict[str, Any], options: ReadOptions) -> str:
    photos = [key for key, value in data.items() if has_image_suffix(str(value).strip())]
    keys = [options.image_column] if options.image_column else photos or ["image"]
    if len(keys) > 1 or keys[0] not in data:
        raise TagmendError(f"{file}: a task's data has {some_of(list(data))}. Name the photo with --image-column.")
    return str(data[keys[0]]).strip()


def _tags(annotation: dict[str, Any]) -> frozenset[str]:
    """The choices, the labels of regions (`rectanglelabels` and the like), and each path of a taxonomy."""
    names = []
    for result in annotation["result"]:
        for kind, chosen in (result.get("value") or {}).items():
            if kind == "taxonomy":
                names += ["|".join(steps) for steps in chosen]
            elif kind == "choices" or kind.endswith("labels"):
                names += chosen
    return frozenset(filter(None, (tidy_tag(str(name)) for name in names)))
