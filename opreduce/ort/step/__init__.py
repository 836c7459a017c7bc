"""The step that CMake runs when it has configured a build."""
