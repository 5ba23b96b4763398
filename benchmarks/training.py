"""How fast is end-to-end training, beside a plain timm loop on the same photos?

python benchmarks/training.py speed loader scaling [--data DATA]    # generated 640 × 480 scenes by default
python benchmarks/training.py time --data DATA --test DATA --target-map 70
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from launching import accelerate_launch, print_table
from plain_loop import DEVICE, PlainLoop, loader

from tagmend.hardware import cpu_count
from tagmend.metrics import mean_average_precision
from tagmend_train.config.settings import Settings
from tagmend_train.data.alignment import align_tags
from tagmend_train.data.readers.source import default_test_split, read_labels
from tagmend_train.data.table import LabelTable
from tagmend_train.demo.scenes import write_scenes
from tagmend_train.engine.best import BestCheckpoint
from tagmend_train.engine.fit import Fitted, fit
from tagmend_train.features.augment import DRAWS, augment
from tagmend_train.features.photo_set import PhotoSet
from tagmend_train.release.scoring import score_with_checkpoint
from tagmend_train.runtime.world import World

ON_GPU = DEVICE.type == "cuda"
PLAIN = {"plain fp32": False, "plain AMP": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("questions", nargs="+", choices=QUESTIONS)
    add("--data")
    add("--test")
    add("--images", type=int, default=4000 if ON_GPU else 143, help="how many to train on (default: %(default)s)")
    add("--backbone", default="resnet50.a1_in1k")
    add("--image-size", type=int, default=224)
    add("--batch-size", type=int, default=128 if ON_GPU else 32)
    add("--epochs", type=int, default=2, help="speed is that of the last; `time` gives up after this many")
    add("--target-map", type=float, default=70)
    add("--threads", type=int)
    add("--compile", action="store_true", help="as a long run on a GPU does by itself")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.data = args.data or str(write_scenes(Path(folder), "train", args.images, 0, (640, 480)))
        table = read_labels(args.data)
        table = table.take(np.random.default_rng(0).permutation(len(table))[: args.images])
        for question in args.questions:
            QUESTIONS[question](args, table)


@contextlib.contextmanager
def trained(args: argparse.Namespace, table: LabelTable, **changes: Any) -> Iterator[Fitted]:
    """From a cold cache."""
    names = ("backbone", "image_size", "batch_size", "epochs", "threads", "compile")
    chosen = {name: getattr(args, name) for name in names} | {"method": "asl", "tune": "full", "weights": "random"}
    with tempfile.TemporaryDirectory() as own:
        folder = Path(World(threads=args.threads).gather(own)[0])
        os.environ["TAGMEND_CACHE"] = str(folder / "cache")
        with fit(Settings(**chosen | changes), PhotoSet.of(table), folder / "run") as fitted:
            yield fitted


def per_second(counts: Iterator[int]) -> float:
    started = time.perf_counter()
    return sum(counts) / (time.perf_counter() - started)


def speed(args: argparse.Namespace, table: LabelTable) -> None:
    with trained(args, table) as fitted:
        speeds = {"tagmend": fitted.history[-1]["images_per_second"]}
    for name, amp in PLAIN.items():
        loop = PlainLoop(table, args.backbone, args.image_size, args.batch_size, amp, pretrained=False)
        speeds[name] = [per_second(loop.epoch()) for _ in range(args.epochs)][-1]
    rows = ([name, f"{value:.1f}", f"{speeds['tagmend'] / value:.2f}x"] for name, value in speeds.items())
    print_table([f"{args.backbone}, {DEVICE.type}, {cpu_count()} cores", "images/s", "tagmend's lead"], rows)


def loading(args: argparse.Namespace, table: LabelTable) -> None:
    """Both on one core, with augmentation, from the second epoch."""
    with trained(args, table, backbone="test_resnet", epochs=1, compile=False) as fitted:
        threads, feed = torch.get_num_threads(), fitted.method.problem.feed
        torch.set_num_threads(1)
        batches = np.array_split(np.arange(len(table)), max(1, len(table) // args.batch_size)) * 3
        pixels = (feed.load(rows).to(DEVICE) for rows in batches)
        ours = per_second(len(augment(batch, torch.rand(len(batch), DRAWS, device=DEVICE))) for batch in pixels)
    plain = per_second(len(batch) for batch, _ in loader(table, args.image_size, args.batch_size, True, workers=0))
    torch.set_num_threads(threads)
    rows = [["tagmend", f"{ours:.0f}", "1.00x"], ["plain", f"{plain:.0f}", f"{ours / plain:.2f}x"]]
    print_table(["loader alone", "images/s per core", "tagmend's lead"], rows)


def scaling(args: argparse.Namespace, _: LabelTable) -> None:
    def speed_of(ranks: int) -> float:
        command, environment = accelerate_launch(ranks)
        options = [option for option in sys.argv[1:] if option not in QUESTIONS]
        command += [__file__, "rank", *options, "--data", args.data, *([] if ON_GPU else ["--threads", "1"])]
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])

    speeds = {"1": speed_of(1), "2": speed_of(2)}
    if not ON_GPU:  # cores that share a cache or a host slow each other down, whatever they run
        with ThreadPoolExecutor(2) as pool:
            speeds["two unrelated runs, the ceiling"] = sum(pool.map(speed_of, [1, 1]))
    rows = ([name, f"{value:.1f}", f"{value / speeds['1']:.2f}x"] for name, value in speeds.items())
    print_table(["ranks, of one GPU or one thread", "images/s", "against one"], rows)


def rank(args: argparse.Namespace, table: LabelTable) -> None:
    """What `scaling` launches."""
    with trained(args, table) as fitted:
        if fitted.supply.world.is_main:
            print(fitted.history[-1]["images_per_second"])


def time_to_map(args: argparse.Namespace, table: LabelTable) -> None:
    """From nothing cached to the first epoch at the target. Scoring the test photos is not timed."""
    source = args.test or args.data
    test, rows = align_tags(read_labels(source, default_test_split(source)), table.tags).table, []

    def record(name: str, points: Iterator[tuple[float, float]]) -> None:
        for seconds, quality in points:  # noqa: B007 (the last one is reported)
            if quality >= args.target_map:
                break
        rows.append([name, f"{seconds:.0f}" if quality >= args.target_map else f"over {seconds:.0f}", f"{quality:.1f}"])

    def ours(**changes: Any) -> Iterator[tuple[float, float]]:
        """Whole runs, since the schedule depends on their length."""
        for epochs in range(1, 1 + args.epochs) if changes["tune"] == "full" else [None]:
            started = time.perf_counter()
            with trained(args, table, weights=None, epochs=epochs, **changes) as fitted:
                seconds = time.perf_counter() - started
                _, probs = score_with_checkpoint(BestCheckpoint.read(fitted.run), fitted.supply, PhotoSet.of(test))
            yield seconds, mean_average_precision(probs, test.labels)

    def plain(amp: bool) -> Iterator[tuple[float, float]]:
        seconds, started = 0.0, time.perf_counter()
        loop = PlainLoop(table, args.backbone, args.image_size, args.batch_size, amp, pretrained=True)
        for _ in range(args.epochs):
            sum(loop.epoch())
            seconds += time.perf_counter() - started
            yield seconds, mean_average_precision(loop.scores(test), test.labels)
            started = time.perf_counter()

    record("tagmend, mend on the head", ours(method="mend", tune="head", batch_size=None, options={"names": False}))
    record("tagmend, ASL end to end", ours(tune="full"))
    for name, amp in PLAIN.items():
        record(name, plain(amp))
    print_table([args.backbone, f"seconds to mAP {args.target_map:g}", "mAP then"], rows)


QUESTIONS: dict[str, Callable[[argparse.Namespace, LabelTable], None]] = {
    "speed": speed,
    "loader": loading,
    "scaling": scaling,
    "time": time_to_map,
    "rank": rank,
}

if __name__ == "__main__":
    main()
