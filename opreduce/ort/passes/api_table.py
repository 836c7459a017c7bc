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
from opreduce.cpp.tokens import WORD
from opreduce.ort.checkout import Checkout
from opreduce.ort.passes import stop, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime
from opreduce.ort.verify.entries import API_ENTRIES

SOURCE_LIMIT = 16 * MIB  # a larger file in a folder is data
_BUILT = re.compile(r"\.(?:so(?:\.\d+)*|a|o|dll|lib|dylib|wasm|aar|onnx|ort)$")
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
    """The names that the application mentions, in any language, and those that the C++ wrapper calls for it."""
    words: set[str] = set()
    for path in filter(os.path.isfile, application_files(paths)):
        if not checkout.has(f"{upstream.API_HEADERS}/{os.path.basename(path)}"):
            # Without its zero bytes, UTF-16 gives the same words.
            words.update(WORD.findall(read_source(path).replace("\0", "")))
    if words.isdisjoint(upstream.API_WORDS):
        raise InputError(paths[0], "has no use of the ONNX Runtime API. Give --api_used_by the sources that call it.")
    # Without the entries for errors, an application could not read the one that a dropped entry returns.
    return words | upstream.API_FOR_ERRORS | _wrapper_calls(words, checkout)


def _wrapper_calls(words: set[str], checkout: Checkout) -> set[str]:
    folder = checkout.path(upstream.API_HEADERS)
    headers = [word + ".h" for word in sorted({*words, "onnxruntime_cxx_api"}) if word.startswith("onnxruntime_")]
    name = os.path.join(folder, "application.cc")
    text = "".join(f'#include "{header}"\n' for header in headers) + " ".join(words)
    program = Program([name], [folder], {}, lambda path: text if path == name else read_source(path), lambda path: True)
    items = {file: outline(file, program, lambda macro: False) for file in program.files.values() if file.is_header}
    application = whole(program.files[name])
    reach = Reach(program, {**items, application.file: [application]}, Rules())
    reach.add_roots([application])
    return {word.lstrip(".->") for word in reach.mentioned if not word.isidentifier()}


@lru_cache(maxsize=1)
def _used(runtime: Runtime) -> set[str]:
    """The few entries that `opreduce verify` calls stay too."""
    kept = {symbol.name for symbol in runtime.kept.symbols}
    return entries_used_by(runtime.options.api_used_by, runtime.checkout) | kept | API_ENTRIES


def entries(runtime: Runtime, item: Item) -> list[Part]:
    """An entry that the application does not use stays if the runtime's own code calls it."""
    if item.kind is not Kind.VARIABLE or not upstream.API_TABLE.search(item.head):
        return []
    unused = (match for match in upstream.API_ENTRY.finditer(item.bare) if match[1] not in _used(runtime))
    return [Part(item.piece(*match.span()), ("." + match[1], "->" + match[1]), item) for match in unused]


def run(runtime: Runtime) -> Iterator[Rewrite]:
    for entry, triggers, table in runtime.unreached_parts(PASS.name):
        name = triggers[0].removeprefix(".")
        helpers = Change(table.file.source, table.start, table.start, _HELPERS, _INCLUDES)
        text = Change(
            table.file.source, table.start, table.start, f'static constexpr char opreduce_{name}[] = "{name}";'
        )
        # The entry's type decides the stub's result and parameters.
        stub = replace(entry, f"&opreduce_stub<opreduce_{name}>")
        yield Rewrite(f"OrtApi::{name}", "the application does not call it", (stub, helpers, text))


PASS = Pass("api_table", run, applies=lambda options: bool(options.api_used_by), parts=entries)
