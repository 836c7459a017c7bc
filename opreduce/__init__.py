"""Cuts an ML runtime down to the operators and types that your models need. The Python API is `opreduce.api`."""

__version__ = "0.1.0"
