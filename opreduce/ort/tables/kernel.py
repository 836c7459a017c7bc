"""A kernel's identity, as the runtime's base macros spell it."""

from typing import NamedTuple

from opreduce.ort import upstream

is_base_macro = upstream.KERNEL_MACROS.__contains__


class Kernel(NamedTuple):
    provider: str  # the constant, such as kCpuExecutionProvider
    domain: str  # the constant, such as kOnnxDomain
    op: str
    first_opset: int
    last_opset: int | None  # None: open-ended
    tokens: tuple[str, ...]  # parts of the class name, which usually look like types

    @property
    def class_name(self) -> str:
        """The pasted name, which joins a table entry to its definition."""
        last = () if self.last_opset is None else (str(self.last_opset),)
        return "_".join((self.provider, self.op, self.domain, f"ver{self.first_opset}", *last, *self.tokens))

    @property
    def opsets(self) -> str:
        return f"{self.first_opset}+" if self.last_opset is None else f"{self.first_opset}-{self.last_opset}"

    def covers(self, opset: int) -> bool:
        return self.first_opset <= opset and (self.last_opset is None or opset <= self.last_opset)


def kernel_of_class_name(macro: str, values: list[str]) -> Kernel | None:
    """From `..._KERNEL_CLASS_NAME(provider, domain, first, [last], [tokens], op)`."""
    is_known = len(values) > 3 and macro in upstream.KERNEL_MACROS and macro.endswith("NAME")
    return _kernel(macro, values[0], values[1], values[-1], values[2:-1]) if is_known else None


def kernel_of_definition(macro: str, values: list[str]) -> tuple[Kernel, list[str]] | None:
    """From `..._KERNEL_EX(op, domain, first, [last], [tokens], provider, builder, class...)`, with the last two."""
    provider = 2 + sum(upstream.KERNEL_MACROS.get(macro, ()))
    if macro not in upstream.KERNEL_MACROS or len(values) < provider + 3:
        return None
    kernel = _kernel(macro, values[provider], values[1], values[0], values[2:provider])
    return kernel and (kernel, values[provider + 1 :])


def _kernel(macro: str, provider: str, domain: str, op: str, rest: list[str]) -> Kernel | None:
    opsets, tokens = upstream.KERNEL_MACROS[macro]
    first, last = rest[0], rest[:opsets][-1]
    if len(rest) != opsets + tokens or not (first.isdecimal() and last.isdecimal() and len(first + last) < 20):
        return None
    return Kernel(provider, domain, op, int(first), int(last) if opsets == 2 else None, tuple(rest[opsets:]))
