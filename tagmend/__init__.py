"""Tag photos with an exported model. This package never imports torch."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tagmend.tagger import Tagger

__all__ = ["Tagger"]

# ONNX Runtime reads this once, when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> type:
    """Load ONNX Runtime only for those who ask for the Tagger."""
    if name != "Tagger":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tagmend.tagger import Tagger

    return Tagger
