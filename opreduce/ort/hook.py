"""Edits a checkout's build.py so that it reduces with opreduce, and edits it back."""

import libcst as cst

from opreduce.core.errors import InputError
from opreduce.ort import upstream

_MARK = "# opreduce hook, in place of: "
_HOOK = """\
try:  {mark}{original}
    from opreduce.cli.build_py import reducer
except ImportError as error:
    import sys as _sys

    raise SystemExit(
        f"This build.py reduces with opreduce, which cannot be imported ({{error}}). Install it with "
        f"'{{_sys.executable}} -m pip install PATH_TO_OPREDUCE', or undo this with 'opreduce hook --remove'."
    ) from None
else:
    reduce_ops = reducer(__file__, args, locals().get("cmake_extra_defines"))
"""


def with_hook(script: bytes, path: str) -> bytes:
    plain = without_hook(script, path)
    module = _parse(plain, path)
    hooked = module.visit(_Install(module)).bytes
    if hooked == plain or without_hook(hooked, path) != plain:
        raise InputError(
            path,
            f"has no line '{upstream.REDUCER_IMPORT}' that can be replaced. "
            "Run 'opreduce reduce' yourself, and add the definition that it prints to your CMake command.",
        )
    return hooked


def without_hook(script: bytes, path: str) -> bytes:
    if _MARK.encode() not in script:
        return script
    try:
        return _parse(script, path).visit(_Remove()).bytes
    except cst.ParserSyntaxError:
        raise InputError(path, f"has a damaged '{_MARK}' comment. Restore the file with git.") from None


def _parse(script: bytes, path: str) -> cst.Module:
    try:
        return cst.parse_module(script)
    except cst.ParserSyntaxError as error:
        raise InputError(f"{path}:{error.editor_line}", "is not valid Python. Restore the file with git.") from None
    except (SyntaxError, UnicodeError):
        raise InputError(path, "is not UTF-8 text. Restore the file with git.") from None


class _Install(cst.CSTTransformer):
    def __init__(self, module: cst.Module) -> None:
        self._module = module

    def visit_SimpleStatementLine(self, node: cst.SimpleStatementLine) -> bool:
        return False  # most of the script's nodes are inside these

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.BaseStatement:
        if not isinstance(updated_node.body[0], cst.ImportFrom):
            return updated_node
        line = self._module.code_for_node(updated_node.with_changes(leading_lines=())).rstrip("\r\n")
        if line.partition("#")[0].split() != upstream.REDUCER_IMPORT.split():
            return updated_node
        hook = cst.parse_statement(_HOOK.format(mark=_MARK, original=line))
        return hook.with_changes(leading_lines=updated_node.leading_lines)


class _Remove(cst.CSTTransformer):
    def visit_SimpleStatementLine(self, node: cst.SimpleStatementLine) -> bool:
        return False

    def leave_Try(self, original_node: cst.Try, updated_node: cst.Try) -> cst.BaseStatement:
        comment = updated_node.body.header.comment if isinstance(updated_node.body, cst.IndentedBlock) else None
        if comment is None or not comment.value.startswith(_MARK):
            return updated_node
        original = cst.parse_statement(comment.value.removeprefix(_MARK) + "\n")
        return original.with_changes(leading_lines=updated_node.leading_lines)
