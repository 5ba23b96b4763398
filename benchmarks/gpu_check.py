"""Every check that needs a GPU, on generated scenes and random weights, so with no network."""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from launching import print_table

from tagmend.engine import resolve_device
from tagmend.hardware import gpu_count
from tagmend_train.demo.scenes import write_scenes

ROOT = Path(__file__).parents[1]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not gpu_count():
        raise SystemExit("No CUDA GPU is visible.")
    with tempfile.TemporaryDirectory() as folder:
        data, run = write_scenes(Path(folder), "scenes", 4000, 0, (640, 480)), Path(folder, "run")
        training = [ROOT / "benchmarks/training.py", "--data", data]
        checks = {  # each with its seconds, ten minutes in all
            "tests: bf16 and fp16 parity, resume, the CUDA engine": (
                ["-m", "pytest", "-q", "-m", "gpu", ROOT / "tests"],
                120,
            ),
            "training throughput": ([*training, "speed", "loader", "--compile"], 210),
            "train and export": (["-m", "tagmend", "train", data, "--weights", "random", "--run", run], 120),
        }
        if gpu_count() > 1:
            checks["two GPUs"] = ([*training, "scaling"], 90)
        if resolve_device("auto") == "cuda" and find_spec("bentoml"):
            photos = ["--photos", data.with_suffix(""), "--seconds", "8", "--clients", "64", "--peers"]
            checks["CUDA serving"] = ([ROOT / "benchmarks/throughput.py", run, run / "bundle", *photos], 60)
        results = {name: outcome(*check) for name, check in checks.items()}
    results.setdefault("CUDA serving", "not run: it needs the `gpu` and `serve` extras")
    print_table(["check", "result"], results.items())
    sys.exit(any(result in ("failed", "timed out") for result in results.values()))


def outcome(arguments: list, seconds: int) -> str:
    try:
        return "failed" if subprocess.run([sys.executable, *arguments], timeout=seconds).returncode else "passed"
    except subprocess.TimeoutExpired:
        return "timed out"


if __name__ == "__main__":
    main()
