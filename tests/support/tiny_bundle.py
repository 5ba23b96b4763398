"""Real bundles of a hand-made colour model, built with onnx alone, and photos whose scores are known."""

import hashlib
import io
import json

import numpy as np
import onnx
from PIL import Image

from tagmend.bundle import MANIFEST_FILE, Manifest, Variant, graph_metadata, model_file, write_manifest
from tagmend.probe import probe_pixels

SIZE = 16
TAGS = ["red", "green", "blue"]
CARD = {"intended_use": "naming plain colours"}
RED, GREEN, YELLOW, DARK, POISON = (250, 10, 10), (10, 250, 10), (250, 200, 10), (20, 20, 20), (3, 3, 3)

# A POISON photo gives NaN. `work` adds products of large matrices per image, which change no score.
GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
colours (uint8[batch, 16, 16, 3] pixels) => (float[batch, 3] scores)
<int64[2] plane = {1, 2}, int64[1] last = {1}, int64[2] new = {2, 3},
 int64[4] square = {1, 1, SIDE, SIDE},
 float gain = {0.04}, float middle = {128}, float poison = {3}, float zero = {0}>
{
    values = Cast<to = 1>(pixels)
    colour = ReduceMean<keepdims = 0>(values, plane)
    brightest = ReduceMax(colour, last)
    gap = Sub(brightest, poison)
    one = Div(gap, gap)
    cell = Unsqueeze(one, new)
    m0 = Expand(cell, square)
    WORK
    total = ReduceMin<keepdims = 0>(LAST, new)
    nothing = Mul(total, zero)
    centred = Sub(colour, middle)
    scaled = Mul(centred, gain)
    logits = Add(scaled, nothing)
    scores = Sigmoid(logits)
}
"""


def expected_scores(colour):
    return 1 / (1 + np.exp(-0.04 * (np.asarray(colour, float) - 128)))


def photo(colour, form="PNG", size=(40, 30)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, form)
    return file.getvalue()


def make_bundle(folder, tags=TAGS, thresholds=(0.5, 0.5, 0.5), precisions=("fp32", "int8"), work=0):
    products = "\n".join(f"m{step + 1} = MatMul(m{step}, m0)" for step in range(work))
    text = GRAPH.replace("WORK", products).replace("LAST", f"m{work}").replace("SIDE", "1024" if work else "1")
    graph = onnx.parser.parse_model(text)
    onnx.helper.set_model_props(graph, graph_metadata(list(tags)))
    model = graph.SerializeToString()
    probe_scores = expected_scores(probe_pixels(SIZE).mean((1, 2))).tolist()
    folder.mkdir(parents=True)
    for precision in precisions:
        (folder / model_file(precision)).write_bytes(model)
    variants = {precision: Variant(hashlib.sha256(model).hexdigest(), probe_scores, {}) for precision in precisions}
    dropped = {} if "fp16" in precisions else {"fp16": "it overflowed"}
    write_manifest(folder, Manifest(tags, thresholds, SIZE, [0.3, 0.2, 0.1], {}, {}, variants, dropped, card=CARD))
    return folder


def edit_manifest(bundle, change):
    fields = json.loads((bundle / MANIFEST_FILE).read_text())
    change(fields)
    (bundle / MANIFEST_FILE).write_text(json.dumps(fields))


def spoil_probe(bundle, precision):
    """To the loader, this is hardware on which the variant computes something else."""
    edit_manifest(bundle, lambda fields: fields["variants"][precision].update(probe_scores=[[0.01] * 3] * 2))
