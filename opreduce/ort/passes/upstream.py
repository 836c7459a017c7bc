"""The names, paths and patterns of ONNX Runtime that the CMake step relies on. The tables' are in ort/upstream.py."""

import re

from opreduce.ort.upstream import SITE_PREFIX

# ---- The CMake build

# The libraries that make up the runtime. With none, only the tables are reduced, and CMake's output says so.
CORE_LIBRARY = re.compile(r"onnxruntime_[a-z]+")
# Without one of these targets, the build counts as a static one, which keeps more.
SHARED_LIBRARY = "onnxruntime"
WASM_LIBRARY = "onnxruntime_webassembly"
SHIPPED = (SHARED_LIBRARY, WASM_LIBRARY)
# Makes WebAssembly's static library. Without it, that library may predate a repair, and then fails the user's link.
BUNDLER = "bundling_target"
# What a static build's user must link too. Without it, the check of a static build puts back what is not ours.
EXTERNAL_LIBRARIES = "onnxruntime_EXTERNAL_LIBRARIES"
# Other providers' libraries. One that is not recognised is analysed as any other user of the core.
PROVIDER_LIBRARY = re.compile(r"onnxruntime_providers_(?!shared$)\w+")
# The runtime's own code. A file elsewhere is compiled as it is.
OWN_FOLDERS = ("onnxruntime", "include", "orttraining")
PUBLIC_FOLDER = "include"
PUBLIC_PREFIX = "Ort"
# Each provider's list of exported functions. With none, only the tables are reduced, and CMake's output says so.
EXPORTS = "onnxruntime/core/providers/*/symbols.txt"
# Macros that CMake makes from an option's name, and one that only a provider's own library defines.
# A macro that is not known to be undefined keeps both branches of its #if.
SWITCH_FROM_OPTION = re.compile(r"\bonnxruntime_((?:USE|ENABLE|DISABLE)_\w+)")
NOT_DEFINED_IN_CORE = ("SHARED_PROVIDER",)
# A build that defines neither counts as a full one, which keeps the most.
MINIMAL_BUILD = "ORT_MINIMAL_BUILD"
EXTENDED_BUILD = "ORT_EXTENDED_MINIMAL_BUILD"
# In the macros of a build that has the NCHWc layout on Arm, which its target's name does not imply.
# Without it, such a build lacks those kernels unless its config lists them.
ARM_NCHWC = "NEON_NCHWC"
# Files in these folders change with the models, so they are not merged. Otherwise a rebuild only takes longer.
KERNEL_FOLDER = re.compile(r"[/\\](?:providers|contrib_ops|training_ops)[/\\]")

# ---- The rewrites. When one of these stops matching, its pass leaves the code alone and reports "matched nothing".

MLAS_FOLDER = re.compile(r"[/\\]mlas[/\\]")
MLAS_PLATFORM = "MLAS_PLATFORM"
# Only the address of something: a flag or a size may be read through a copy of the struct.
MLAS_STORE = re.compile(
    r"\bthis->(\w+)\s*(?:\[\w+\]\s*)?=\s*(?=&|nullptr|[\w:]*Mlas)(?:&\s*)?[\w:]+\s*(?:<[\w\s,]*>|\([\w\s,]*\))?\s*;"
)

ERROR_HEADER = "include/onnxruntime/core/common/common.h"
ERROR_MACRO = re.compile(r"ORT_(?:ENFORCE|THROW(?:_FROM_STATUS)?|NOT_IMPLEMENTED|RETURN_IF|MAKE_STATUS)")
STATUS = "::onnxruntime::common::Status"
ERROR_PARAMETERS = {
    r"::onnxruntime::common::category\b": "::onnxruntime::common::StatusCategory",
    r"::onnxruntime::common::code\b": "::onnxruntime::common::StatusCode",
    r"\bstatus\b": f"const {STATUS}&",
}
ERROR_TEXT = "::onnxruntime::MakeString"
ERROR_PLACES = ("ORT_WHERE", "ORT_WHERE_WITH_STACK")

PROVIDER_INTERFACE = "_PROVIDER_INTERFACE"  # ends the macros of builds that load a provider's library
BRIDGE_TO_KERNELS = "ProviderHostCPUImpl"

TYPE_DISPATCHER = re.compile(r"\bMLTypeCallDispatcher(?:<([\w:,\s]+)>|FromTypeList<(\w+)>)\s*\w+\s*[({]([^;]*)[)}];")
TYPE_TEST = re.compile(
    r"(?<![\w.>:])(\w+)(?:\.|->)"
    r"(?:IsDataType<([\w:]+)>|GetElementType\(\) == [\w:]*ToTensorProtoElementType<([\w:]+)>)\(\)"
)
TYPE_LIST_CALL = re.compile(r"\b(\w+FromTypeList|Dispatch\w+)<(element_type_lists::\w+)>\(")
TYPE_ENUMERATOR = r"(?:TensorProto_DataType_|TensorProto::|ONNX_TENSOR_ELEMENT_DATA_TYPE_)"
TYPE_OF_TENSOR = re.compile(r"(.+)(?:\.|->)GetElementType\(\)")
KERNEL_INPUT = re.compile(r"\*?\s*\(?\w+(?:\.|->)(?:template )?(?:Required)?Input<Tensor>\((\d+)\)\)?")
TYPE_REGISTRAR = "RegisterAllProtos"
TYPE_REGISTRATION = re.compile(r"\bREGISTER_(\w+?)_PROTO\w*\(([\w:]+), reg_fn\);")
REQUIRED_TYPES = SITE_PREFIX + "REQUIRED_"
CONTAINERS = {"SEQ": "Sequence", "OPTIONAL": "Optional", "SPARSE": "Sparse"}

SCHEMA_LIST_HEADER = re.compile(r"op(?:erator_)?set")
LISTED_SCHEMA = re.compile(r"\bfn\(\s*GetOpSchema<\s*ONNX_\w*SCHEMA_CLASS_NAME\([^()]*?(\w+)\)>\(\)\);")
DEFINED_SCHEMA = re.compile(r"(?<=[;{}])\s*(ONNX_CONTRIB_OPERATOR_SCHEMA(?:_ELSEWHERE)?\(\s*(\w+))")
ANY_SCHEMA = re.compile(r"\bONNX_\w*OPERATOR\w*_SCHEMA\w*\(\s*(\w+)")
FUNCTION_BODY = "FunctionBody"

OPTIMIZER_FOLDER = "optimizer"
ADDED_OPTIMIZER = re.compile(r"\b(?:transformers|rules)\.(?:emplace|push)_back(?=\(\s*std::make_unique<(\w+)>)")
OPTIMIZER_QUERY = re.compile(r"(?<=&& )Mlas\w+\(\)")
RULE_TARGETS = re.compile(r'TargetOpTypes\(\)[^{;]*\{\s*return \{((?:\s*"\w+",?)+)\s*\};')

GENERATED_MESSAGES = re.compile(r"[/\\]onnx[/\\]onnx[\w-]*\.pb\.cc$")

API_HEADERS = "include/onnxruntime/core/session"
API_WORDS = ("OrtGetApiBase", "OrtApi", "Ort")  # an application with none of them is refused
API_TABLE = re.compile(r"\bOrtApi\s+\w+\s*=\s*\{\}")
API_ENTRY = re.compile(r"&\s*OrtApis::(\w+)(?=\s*[,}])")
API_FOR_ERRORS = frozenset({"CreateStatus", "GetErrorCode", "GetErrorMessage", "ReleaseStatus"})
