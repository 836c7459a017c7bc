import ast
import re
from fnmatch import fnmatch
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "opreduce"

# A part may import the layers above its own line. Whatever is not listed is shared data and plumbing.
LAYERS = ("core", "cpp formats reports", "cmake", "ort pytorch tensorflow", "size", "api", "cli", "__main__")
LAYER_OF = {name: number for number, names in enumerate(LAYERS, start=1) for name in names.split()}


def imports():
    """Each pair of a module and one that it imports, in a function too. A module is its path's parts."""
    modules = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
    for module, path in modules.items():
        for name in imported_names(ast.parse(path.read_bytes())):
            top, *parts = name.split(".")
            # `from a import b` names a module or a package, or else something inside `a`.
            candidates = [(*stem, *end) for stem in (parts, parts[:-1]) for end in ((), ("__init__",))]
            if top == "opreduce":
                yield module, next(one for one in candidates if one in modules)


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "write imports in full"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    pairs = [(module, other) for module, other in imports() if module[0] != other[0]]
    assert [pair for pair in pairs if LAYER_OF.get(pair[1][0], -1) >= LAYER_OF.get(pair[0][0], 0)] == []


def test_no_import_circles():
    """The modules and packages in each folder can be put in an order. That rules out a circle of any size."""
    sorter = TopologicalSorter()
    for module, other in imports():
        depth = next(count for count in range(1, len(module) + 1) if module[:count] != other[:count])
        sorter.add(".".join(module[:depth]), ".".join(other[:depth]))
    assert "ort.checkout" in sorter.static_order()


def test_each_data_file_goes_into_the_wheel():
    patterns = ast.literal_eval(re.search(r'"\*" = (.*)', (ROOT / "pyproject.toml").read_text())[1])
    data = [path.name for path in PACKAGE.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")]
    assert "py.typed" in data
    assert [name for name in data if not any(fnmatch(name, pattern) for pattern in patterns)] == []
