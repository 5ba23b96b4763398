"""What this process may use."""

import ctypes
import sys
from pathlib import Path

import joblib

DEVICES = ("auto", "cpu", "cuda", "tensorrt")


def cpu_count() -> int:
    """Cores within the affinity mask and the container's CPU limit."""
    return int(joblib.cpu_count())


def has_vnni() -> bool:
    """Whether the CPU is known to have x86's int8 dot products. Only Linux says."""
    description = Path("/proc/cpuinfo")
    return description.exists() and b"vnni" in description.read_bytes()


def gpu_count() -> int:
    """Asks the driver, which obeys CUDA_VISIBLE_DEVICES. ONNX Runtime lists CUDA even where there is no GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value
