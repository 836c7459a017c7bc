"""Moves the failing branch of ORT_ENFORCE, ORT_RETURN_IF and their like out of line.

Each macro's own text becomes the body of one function, so the messages stay the same. Each use is then a call.
"""

import re
from collections.abc import Iterator

from opreduce.cpp.file import File
from opreduce.cpp.macros import Macro
from opreduce.cpp.rewrite import Change
from opreduce.cpp.tokens import WORD
from opreduce.ort.passes import short_errors, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime

_FAILURE = re.compile(r"(do \{ if \(!?\(?\w+\)?\) \{ |do \{ |)(.*?)(;? \} \} while \(false\)|;? \} while \(false\)|)")
# What only the place of use knows, with the type in which it is passed.
_OF_THE_PLACE = {
    r"__FILE(?:_NAME)?__": "const char*",
    r"__LINE__": "int",
    r"static_cast<const char\*>\(__\w*FUNCTION__\)": "const char*",
    r"#\w+": "const char*",
    **upstream.ERROR_PARAMETERS,
}
_COMMON = """
#include <cstdlib>
#include <string>
#include <type_traits>
namespace opreduce_errors {
// Texts of any length share one instance, and numbers travel in registers.
template <class T> struct Passed { using type = std::conditional_t<std::is_scalar<T>::value, T, const T&>; };
template <std::size_t N> struct Passed<char[N]> { using type = const char*; };
}
"""
_SIGNATURE = "{stops} __attribute__((cold)) inline {result} {name}_fail({declared}const std::string& message)"
_FUNCTIONS = """
namespace opreduce_errors {{
{signature};
template <class... A> {stops} __attribute__((noinline, cold)) {result} {name}_format({declared}A... parts) {{
  {returns}{name}_fail({passed}{join}(parts...));
}}
struct {name}_at {{
  {fields}
  template <class... A> {stops} __attribute__((always_inline)) {result} operator()(const A&... parts) const {{
    {returns}{name}_format<typename Passed<A>::type...>({passed}parts...);
  }}
}};
}}
#undef {macro}
#define {macro}({parameters}) {use}
"""


def run(runtime: Runtime) -> Iterator[Rewrite]:
    header = runtime.program.files.get(runtime.checkout.path(upstream.ERROR_HEADER))
    if header is None:
        return
    is_short = short_errors.PASS in runtime.passes
    # The header and the one with the exceptions include each other, so only the one that ends last has seen both.
    cycle = [file for file in runtime.program.files_in(header.sees) if file.sees & header.bit]
    marks = [f"OPREDUCE_ENDED_{number}" for number in range(len(cycle))]
    ended = [_append(file, f"\n#define {mark}\n") for file, mark in zip(cycle, marks, strict=True)]
    have_ended = " && ".join(f"defined({mark})" for mark in marks)
    for name in sorted(filter(upstream.ERROR_MACRO.fullmatch, runtime.program.macro_names)):
        macro = _only_definition(runtime, header, name)
        body = _with_places(runtime, header, macro.body) if macro else ""
        if macro and (texts := _out_of_line(macro, short_errors.shortened(body) if is_short else body)):
            changes = [_append(header, _once("COMMON", _COMMON)), _append(header, _once(name, texts[0])), *ended]
            changes += (_append(one, f"\n#if {have_ended}{_once(name + '_BODY', texts[1])}#endif\n") for one in cycle)
            yield Rewrite(name, "its failing branch is a call, with the same message", tuple(changes))


def _append(file: File, text: str) -> Change:
    return Change(file.source, len(file.source.text), len(file.source.text), text)


def _only_definition(runtime: Runtime, header: File, name: str) -> Macro | None:
    found = runtime.program.macros(name, header)
    return found[0] if len(found) == 1 else None


def _with_places(runtime: Runtime, header: File, body: str) -> str:
    for name in upstream.ERROR_PLACES:
        if place := _only_definition(runtime, header, name):
            body = re.sub(rf"\b{name}\b", place.body.replace("\\", "\\\\"), body)
    return " ".join(body.split())


def _once(name: str, text: str) -> str:
    return f"\n#ifndef OPREDUCE_ERRORS_{name}\n#define OPREDUCE_ERRORS_{name}{text}#endif\n"


def _out_of_line(macro: Macro, body: str) -> tuple[str, str] | None:
    """The new macro with what it calls, and the function that fails. None if the macro has a form that is not known."""
    match = _FAILURE.fullmatch(body)
    if match is None or macro.parameters is None:
        return None
    before, failure, after = match.groups()
    failure, values = _with_parameters(failure.replace("__VA_ARGS__", "message"))
    stops = failure.startswith("throw ") or failure.endswith("abort()")
    is_status = failure.removeprefix("return ").startswith(upstream.STATUS + "(") and ";" not in failure
    unknown = {*macro.parameters, *upstream.ERROR_PLACES}.intersection(WORD.findall(failure))
    if unknown or stops == is_status:
        return None
    name = macro.name.lower()
    parts = "__VA_ARGS__" if "..." in macro.parameters else ""
    call = f"(::opreduce_errors::{name}_at{{{', '.join(values)}}}({parts}))"
    names = [f"opreduce_{number}" for number in range(len(values))]
    declared = [f"{kind} {one}" for kind, one in zip(values.values(), names, strict=True)]
    words = {
        "name": name,
        "stops": "[[noreturn]]" if stops else "",
        "result": "void" if stops else upstream.STATUS,
        "returns": "" if stops else "return ",
        "declared": "".join(one + ", " for one in declared),
    }
    signature = _SIGNATURE.format(**words)
    front = _FUNCTIONS.format(
        **words,
        signature=signature,
        macro=macro.name,
        parameters=", ".join(macro.parameters),
        use=before + ("return " if failure.startswith("return ") else "") + call + after,
        fields=" ".join(one + ";" for one in declared),
        passed="".join(one + ", " for one in names),
        join=upstream.ERROR_TEXT,
    )
    body = words["returns"] + failure.removeprefix("return ")
    return front, f"\nnamespace opreduce_errors {{\n{signature} {{ (void)message; {body}; }}\n}}\n"


def _with_parameters(failure: str) -> tuple[str, dict[str, str]]:
    """The code with a parameter for each value of the place of use, and those values with their types."""
    values: dict[str, str] = {}

    def parameter(match: re.Match[str]) -> str:
        values.setdefault(match[0], _OF_THE_PLACE[match.re.pattern])
        return f"opreduce_{list(values).index(match[0])}"

    for pattern in _OF_THE_PLACE:
        failure = re.sub(pattern, parameter, failure)
    return failure, values


PASS = Pass("error_paths", run)
