"""Linear layers in int8. Only their input is rounded: attention, norms and the residual stream stay in float."""

import numpy as np
import onnx_ir as ir

from tagmend_export.int8.attention import find_attention
from tagmend_export.int8.layers import Layer, balancing_scale, constant_of

CONTRIB = "com.microsoft"


def smooth(layer: Layer) -> None:
    layer.absorb(balancing_scale(layer.channels.peak, layer.reliance()))


def quantize_linear(layer: Layer) -> None:
    """Replace the MatMul, with any bias, layer scale or self-attention after it, by one integer operator."""
    graph = layer.node.graph
    assert graph is not None
    output = _fold_followers(layer)
    levels, weight_step, bias = layer.rounded()
    step, zero_point = layer.channels.grid()
    grid = layer.constant("step", step), layer.constant("zero_point", zero_point, np.uint8)
    nodes = [] if _fold_into_norm(layer) else [ir.node("Mul", [layer.source, _inverse_scale(layer)])]
    nodes.append(ir.node("QuantizeLinear", [nodes[0].outputs[0] if nodes else layer.source, *grid]))
    rounded, weights = nodes[-1].outputs[0], layer.constant("levels", levels[0, :, :, 0].T, np.int8)
    steps, biases = layer.constant("steps", weight_step.ravel()), layer.constant("bias", bias)
    if attention := find_attention(output):
        operands = [rounded, weights, biases, grid[0], steps, None, grid[1]]
        attributes = {"num_heads": attention.heads, "scale": attention.scale}
        nodes.append(ir.node("QAttention", operands, attributes, domain=CONTRIB))
        output = attention.output
    else:
        operands = [rounded, weights, grid[0], steps, grid[1], None, biases]
        nodes.append(ir.node("MatMulIntegerToFloat", operands, domain=CONTRIB))
    for node in nodes:
        node.name = node.outputs[0].name = f"{layer.node.name}/{node.op_type}"
    graph.opset_imports[CONTRIB] = 1
    graph.insert_before(layer.node, nodes)
    output.replace_all_uses_with(nodes[-1].outputs[0])


def _inverse_scale(layer: Layer) -> ir.Value:
    return layer.constant("inverse_scale", 1 / layer.input_scale)


def _fold_followers(layer: Layer) -> ir.Value:
    """Take over the per-channel additions and products that follow the layer; returns the last one's output."""
    output = layer.node.outputs[0]
    while len(output.uses()) == 1:
        follower, position = next(iter(output.uses()))
        if follower.op_type not in ("Add", "Mul") or follower.outputs[0].is_graph_output():
            break
        values = constant_of(follower.inputs[1 - position])
        if values is None or values.shape != layer.bias.shape:
            break
        if follower.op_type == "Add":
            layer.bias = layer.bias + values
        else:
            layer.scale_output(values)
        output = follower.outputs[0]
    return output


def _fold_into_norm(layer: Layer) -> bool:
    """A layer norm that feeds only this layer can divide by the input scale for free."""
    norm = layer.source.producer()
    if norm is None or norm.op_type != "LayerNormalization" or len(layer.source.uses()) > 1:
        return False
    parameters = [values for values in map(constant_of, norm.inputs[1:]) if values is not None]
    if len(parameters) < len(norm.inputs) - 1:
        return False
    for position, values in enumerate(parameters, start=1):
        norm.replace_input_with(position, layer.constant(f"norm{position}", values / layer.input_scale))
    return True
