"""Reducing the kernel registration tables and the type overrides."""
