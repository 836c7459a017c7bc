"""The Python API, a module per area. A function returns a Plan and writes nothing; `write` carries a Plan out."""

from opreduce.errors import InputError
from opreduce.plan import Plan
from opreduce.reports import render
from opreduce.writer import write

__all__ = ["InputError", "Plan", "render", "write"]
