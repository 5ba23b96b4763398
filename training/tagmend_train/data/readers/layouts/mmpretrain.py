"""MMPretrain's JSON: the classes under `metainfo`, and each image's class numbers under `data_list`."""

import re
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
    is_json = path.suffix.lower() == ".json" and path.is_file()
    return (
        {path.stem: partial(_read, path)} if is_json and re.search(r'"(metainfo|data_list)"\s*:', glimpse(path)) else {}
    )


def _read(file: Path, options: ReadOptions) -> LabelTable:
    document = read_json(file, options.encoding)
    numbers_of: dict[str, list[str]] = {}
    try:
        for record in document["data_list"]:
            numbers = record["gt_label"] if isinstance(record["gt_label"], list) else [record["gt_label"]]
            numbers_of.setdefault(record["img_path"].strip(), []).extend(map(str, numbers))
        used = sorted({number for numbers in numbers_of.values() for number in numbers}, key=int)
        tag_of = _classes(document.get("metainfo") or {}) or {number: number for number in used}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise TagmendError(
            f"{file} is not MMPretrain's JSON, in which each entry of 'data_list' has an 'img_path' and the class "
            "numbers in 'gt_label'. Export it again."
        ) from error
    if strangers := [number for number in used if number not in tag_of]:
        raise TagmendError(f"{file}: 'metainfo' names no class {strangers[0]}, which 'gt_label' has. Add it.")
    column_of = {tag: column for column, tag in enumerate(dict.fromkeys(tag_of.values()))}
    rows = [row for row, numbers in enumerate(numbers_of.values()) for _ in numbers]
    columns = [column_of[tag_of[number]] for numbers in numbers_of.values() for number in numbers]
    home = file.absolute().parent
    folders = [base / inner for inner in (file.stem, "", "images") for base in (home, home.parent)]
    paths, root = locate_images(list(numbers_of), folders, options.images)
    labels = label_matrix(file, len(numbers_of), len(column_of), rows, columns)
    notes = (f"MMPretrain JSON: {file}", f"Images under {root}")
    return LabelTable(list(numbers_of), paths, tuple(column_of), labels, notes=notes)


def _classes(metainfo: dict[str, Any]) -> dict[str, str]:
    if "categories" in metainfo:
        return {
            str(one["id"]): tidy_tag(str(one.get("category_name") or one["name"])) for one in metainfo["categories"]
        }
    return {str(number): tidy_tag(str(name)) for number, name in enumerate(metainfo.get("classes") or ())}
