"""What reading one input gives."""

from enum import Enum, auto
from typing import NamedTuple

from opreduce.core.needs import Need, Needs, Origin
from opreduce.ort.config.provenance import MadeFrom, Provenance


class Container(Enum):
    """Each value is the word by which a kernel's definition takes the container."""

    SEQUENCE = "Sequence"
    OPTIONAL = "Optional"
    SPARSE = "Sparse"


class ValueType(NamedTuple):
    elements: frozenset[str]
    containers: frozenset[Container] = frozenset()


class Value(NamedTuple):
    """The first value of a type in a model. No op need take it: a model may have an input that it never reads."""

    origin: Origin
    type: ValueType


class Outcome(Enum):
    LOADS = auto()
    REFUSED = auto()
    UNDECIDED = auto()  # too large to try, out of memory, or tried with guesses for custom ops


class Trial(NamedTuple):
    """How the installed onnxruntime package fared with an .onnx model, at the highest optimization level."""

    version: str
    outcome: Outcome
    obstacle: str = ""  # why the needs are all that the model could need, and not what it does need
    cut_out: frozenset[tuple[str, str]] = frozenset()  # the ops that the package lacks, which it was tried without


class ModelFacts(NamedTuple):
    values: tuple[Value, ...]
    opsets: dict[str, int]
    ir_version: int = 0  # of an .onnx model
    format_version: int = 0  # of an .ort model
    trial: Trial | None = None
    nodes: tuple[Need, ...] = ()  # as an .onnx file has them, where the package cannot speak for the checkout


class Input(NamedTuple):
    needs: Needs
    provenances: frozenset[Provenance]  # a merged config has several
    model: ModelFacts | None = None  # None for a config

    @property
    def is_from_onnx(self) -> bool:
        """An .onnx model, or an unedited config that opreduce wrote from such."""
        return all(made.made_from is MadeFrom.ONNX for made in self.provenances)


class Conversion(NamedTuple):
    content: bytes  # of the .ort model
    data_files: list[str]  # the source's external weights, as it names them
