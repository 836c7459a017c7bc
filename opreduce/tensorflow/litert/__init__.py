"""Op resolvers for LiteRT and TFLite Micro, from .tflite models."""
