"""The int8 backbone, for CPUs. Scales are static: dynamic ones would make a score depend on its batch-mates."""

from collections.abc import Iterator

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from tagmend.engine import Pixels
from tagmend_export.int8.convolutions import equalize, quantize_convolutions, widen_pixel_constants
from tagmend_export.int8.layers import find_layers
from tagmend_export.int8.linears import quantize_linear, smooth
from tagmend_export.int8.statistics import measure

# Each attempt's share of linear layers, and of convolutions, that stay in float.
FLOAT_SHARES = ((0, 0), (0.25, 0.02), (0.5, 0.2))


def int8_candidates(backbone: onnx.ModelProto, pixels: Pixels) -> Iterator[onnx.ModelProto]:
    """Fastest first: each leaves more of the sensitive layers in float."""
    statistics = measure(backbone, pixels)
    for linear_share, convolution_share in FLOAT_SHARES:
        model = ir.from_proto(backbone)
        linears, convolutions = find_layers(model.graph, statistics)
        if not linears and not convolutions:
            return
        if sum(layer.weight.size for layer in convolutions) < sum(layer.weight.size for layer in linears):
            convolutions = []  # a transformer's few, such as its patch embedding, cost little
        for layer in linears:
            smooth(layer)
        linears.sort(key=lambda layer: layer.rounding_error(), reverse=True)
        for layer in linears[int(len(linears) * linear_share) :]:
            quantize_linear(layer)
        # Early convolutions are the sensitive ones, and ONNX Runtime would round a float one between two in int8.
        rounded = convolutions[int(len(convolutions) * convolution_share) :]
        equalize(convolutions)
        for layer in convolutions:
            layer.store(rounded=layer in rounded)
        if rounded:
            widen_pixel_constants(model.graph, pixels.shape[1])
        RemoveUnusedNodesPass()(model)
        graph = ir.to_proto(model)
        yield quantize_convolutions(graph, str(rounded[0].node.name), pixels) if rounded else graph
