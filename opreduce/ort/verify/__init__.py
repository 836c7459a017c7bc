"""Runs models in a built library, and compares its answers with a reference's."""
