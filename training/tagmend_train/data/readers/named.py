"""The public data sets that DATA can name."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagmend.errors import TagmendError
from tagmend_train.data.home import cache_home
from tagmend_train.data.readers.assemble import choose_split
from tagmend_train.data.readers.download import Archive, is_unfinished, provide
from tagmend_train.data.readers.layouts import coco, mirflickr, voc
from tagmend_train.data.readers.layouts.base import Splits
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.table import LabelTable


@dataclass(frozen=True)
class NamedSet:
    find: Callable[[Path], Splits]
    archives: Mapping[str, tuple[Archive, ...]]  # what each split needs, labels first and photos last
    subfolders: tuple[str, ...] = ()  # where to look first, since a copy may hold other years too
    drops_untagged: bool = False  # as the published protocol does

    def splits_in(self, folder: Path) -> Splits:
        return self.find(next(filter(Path.is_dir, (folder / inner for inner in self.subfolders)), folder))


def _coco(year: int, annotations: tuple[int, str], train: tuple[int, str], val: tuple[int, str]) -> NamedSet:
    site = "http://images.cocodataset.org"
    archives = {}
    for split, (size, digest) in {f"train{year}": train, f"val{year}": val}.items():
        url = f"{site}/annotations/annotations_trainval{year}.zip"
        labels = Archive(
            url, annotations[0], f"sha256:{annotations[1]}", f"annotations/instances_{split}.json", growth=3.5
        )
        archives[split] = (labels, Archive(f"{site}/zips/{split}.zip", size, f"sha256:{digest}", split))
    return NamedSet(coco.find, archives, drops_untagged=True)


_MIRFLICKR_SITE = "https://press.liacs.nl/mirflickr/mirflickr25k.v3b"
_MIRFLICKR = (
    Archive(
        f"{_MIRFLICKR_SITE}/mirflickr25k_annotations_v080.zip",
        207220,
        "md5:aa0138c79892b1b670184d142380948f",
        "annotations/plant_life.txt",
        into="annotations",
        growth=4,
    ),
    Archive(
        f"{_MIRFLICKR_SITE}/mirflickr25k.zip",
        3069184257,
        "md5:a23d0a8564ee84cda5622a6c2f947785",
        "mirflickr",
        growth=1.2,
    ),
)
_VOC_SITE = "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007"
_VOC_LISTS = "VOCdevkit/VOC2007/ImageSets/Main"
_VOC_TRAINVAL = Archive(
    f"{_VOC_SITE}/VOCtrainval_06-Nov-2007.tar",
    460032000,
    "md5:c52e279531787c972589f7e41ab4ae64",
    f"{_VOC_LISTS}/trainval.txt",
)
_VOC_TEST = Archive(
    f"{_VOC_SITE}/VOCtest_06-Nov-2007.tar", 451020800, "md5:b6e924de25625d8de591ea690078ad9f", f"{_VOC_LISTS}/test.txt"
)

NAMED_SETS = {
    "coco2014": _coco(
        2014,
        annotations=(252872794, "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009"),
        train=(13510573713, "ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775"),
        val=(6645013297, "fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0"),
    ),
    "coco2017": _coco(
        2017,
        annotations=(252907541, "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268"),
        train=(19336861798, "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929"),
        val=(815585330, "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05"),
    ),
    "mirflickr25k": NamedSet(mirflickr.find, dict.fromkeys(["train", "test", "all"], _MIRFLICKR)),
    "voc2007": NamedSet(
        voc.find,
        {**dict.fromkeys(["trainval", "train", "val"], (_VOC_TRAINVAL,)), "test": (_VOC_TEST,)},
        subfolders=("VOCdevkit/VOC2007", "VOC2007"),
    ),
}


def read_named(name: str, split: str | None, options: ReadOptions) -> LabelTable:
    named = NAMED_SETS[name]
    split = choose_split(Path(name), split, named.archives)
    folder = Path(options.data_dir).expanduser() if options.data_dir else cache_home() / "datasets" / name
    archives = named.archives[split]
    # In this order, another rank cannot start unpacking unnoticed between the two questions.
    if split not in named.splits_in(folder) or is_unfinished(folder):
        provide(archives[:1] if options.images else archives, folder)
    splits = named.splits_in(folder)
    if split not in splits:
        raise TagmendError(
            f"{folder} does not hold the split {split} of {name} in its official layout. Check --data-dir."
        )
    table = splits[split](options)
    # The labels of all splits come in one archive, so they do not show that this split's photos are here.
    if options.images is None and (not any(map(os.path.exists, table.paths)) or is_unfinished(folder)):
        provide(archives[-1:], folder)
        table = splits[split](options)
    return table.take(np.flatnonzero(table.tagged())) if named.drops_untagged else table
