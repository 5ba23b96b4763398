"""The stock way to serve the same model: `batchable=True`, one single-threaded worker per core."""

import os
from collections.abc import Callable
from pathlib import Path

import bentoml
import numpy as np
from PIL import Image

from tagmend.bundle import INPUT_NAME, model_file, read_manifest
from tagmend.hardware import cpu_count

BUNDLE = Path(os.environ["STOCK_BUNDLE"])
Model = Callable[[np.ndarray], np.ndarray]


def eager_torch() -> Model:
    import torch

    from tagmend_train.release.predictor import load_predictor

    torch.set_num_threads(1)
    predictor = torch.inference_mode()(load_predictor(Path(os.environ["STOCK_RUN"])))
    return lambda pixels: predictor(torch.from_numpy(pixels)).numpy()


def onnx_runtime() -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(BUNDLE / model_file("fp32"), options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {INPUT_NAME: pixels})[0]


def openvino() -> Model:
    os.environ["CI"] = "true"  # the one switch for its usage reports that needs no file in the user's home
    import openvino

    # Its default precision, which is bf16 where the CPU has it. Pinned, every worker would take the same core.
    threads = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    model = openvino.Core().compile_model(BUNDLE / model_file("fp32"), "CPU", threads)
    return lambda pixels: model(pixels)[0]


@bentoml.service(workers=cpu_count())
class Stock:
    def __init__(self) -> None:
        self.size = read_manifest(BUNDLE).image_size
        self.model = {"torch": eager_torch, "onnxruntime": onnx_runtime, "openvino": openvino}[
            os.environ["STOCK_PEER"]
        ]()

    @bentoml.api(batchable=True)
    def tag(self, images: list[Image.Image]) -> list[list[float]]:
        pixels = np.stack([np.asarray(image.convert("RGB").resize((self.size, self.size))) for image in images])
        return list(self.model(pixels).tolist())
