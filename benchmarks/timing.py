"""What does each command, the Python API and HTTP cost beside its floor, on a small and on a ten times larger input?

    python benchmarks/timing.py

The inputs are generated scenes. The floor is the backbone alone on as many photos, with all cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from launching import print_table
from serving_harness import SERVICE, serve

from tagmend import Tagger
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.write import write_labels
from tagmend_train.demo.scenes import write_scenes
from tagmend_train.runtime.files import write_table

# Photos, copies of the scenes' 8 tags, and photo size.
INPUTS = {"small": (150, 1, (320, 240)), "large": (1500, 125, (1024, 768))}

EXTRACTION = """
import time, torch
from tagmend_train.features.backbone import Backbone
from tagmend_train.config.settings import DEFAULT_BACKBONE
from tagmend_train.runtime.world import World
world = World()
backbone, pixels = Backbone(DEFAULT_BACKBONE, 224).to(world.device), torch.zeros(8, 224, 224, 3, device=world.device)
with torch.no_grad(), world.autocast():
    marks = [(backbone(pixels).cpu(), time.perf_counter())[1] for _ in range(9)]
print((marks[-1] - marks[0]) / 64)
"""

Row = tuple[str, float, float | None, float | None]  # what, seconds, peak bytes, the floor's seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    extraction = float(subprocess.check_output([sys.executable, "-c", EXTRACTION]))
    for name in parser.parse_args().inputs:
        photos, copies, size = INPUTS[name]
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TAGMEND_CACHE"] = f"{folder}/cache"
            data = write_input(Path(folder), photos, copies, size)
            rows = (cells(*row) for row in measurements(data, photos * extraction))
            title = f"{photos:,} photos of {size[0]} × {size[1]}, {8 * copies:,} tags"
            print_table([title, "seconds", "peak GB", "floor, s", "× floor"], rows)
            print()


def cells(name: str, seconds: float, peak: float | None, floor: float | None) -> list[str]:
    against = [f"{floor:.1f}", f"{seconds / floor:.2f}"] if floor else ["", ""]
    return [name, f"{seconds:.2f}", f"{peak / 1e9:.2f}" if peak else "", *against]


def write_input(folder: Path, photos: int, copies: int, size: tuple[int, int]) -> Path:
    """Each copy of a tag is given on a random third of its photos."""
    table = read_labels(str(write_scenes(folder, "photos", photos, 7, size)))
    given = np.random.default_rng(0).random((photos, copies * len(table.tags))) < max(1 / 3, 1 / copies)
    tags = tuple(f"{tag} {copy}" for copy in range(copies) for tag in table.tags)
    write_labels(replace(table, tags=tags, labels=np.tile(table.labels, copies) * given), folder / "labels.csv")
    write_table(folder / "fixes.csv", [["image", "tag", "label"], *([name, tags[0], 1] for name in table.names)])
    return folder / "labels.csv"


def command(home: Path, line: str, name: str = "", floor: float | None = None) -> Row:
    """Through GNU time, since a direct child's peak would include this process's memory."""
    timed = ["time", "-f", "%e %M", "-o", home / "usage", sys.executable, "-m", "tagmend", *line.split()]
    result = subprocess.run(timed, cwd=home, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"tagmend {line} failed:\n{result.stderr}")
    seconds, kilobytes = map(float, (home / "usage").read_text().split())
    return f"`{line.split()[0]}`{name}", seconds, 1024 * kilobytes, floor


def measurements(data: Path, extraction: float) -> Iterator[Row]:
    home = data.parent
    yield command(home, "--help")
    yield command(home, "inspect labels.csv")
    yield command(home, "train labels.csv --run run --out model", ", cold, with its export", extraction)
    yield command(home, "export run --out again")
    yield command(home, "audit labels.csv --out audit", ", warm")
    yield command(home, "correct labels.csv --corrections fixes.csv --out fixed.csv")

    paths, tagger = sorted((home / "photos").iterdir()), Tagger(home / "model")
    batch, runs = np.stack([tagger.decode(paths[0])] * tagger.engine.stream_batch), 100
    with ThreadPoolExecutor(tagger.engine.lanes) as pool:
        started = time.perf_counter()
        list(pool.map(tagger.engine.run, [batch] * runs))
        floor = (time.perf_counter() - started) / (runs * len(batch)) * len(paths)
    yield command(home, "tag model photos/00000.jpg", ", one photo")
    yield command(home, "tag model photos --out tags.jsonl", floor=floor)
    yield command(home, "evaluate model labels.csv", floor=floor)
    yield command(home, "spot-check model labels.csv --out check", floor=floor)
    yield command(home, "compare model again photos", floor=2 * floor)
    started = time.perf_counter()
    tagger.tag(paths)
    yield "`Tagger.tag`", time.perf_counter() - started, None, floor

    started, opener = time.perf_counter(), build_opener(ProxyHandler({}))
    with serve(SERVICE, TAGMEND_MODEL=home / "model") as server, ThreadPoolExecutor(8) as clients:
        yield "the service, until ready", time.perf_counter() - started, None, None
        started = time.perf_counter()
        list(clients.map(lambda path: opener.open(f"{server.url}/v1/tag", path.read_bytes()).read(), paths))
        seconds, parent = time.perf_counter() - started, psutil.Process(server.pid)
        yield "HTTP, 8 clients", seconds, sum(part.memory_info().rss for part in [parent, *parent.children()]), floor


if __name__ == "__main__":
    main()
