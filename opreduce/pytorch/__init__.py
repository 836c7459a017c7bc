"""Selective builds of PyTorch and ExecuTorch."""
