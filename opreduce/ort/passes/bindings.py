"""The runtime's language bindings, and the other ways to its C API: their names and paths, and what each calls."""

import glob
import os
import re
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.files import read_source
from opreduce.cpp.tokens import WORD, Source
from opreduce.ort.checkout import Checkout


class Binding(NamedTuple):
    name: str
    # In an application that uses it. If this stops matching, an application with no other use of the API is refused.
    sign: re.Pattern[str]
    sources: str  # those that call the C API. With none, the application is refused.


BINDINGS = (
    Binding("Java", re.compile(r"\bai\.onnxruntime\b"), "java/src/main/native/*"),
    Binding("Objective-C", re.compile(r"\bORT[A-Z][a-z]"), "objectivec/*"),
    Binding("C#", re.compile(r"\bMicrosoft\.ML\.OnnxRuntime\b"), "csharp/src/Microsoft.ML.OnnxRuntime/**/*.cs"),
)
# The training API's C++ wrapper, which the Objective-C binding uses. If it moves, its calls are missed.
TRAINING_HEADERS = "orttraining/orttraining/training_api/include"

# C# declares the table again, and only the order of its fields counts. Unless both match, every field counts as used.
_MIRROR = re.compile(r"\bstruct OrtApi\s*\{((?:\s*public IntPtr \w+;)+)\s*\}")
_TABLE_FILE = "onnxruntime/core/session/onnxruntime_c_api.cc"
_TABLE = re.compile(r"\bOrtApi\s+\w+\s*=\s*\{((?:\s*&\s*OrtApis::\w+\s*,?)+)\s*\}")

# How the runtime's own code names something of the C++ wrapper. Without these, only the calls in reached code count.
WRAPPER_NAME = re.compile(r"\bOrt::(?:detail::)?(\w+)")
WRAPPER_NAMESPACE = re.compile(r"\bnamespace\s+(?:\w+\s*=\s*)?(?:::)?Ort\b")

# Signs that code which opreduce does not read may get the table of a WebAssembly module. One that stops matching
# lets an entry go that such code calls; the call then returns an error with the entry's name.
EXTENSIONS_MACRO = "ENABLE_EXTENSION_CUSTOM_OPS"
IN_MODULE_SOURCES = re.compile(r"\b(?!EnableOrtCustomOps\b)\w*CustomOp\w*")  # that one depends on the macro
IN_OTHER_LIBRARIES = re.compile(r"\bOrt(?:Api|GetApiBase|::)|\bonnxruntime_\w*(?:api|custom_op)\.h")
IN_LINK_FLAGS = re.compile(r"OrtGetApiBase|EXPORT_ALL(?!=0)|--export-(?:all|dynamic)|\S*=@\S+|\s-L\S*|\S+\.[ao](?!\S)")


def words_of(binding: Binding, checkout: Checkout) -> set[str]:
    """The names that the binding's sources mention."""
    pattern = os.path.join(glob.escape(checkout.root), *binding.sources.split("/"))
    paths = sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    if not paths:
        cause = f"has no {binding.sources}, and the application uses the {binding.name} binding."
        raise InputError(checkout.root, f"{cause} Restore those files, or remove --api_used_by.")
    words: set[str] = set()
    fields: list[str] = []
    table = _TABLE.search(checkout.source(_TABLE_FILE).uncommented) if checkout.has(_TABLE_FILE) else None
    for path in paths:
        text = read_source(path)
        if table and (mirror := _MIRROR.search(Source(path, text).code)):
            fields = re.findall(r"(\w+);", mirror[1])
            text = text[: mirror.start()] + text[mirror.end() :]
        words.update(WORD.findall(text))
    entries = re.findall(r"::(\w+)", table[1]) if table else []
    return words | {entry for field, entry in zip(fields, entries, strict=False) if field in words}
