"""Reducing an ExecuTorch build: what `torch reduce` writes, and the step that CMake then runs."""
