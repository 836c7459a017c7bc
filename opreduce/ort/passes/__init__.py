"""The rewrites of the runtime's sources, one to a file."""
