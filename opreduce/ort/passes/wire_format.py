"""A minimal build holds ONNX's messages in memory only, yet their virtual functions keep protobuf's wire format."""

import os
import re
from collections.abc import Iterator

from opreduce.core.files import read_source
from opreduce.cpp.rewrite import Change
from opreduce.cpp.tokens import Source
from opreduce.ort.passes import stop, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError

_USE = re.compile(r"\b(?:(?:Parse|Merge)(?:Partial)?From\w|Serialize(?:Partial|With\w+)?(?:To|As)|Append\w*ToString)")
# The sources are made during the build, so they cannot be rewritten. Each of these functions starts by using one
# parameter, and that use becomes the stop. Another protoc's output is left as it is.
_HEADER = """\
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


def run(runtime: Runtime) -> Iterator[Rewrite]:
    if not runtime.is_minimal or not runtime.sees_every_caller:
        raise SkippedError("this build may parse a message")
    libraries = [
        target
        for target in runtime.build.targets.values()
        if target not in runtime.build.core and any(map(upstream.GENERATED_MESSAGES.search, target.sources))
    ]
    sources = dict.fromkeys(path for library in libraries for path in library.sources)
    generated = list(filter(upstream.GENERATED_MESSAGES.search, sources))
    others = [path for path in sources if path not in generated and os.path.isfile(path)]
    if use := _USE.search(" ".join([*sorted(runtime.reach.mentioned), *map(read_source, others)])):
        raise SkippedError(f"kept code may call {use[0]}...")
    for path in generated:
        header = os.path.basename(path).removesuffix(".cc") + ".h"
        prelude = _HEADER.format(header=header, prelude=stop.PRELUDE, stop=stop.call("protobuf's wire format"))
        change = Change(Source(path, ""), 0, 0, prelude=prelude)
        yield Rewrite(os.path.basename(path), "no kept code parses or serializes a message", (change,))


PASS = Pass("wire_format", run, gives_up="protobuf's parser and serializer")
