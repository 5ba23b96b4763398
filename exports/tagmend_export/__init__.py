"""Turn a torch predictor into a bundle of checked ONNX variants."""

from tagmend.bundle import ModelInfo
from tagmend_export.destination import check_destination
from tagmend_export.export import export_bundle

__all__ = ["ModelInfo", "check_destination", "export_bundle"]
