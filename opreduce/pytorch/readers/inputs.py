"""Any input of a PyTorch or ExecuTorch selection, told apart by its content."""

import io
import os
import re

from opreduce.core.errors import InputError
from opreduce.core.file_kinds import Reader, refuse_foreign
from opreduce.core.files import StrPath, read_text
from opreduce.formats.mapped import mapped_model
from opreduce.pytorch.ops import Selection
from opreduce.pytorch.readers.archive import read_archive
from opreduce.pytorch.readers.executorch import BUNDLE_MARK, PROGRAM_MARK, read_program
from opreduce.pytorch.readers.lazy_ir import dump_selection, parse_dump
from opreduce.pytorch.readers.lite_interpreter import read_flatbuffer
from opreduce.pytorch.readers.text_files import parse_mobile_header, parse_op_file
from opreduce.pytorch.readers.trace import read_trace

_MODEL_SUFFIXES = (".pte", ".bpte", ".ptl", ".pt2", ".pt", ".pth")
_TRACE_MARK = re.compile(rb'"(?:traceEvents|schemaVersion|ph)"|^\x1f\x8b')
_DUMP = re.compile(r"IR \{\s*(?:%[0-9]|\}|$)")


def read_torch_input(path: StrPath) -> Selection:
    where = os.fspath(path)
    refuse_foreign(where, Reader.TORCH)
    is_model = where.lower().endswith(_MODEL_SUFFIXES)
    if is_model or (os.path.isfile(where) and os.path.getsize(where)):
        with mapped_model(where) as data:
            start, identifier = data[:4096], data[4:8]
            if identifier in (PROGRAM_MARK, BUNDLE_MARK):
                return read_program(data, where)
            if identifier == b"PTMF":
                return read_flatbuffer(data, where)
        if start.startswith(b"PK\3\4"):
            return read_archive(where)
        if _TRACE_MARK.search(start):
            with open(where, "rb") as file:
                return read_trace(file, where)
        if is_model or (b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))):
            raise InputError(where, "is not a .pte (ET12), .bpte (BP08), .ptl or .pt2 model. Export it to one of them.")
    return _parse_text(read_text(where).replace("\r\n", "\n").replace("\r", "\n"), where)


def _parse_text(text: str, where: str) -> Selection:
    if _DUMP.search(text):
        return dump_selection(parse_dump(text, where), where)
    if '"traceEvents"' in text:
        return read_trace(io.BytesIO(text.encode()), where)
    is_header = "should_include_kernel_dtype(" in text or "#define TORCH_OPERATOR_WHITELIST" in text
    return (parse_mobile_header if is_header else parse_op_file)(text, where)
