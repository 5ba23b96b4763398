"""From a torch predictor to a checked ONNX bundle."""
