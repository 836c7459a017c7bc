"""A minimal build holds ONNX's messages in memory only, yet their virtual functions keep protobuf's wire format."""

import os
import re

from opreduce.cmake.description import Target
from opreduce.core.files import read_source
from opreduce.ort.passes import stop
from opreduce.ort.step.analysis import Analysis

_GENERATED = re.compile(r"[/\\]onnx[/\\]onnx[\w-]*\.pb\.cc$")
_USE = re.compile(r"\b(?:(?:Parse|Merge)(?:Partial)?From\w|Serialize(?:Partial|With\w+)?(?:To|As)|Append\w*ToString)")
# The sources are made during the build, so they cannot be rewritten. Each of these functions starts by using one
# parameter, and that use becomes the stop. Another protoc's output is left as it is.
_HEADER = """\
#pragma once
#include "onnx/{header}"
#if GOOGLE_PROTOBUF_VERSION / 1000 == 3021
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
{prelude}\
template <typename T> [[noreturn]] T*& opreduce_no_wire_format() {{ {stop}; }}
#define _InternalParse(a, b) _InternalParse(const char* ptr, ::_pbi::ParseContext*)
#define ctx opreduce_no_wire_format<::_pbi::ParseContext>()
#define _InternalSerialize(a, b) _InternalSerialize(uint8_t*, b)
#define target opreduce_no_wire_format<uint8_t>()
#endif
"""


def forced_headers(analysis: Analysis) -> dict[tuple[Target, str], str]:
    """For each of ONNX's generated sources, a header that takes out its parser and serializer, if nothing uses them."""
    build = analysis.build
    if "ORT_MINIMAL_BUILD" not in build.definitions or not analysis.sees_every_caller:
        return {}
    libraries = [one for one in build.targets.values() if one.name.startswith("onnx") and one not in build.own]
    generated = [(one, path) for one in libraries for path in one.sources if _GENERATED.search(path)]
    others = [path for one in libraries for path in one.sources if not path.endswith(".pb.cc") and os.path.isfile(path)]
    if _USE.search(" ".join([*analysis.reach.mentioned, *map(read_source, others)])):
        return {}
    return {
        (library, path): _HEADER.format(
            header=os.path.basename(path)[:-2] + "h", prelude=stop.PRELUDE, stop=stop.call("protobuf's wire format")
        )
        for library, path in generated
    }
