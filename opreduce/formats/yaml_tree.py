"""Reads YAML as lists, dicts and strings that know their line, and writes it. No tag is acted on."""

import io
from itertools import islice
from typing import Any

import yaml

from opreduce.core.errors import InputError, excerpt

DEPTH_LIMIT = 32
NODE_LIMIT = 2_000_000
_LETTERS_PER_NODE = 64  # an alias of a long scalar costs its readers more than one value

_ENDS = yaml.CollectionEndEvent, yaml.StreamEndEvent
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Text(str):
    """A scalar, left as it was written."""

    __slots__ = ("line",)
    line: int


class Items(list[Any]):
    line = 0


class Fields(dict[Text, Any]):
    line = 0


Tree = Text | Items | Fields

_NOTHING = Text()
_NOTHING.line = 1


def yaml_text(value: object) -> str:
    return str(yaml.dump(value, Dumper=_DUMPER, sort_keys=False))


def parse_yaml(text: str, where: str) -> Tree:
    """An empty file is an empty Text."""
    try:
        return _single_tree(_Builder(text, where).documents(), where)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        number = mark.line if mark else 0
        line = next(islice(io.StringIO(text, None), number, None), "").rstrip("\n")  # quoted, it shows odd spaces
        cause = (
            f"is not YAML at {excerpt(line)} ({problem}). Check this line and the one above, and indent with spaces."
        )
        raise InputError(f"{where}:{number + 1}", cause) from None


class _Builder:
    """Makes trees of the parser's events. An alias counts as all the values that it stands for."""

    def __init__(self, text: str, where: str) -> None:
        self._next_event = _LOADER(text).get_event
        self._where = where
        self._anchors: dict[str, tuple[Tree, int]] = {}
        self._count = 0

    def documents(self) -> list[Tree]:
        return [document for document in self._members(depth=0) if document != ""]

    def _members(self, depth: int) -> list[Tree]:
        members = []
        while not isinstance(event := self._next_event(), _ENDS):
            if isinstance(event, yaml.NodeEvent):
                members.append(self._aliased(event) if isinstance(event, yaml.AliasEvent) else self._node(event, depth))
                if self._count > NODE_LIMIT:
                    raise self._error(event, f"has over {NODE_LIMIT:,} values, aliases included. Split the file.")
        return members

    def _node(self, event: Any, depth: int) -> Tree:
        node: Tree
        count_before = self._count
        self._count += 1
        if isinstance(event, yaml.ScalarEvent):
            node = Text(event.value)
            self._count += len(node) // _LETTERS_PER_NODE
        elif depth == DEPTH_LIMIT:
            raise self._error(event, f"nests deeper than {DEPTH_LIMIT} levels. Is it the right file?")
        else:
            members = self._members(depth + 1)
            node = Items(members) if isinstance(event, yaml.SequenceStartEvent) else _fields(members, self._where)
        node.line = _line(event)
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - count_before
        return node

    def _aliased(self, event: Any) -> Tree:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias {excerpt(event.anchor)} has no anchor above. Add one.")
        node, size = self._anchors[event.anchor]
        self._count += size
        return node

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._where}:{_line(event)}", cause)


def _single_tree(documents: list[Tree], where: str) -> Tree:
    if all(isinstance(document, Items) for document in documents) and len(documents) > 1:
        return Items(item for document in documents for item in document)
    if len(documents) > 1:
        raise InputError(f"{where}:{documents[1].line}", "a second YAML document starts. Give it a file of its own.")
    return documents[0] if documents else _NOTHING


def _fields(members: list[Tree], where: str) -> Fields:
    fields = Fields()
    for key, value in zip(members[::2], members[1::2], strict=True):
        if not isinstance(key, Text):
            raise InputError(f"{where}:{key.line}", "a key is a list or a mapping. Write a name.")
        if key in fields:
            raise InputError(f"{where}:{key.line}", f"{excerpt(key)} is given twice. Merge the two, or use two files.")
        fields[key] = value
    merged = fields.pop(Text("<<"), None) if "<<" in fields else None
    for defaults in merged if isinstance(merged, Items) else [merged] if merged else ():
        if not isinstance(defaults, Fields):
            raise InputError(f"{where}:{defaults.line}", "'<<' takes a mapping. Write one, or its alias.")
        fields.update({key: value for key, value in defaults.items() if key not in fields})
    return fields


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
