"""The reduced-build config: its parser and its writer."""
