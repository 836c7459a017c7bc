"""Which two source files may be compiled as one."""

import pytest

from opreduce.core.files import read_source
from opreduce.cpp.meetings import Meetings
from opreduce.cpp.outline import outline
from opreduce.cpp.program import Program

HEADERS = {
    "size.h": "#pragma once\nint Size(long);\nstruct Stream {};",
    "more.h": "#pragma once\nint Size(int);",
    "plugin.h": "#pragma once\nnamespace plugin { struct Stream {}; }",
    "copy.h": '#pragma once\n#include "size.h"\nnamespace plugin { void Copy(Stream&); }',
    "debug.h": "#pragma once\n#define CHECKED 1",
    "bare.h": "struct Barrier {};",
    "counter.h": "#pragma once\nstatic int counter = 0;",
    "kind.h": "#pragma once\ntemplate <class T> int Kind() { return 0; }",
}
SIZE = '#include "size.h"\n'
MEET = {
    "a local overload": ("static int Size(int) { return 1; }", SIZE + "int B() { return Size(1); }"),
    "a local name of both": ("namespace { int kMax = 1; }", "namespace { int kMax = 2; }"),
    "a local name behind a macro": ("static int abs(int);", "#define ABS(x) abs(x)\nint B() { return ABS(1); }"),
    "an overload from a header": ('#include "more.h"', SIZE + "int B() { return Size(1); }"),
    "a class that hides another": ('#include "plugin.h"', SIZE + "namespace plugin { Stream B(); }"),
    "a class that hides another from a header": ('#include "plugin.h"', '#include "copy.h"'),
    "a class that is hidden only in another order": ('#include "plugin.h"', '#include "copy.h"\n#include "plugin.h"'),
    "a header's macro": ('#include "debug.h"', "#ifdef CHECKED\nint B();\n#endif"),
    "a using-directive": ("using namespace std;", "int B() { return abs(1); }"),
    "another alias": ("using T = a::Tensor;", "using T = b::Tensor;\nT B();"),
    "a using-declaration": ("using other::Size;", SIZE + "int B() { return Size(1); }"),
    "a header without a guard": ('#include "bare.h"', '#include "bare.h"'),
    "a header's own variable": ('#include "counter.h"', '#include "counter.h"'),
    "a specialization": (
        '#include "kind.h"\ntemplate <> int Kind<int>() { return 1; }',
        '#include "kind.h"\nint B() { return Kind<int>(); }',
    ),
}
DO_NOT_MEET = {
    "a definition of what both declare": (SIZE + "int Size(long) { return 1; }", SIZE + "int B() { return Size(1); }"),
    "a member of the same name": ("static int Size(int) { return 1; }", "int B(V v) { return v.Size(); }"),
    "a namespace that is not opened": ('#include "plugin.h"', SIZE + "Stream B();"),
    "the same alias": ("using T = a::Tensor;", "using T = a::Tensor;\nT B();"),
    "the same using-directive": ("using namespace std;", "using namespace std;\nusing namespace onnx;"),
    "a source's macro, which ends with it": ("#define CHECKED 1", "#ifdef CHECKED\nint B();\n#endif"),
}


@pytest.mark.parametrize("name", [*MEET, *DO_NOT_MEET])
def test_meetings(tmp_path, name):
    first, second = {**MEET, **DO_NOT_MEET}[name]
    for file, text in {**HEADERS, "a.cc": first, "b.cc": second}.items():
        (tmp_path / file).write_text(text + "\n")
    paths = [str(tmp_path / "a.cc"), str(tmp_path / "b.cc")]
    program = Program(paths, [], {}, read_source, lambda path: True)
    items = {file: outline(file, program, lambda macro: False) for file in program.files.values()}
    assert Meetings(program, items).between(*map(program.files.get, paths)) == (name in MEET)
