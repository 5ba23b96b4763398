"""Do the four full runs get through at full size? Real label lists, repeated photos, a tiny backbone, two ranks.

    python benchmarks/rehearsal.py coco2014-train.csv mirflickr-concepts/ --photos DIR

The photos do not match the labels, so the scores mean nothing.
"""

import argparse
import io
import itertools
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import papers
from labels import COCO_MEGABYTES, write_instances
from PIL import Image

from tagmend.images import load_pixels
from tagmend.photos import find_photos
from tagmend_train.data.readers.layouts.mirflickr import IMAGES
from tagmend_train.data.readers.source import read_labels

COCO_TEST_IMAGES = 40_137
TINY = "--backbone test_resnet --weights random --image-size 32 --epochs 3 --set batch_size=256 --ranks 2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coco", help="a label file of all COCO 2014 training images")
    parser.add_argument("mirflickr", type=Path, help="the folder of MIR-FLICKR's concept lists")
    parser.add_argument("--photos", required=True, help="a folder of any photos")
    args = parser.parse_args()
    photos = distinct_files(args.photos)
    with tempfile.TemporaryDirectory() as folder:
        root, table = Path(folder), read_labels(args.coco)
        os.environ["TAGMEND_CACHE"] = str(root / "cache")
        for split, images in (("train2014", len(table)), ("val2014", COCO_TEST_IMAGES)):
            names = [f"COCO_{split}_{number:012d}.jpg" for number in range(images)]
            write_photos(root / "coco2014" / split, names, photos)
            instances = root / f"coco2014/annotations/instances_{split}.json"
            size = COCO_MEGABYTES * 10**6 * images // len(table)
            write_instances(instances, replace(table.take(np.arange(images)), names=names), size)
        write_photos(root / "mirflickr25k/mirflickr", [f"im{number + 1}.jpg" for number in range(IMAGES)], photos)
        shutil.copytree(args.mirflickr, root / "mirflickr25k/annotations", copy_function=shutil.copyfile)
        papers.main(["--out", str(root / "runs"), "--data-root", str(root), *TINY.split()])
    print(f"\nThe largest process peaked at {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB.")


def distinct_files(folder: str) -> Iterator[bytes]:
    """Each ends in its own number, or they would be cached once and held out together as duplicates."""
    small = []
    for path in itertools.islice(find_photos([folder]), 200):
        Image.fromarray(load_pixels(path, 48)).save(file := io.BytesIO(), "JPEG")
        small.append(file.getvalue())
    return (photo + number.to_bytes(4) for number, photo in enumerate(itertools.cycle(small)))


def write_photos(folder: Path, names: Sequence[str], photos: Iterator[bytes]) -> None:
    folder.mkdir(parents=True)
    for name, photo in zip(names, photos, strict=False):
        (folder / name).write_bytes(photo)


if __name__ == "__main__":
    main()
