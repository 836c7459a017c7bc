"""Drops the entries of the `OrtApi` table that one application never calls."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from opreduce.core.errors import InputError
from opreduce.core.files import MIB, read_source
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.outline import outline, whole
from opreduce.cpp.program import Program
from opreduce.cpp.reach import Part, Reach, Rules
from opreduce.cpp.rewrite import Change, replace
from opreduce.cpp.tokens import WORD, without_spans
from opreduce.ort.checkout import Checkout
from opreduce.ort.options import Options
from opreduce.ort.passes import bindings, stop, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError
from opreduce.ort.verify.entries import API_ENTRIES

SOURCE_LIMIT = 16 * MIB  # a larger file in a folder is data
_BUILT = re.compile(r"\.(?:so(?:\.\d+)*|a|o|dll|lib|dylib|wasm|aar|onnx|ort)$")
_MEMBER = re.compile(r"(?:\.|->)\s*(?:template\s+)?([A-Za-z_]\w*)")
_HELPERS = """
template <typename R> __attribute__((noinline)) static R opreduce_error(const char* name) noexcept {
  char message[200];
  std::snprintf(message, sizeof message, "OrtApi::%s was left out of this build by opreduce --api_used_by", name);
  if constexpr (std::is_same_v<R, OrtStatus*>) { return OrtApis::CreateStatus(ORT_NOT_IMPLEMENTED, message); }
  else { OPREDUCE_PRINT("%s\\n", message); std::abort(); }
}
template <const char* Name, typename R, typename... A> static R opreduce_stub(A...) noexcept {
  return opreduce_error<R>(Name);
}
"""
_INCLUDES = stop.PRINT + "#include <cstdlib>\n#include <type_traits>\n"


def application_files(paths: Iterable[str]) -> Iterator[str]:
    """The folders and files under the paths. A copy of the runtime's own library would name every entry."""
    for path in paths:
        if not os.path.exists(path):
            raise InputError(path, "does not exist. Give --api_used_by the application's sources.")
        yield path
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (os.path.join(folder, name) for name in folders)
            for file in (os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")):
                if os.path.isfile(file) and os.path.getsize(file) <= SOURCE_LIMIT and not _BUILT.search(file):
                    yield file


def entries_used_by(paths: tuple[str, ...], checkout: Checkout) -> set[str]:
    """The names that the application mentions, in any language, and those that a binding or wrapper calls for it."""
    words: set[str] = set()
    used: set[bindings.Binding] = set()
    for path in filter(os.path.isfile, application_files(paths)):
        if not checkout.has(f"{upstream.API_HEADERS}/{os.path.basename(path)}"):
            # Without its zero bytes, UTF-16 gives the same words.
            text = read_source(path).replace("\0", "")
            words.update(WORD.findall(text))
            used.update(one for one in bindings.BINDINGS if one.sign.search(text))
    for binding in sorted(used):
        words |= bindings.words_of(binding, checkout)
    if words.isdisjoint(upstream.API_WORDS):
        raise InputError(paths[0], "has no use of the ONNX Runtime API. Give --api_used_by the sources that call it.")
    return words | _wrapper_calls(words, checkout)


def _wrapper_calls(words: set[str], checkout: Checkout) -> set[str]:
    folders = [checkout.path(upstream.API_HEADERS), checkout.path(bindings.TRAINING_HEADERS)]
    headers = [word + ".h" for word in sorted({*words, "onnxruntime_cxx_api"}) if word.startswith("onnxruntime_")]
    name = os.path.join(folders[0], "application.cc")
    text = "".join(f'#include "{header}"\n' for header in headers) + " ".join(words)
    program = Program([name], folders, {}, lambda path: text if path == name else read_source(path), lambda path: True)
    items = {file: outline(file, program, lambda macro: False) for file in program.files.values() if file.is_header}
    application = whole(program.files[name])
    reach = Reach(program, {**items, application.file: [application]}, Rules())
    reach.add_roots([application])
    return {word.lstrip(".->") for word in reach.mentioned if not word.isidentifier()}


def _used_in_module(runtime: Runtime) -> set[str]:
    """What any source of a WebAssembly module names, reached or not: no link would show a wrong guess."""
    words: set[str] = set()
    members: set[str] = set()
    wrapper = os.path.join(runtime.checkout.path(upstream.API_HEADERS), "onnxruntime_")
    for file in (one for one in runtime.program.files.values() if not one.path.startswith(wrapper)):
        code = without_spans(file.source.uncommented, file.hidden)
        members.update(_MEMBER.findall(code))
        # The core defines a function with the name of each entry, so there a bare name is no call.
        is_any_word_a_call = file in runtime.outside or bindings.WRAPPER_NAMESPACE.search(code)
        words.update((WORD if is_any_word_a_call else bindings.WRAPPER_NAME).findall(code))
    return words | members | _wrapper_calls({"Ort", *words, *("." + name for name in members)}, runtime.checkout)


@lru_cache(maxsize=1)
def _reason_to_skip(runtime: Runtime) -> str:
    """Without --api_used_by, the application is known only if the build links all of it, from sources that are read."""
    build, module = runtime.build, runtime.build.library
    if runtime.options.api_used_by:
        return ""
    if not build.is_emscripten or module is None:
        return "the application is not part of this build"
    if bindings.EXTENSIONS_MACRO in build.words:
        return "onnxruntime-extensions calls the API"
    if sign := bindings.IN_LINK_FLAGS.search(build.link_flags(module)):
        return f"other code may call the API, with {sign[0].strip()} in the link"
    for file in (one for one in runtime.outside if one.path in module.sources):
        if sign := bindings.IN_MODULE_SOURCES.search(file.bare):
            return f"custom ops may call the API, with {sign[0]} in {runtime.relative(file.path)}"
    for library in build.linked_by(module):
        unread = (path for path in library.sources if path not in runtime.program.files and os.path.isfile(path))
        if any(bindings.IN_OTHER_LIBRARIES.search(read_source(path)) for path in unread):
            return f"the library {library.name} may call the API"
    return ""


@lru_cache(maxsize=1)
def _used(runtime: Runtime) -> set[str]:
    """Also the few entries that `opreduce verify` calls, and those that read the error of a dropped entry."""
    used = {symbol.name for symbol in runtime.kept.symbols} | API_ENTRIES | upstream.API_FOR_ERRORS
    if runtime.options.api_used_by:
        used |= entries_used_by(runtime.options.api_used_by, runtime.checkout)
    if runtime.build.is_emscripten and runtime.build.library:
        used |= _used_in_module(runtime)
    return used


def entries(runtime: Runtime, item: Item) -> list[Part]:
    """An entry that the application does not use stays if the runtime's own code calls it."""
    if item.kind is not Kind.VARIABLE or not upstream.API_TABLE.search(item.head) or _reason_to_skip(runtime):
        return []
    unused = (match for match in upstream.API_ENTRY.finditer(item.bare) if match[1] not in _used(runtime))
    return [Part(item.piece(*match.span()), ("." + match[1], "->" + match[1]), item) for match in unused]


def run(runtime: Runtime) -> Iterator[Rewrite]:
    if reason := _reason_to_skip(runtime):
        raise SkippedError(f"{reason}; name its sources with --api_used_by")
    for entry, triggers, table in runtime.unreached_parts(PASS.name):
        name = triggers[0].removeprefix(".")
        helpers = Change(table.file.source, table.start, table.start, _HELPERS, _INCLUDES)
        text = Change(
            table.file.source, table.start, table.start, f'static constexpr char opreduce_{name}[] = "{name}";'
        )
        # The entry's type decides the stub's result and parameters.
        stub = replace(entry, f"&opreduce_stub<opreduce_{name}>")
        yield Rewrite(f"OrtApi::{name}", "the application does not call it", (stub, helpers, text))


def _applies(options: Options) -> bool:
    return bool(options.api_used_by) or options.target == "wasm"


PASS = Pass("api_table", run, applies=_applies, parts=entries)
