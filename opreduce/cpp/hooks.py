"""The functions that another library's templates may call, which no code of the program has to name."""

from collections import Counter

from opreduce.cpp.outline import Item, Kind
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import words_in


def is_found_by_argument(item: Item) -> bool:
    """Hooks such as `from_json` and `swap` are in lower case."""
    is_free = item.kind is Kind.FUNCTION and not item.owner and not item.file.is_header
    is_lower = is_free and not item.is_template and bool(item.names) and item.names[0][:1].islower()
    return is_lower and not item.bare.partition("(")[2].lstrip().startswith(")")


def static_hooks(program: Program, items: list[Item], members: list[Item]) -> set[str]:
    """The static members that are only ever declared and defined, such as the `T::ForEachSchema` that ONNX calls."""
    names = {one.names[0] for one in members if one.names and one.kind is not Kind.VARIABLE and "static" in one.head}
    declared = Counter(one.names[0] for one in (*items, *members) if one.names)
    spelt = Counter(filter(names.__contains__, words_in(" ".join(file.bare for file in program.files.values()))))
    in_macros = words_in(" ".join(macro.body for macro in program.every_macro()))
    return {name for name in names.difference(in_macros) if spelt[name] <= declared[name]}
