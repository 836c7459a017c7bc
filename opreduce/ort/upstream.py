"""The names, paths and patterns of ONNX Runtime that opreduce relies on. When a release changes one, change it here.

Those that only the CMake step uses are in passes/upstream.py, since compiling their patterns takes time.
Paths are relative to the checkout. Each comment says what happens when the name stops matching.
"""

import re

# ---- The checkout's layout

# Every command stops, and says that the folder is no checkout.
CPU_TABLE = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
# Folders with one folder per provider. Tables elsewhere stay whole, and --provider names the providers that it found.
PROVIDER_PARENTS = ("onnxruntime/core/providers", "onnxruntime/contrib_ops", "orttraining/orttraining/training_ops")
# Where `#include "core/..."` starts. Kernels that a header's macros define are then kept as unsure.
INCLUDE_ROOT = "onnxruntime"
# CMake compiles the tables in this folder. If the file does not name it, `reduce` edits the checkout, and says so.
GENERATED = "op_reduction.generated"
PROVIDERS_CMAKE = "cmake/onnxruntime_providers.cmake"

# ---- Domains

# The entries of a domain that is not found are kept as unsure.
CONSTANTS = "include/onnxruntime/core/graph/constants.h"
DOMAIN_CONSTANT = re.compile(r'\b(k\w*Domain\w*)\s*(?:\[\s*\])?\s*=\s*"([^"]*)"')
# onnxruntime-extensions reads its ops from the same config. Those of a new domain get a custom op's warning.
EXTENSION_DOMAINS = ("ai.onnx.contrib", "com.microsoft.extensions")

# ---- Registration tables

# The type of a table's items. A file without it stays whole, and `reduce` warns.
TABLE_ITEM = "BuildKernelCreateInfoFn"
# An entry that does not call this function with one of these macros is kept as unsure.
ENTRY_FUNCTION = "BuildKernelCreateInfo"
# How many opsets and how many tokens each base macro takes.
KERNEL_MACROS = {
    f"ONNX_OPERATOR_{versioned}{typed}KERNEL_{job}": (opsets, tokens)
    for opsets, versioned in enumerate(("", "VERSIONED_"), start=1)
    for tokens, typed in enumerate(("", "TYPED_", "TWO_TYPED_", "THREE_TYPED_"))
    for job in ("CLASS_NAME", "EX")
}
# The function that holds a library's manifest. Without it there is none, and CMake's output says so.
CPU_REGISTRAR = re.compile(r"\bRegisterC(?:PU|pu)Kernels\s*\([^(){};]*\)\s*\{")
# Around the kernels that only some Arm processors get. Under another name, `check --library` cannot tell for them.
HALF_KERNELS = "MLAS_F16VEC_INTRINSICS_SUPPORTED"
# With another name, `check --library` cannot tell for any op.
CPU_PROVIDER = "kCpuExecutionProvider"
# In the bytes of a whole runtime. An archive's library that has neither this nor a manifest is passed over.
SESSION_MARK = b"session.load_model_format"
# An entry that upstream's script has commented out in place, and the copy that it leaves. Only old releases do that.
CUT_ENTRY = re.compile(rf"^// [ \t]+{ENTRY_FUNCTION}<", re.MULTILINE)
CUT_BACKUP_SUFFIX = "~"
# If upstream's script names the list of the ops that layout changes add, and it is not found, `reduce` warns.
REDUCER_SCRIPT = "tools/ci_build/reduce_op_kernels.py"
LAYOUT_LIST_MARK = "_required_kernels"

# ---- Kernel definitions

# A kernel whose definition or types are not found with these is kept for every type, and counted as unsure.
KERNEL_HEADER = "include/onnxruntime/core/framework/op_kernel.h"
WRAPPER_HEADER_WORDS = ("_KERNEL", "OPERATOR_")  # a header that has both may wrap the base macros
KERNEL_DEFINITION = re.compile(r"(ONNX_OPERATOR_\w*KERNEL_EX)\s*\(")
TYPE_CONSTRAINT = re.compile(r"TypeConstraint\s*(?=\()")
CONSTRAINT_TYPES = re.compile(r"(?:DataTypeImpl::GetTensorType|BuildKernelDefConstraints)<([\w:,]+)>\(\)")
CONSTRAINT_PUNCTUATION = re.compile(r"(?:std::vector<MLDataType>|[{}(),])*")
# Tells a kernel's file from a helper's. Without it more ops count as sharing code, so overrides keep more types.
KERNEL_BUILDER = "KernelDefBuilder"

# ---- Type control of untyped kernels

