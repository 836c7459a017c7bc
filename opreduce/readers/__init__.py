"""A file in, Needs out."""
