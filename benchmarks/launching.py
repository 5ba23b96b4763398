"""Starting other processes, and printing what they gave."""

import itertools
import os
import socket
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tagmend.hardware import gpu_count


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def accelerate_launch(ranks: int) -> tuple[list[Any], dict[str, str]]:
    """The start of the command, and its environment. Without a GPU, several ranks are real gloo ranks."""
    command = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes", str(ranks), "--num_machines", "1"]
    command += ["--mixed_precision", "no", "--dynamo_backend", "no"]
    command += ["--multi_gpu", "--main_process_port", str(free_port())] if ranks > 1 else []
    return command, os.environ | ({} if gpu_count() else {"ACCELERATE_USE_CPU": "true"})


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in itertools.chain([columns, ["---"] * len(columns)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
