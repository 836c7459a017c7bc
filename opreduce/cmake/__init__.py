"""Describing a configured CMake build, and changing what it compiles. It knows no runtime."""
