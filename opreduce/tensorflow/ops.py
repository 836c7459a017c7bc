"""What TensorFlow's readers and outputs share: op definitions, and what a build registers."""

from typing import NamedTuple

DOMAIN = "tensorflow"  # of its needs


class Argument(NamedTuple):
    name: str
    number_attr: str = ""
    type_list_attr: str = ""


class Attribute(NamedTuple):
    name: str
    type: str


class OpDef(NamedTuple):
    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: tuple[Attribute, ...]


class Registered(NamedTuple):
    """None is all of them. Names have no spaces."""

    ops: frozenset[str] | None
    kernels: frozenset[str] | None
    gradients: bool
