"""From PyTorch's and ExecuTorch's files to a selection."""
