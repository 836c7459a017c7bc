"""Which arguments of an op each type constraint binds. `python -m tools.make_schemas` makes the data."""

from functools import cache
from typing import NamedTuple

from opreduce.core.needs import Arg
from opreduce.ort.data import data_file, read_rows

DATA = data_file("schemas.tsv")


class Parameter(NamedTuple):
    arg: Arg
    variadic: bool
    names: list[str]  # a kernel names a constraint by the schema's type name, or by the parameter's own

    def binds(self, arg: Arg) -> bool:
        return arg == self.arg or (self.variadic and arg.direction == self.arg.direction and arg > self.arg)


class Schema(NamedTuple):
    since: int
    parameters: list[Parameter]

    def bound_by(self, constraint: str) -> list[Parameter]:
        by_type = [parameter for parameter in self.parameters if parameter.names[0] == constraint]
        return by_type or [parameter for parameter in self.parameters if parameter.names[1] == constraint]


@cache
def known_ops() -> dict[tuple[str, str], list[str]]:
    """Each (domain, op) that has a schema, with its unparsed versions."""
    return {(domain, op): versions for domain, op, *versions in read_rows(DATA)}


@cache
def versions_of(domain: str, op: str) -> dict[int, str]:
    """Each unparsed schema of an op, by the opset that it starts at."""
    return {int(version.partition(";")[0]): version for version in known_ops().get((domain, op), ())}


def schema_at(domain: str, op: str, opset: int) -> Schema | None:
    versions = versions_of(domain, op)
    started = [since for since in versions if since <= opset]
    return _parse(versions[max(started)]) if started else None


@cache
def _parse(version: str) -> Schema:
    since, inputs, outputs = version.split(";")
    return Schema(
        int(since),
        [
            Parameter(first._replace(position=position), parameter.endswith("+"), parameter.rstrip("+").split(":"))
            for first, parameters in ((Arg("Input", 0), inputs), (Arg("Output", 0), outputs))
            for position, parameter in enumerate(filter(None, parameters.split(",")))
        ],
    )
