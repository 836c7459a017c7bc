"""YAML as lists, dicts and strings that know their line. No tag is acted on, and aliases are counted in full."""

import io
from itertools import islice
from typing import Any

import yaml

from opreduce.core.errors import InputError, excerpt

DEPTH_LIMIT = 32
NODE_LIMIT = 2_000_000
_LETTERS_PER_NODE = 64  # an alias of a long scalar costs its readers more than one value

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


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


def parse_yaml(text: str, where: str) -> Tree:
    """An empty file is an empty Text."""
    try:
        return _build(_LOADER(text).get_event, where)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        number = mark.line if mark else 0
        line = next(islice(io.StringIO(text, None), number, None), "").rstrip("\n")  # quoted, it shows odd spaces
        cause = (
            f"is not YAML at {excerpt(line)} ({problem}). Check this line and the one above, and indent with spaces."
        )
        raise InputError(f"{where}:{number + 1}", cause) from None


def _build(next_event: Any, where: str) -> Tree:
    members: list[Tree] = []
    enclosing: list[tuple[list[Tree], Any, int]] = []  # the members so far, the start event, the count at the start
    anchors: dict[str, tuple[Tree, int]] = {}
    count = 0
    while (kind := type(event := next_event())) is not yaml.StreamEndEvent:
        node: Tree
        if kind is yaml.ScalarEvent:
            node, opening, size = Text(event.value), event, 1 + len(event.value) // _LETTERS_PER_NODE
            count += size
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            enclosing.append((members, event, count))
            members, count = [], count + 1
            if len(enclosing) > DEPTH_LIMIT:
                raise InputError(_at(where, event), f"nests deeper than {DEPTH_LIMIT} levels. Is it the right file?")
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            node = Items(members) if kind is yaml.SequenceEndEvent else _fields(members, where)
            members, opening, before = enclosing.pop()
            size = count - before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise InputError(_at(where, event), f"the alias {excerpt(event.anchor)} has no anchor above. Add one.")
            (node, size), opening = anchors[event.anchor], None
            count += size
        else:
            continue
        if count > NODE_LIMIT:
            raise InputError(_at(where, event), f"has over {NODE_LIMIT:,} values, aliases included. Split the file.")
        if opening:
            node.line = opening.start_mark.line + 1
            if opening.anchor:
                anchors[opening.anchor] = node, size
        members.append(node)
    documents = [document for document in members if document != ""]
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


def _at(where: str, event: Any) -> str:
    return f"{where}:{event.start_mark.line + 1}"
