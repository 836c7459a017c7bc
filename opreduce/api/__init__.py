"""The Python API. A function returns a Plan and writes nothing; `write` carries a Plan out."""
