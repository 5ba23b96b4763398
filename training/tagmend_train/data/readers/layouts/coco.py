"""COCO JSON: an image has a tag if any of its objects has that category."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import Splits
from tagmend_train.data.readers.locate import locate_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.text import glimpse, read_json
from tagmend_train.data.table import LabelTable, tidy_tag


def find(path: Path) -> Splits:
    if path.is_file():
        # A list of records is a table.
        files = [path] if path.suffix.lower() == ".json" and not glimpse(path).lstrip().startswith("[") else []
    else:
        patterns = [
            "annotations/instances_*.json",
            "instances_*.json",
            "_annotations.coco.json",
            "*/_annotations.coco.json",
        ]
        files = next(filter(None, (sorted(path.glob(pattern)) for pattern in patterns)), [])
    return {_split_name(file): partial(read, file) for file in files}


def _split_name(file: Path) -> str:
    # Roboflow gives every split's file the same name, in a folder of its own.
    return file.parent.name if file.name == "_annotations.coco.json" else file.stem.removeprefix("instances_")


def _without_geometry(record: dict[str, Any]) -> Any:
    # Polygons are nine tenths of the file. Dropping them while parsing keeps them from ever being in memory together.
    return (record["image_id"], record["category_id"]) if "category_id" in record and "image_id" in record else record


def read(file: Path, options: ReadOptions) -> LabelTable:
    document = read_json(file, options.encoding, partial(json.loads, object_hook=_without_geometry))
    try:
        name_of = _by_id(file, document["images"], "file_name", str.strip)
        tag_of = _by_id(file, document["categories"], "name", tidy_tag)
        objects = document["annotations"]
        if not all(isinstance(pair, tuple) for pair in objects):
            raise KeyError("image_id and category_id")
    except (KeyError, TypeError) as error:
        raise TagmendError(
            f"{file} is not COCO JSON, which has 'images' (id, file_name), 'categories' (id, name) and 'annotations' "
            "(image_id, category_id). Save other tables as CSV, JSON Lines or a JSON list of records."
        ) from error

    names, row_of = _numbered(name_of)
    tags, column_of = _numbered(tag_of)
    try:
        rows = [row_of[str(image)] for image, _ in objects]
        columns = [column_of[str(category)] for _, category in objects]
    except KeyError as error:
        raise TagmendError(
            f"{file}: an annotation refers to the id {error}, which 'images' or 'categories' lacks. Export it again."
        ) from error
    split, home = _split_name(file), file.absolute().parent
    folders = [base / inner for base in (home.parent, home) for inner in (split, f"images/{split}", "images", "data")]
    paths, root = locate_images(names, [*folders, home, home.parent], options.images)
    labels = label_matrix(file, len(names), len(tags), rows, columns)
    return LabelTable(names, paths, tuple(tags), labels, notes=(f"COCO JSON: {file}", f"Images under {root}"))


def _by_id(file: Path, records: list[dict[str, Any]], field: str, tidy: Callable[[str], str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for record in records:
        if record[field] is None or not (value := tidy(str(record[field]))):
            raise TagmendError(f"{file}: the entry with the id {record['id']} has an empty {field!r}. Fill it in.")
        if (earlier := values.setdefault(str(record["id"]), value)) != value:
            raise TagmendError(f"{file}: {earlier!r} and {value!r} share the id {record['id']}. Give each its own.")
    return values


def _numbered(values: dict[str, str]) -> tuple[list[str], dict[str, int]]:
    """The distinct values, and each id's position among them: merged exports list a name under several ids."""
    positions = {value: position for position, value in enumerate(dict.fromkeys(values.values()))}
    return list(positions), {key: positions[value] for key, value in values.items()}
