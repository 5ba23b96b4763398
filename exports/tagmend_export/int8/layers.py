"""Linear layers and convolutions as one kind of thing: weights to rescale and round."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, NDArray

from tagmend_export.int8.statistics import Channels, Floats, Statistics

TINY = 1e-12
MAX_SPREAD = 50  # a channel that was silent on the calibration photos may not be so on others


@dataclass(eq=False)
class Layer:
    node: ir.Node
    weight: Floats  # [groups, outputs per group, inputs per group, kernel]
    bias: Floats  # [outputs]
    channels: Channels  # of its input
    input_scale: Floats | float = 1.0  # what its input must be divided by, since the weights took it over

    @property
    def source(self) -> ir.Value:
        assert self.node.inputs[0] is not None
        return self.node.inputs[0]

    def reliance(self) -> Floats:
        """Per input channel, its largest weight relative to the largest of the same output."""
        size = np.abs(self.weight)
        return (size / (size.max((2, 3), keepdims=True) + TINY)).max((1, 3)).ravel()

    def absorb(self, scale: Floats) -> None:
        """Keep the output the same when the input is divided by `scale`."""
        self.weight = self.weight * self._per_input(scale)
        self.channels = self.channels.divided_by(scale)
        self.input_scale = self.input_scale * scale

    def scale_output(self, factor: Floats) -> None:
        self.weight = self.weight * factor.reshape(len(self.weight), -1, 1, 1)
        self.bias = self.bias * factor

    def rounded(self) -> tuple[NDArray[np.int8], Floats, Floats]:
        """Levels, a step per output, and a bias that cancels the mean error of the rounding."""
        step = np.abs(self.weight).max((2, 3), keepdims=True) / 127 + TINY
        levels = _round_keeping_sums(self.weight / step)
        drift = ((levels * step - self.weight) * self._per_input(self.channels.mean)).sum((2, 3))
        return levels.astype(np.int8), step, self.bias - drift.ravel()

    def rounding_error(self) -> float:
        """The expected power of the noise that int8 adds to the output, over the power of the output."""
        levels, step, _ = self.rounded()
        variance = self._per_input(self.channels.variance)
        noise = variance * (levels * step - self.weight) ** 2 + self.channels.grid()[0] ** 2 / 12 * self.weight**2
        return float(noise.sum() / ((variance * self.weight**2).sum() + TINY))

    def store(self, rounded: bool) -> None:
        """Write a convolution's weights back to its node, still as floats."""
        weight, bias = self.weight, self.bias
        if rounded:
            levels, step, bias = self.rounded()
            weight = levels * step
        original = constant_of(self.node.inputs[1])
        assert original is not None
        self.node.resize_inputs(3)
        self.node.replace_input_with(1, self.constant("weight", weight.reshape(original.shape)))
        self.node.replace_input_with(2, self.constant("bias", bias))

    def constant(self, role: str, values: ArrayLike, dtype: type = np.float32) -> ir.Value:
        return add_constant(self.node, role, values, dtype)

    def _per_input(self, values: Floats) -> Floats:
        return values.reshape(len(self.weight), 1, -1, 1)


def _round_keeping_sums(values: Floats) -> Floats:
    """Each kernel keeps its sum. Neighbouring pixels are alike, so errors of one sign would add up."""
    levels = np.round(values)
    if values.shape[-1] > 1:
        excess = np.round((levels - values).sum(-1, keepdims=True))
        nearest_to_flipping = np.argsort(np.argsort((values - levels) * np.sign(excess)))
        levels -= np.sign(excess) * (nearest_to_flipping < np.abs(excess))
    return levels


def balancing_scale(peak: Floats, reliance: Floats) -> Floats:
    """Splits the spread between channels evenly over activations and weights, as SmoothQuant does."""
    peak, reliance = (np.maximum(values, values.max() / MAX_SPREAD + TINY) for values in (peak, reliance))
    scale = np.sqrt(peak / reliance)
    return (scale / np.median(scale)).astype(np.float32)


def add_constant(node: ir.Node, role: str, values: ArrayLike, dtype: type = np.float32) -> ir.Value:
    name = f"{node.name}/{role}"
    tensor = ir.tensor(np.array(values, dtype, order="C"), name=name)
    value = ir.Value(
        name=name, const_value=tensor, type=ir.TensorType(tensor.dtype), shape=ir.Shape(tensor.shape.numpy())
    )
    assert node.graph is not None
    node.graph.register_initializer(value)
    return value


def constant_of(value: ir.Value | None) -> Floats | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def find_layers(graph: ir.Graph, statistics: Statistics) -> tuple[list[Layer], list[Layer]]:
    """The linear layers and the convolutions."""
    linears, convolutions = [], []
    for node in graph:
        if node.op_type not in ("MatMul", "Conv") or node.inputs[0] is None:
            continue
        weight, source = constant_of(node.inputs[1]), str(node.inputs[0].name)
        if weight is None:
            continue
        if node.op_type == "Conv":
            groups, bias = node.attributes.get_int("group", 1), constant_of((*node.inputs, None)[2])
            bias = np.zeros(len(weight), np.float32) if bias is None else bias
            grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
            convolutions.append(Layer(node, grouped, bias, statistics[source, 1]))
        elif weight.ndim == 2:
            bias = np.zeros(weight.shape[1], np.float32)
            linears.append(Layer(node, weight.T[None, :, :, None], bias, statistics[source, -1]))
    return linears, convolutions
