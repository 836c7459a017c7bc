"""Help that several `torch` commands share."""

INPUT_HELP = ".pte, .bpte, .ptl, .pt2, op list, selection, profiler trace or IR dump"
SELECTION_HELP = "an op list, functions.yaml, selected_operators.yaml or selected_mobile_ops.h"
TRAIN_HELP = "also keep the ops that the dependency graph's __ROOT__ lists, for training"
