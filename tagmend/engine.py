"""One ONNX Runtime session, from uint8 pixels to scores. The choice of execution provider is here alone."""

import sys
import threading
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from tagmend.bundle import INPUT_NAME, OUTPUT_NAME
from tagmend.errors import TagmendError
from tagmend.hardware import DEVICES, gpu_count, has_vnni

Pixels = NDArray[np.uint8]
Scores = NDArray[np.float32]

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
GPU_BATCH_SIZES = (1, 4, 16, 32)


class DeviceError(TagmendError):
    """The device that was asked for cannot be used."""


class Engine:
    """On a CPU. Several single-threaded runs at once, one per lane, beat one run on several threads."""

    max_batch = 2  # larger batches outgrow the cache, and slow a ViT down
    stream_batch = 1  # with no per-request cost to share, one image at a time stays in the core's cache

    def __init__(self, session: ort.InferenceSession, lanes: int) -> None:
        self.session = session
        self.lanes = lanes
        self.provider: str = session.get_providers()[0]

    def run(self, pixels: Pixels) -> Scores:
        """[B, S, S, 3] to [B, tags]. Safe to call from several threads."""
        scores: Scores = self.session.run([OUTPUT_NAME], {INPUT_NAME: pixels})[0]
        return scores


class FixedBatchEngine(Engine):
    """On a GPU. Each new batch size rebuilds cuDNN's plans, so batches are padded to a few sizes, warmed at once."""

    max_batch = stream_batch = GPU_BATCH_SIZES[-1]

    def __init__(self, session: ort.InferenceSession, image_size: int, device: str, gpu: int) -> None:
        super().__init__(session, lanes=1)
        self._lock = threading.Lock()
        self._slots = {}
        for size in reversed(GPU_BATCH_SIZES):  # largest first, so that the others fit in its memory arena
            staging = np.zeros((size, image_size, image_size, 3), np.uint8)
            on_device = ort.OrtValue.ortvalue_from_numpy(staging.copy(), device, gpu)
            binding = session.io_binding()
            binding.bind_ortvalue_input(INPUT_NAME, on_device)
            binding.bind_output(OUTPUT_NAME, device, gpu)
            self._slots[size] = (staging, on_device, binding)
            self.run(staging)

    def run(self, pixels: Pixels) -> Scores:
        if len(pixels) > self.max_batch:
            return np.concatenate([self.run(pixels[: self.max_batch]), self.run(pixels[self.max_batch :])])
        staging, on_device, binding = self._slots[min(size for size in self._slots if size >= len(pixels))]
        with self._lock:
            staging[: len(pixels)] = pixels
            on_device.update_inplace(staging)
            binding.synchronize_inputs()
            self.session.run_with_iobinding(binding)
            binding.synchronize_outputs()
            scores: Scores = binding.copy_outputs_to_cpu()[0][: len(pixels)].copy()
        return scores


def resolve_device(device: str) -> str:
    """`auto` becomes `cuda` where both a GPU and the GPU build of ONNX Runtime are present, else `cpu`."""
    if device not in DEVICES:
        raise DeviceError(f"unknown device {device!r}. Use one of: {', '.join(DEVICES)}.")
    if device == "cpu":
        return device
    gpu_build = CUDA in ort.get_available_providers()
    if device == "auto":
        return "cuda" if gpu_build and gpu_count() else "cpu"
    if not gpu_build:
        raise DeviceError(
            f"device {device} needs the CUDA build of ONNX Runtime. Uninstall onnxruntime and install the `gpu` extra."
        )
    if not gpu_count():
        raise DeviceError(f"device {device} needs a CUDA GPU, and none is visible. Check `nvidia-smi`, or use cpu.")
    return device


def open_engine(model: bytes, image_size: int, device: str, threads: int, gpu: int = 0) -> Engine:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # no thread pool, so nothing spins while idle
    options.log_severity_level = 3
    if device == "cpu":
        if not has_vnni():  # there the fastest x86 int8 kernels saturate; this picks exact ones
            options.add_session_config_entry("session.x64quantprecision", "1")
        slower = ["SkipLayerNormFusion"]  # than the two operators that it replaces
        return Engine(ort.InferenceSession(model, options, providers=[CPU], disabled_optimizers=slower), threads)

    providers: list[tuple[str, dict[str, Any]]] = [(CUDA, {"device_id": gpu})]
    if device == "tensorrt":
        providers.insert(0, (TENSORRT, _tensorrt_options(image_size, gpu)))
    with redirect_stdout(sys.stderr):  # both calls print their troubles, and standard output is for results
        ort.preload_dlls()
        session = ort.InferenceSession(model, options, providers=providers)
    # A provider that fails to load leaves only a log line, and so would one that fails during a run.
    session.disable_fallback()
    if session.get_providers()[0] != providers[0][0]:
        raise DeviceError(
            f"ONNX Runtime could not start {providers[0][0]}; its log above has the cause. "
            "It needs a driver for CUDA 13 and the `gpu` extra, and TensorRT needs its own libraries. Or use cpu."
        )
    return FixedBatchEngine(session, image_size, "cuda", gpu)


def _tensorrt_options(image_size: int, gpu: int) -> dict[str, Any]:
    def shape(batch: int) -> str:
        return f"{INPUT_NAME}:{batch}x{image_size}x{image_size}x3"

    # No trt_fp16_enable: it would put the head in fp16 too. The fp16 variant says layer by layer what may be.
    return {
        "device_id": gpu,
        "trt_profile_min_shapes": shape(GPU_BATCH_SIZES[0]),
        "trt_profile_opt_shapes": shape(GPU_BATCH_SIZES[-1]),
        "trt_profile_max_shapes": shape(GPU_BATCH_SIZES[-1]),
    }