# An op whose site is not found keeps every type. If none is found, `reduce` warns.
SITE_PREFIX = "ORT_SPECIFY_OP_KERNEL_ARG_"
TYPE_DECLARATION = re.compile(
    SITE_PREFIX + r"(?P<kind>DEFAULT|SUPPORTED|REQUIRED)_TYPE(?:S|_LIST)(?P<all_opsets>_ALL_OPSETS)?\s*(?=\()"
)
TYPE_SITE_OP = re.compile(SITE_PREFIX + r"\w+\s*\([^,]*,[^,]*,\s*(\w+)")
# In the constraint of a kernel that refuses what an override leaves out. Without it, `check --library` cannot tell.
ENABLED_TYPES = re.compile("enabled", re.IGNORECASE)
# A required type that is not found makes `check` stricter.
REQUIRED_AT_SITE = re.compile(
    SITE_PREFIX + r"REQUIRED_TYPES\w*\(\s*\w+,\s*\w+,\s*(\w+),(?:\s*\d+,)?\s*(Input|Output),\s*(\d+),([^)]*)\)"
)
# What opreduce writes. If the checkout no longer defines them, the build fails to compile.
SITE_OVERRIDE = SITE_PREFIX + "ALLOWED_TYPES"
GLOBAL_OVERRIDE = "ORT_SPECIFY_OP_KERNEL_GLOBAL_ALLOWED_TYPES"
# Without these files or the markers, `reduce` stops and names the file.
OVERRIDES = "onnxruntime/core/providers/op_kernel_type_control_overrides.inc"
BETWEEN_OVERRIDE_MARKERS = re.compile(
    r"@@insertion_point_begin\(allowed_types\)@@[^\n]*?(\r?\n)(.*?)^[^\n]*@@insertion_point_end\(allowed_types\)@@",
    re.DOTALL | re.MULTILINE,
)
# Names each type that the release has. An override leaves out any other, which would not compile.
TYPE_REGISTRY = "onnxruntime/core/framework/data_types.cc"

# ---- Optimizers

# Without this folder, the shipped list of optimizers is used.
OPTIMIZERS = "onnxruntime/core/optimizer"
QDQ_OPTIMIZERS = "qdq_transformer"
# If any of these stops matching, an optimizer counts for more graphs, so more kernels are kept.
OPTIMIZER_USERS = (f"{OPTIMIZERS}/graph_transformer_utils", "onnxruntime/core/session/inference_session")
TRANSFORMER_ENTRY = "::ApplyImpl("
NODE_IS_OP = re.compile(
    r'(?:\w+::)*IsSupportedOptypeVersionAndDomain\([^"]*"(\w+)"[^()]*\)|[\w.>()-]+OpType\(\) == "(\w+)"'
)
NODE_IS_NOT_OP = re.compile(r'[\w.>()-]+OpType\(\) != "(\w+)"')
OP_TEST = re.compile(
    r'IsSupportedOptypeVersionAndDomain\([^;"]*"\w+"|[=!]= "\w+"|\{\d+, \d+, "\w+"|"com\.microsoft\.\w+"'
)
# These tell what an optimizer makes. If one stops matching, the tests on real checkouts find unforeseen ops.
FUSION_SUFFIX = "_fusion"
NEW_NODE = re.compile(r'\b(?:AddNode|MakeNode\w*)\((?:[^;,"()]|\((?:[^;()]|\([^;()]*\))*\)|"[^"]*")*,\s*"(\w+)"([^;]*)')
CHOSEN_OP = re.compile(
    r'(?:op_type\w*(?: =|\{|\()|AddNode\([^;,()]*,|AddNode\(|Make(?:Node|Squeeze)\w*\([^;"]*|return) *"(\w+)"'
)
LAYOUT_CHANGE = re.compile(r"\bWrapTransposesAroundNode\(")
REPLAYABLE = re.compile(r"ReplaceWithNew|SelectorActionRegistry")

# ---- What a release can load

# Without it, the installed onnxruntime package is taken to be the checkout's release.
VERSION_FILE = "VERSION_NUMBER"
# Without it, the newest opset in the CPU's table tells the release of ONNX.
DEPENDENCIES = "cmake/deps.txt"
ONNX_RELEASE = re.compile(r"^onnx;\S*/v(\d+\.\d+)\.\d+\.zip", re.MULTILINE)
# The types of each kernel. Without them, `check` takes a kernel whose types are not spelt out to serve any.
KERNEL_DOCS = "docs/OperatorKernels.md"
KERNEL_DOCS_FOR_CPU = re.compile(r"^## Operators implemented by CPUExecutionProvider(.*?)(?:^## |\Z)", re.M | re.S)
# Without it, `check` does not compare the format version of an .ort model.
ORT_FORMAT_HEADER = "onnxruntime/core/flatbuffers/ort_format_version.h"
ORT_FORMAT_VERSION = re.compile(r"\bkOrtModelVersion = (\d+);")
# An older version that it loads too. Without it, `check --library` refuses every older one.
OLDER_ORT_FORMAT = re.compile(r"\bkOrtModelVersion - (\d)\b")

# ---- Build switches

# A switch that is not found is never advised, so the build keeps what it would take away.
MAIN_CMAKE = "cmake/CMakeLists.txt"
SWITCH_OPTION = re.compile(r"option\(onnxruntime_(DISABLE_\w+)")
SWITCH = re.compile(r"\bDISABLE_\w+")
TYPE_SWITCH = re.compile(r"DISABLE_(\w+?)_TYPES?")
CONTRIB_SWITCH = "DISABLE_CONTRIB_OPS"
CONTRIB_FOLDER = "/contrib_ops/"

# ---- build.py

# `hook` changes nothing, and says how to build without it.
BUILD_SCRIPT = "tools/ci_build/build.py"
REDUCER_IMPORT = "from reduce_op_kernels import reduce_ops"
# Its parsed flags. Without them, onnxruntime-extensions gets the user's own input, and fails or warns on a model.
CONFIG_ARGUMENT = "include_ops_by_config"
EXTENSIONS_ARGUMENT = "extensions_overridden_path"
