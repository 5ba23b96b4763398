"""YOLO: a text file per image, in which each line starts with a class number."""

from functools import partial
from pathlib import Path
from typing import Any

import yaml

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import WHOLE_SET, Splits
from tagmend_train.data.readers.locate import list_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.text import glimpse, read_lines, read_text
from tagmend_train.data.table import LabelTable, tidy_tag

NAME_FILES = ("classes.txt", "labels/classes.txt", "obj.names", "classes.names")


def find(path: Path) -> Splits:
    files = [path] if path.is_file() else sorted(path.glob("[!.]*.y*ml"))
    configs = {file: _load(file, glimpse(file)) for file in files if file.suffix.lower() in (".yaml", ".yml")}
    configs = {file: config for file, config in configs.items() if "names" in config or path.is_file()}
    if len(configs) > 1:
        raise TagmendError(f"{path} holds several YOLO files. Give one of {', '.join(map(str, configs))}.")
    for file, config in configs.items():
        splits = [split for split in ("train", "val", "test") if config.get(split) not in (None, "", "null")]
        if not splits or not isinstance(config.get("names"), list | dict):
            raise TagmendError(f"{file} is not a YOLO data file. It needs `names` and one of `train`, `val`, `test`.")
        return {split: partial(_read_configured, file, split) for split in splits}
    for file in filter(Path.is_file, (path / name for name in NAME_FILES)):
        images = path / "images" if (path / "images").is_dir() else path
        folders = {split: images / split for split in ("train", "val", "test") if (images / split).is_dir()}
        return {
            split: partial(_read_plain, path, file, folder)
            for split, folder in (folders or {WHOLE_SET: images}).items()
        }
    return {}


def _load(file: Path, text: str) -> dict[str, Any]:
    try:
        config = yaml.load(text, yaml.BaseLoader)  # all text: a class may be called `no` or `007`
    except yaml.YAMLError as error:
        raise TagmendError(f"{file} is not valid YAML. Repair it: {' '.join(str(error).split())}") from error
    return config if isinstance(config, dict) else {}


def _read_configured(file: Path, split: str, options: ReadOptions) -> LabelTable:
    config = _load(file, read_text(file, options.encoding))
    names = config["names"]
    names = names.items() if isinstance(names, dict) else enumerate(names)
    entries = config[split] if isinstance(config[split], list) else [config[split]]
    home = file.absolute().parent
    photos = [photo for entry in entries for photo in _photos(file, home, config.get("path", ""), entry, options)]
    return _read(file, home, {str(number): tidy_tag(str(name)) for number, name in names}, photos, options)


def _photos(file: Path, home: Path, root: str, entry: str, options: ReadOptions) -> list[Path]:
    entry, root = entry.replace("\\", "/"), root.replace("\\", "/")
    # `path` is often another machine's, and Roboflow writes `../train/images` for a folder beside the file.
    places = [home / root / entry, home / entry, home / entry.removeprefix("../")]
    if options.images:
        places = [Path(options.images).absolute() / entry]
    place = next(filter(Path.exists, places), None)
    if place is None:
        raise TagmendError(f"{file}: there is no {places[0]}. Correct `path`, or give that folder with --images.")
    if place.is_dir():
        return list_images(place)
    return [place.parent / line.replace("\\", "/") for _, line in read_lines(place, options.encoding)]


def _read_plain(root: Path, names: Path, folder: Path, options: ReadOptions) -> LabelTable:
    tag_of = {str(line - 1): tidy_tag(name) for line, name in read_lines(names, options.encoding)}
    return _read(names, root.absolute(), tag_of, list_images(folder.absolute()), options)


def _label_file(photo: Path) -> Path:
    before, images, after = photo.with_suffix(".txt").as_posix().rpartition("/images/")
    in_labels = Path(f"{before}/labels/{after}")
    return in_labels if images and in_labels.exists() else photo.with_suffix(".txt")


def _read(source: Path, home: Path, tag_of: dict[str, str], photos: list[Path], options: ReadOptions) -> LabelTable:
    if "" in tag_of.values():
        raise TagmendError(f"{source}: a class in `names` is empty. Give it a name.")
    column_of = {tag: column for column, tag in enumerate(dict.fromkeys(tag_of.values()))}
    photos = list(dict.fromkeys(photos))
    files = list(map(_label_file, photos))
    if files and not any(map(Path.exists, files)):
        raise TagmendError(f"{photos[0].parent} has photos but no label file. Put them in labels/, beside images/.")
    rows, columns = [], []
    for row, file in enumerate(files):
        # An image without a label file is YOLO's way to give a background image.
        for number, line in read_lines(file, options.encoding) if file.exists() else ():
            kind = line.split()[0].removesuffix(".0")
            if kind not in tag_of:
                raise TagmendError(f"{file}, line {number}: {source} names no class {kind!r}. Add it, or fix the line.")
            rows.append(row)
            columns.append(column_of[tag_of[kind]])
    labels = label_matrix(source, len(photos), len(column_of), rows, columns)
    names = [str(photo.relative_to(home) if photo.is_relative_to(home) else photo) for photo in photos]
    return LabelTable(names, list(map(str, photos)), tuple(column_of), labels, notes=(f"YOLO: {source}",))
