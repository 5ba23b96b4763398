"""The public entry. It checks its arguments, then loads the exporter, which takes seconds to import."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from tagmend.bundle import PRECISIONS, Manifest, ModelInfo
from tagmend.errors import TagmendError
from tagmend_export.destination import staged

if TYPE_CHECKING:
    from torch import nn


def export_bundle(
    predictor: "nn.Module",
    info: ModelInfo,
    photos: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    precisions: Collection[str] = PRECISIONS,
) -> Manifest:
    """Write a bundle with fp32 and each other of `precisions` that passes the gate.

    `predictor` maps uint8 pixels [B, S, S, 3] to probabilities [B, tags], in eval mode, in fp32 and on the CPU.
    Only its child `backbone` is ever reduced in precision. `photos` calibrate int8 and feed the gate; none is stored.
    """
    if unknown := set(precisions) - set(PRECISIONS):
        raise TagmendError(f"unknown precision {unknown.pop()!r}. Use any of: {', '.join(PRECISIONS)}.")
    with staged(out) as folder:
        from tagmend_export.variants import write_variants

        return write_variants(predictor, info, photos, folder, precisions)
