"""Selective registration in TensorFlow, and op structs for its pluggable devices."""
