"""Recognises plain self-attention after a joint query, key and value layer, which one operator then replaces."""

from dataclasses import dataclass

import onnx_ir as ir

from tagmend_export.int8.layers import constant_of

# [batch, tokens, 3, heads, width] to [3, batch, heads, tokens, width]
SPLIT_HEADS = [2, 0, 3, 1, 4]
MOVES = ("Reshape", "Transpose", "Squeeze")


@dataclass(frozen=True)
class Attention:
    heads: int
    scale: float
    output: ir.Value


def find_attention(qkv: ir.Value) -> Attention | None:
    """None for anything more than softmax(q kᵀ) v, such as a position bias, a rotation or normalised keys."""
    packed = _follow(qkv, "Reshape", "Transpose")
    if packed is None or packed.shape is None or qkv.shape is None or len(qkv.shape) != 3:
        return None
    if list(_producer(packed).attributes.get_ints("perm", ())) != SPLIT_HEADS:
        return None
    slices = [node for node in packed.consumers() if node.op_type == "Slice"]
    parts = {_scalar(node.inputs[1]): _into_product(node.outputs[0]) for node in slices}
    query, key, value = (parts.get(index) for index in range(3))
    if query is None or key is None or value is None or query[0] is not key[0]:
        return None
    if _follow(query[0].outputs[0], "Softmax", "MatMul") is not value[0].outputs[0]:
        return None
    output, heads = _follow(value[0].outputs[0], "Transpose", "Reshape"), packed.shape[2]
    if output is None or output.shape is None or len(output.shape) != 3 or not isinstance(heads, int):
        return None
    return Attention(heads, query[1] * key[1], output) if value[1] == 1 else None


def _into_product(value: ir.Value) -> tuple[ir.Node, float] | None:
    """The MatMul that a tensor reaches after only being moved and scaled, and that scale."""
    scale = 1.0
    while (node := _only_reader(value)) is not None:
        if node.op_type == "MatMul":
            return node, scale
        if node.op_type == "Mul" and (factor := _scalar(node.inputs[1])) is not None:
            scale *= factor
        elif node.op_type not in MOVES:
            break
        value = node.outputs[0]
    return None


def _follow(value: ir.Value, *op_types: str) -> ir.Value | None:
    for op_type in op_types:
        node = _only_reader(value)
        if node is None or node.op_type != op_type:
            return None
        value = node.outputs[0]
    return value


def _only_reader(value: ir.Value) -> ir.Node | None:
    readers = [node for node in value.consumers() if node.op_type != "Shape"]
    return readers[0] if len(readers) == 1 else None


def _producer(value: ir.Value) -> ir.Node:
    node = value.producer()
    assert node is not None
    return node


def _scalar(value: ir.Value | None) -> float | None:
    values = constant_of(value)
    return float(values.item()) if values is not None and values.size == 1 else None
