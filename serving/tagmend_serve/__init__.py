"""The HTTP service: BentoML around ONNX Runtime. This package never imports torch."""

import os

os.environ["BENTOML_DO_NOT_TRACK"] = "true"  # BentoML reports usage unless it reads exactly this word
