"""Error messages name the file and the line, and no longer the folder, the function and the failed condition."""

import re
from collections.abc import Iterator

from opreduce.cpp.macros import Macro
from opreduce.cpp.rewrite import Change
from opreduce.ort.passes import upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime

_LONG = re.compile(r"static_cast<const char\*>\(__\w*FUNCTION__\)|#condition\b")
_FILE_NAME = "#ifndef __FILE_NAME__\n#define __FILE_NAME__ __FILE__\n#endif\n"


def shortened(body: str) -> str:
    return _LONG.sub('""', body).replace("__FILE__", "__FILE_NAME__")


def run(runtime: Runtime) -> Iterator[Rewrite]:
    header = runtime.program.files.get(runtime.checkout.path(upstream.ERROR_HEADER))
    if header is None:
        return
    for directive in header.source.directives:
        short = shortened(directive.rest)
        if directive.keyword == "define" and short != directive.rest and not header.is_hidden(directive.start):
            start = header.source.uncommented.index("define", directive.start)
            change = Change(header.source, start, directive.end, f"define {short}", _FILE_NAME)
            yield Rewrite(Macro(short).name, "its message is shorter", (change,))


PASS = Pass("short_errors", run, gives_up="the function, the folder and the failed condition in error messages")
