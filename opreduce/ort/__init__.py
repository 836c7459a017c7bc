"""ONNX Runtime: from a checkout and Needs to a Plan."""
