"""Finds the ops that C++ registers: in `TORCH_LIBRARY` blocks, and in the JIT's lists of operators."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.file_kinds import refuse_foreign
from opreduce.core.files import StrPath, read_source
from opreduce.cpp.branches import live_code
from opreduce.cpp.macros import ExpansionLimitError, Macros
from opreduce.cpp.tokens import Directive, Source, includes, without_literals

SUFFIXES = (".cpp", ".cc", ".cxx", ".cu", ".mm", ".hip", ".h", ".hpp", ".cuh")
_VARIANT_LIMIT = 100
_MENTION = re.compile(r"TORCH_SELECTIVE_|TORCH_LIBRARY|Library\s*&|RegisterOperators|OperatorGenerator")
_REGISTERING = re.compile(r"TORCH_SELECTIVE_|TORCH_LIBRARY|\bOperator(?:Generator\w*)?\(|\.(?:def|impl)\(")
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]{1,1000})')
_OWN_MACRO = re.compile(
    r"TORCH_SELECTIVE_(?:SCHEMA|NAME|CLASS)$|(?:STABLE_|_)?TORCH_LIBRARY(?:_IMPL|_FRAGMENT)?$"
).match
_STRING = r'R"(?P<fence>[^()\s"\\]{0,16})\((?P<raw>.*?)\)(?P=fence)"|"(?P<plain>[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*)"'
_NEXT_STRING = re.compile(rf"\s*(?:{_STRING})")
_ARGUMENT_END = re.compile(r"\s*[,)}]")
_WRAPPERS = re.compile(r"(?:\s*(?:(?:::)?(?:torch|c10|std|jit)::){0,2}(?:schema|parseSchema|string)\s*\(){0,3}\s*")
_SELECTIVE = re.compile(r"TORCH_SELECTIVE_(SCHEMA|NAME)\s*\(")
_TOKEN = re.compile(
    r"\b(?P<block>(?:STABLE_)?TORCH_LIBRARY(?:_IMPL|_FRAGMENT)?)\s*\(\s*(?P<namespace>\w+)\s*,"
    r"(?:\s*\w+\s*,)?\s*(?P<variable>\w+)\s*\)"
    r"|\bLibrary\s*&\s*(?P<parameter>\w+)"
    r"|\bTORCH_SELECTIVE_(?P<selective>SCHEMA|NAME)\s*\("
    r"|\b(?P<jit>Operator|OperatorGenerator|OperatorGeneratorArgs)\s*[({]"
    r"|(?:\b(?P<receiver>\w+)\s*)?\.\s*(?P<method>def|impl|op|class_)\b\s*[(<]"
    r"|[{}();]"
)
_NAME = re.compile(r"\s*(?:(\w+)\s*::\s*)?(\w+)(?:\s*\.\s*(\w+))?\s*(?:\(|$)", re.ASCII)
_WORD = re.compile(r"\w+")
_PARENTHESIS = re.compile(r"[()]")

Role = Literal["def", "impl", "operator"]


class RegisteredOp(NamedTuple):
    """`name` has its namespace and no overload. It is empty where the code does not spell it out."""

    name: str
    overload: str
    role: Role
    file: str
    line: int
    matched_as: str | None  # the text that PyTorch looks up in the selection; None for a plain string
    owns_namespace: bool = False  # in the namespace's one TORCH_LIBRARY block


def scan_sources(paths: Iterable[StrPath]) -> list[RegisteredOp]:
    headers = _Headers()
    found: list[RegisteredOp] = []
    for path in dict.fromkeys(file for given in paths for file in _files(os.fspath(given))):
        text = _read(path)
        if "\0" in text:
            raise InputError(f"{path}:1", "is not C++ source in UTF-8 (UTF-16, or a binary file). Save it as UTF-8.")
        if _MENTION.search(text) or any(headers.macros(path, name) for name in _INCLUDE.findall(text)):
            found += _registrations(path, _expanded(Source(path, text), headers))
    return found


def _read(path: str) -> str:
    refuse_foreign(path)
    return read_source(path).replace("\r\n", "\n").replace("\r", "\n")


def _files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield os.path.normpath(path)
        return
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
        files = (os.path.normpath(os.path.join(parent, name)) for name in sorted(names) if name.endswith(SUFFIXES))
        yield from filter(os.path.isfile, files)


class _Headers:
    """Included files whose macros register ops, where they lie beside the source or under a folder above it."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], list[Directive]] = {}

    def macros(self, source: str, name: str) -> list[Directive]:
        return self._from(os.path.dirname(os.path.abspath(source)), name)

    def _from(self, folder: str, name: str) -> list[Directive]:
        if (folder, name) not in self._known:
            path, parent = os.path.join(folder, name), os.path.dirname(folder)
            if os.path.isfile(path):
                text = _read(path)
                directives = Source(path, text).directives if _REGISTERING.search(text) else []
                self._known[folder, name] = directives * any(_REGISTERING.search(one.rest) for one in directives)
            else:
                self._known[folder, name] = self._from(parent, name) if parent != folder else []
        return self._known[folder, name]


