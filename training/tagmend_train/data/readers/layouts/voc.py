"""PASCAL VOC, from its per-class lists or its XML files. A "difficult" object leaves its tag unknown."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from tagmend.errors import TagmendError
from tagmend_train.data.readers.assemble import label_matrix
from tagmend_train.data.readers.layouts.base import WHOLE_SET, Splits
from tagmend_train.data.readers.locate import locate_images
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.text import read_lines, read_text
from tagmend_train.data.table import ABSENT, PRESENT, UNKNOWN, LabelTable, tidy_tag

LIST_VERDICTS = {"1": PRESENT, "-1": ABSENT, "0": UNKNOWN}

Verdicts = dict[str, dict[str, int]]  # image → tag → verdict


def find(path: Path) -> Splits:
    roots = [root for root in (path, *sorted(path.glob("VOC*")), *sorted(path.glob("VOCdevkit/VOC*"))) if _splits(root)]
    if len(roots) > 1:
        raise TagmendError(f"{path} holds several VOC data sets. Give one of {', '.join(map(str, roots))}.")
    return _splits(roots[0]) if roots else {}


def _splits(root: Path) -> Splits:
    lists = {file.stem: file for file in sorted(root.glob("ImageSets/Main/[!.]*.txt"))}
    # `train_val.txt` is the class "train" in the split "val", so a split is a name that ends in no other split.
    splits = [name for name in lists if not any(name.endswith(f"_{other}") for other in lists)]
    if splits:
        return {split: partial(_read_split, root, lists[split]) for split in splits}
    folder = root / "Annotations" if (root / "Annotations").is_dir() else root
    files = sorted(folder.glob("[!.]*.[xX][mM][lL]"))
    return {WHOLE_SET: partial(_read_xml, root, files)} if files else {}


def _read_split(root: Path, listing: Path, options: ReadOptions) -> LabelTable:
    verdicts: Verdicts = {line: {} for _, line in read_lines(listing, options.encoding)}
    class_lists = sorted(listing.parent.glob(f"[!.]*_{listing.name}"))
    if not class_lists:
        return _read_xml(root, [root / "Annotations" / f"{name}.xml" for name in verdicts], options)
    for file in class_lists:
        tag = file.name.removesuffix(f"_{listing.name}")
        for known in verdicts.values():
            known[tag] = UNKNOWN
        for number, line in read_lines(file, options.encoding):
            name, _, verdict = line.replace("\t", " ").rpartition(" ")
            if verdict not in LIST_VERDICTS:
                raise TagmendError(f"{file}, line {number}: {line!r} should be an image name, then 1, 0 or -1.")
            if name.rstrip() in verdicts:
                verdicts[name.rstrip()][tag] = LIST_VERDICTS[verdict]
    return _table(root, verdicts, f"VOC class lists, split {listing.stem}", options)


def _read_xml(root: Path, files: list[Path], options: ReadOptions) -> LabelTable:
    # The photo is found by the XML file's own name: <filename> goes stale when the pair is renamed.
    return _table(root, {file.stem: _objects(file, options) for file in files}, "VOC XML files", options)


def _objects(file: Path, options: ReadOptions) -> dict[str, int]:
    try:
        annotation = ElementTree.fromstring(read_text(file, options.encoding).lstrip())
    except ElementTree.ParseError as error:
        raise TagmendError(f"{file} is not valid XML ({error}). Repair it or export it again.") from error
    if annotation.tag.rpartition("}")[2] != "annotation":
        raise TagmendError(f"{file} is not a VOC file, which starts with <annotation>. Export the labels as VOC.")
    verdicts: dict[str, int] = {}
    for item in annotation.findall("{*}object"):  # not its <part>s: a person's head is no tag
        tag = tidy_tag(item.findtext("{*}name", ""))
        if not tag:
            raise TagmendError(f"{file}: an <object> has no <name>. Name it or remove it.")
        difficult = item.findtext("{*}difficult", "").strip().lower() in ("1", "true")
        verdicts[tag] = verdicts.get(tag, UNKNOWN) if difficult else PRESENT
    return verdicts


def _table(root: Path, verdicts: Verdicts, kind: str, options: ReadOptions) -> LabelTable:
    names = list(verdicts)
    columns = {tag: column for column, tag in enumerate(sorted(set().union(*verdicts.values())))}
    labels = label_matrix(root, len(names), len(columns))
    for row, known in enumerate(verdicts.values()):
        labels[row, [columns[tag] for tag in known]] = list(known.values())
    folders = [root / "JPEGImages", root / "images", root, root / "../JPEGImages", root / "../images"]
    paths, folder = locate_images(names, folders, options.images)
    return LabelTable(names, paths, tuple(columns), labels, notes=(f"{kind}: {root}", f"Images under {folder}"))
