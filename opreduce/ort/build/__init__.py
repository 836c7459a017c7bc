"""The step that runs inside CMake's configure, where the targets, their sources and their flags are known."""
