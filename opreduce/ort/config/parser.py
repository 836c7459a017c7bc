"""ONNX Runtime's reduced-build config: `domain;opset[,opset...];Op[{types}][,Op...]`."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.files import MIB
from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Arg, ArgTypes, Need, Needs, Origin, OriginKind
from opreduce.core.plan import OutputKind
from opreduce.ort.onnx_types import ALL_TYPES, canonical_type

GLOBAL_TYPES = "!globally_allowed_types"
ALL_OPS = "!no_ops_specified_means_all_ops_are_required"

# Comments alone make a config only if opreduce or upstream's tools wrote them: in Markdown they are headings.
CONFIG = OutputKind(
    "a config",
    mark=r"^# (Written by opreduce|Generated from (ONNX )?model)|^[ \t]*(!\w+_\w|[a-z]\w*\.[\w.]+ *; *\d[\d, ]*;)",
    foreign=r"^(?![ \t\ufeff]*([#!\r\n]|\Z)|[^;\n]*;[\d, \t]+;)",
)

SIZE_LIMIT = 16 * MIB
NEEDS_LIMIT = 1_000_000
NESTING_LIMIT = 8

_FORMAT = "Write 'domain;opset;Op1,Op2', such as 'ai.onnx;13;Add,Relu'."
# What word processors, chat programs and input methods put into a line. A BOM lands there when configs are appended.
_AS_MEANT = str.maketrans(
    "\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\u2018\u2019\u201a\u3001\u060c\u061b\u3002",
    '"""""""\'\'\',,;.',
    "\ufeff\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060",
)
_QUOTES = "\"'`"
_SEPARATORS = re.compile(r"[\s,;]*")
_NAME = re.compile(rf"[{_QUOTES}]?([^\s,;{{}}\[\]!{_QUOTES}]+)[{_QUOTES}]?\s*")
_BRACKET = re.compile(r"[{}\[\]]")
_STRAY_COMMA = re.compile(r",\s*(?=[,}\]])")
_NUMBER = re.compile(r"[0-9]{1,9}")
ONE_HOT_ARGS = (Arg("Input", 0), Arg("Input", 2), Arg("Input", 1))


def parse_config(text: str, name: str = "config", *, with_types: bool = False) -> Needs:
    """The ops that a config requires and, if `with_types`, the types that they may have."""
    needs: list[Need] = []
    allowed: frozenset[str] = frozenset()
    directives: dict[str, Origin] = {}
    for line, origin in _lines(text, name):
        if line.startswith("!"):
            directive, values = _directive(line, origin)
            directives[directive] = origin
            if directive == GLOBAL_TYPES and with_types:
                allowed |= _type_set(values, GLOBAL_TYPES, origin)
        else:
            needs += islice(_op_line(line, origin, with_types), NEEDS_LIMIT + 1)
            if len(needs) > NEEDS_LIMIT:
                raise InputError(origin, f"more than {NEEDS_LIMIT:,} ops and opsets. Remove repeated ones.")

    if allowed and (typed := next((need for need in needs if need.types), None)):
        raise InputError(
            directives[GLOBAL_TYPES],
            f"{GLOBAL_TYPES} cannot share a file with per-op types ({typed.op}, line {typed.origin.line}). "
            "Remove one, or pass them as two configs.",
        )
    warnings = []
    if not text.strip():
        warnings.append(f"{name}: is empty, so it needs no op. If that is meant, say so in a # comment.")
    if ALL_OPS in directives:
        if needs:
            # It may be two configs appended, and the first of them needs every op.
            warnings.append(f"{directives[ALL_OPS]}: every op is kept. Remove this line to keep only the listed ops.")
        needs.append(Need(EVERY_OP, EVERY_OP, None, directives[ALL_OPS]))
    return Needs((need._replace(allowed=allowed) for need in needs) if allowed else needs, warnings)


def _lines(text: str, name: str) -> Iterator[tuple[str, Origin]]:
    """The lines that say something, without their comments."""
    if not text.isascii():
        # Full-width letters and punctuation become the plain ones.
        text = unicodedata.normalize("NFKC", text).translate(_AS_MEANT)
    for number, raw in enumerate(re.split(r"\r\n?|\n", text), start=1):
        line = raw.partition("#")[0].strip()
        if not _SEPARATORS.fullmatch(line):
            yield line, Origin(name, number, kind=OriginKind.CONFIG)


def _directive(line: str, origin: Origin) -> tuple[str, list[str]]:
    typed, *values = (word for word in re.split(r"[\s,;\"']+", line) if word)
    directive = typed.lower()
    if directive not in (GLOBAL_TYPES, ALL_OPS):
        hint = did_you_mean(typed, (GLOBAL_TYPES, ALL_OPS)) or f" Use {GLOBAL_TYPES} or {ALL_OPS}."
        raise InputError(origin, f"unknown directive {excerpt(typed)}.{hint}")
    if directive == ALL_OPS and values:
        raise InputError(origin, f"{ALL_OPS} takes no values. Put {excerpt(values[0])} on a line of its own.")
    return directive, values


def _op_line(line: str, origin: Origin, with_types: bool) -> Iterator[Need]:
    fields = line.split(";", 2)
    if len(fields) < 3:
        raise InputError(origin, f"{excerpt(line)} does not have three fields. {_FORMAT}")
    domain = fields[0].strip().strip(_QUOTES) or ONNX_DOMAIN
    if not _NAME.fullmatch(domain):
        raise InputError(origin, f"{excerpt(domain)} is not a domain. {_FORMAT}")
    opsets = re.sub(f"[,{_QUOTES}]", " ", fields[1]).split()
    if not opsets or not all(map(_NUMBER.fullmatch, opsets)):
        raise InputError(origin, f"the opset {excerpt(fields[1].strip())} is not a whole number. {_FORMAT}")
    for op, spec in _ops(fields[2], origin):
        for types in _alternatives(op, spec, origin) if spec and with_types else [()]:
            for opset in opsets:
                yield Need(domain, op, int(opset), origin, types)


def _ops(text: str, origin: Origin) -> Iterator[tuple[str, str]]:
    """Each op of a list, with the JSON that follows it."""
    position, previous = 0, ""
    while (position := _skip_separators(text, position)) < len(text):
        match = _NAME.match(text, position)
        if not match:
            after = f" after {previous}" if previous else ""
            raise InputError(origin, f"expected an op name{after}, found {excerpt(text[position:])}. {_FORMAT}")
        op, position = match[1], match.end()
        if op.isdigit():
            raise InputError(origin, f"'{op}' stands where an op should. If two lines ran together, split them.")
        end = _end_of_json(text, position, op, origin) if text.startswith("{", position) else position
        if end == position and end < len(text) and text[end] not in ",;":
            raise InputError(origin, f"expected a comma after {excerpt(op)}, found {excerpt(text[end:])}. {_FORMAT}")
        if op == EVERY_OP:
            raise InputError(origin, f"'*' is not an op. To keep every op, write {ALL_OPS}.")
        yield op, text[position:end]
        position, previous = end, op


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _end_of_json(text: str, start: int, op: str, origin: Origin) -> int:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += 1 if match[0] in "{[" else -1
        if depth > NESTING_LIMIT:
            raise InputError(origin, f"the types of {op} nest deeper than {NESTING_LIMIT} levels. Check the brackets.")
        if not depth:
            return match.end()
    raise InputError(origin, f"the types of {op} lack a closing bracket. Close it on the same line.")


class _Object(tuple[tuple[str, object], ...]):
    """A JSON object as pairs, so that a repeated key loses nothing."""


def _alternatives(op: str, spec: str, origin: Origin) -> list[ArgTypes]:
    """The combinations of types that an op's JSON allows."""
    example = f'Write them like {op}{{"inputs": {{"0": ["float"]}}}}.'
    try:
        groups = json.loads(_STRAY_COMMA.sub("", spec), object_pairs_hook=_Object, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(origin, f"the types of {op} are not JSON ({error.msg}). {example}") from None
    by_arg: dict[Arg, frozenset[str]] = {}
    triples: list[ArgTypes] = []
    for key, group in groups:
        if key.lower() == "custom":
            triples += _one_hot_triples(op, group, origin)
            continue
        if key.lower() not in ("inputs", "outputs"):
            hint = did_you_mean(key, ("inputs", "outputs", "custom"))
            raise InputError(origin, f"unknown key {excerpt(key)} in the types of {op}.{hint} {example}")
        if not isinstance(group, _Object) or not all(_NUMBER.fullmatch(index.strip()) for index, _ in group):
            raise InputError(origin, f'"{key}" of {op} must map argument numbers to types. {example}')
        for index, names in group:
            arg = Arg("Input" if key.lower() == "inputs" else "Output", int(index))
            by_arg[arg] = by_arg.get(arg, frozenset()) | _type_set(names, f"{arg} of {op}", origin)
    return [*triples, tuple(sorted(by_arg.items()))] if by_arg or not triples else triples


def _one_hot_triples(op: str, triples: object, origin: Origin) -> list[ArgTypes]:
    if op.lower() != "onehot":
        raise InputError(origin, f'only OneHot takes "custom" types. Give {op} "inputs" or "outputs".')
    if not (isinstance(triples, list) and triples and all(isinstance(t, list) and len(t) == 3 for t in triples)):
        raise InputError(origin, f'"custom" of {op} must list triples, like [["int64_t", "float", "int64_t"]].')
    return [
        tuple(sorted((arg, _type_set(name, op, origin)) for arg, name in zip(ONE_HOT_ARGS, triple, strict=True)))
        for triple in triples
    ]


def _type_set(names: object, owner: str, origin: Origin) -> frozenset[str]:
    names = names if isinstance(names, list) else [names]
    if not names:
        raise InputError(origin, f"{owner} has an empty type list. List a type, or leave the list out to keep all.")
    types = set()
    for name in map(str, names):
        known = canonical_type(name)
        if known is None:
            hint = did_you_mean(name, ALL_TYPES) or f" Use one of {', '.join(sorted(ALL_TYPES))}."
            raise InputError(origin, f"unknown type {excerpt(name)} for {owner}.{hint}")
        types.add(known)
    return frozenset(types)
