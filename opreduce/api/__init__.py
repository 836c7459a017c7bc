"""The Python API, a module per area. A function returns a Plan and writes nothing; `write` carries a Plan out."""

from opreduce.core.errors import InputError
from opreduce.core.plan import Plan
from opreduce.core.writer import write
from opreduce.reports import render

__all__ = ["InputError", "Plan", "render", "write"]
