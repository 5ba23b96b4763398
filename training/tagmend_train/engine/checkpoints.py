"""The checkpoint format: named groups of tensors and a JSON record in one safetensors file. Nothing is pickled."""

import errno
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from tagmend.errors import TagmendError
from tagmend_train.runtime.files import replacing

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, dict[str, Tensor]]
    record: dict[str, Any]
    version: int = FORMAT_VERSION  # of the file that it was read from


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    flat = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
        for group, tensors in checkpoint.tensors.items()
        for name, tensor in tensors.items()
    }
    metadata = {"tagmend_checkpoint": str(FORMAT_VERSION), "record": json.dumps(checkpoint.record)}
    with replacing(path) as partial:
        try:
            save_file(flat, partial, metadata)
        except SafetensorError as error:  # it reports the system's errors as text
            code = str(error).rpartition("os error ")[2].rstrip(")")
            raise OSError(int(code) if code.isdigit() else errno.EIO, str(error), str(path)) from error


def load_checkpoint(path: Path) -> Checkpoint:
    tensors: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if (version := int(metadata["tagmend_checkpoint"])) > FORMAT_VERSION:
                raise TagmendError(
                    f"{path} has the newer checkpoint format {version}, and this tagmend reads format "
                    f"{FORMAT_VERSION}. Upgrade tagmend."
                )
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.partition("/")
                tensors[group][name] = file.get_tensor(key)
            return Checkpoint(dict(tensors), json.loads(metadata["record"]), version)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TagmendError(
            f"{path} is damaged or not a tagmend checkpoint ({error}). Restore it or train again."
        ) from error
