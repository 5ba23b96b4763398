"""MLLSC and RFHNN on full COCO and MIR-FLICKR, on all of this machine's GPUs, beside the papers' figures.

    python benchmarks/papers.py --out runs/papers
    python benchmarks/papers.py --out runs/papers-noisy --noise swap:0.3

Other options go to `tagmend train`. Run it again to go on after an interruption.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from launching import accelerate_launch, print_table

from tagmend.hardware import gpu_count

RUNS = {
    "mllsc-coco": "coco2014",
    "rfhnn-coco": "coco2014",
    "mllsc-mirflickr": "mirflickr25k",
    "rfhnn-mirflickr": "mirflickr25k",
}
# mAP by noise. RFHNN's paper does not use MIR-FLICKR, and its COCO table is not in the text that we had.
PUBLISHED = {
    "mllsc-coco": {None: 68.83, "swap:0.3": 65.69, "swap:0.6": 51.68},
    "mllsc-mirflickr": {None: 75.38, "swap:0.3": 65.09, "swap:0.6": 45.33},
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="gets one run folder per recipe")
    parser.add_argument("--data-root", type=Path, help="holds coco2014/ and mirflickr25k/ (default: downloaded)")
    parser.add_argument("--noise")
    parser.add_argument("--ranks", type=int, default=max(1, gpu_count()), help="default: one per GPU")
    args, passed_on = parser.parse_known_args(argv)
    rows = []
    for recipe, data in RUNS.items():
        run, started = args.out / recipe, time.monotonic()
        options = ["--data-dir", args.data_root / data] if args.data_root else []
        options += ["--noise", args.noise] if args.noise else []
        command, environment = accelerate_launch(args.ranks)
        command += ["-m", "tagmend_train", data, "--recipe", recipe, "--run", run, "--resume", *options, *passed_on]
        if subprocess.run(command, env=environment, check=False).returncode:
            raise SystemExit(f"{recipe} failed. Fix the cause above and run this again.")
        test = json.loads((run / "summary.json").read_text(encoding="utf-8"))["test"]
        published = PUBLISHED.get(recipe, {}).get(args.noise, "none")
        scores = (f"{test[name]:.2f}" for name in ("CF1", "OF1", "mAP"))
        rows.append([recipe, f"{test['images']:,}", *scores, published, f"{time.monotonic() - started:.0f}"])
    print_table(["recipe", "test images", "CF1", "OF1", "mAP", "the paper's mAP", "seconds"], rows)


if __name__ == "__main__":
    main()
