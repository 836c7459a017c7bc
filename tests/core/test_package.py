import ast
import re
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "opreduce"

# A part may import the layers above its own line. Whatever is not listed is shared data and plumbing.
LAYERS = ("core", "cpp formats reports", "cmake", "ort pytorch tensorflow", "size", "api", "cli", "__main__")
LAYER_OF = {name: number for number, names in enumerate(LAYERS, start=1) for name in names.split()}


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "opreduce":
                for other in node.module.split(".")[1:2] or [name.name for name in node.names]:
                    if other != part and LAYER_OF.get(other, -1) >= LAYER_OF.get(part, 0):
                        wrong.append(f"{path.name} imports {other}")
    assert wrong == []


def test_each_data_file_goes_into_the_wheel():
    patterns = ast.literal_eval(re.search(r'"\*" = (.*)', (ROOT / "pyproject.toml").read_text())[1])
    data = [path.name for path in PACKAGE.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")]
    assert "py.typed" in data
    assert [name for name in data if not any(fnmatch(name, pattern) for pattern in patterns)] == []
