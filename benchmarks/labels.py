"""How long do large label files take to load, and in how much memory?

python benchmarks/labels.py [--rows N] [--json-mb N] [--shapes list,wide,long,jsonl,parquet]
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import PRESENT, LabelTable

TAGS = 80
COCO_IMAGES, COCO_MEGABYTES, COCO_OBJECTS_PER_POSITIVE = 82_783, 330, 2.5
BYTES_PER_COORDINATE = len("123.45, ")
SHAPES = {"list": ".csv", "wide": ".csv", "long": ".csv", "jsonl": ".jsonl", "parquet": ".parquet"}


def random_table(rows: int, seed: int = 0) -> LabelTable:
    """About three of 80 tags per image, a few common and most rare."""
    generator = np.random.default_rng(seed)
    shares = 0.6 / np.arange(1, TAGS + 1)
    labels = np.stack([generator.random(rows) < share for share in shares], axis=1).astype(np.int8)
    names = [f"photos/{row // 1000:04}/{row:09}.jpg" for row in range(rows)]
    return LabelTable(names, names, tuple(f"thing {tag}" for tag in range(TAGS)), labels)


def write_table(path: Path, table: LabelTable, shape: str) -> None:
    """A file of `len(table)` rows."""
    rows = zip(table.names, table.labels, strict=True)
    lists = ((name, [table.tags[tag] for tag in np.flatnonzero(labels)]) for name, labels in rows)
    if shape == "parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table({"image": table.names, "labels": [tags for _, tags in lists]}), path)
        return
    with path.open("w", encoding="utf-8") as file:
        if shape == "list":
            file.write("image,labels\n")
            file.writelines(f"{name},{';'.join(tags)}\n" for name, tags in lists)
        elif shape == "jsonl":
            file.writelines(json.dumps({"image": name, "labels": tags}) + "\n" for name, tags in lists)
        elif shape == "wide":
            file.write(",".join(["image", *table.tags]) + "\n")
            file.writelines(f"{name},{','.join((row + ord('0')).tobytes().decode())}\n" for name, row in rows)
        else:
            file.write("image,tag,verdict\n")
            pairs = ((row // 4, row % TAGS) for row in range(len(table)))
            file.writelines(f"{table.names[row]},{table.tags[tag]},{table.labels[row, tag]}\n" for row, tag in pairs)


def write_instances(path: Path, table: LabelTable, target_bytes: int) -> None:
    """The table as a COCO instances file, which polygons bring to about `target_bytes`. `names` are the file names."""
    images = [
        {"license": 1, "file_name": name, "height": 480, "width": 640, "date_captured": "2013-11-14", "id": row + 1}
        for row, name in enumerate(table.names)
    ]
    categories = [{"supercategory": "thing", "id": tag + 1, "name": name} for tag, name in enumerate(table.tags)]
    head = json.dumps({"images": images, "categories": categories})[:-1] + ', "annotations": ['
    positives = np.argwhere(table.labels == PRESENT) + 1
    objects = np.resize(positives, (int(len(positives) * COCO_OBJECTS_PER_POSITIVE), 2)).tolist()

    def annotation(number: int, polygon: str) -> str:
        image, category = objects[number]
        return (
            f'{{"segmentation": [[{polygon}]], "area": 2765.14865, "iscrowd": 0, "image_id": {image}, '
            f'"bbox": [199.84, 200.46, 77.71, 70.88], "category_id": {category}, "id": {number + 1}}}'
        )

    generator = np.random.default_rng(0)
    coordinates = ", ".join(f"{value:.2f}" for value in generator.uniform(100, 480, 100_000))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="ascii") as file:
        written = file.write(head)
        for number, start in enumerate(generator.integers(50_000, size=len(objects)).tolist()):
            room = (target_bytes - written) // (len(objects) - number) - len(annotation(number, ""))
            length = min(max(6, room // BYTES_PER_COORDINATE), 49_999)
            polygon = coordinates[start * BYTES_PER_COORDINATE : (start + length) * BYTES_PER_COORDINATE - 2]
            written += file.write((", " if number else "") + annotation(number, polygon))
        file.write("]}")


def _write(path: Path, shape: str, size: int) -> None:
    if shape == "instances":
        write_instances(path, random_table(max(1, COCO_IMAGES * size // COCO_MEGABYTES)), size * 10**6)
    else:
        write_table(path, random_table(size), shape)


def _load(path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    table = read_labels(str(path))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{path.stat().st_size / 1e6:.0f} | {len(table):,} | {wall:.2f} | {cpu:.2f} | {peak / 1e9:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--json-mb", type=int, default=COCO_MEGABYTES, help="0 leaves the instances file out")
    parser.add_argument("--shapes", default=",".join(SHAPES))
    args = parser.parse_args()
    cases = [(shape, rows) for shape in args.shapes.split(",") if shape for rows in (args.rows // 10, args.rows)]
    cases += [("instances", megabytes) for megabytes in (args.json_mb // 10, args.json_mb) if megabytes]

    print("| Shape | File, MB | Images | Seconds | CPU seconds | Peak memory, GB |\n|---|---|---|---|---|---|")
    # A new process for each step, so that no step's peak memory is counted for the next.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        for shape, size in cases:
            path = Path(folder) / f"labels{SHAPES.get(shape, '.json')}"
            fresh.submit(_write, path, shape, size).result()
            print(f"| {shape} | {fresh.submit(_load, path).result()} |", flush=True)


if __name__ == "__main__":
    main()
