"""The fp16 backbone, for CUDA."""

import copy
import warnings

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def to_fp16(backbone: onnx.ModelProto) -> onnx.ModelProto:
    """Its input stays uint8 and its output float32."""
    with warnings.catch_warnings(action="ignore"):  # one for each weight that rounds to zero
        half: onnx.ModelProto = convert_float_to_float16(copy.deepcopy(backbone), keep_io_types=True)
    OnnxModel(half).topological_sort()  # the converter appends its casts at the end
    return half