def _expanded(source: Source, headers: _Headers) -> str:
    """The code with each macro's expansion on the line of its use."""
    code, directives = live_code(source)
    included = dict(includes(source))
    bare = without_literals(code)
    macros = Macros(_OWN_MACRO)
    starts = [directive.start for directive in directives]
    closing: dict[int, int] = {}
    parts, done, applied = [], 0, 0
    for word in _WORD.finditer(bare):
        if applied < len(starts) and starts[applied] < word.start():
            pending, applied = directives[applied : (reached := bisect_right(starts, word.start()))], reached
            for directive in pending:
                name = included.get(directive)
                macros.apply(headers.macros(source.path, name) if name else [directive])
        if word[0] not in macros.variants or word.start() < done:
            continue
        if len(macros.variants[word[0]]) > _VARIANT_LIMIT:
            raise InputError(
                source.where(word.start()), f"{word[0]} has over {_VARIANT_LIMIT} definitions. Add #undef."
            )
        closing = closing or _closing_parentheses(bare)
        end = word.end()
        if macros.variants[word[0]][0].parameters is not None:
            opening = _PARENTHESIS.search(bare, end, end + 200)
            end = closing.get(opening.start(), end) if opening and not bare[end : opening.start()].strip() else end
        use = code[word.start() : end]
        try:
            variants = macros.expansions(use)
        except ExpansionLimitError:
            cause = f"{word[0]} takes macro expansion past its limit. Simplify it, or split the file."
            raise InputError(source.where(word.start()), cause) from None
        if variants != [use]:
            flat = " ; ".join(variants).replace("\\\n", "").replace("\n", " ")
            parts += [code[done : word.start()], flat, "\n" * use.count("\n")]
            done = end
    return "".join([*parts, code[done:]])


def _closing_parentheses(bare: str) -> dict[int, int]:
    closing, opened = {-1: -1}, []
    for match in _PARENTHESIS.finditer(bare):
        if match[0] == "(":
            opened.append(match.start())
        elif opened:
            closing[opened.pop()] = match.end()
    return closing


class _Place:
    """Follows the brackets, to know which calls are a library's and in which namespace."""

    def __init__(self) -> None:
        self.namespace, self.owns_namespace = "", False
        self._library, self._library_depth = "", -1
        self._braces = self._parentheses = 0
        self._chain_depth: int | None = None  # where `.def` continues a library's call, as opposed to a class's

    def role_of(self, token: re.Match[str]) -> Role | None:
        text, method = token[0], token["method"]
        role: Role | None = None
        if token["block"]:
            self.namespace = token["namespace"] if token["namespace"] != "_" else ""
            self.owns_namespace = token["block"].endswith("LIBRARY")
            self._library, self._library_depth = token["variable"], self._braces
        elif token["parameter"] and not self.namespace:
            self._library, self._library_depth = token["parameter"], self._braces
        elif method:
            receiver = token["receiver"]
            if receiver == self._library or (not receiver and self._chain_depth == self._parentheses):
                self._chain_depth = None if method == "class_" else self._parentheses
                role = "def" if method == "def" else "impl" if method == "impl" else None
        elif text == ";" and self._chain_depth == self._parentheses:
            self._chain_depth = None
        self._parentheses += (text[-1] == "(") - (text == ")")
        self._braces += (text[-1] == "{") - (text == "}")
        if text == "}" and self._braces <= self._library_depth:
            self.namespace, self.owns_namespace, self._library, self._library_depth = "", False, "", -1
        return role if text[-1] == "(" else None


def _registrations(path: str, code: str) -> Iterator[RegisteredOp]:
    place = _Place()
    handled, line, counted = -1, 1, 0
    has_legacy = "RegisterOperators" in code
    for token in _TOKEN.finditer(without_literals(code)):
        role, start = place.role_of(token), token.end()
        is_certain = bool(role)  # otherwise only a schema shows that this registers an op
        if token["selective"] and start != handled:
            role, start = "def" if token["selective"] == "SCHEMA" else "impl", token.start()
        elif token["jit"]:
            role = "operator"
        elif token["method"] == "op" and has_legacy:
            role = "def"
        if not role:
            continue
        start = wrappers.end() if (wrappers := _WRAPPERS.match(code, start)) else start
        if selective := _SELECTIVE.match(code, start):
            start = handled = selective.end()
        schema = _string_at(code, start) or ""
        namespace, op, overload = parsed.groups("") if (parsed := _NAME.match(schema)) else ("", "", "")
        if is_certain or selective or namespace:
            line, counted = line + code.count("\n", counted, token.end()), token.end()
            namespace = namespace or place.namespace
            name = f"{namespace}::{op}" if namespace and op else op
            matched = selective and (schema.partition("(")[0] if selective[1] == "SCHEMA" else schema)
            yield RegisteredOp(name, overload, role, path, line, matched, place.owns_namespace)


def _string_at(code: str, position: int) -> str | None:
    """The argument that starts here, if it is nothing but string literals."""
    pieces = []
    while match := _NEXT_STRING.match(code, position):
        plain = match["plain"]
        pieces.append(match["raw"] if plain is None else plain.replace("\\\n", "").replace("\\n", "\n"))
        position = match.end()
    return "".join(pieces) if pieces and _ARGUMENT_END.match(code, position) else None
