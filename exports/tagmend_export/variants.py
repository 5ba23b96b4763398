"""Builds each variant, and keeps those that pass the gate."""

import dataclasses
import hashlib
import logging
import os
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from tagmend.bundle import PRECISIONS, Manifest, ModelInfo, Variant, model_file, write_manifest
from tagmend.engine import Pixels, open_engine
from tagmend.errors import TagmendError
from tagmend.exhaustion import is_full_disk, is_out_of_memory
from tagmend.images import UnreadableImageError, load_pixels
from tagmend.probe import probe_pixels
from tagmend.tagger import Tagger
from tagmend_export.gate import LIMITS, GateError, Reference, check_variant
from tagmend_export.graph import join, trace
from tagmend_export.half import to_fp16
from tagmend_export.int8 import int8_candidates

logger = logging.getLogger(__name__)

CALIBRATION_PHOTOS = 32
MIN_INT8_PHOTOS = 8


def write_variants(
    predictor: nn.Module,
    info: ModelInfo,
    photos: Sequence[str | os.PathLike[str]],
    folder: Path,
    precisions: Collection[str],
) -> Manifest:
    wanted = [precision for precision in PRECISIONS if precision == "fp32" or precision in precisions]
    logger.info("Exporting to ONNX: %s", ", ".join(wanted))
    gate_count = max(LIMITS[precision].photos for precision in wanted)
    files, pixels = _sample_photos(photos, info.image_size, gate_count + CALIBRATION_PHOTOS * ("int8" in wanted))
    if "int8" in wanted:
        gate_count = min(gate_count, max(1, len(files) * gate_count // (gate_count + CALIBRATION_PHOTOS)))
    reference = Reference(files[:gate_count], pixels[:gate_count], _torch_scores(predictor, pixels[:gate_count]))
    if reference.scores.shape[1:] != (len(info.tags),) or not np.isfinite(reference.scores).all():
        raise TagmendError(f"the model does not give {len(info.tags)} finite scores per photo. Train it again.")

    backbone, head = trace(predictor, info.image_size)

    def int8_backbones() -> Iterator[onnx.ModelProto]:
        if len(files) < MIN_INT8_PHOTOS:
            raise GateError(f"calibrating and checking it takes at least {MIN_INT8_PHOTOS} photos")
        yield from int8_candidates(backbone, pixels[gate_count:])

    candidates: dict[str, Callable[[], Iterator[onnx.ModelProto]]] = {
        "fp32": lambda: iter([backbone]),
        "int8": int8_backbones,
        "fp16": lambda: iter([to_fp16(backbone)]),
    }
    variants: dict[str, Variant] = {}
    dropped: dict[str, str] = {}
    for precision in wanted:
        try:
            models = (join(candidate, head, info.tags) for candidate in candidates[precision]())
            variants[precision] = _first_to_pass(models, precision, info, variants, reference, folder)
        except Exception as error:  # an unusual backbone must not cost the user the variants that do work
            if isinstance(error, OSError) or is_full_disk(error) or is_out_of_memory(error):
                raise  # no fault of the variant
            if precision == "fp32":
                raise TagmendError(f"the ONNX export does not match the model: {error}") from error
            (folder / model_file(precision)).unlink(missing_ok=True)
            dropped[precision] = str(error)
            logger.warning("Dropped the %s variant: %s", precision, error)
    manifest = Manifest(**vars(info), variants=variants, dropped=dropped)
    write_manifest(folder, manifest)
    return manifest


def _first_to_pass(
    models: Iterator[bytes],
    precision: str,
    info: ModelInfo,
    passed: dict[str, Variant],
    reference: Reference,
    folder: Path,
) -> Variant:
    """Each candidate is written as a bundle and loaded as a user would load it."""
    failure = GateError("the backbone has no layers that gain from it")
    for model in models:
        probe_scores = open_engine(model, info.image_size, "cpu", threads=1).run(probe_pixels(info.image_size))
        variant = Variant(hashlib.sha256(model).hexdigest(), probe_scores.tolist(), gate={})
        (folder / model_file(precision)).write_bytes(model)
        write_manifest(folder, Manifest(**vars(info), variants={**passed, precision: variant}, dropped={}))
        try:
            return dataclasses.replace(variant, gate=check_variant(Tagger(folder, precision, device="cpu"), reference))
        except GateError as error:
            logger.debug("A %s candidate failed: %s", precision, error)
            failure = error
    raise failure


def _sample_photos(photos: Sequence[str | os.PathLike[str]], size: int, count: int) -> tuple[list[bytes], Pixels]:
    """Shuffled, since neighbours in a list are often alike."""
    files, pixels = [], []
    for photo in random.Random(0).sample(list(photos), len(photos)):
        try:
            pixels.append(load_pixels(photo, size))
        except UnreadableImageError:
            continue
        files.append(Path(photo).read_bytes())
        if len(files) == count:
            break
    if not files:
        raise TagmendError("the export needs at least one readable photo to check the model on, and found none.")
    return files, np.stack(pixels)


def _torch_scores(predictor: nn.Module, pixels: Pixels) -> np.ndarray:
    with torch.no_grad():
        return torch.cat([predictor(batch) for batch in torch.from_numpy(pixels).split(8)]).numpy()
