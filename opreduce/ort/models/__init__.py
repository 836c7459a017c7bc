"""From .onnx and .ort models to needs."""
