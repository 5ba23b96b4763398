"""The int8 backbone, for CPUs. Scales are static: dynamic ones would make a score depend on its batch-mates."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization

from tagmend.bundle import INPUT_NAME
from tagmend.engine import Pixels


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, pixels: Pixels) -> None:
        self._feeds = ({INPUT_NAME: image[None]} for image in pixels)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def to_int8(backbone: onnx.ModelProto, pixels: Pixels) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
        onnx.save(backbone, source)
        quantization.quantize_static(
            source,
            target,
            _Reader(pixels),
            op_types_to_quantize=["Conv", "MatMul"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(target)
