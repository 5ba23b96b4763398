"""The options of every command that runs a bundle."""

import argparse
from pathlib import Path

from tagmend.bundle import PRECISIONS
from tagmend.hardware import DEVICES
from tagmend.tagger import Tagger


def add_engine_options(parser: argparse.ArgumentParser, default: str | None = "auto") -> None:
    parser.add_argument(
        "--precision",
        choices=("auto", *PRECISIONS),
        default=default,
        help="default: auto, the fastest variant that reproduces its scores on this machine",
    )
    parser.add_argument("--device", choices=DEVICES, default=default, help="default: auto, a CUDA GPU if there is one")
    parser.add_argument("--threads", type=int, help="cores per process (default: all that it may use)")


def open_tagger(bundle: Path, args: argparse.Namespace) -> Tagger:
    return Tagger(bundle, args.precision, device=args.device, threads=args.threads)
