"""Help that several `torch` commands share."""

INPUT_HELP = ".pte, .ptl, .pt2, op list, selection, profiler trace or IR dump"
SELECTION_HELP = "an op list, selected_operators.yaml or selected_mobile_ops.h"
