"""Checks the names in a config against the checkout."""

import re
from functools import cached_property

from opreduce.core.errors import InputError, excerpt, one_typo_apart, shortened
from opreduce.core.needs import EVERY_OP, Need, Needs, OriginKind
from opreduce.ort import upstream
from opreduce.ort.models.other_targets import NHWC
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.registry import Registry

_WORD = re.compile(r"[^\W\d_]+")
_NAME_PART = re.compile(r"\w+")
_WORDS_FOR_A_DOMAIN = {"default", "domain", "none", "onnxruntime", "ops", "opset", "ort", "standard", "std", "v"}


class Names:
    def __init__(self, registry: Registry, *, allow_unknown: bool) -> None:
        self._registry = registry
        self._allow_unknown = allow_unknown
        domains = (
            *registry.checkout.domains.values(),
            *(domain for domain, _ in known_ops()),
            *upstream.EXTENSION_DOMAINS,
        )
        self._domains = {domain.lower(): domain for domain in domains}
        self._resolved: dict[tuple[str, str], tuple[str, str] | None] = {}
        self._warnings: list[str] = []

    def resolve(self, needs: Needs) -> Needs:
        """The needs of the ops that the runtime knows, spelt its way. Other ops leave a warning."""
        resolved = []
        for need in needs:
            name = need.domain, need.op
            if name not in self._resolved:
                known = need.op == EVERY_OP or name in self._registry.by_op or name in known_ops()
                self._resolved[name] = name if known else self._respell(need)
            if spelling := self._resolved[name]:
                resolved.append(need if spelling == name else need._replace(domain=spelling[0], op=spelling[1]))
        return Needs(resolved, (*needs.warnings, *self._warnings))

    @cached_property
    def _ops(self) -> dict[str, dict[str, str]]:
        """By domain and lower-case name."""
        ops: dict[str, dict[str, str]] = {}
        for domain, op in (*known_ops(), *self._registry.by_op):
            ops.setdefault(domain, {})[op.lower()] = op
        return ops

    @cached_property
    def _other_providers(self) -> Registry:
        """A config may serve builds with other providers too."""
        checkout = self._registry.checkout
        return Registry(checkout, set(checkout.providers) - set(self._registry.providers))

    @cached_property
    def _op_names_of_other_providers(self) -> set[str]:
        """Roughly the names in `_other_providers`, in a small part of its time: each custom op asks for them."""
        checkout = self._registry.checkout
        others = set(checkout.providers) - set(self._registry.providers)
        texts = (checkout.text(path) for provider in others for path in checkout.table_files(provider))
        # The op is the last argument of an entry's macro.
        return {part[part.rfind(",") + 1 :].strip() for text in texts for part in text.replace(")>", ")").split("),")}

    @cached_property
    def _by_shortened(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in {op for ops in self._ops.values() for op in ops.values()}:
            for form in shortened(name):
                found.setdefault(form, []).append(name)
        return found

    def _respell(self, need: Need) -> tuple[str, str] | None:
        """The runtime's own name for a need's op, or None for a custom op."""
        domain = self._domains.get(need.domain.lower())
        if domain in upstream.EXTENSION_DOMAINS:
            return None
        ops = self._ops.get(domain or "", {})
        if domain and need.op.lower() in ops:
            return domain, ops[need.op.lower()]
        if domain and self._is_for_another_provider(domain, need.op):
            return domain, need.op
        if need.origin.kind is OriginKind.CONFIG and not self._allow_unknown and (typo := self._typo(need, domain)):
            raise InputError(need.origin, f"{typo} If it is a custom one, pass --allow_unknown_ops.")
        homes = self._homes_of(need.op)
        hint = f"The runtime has one in the domain {homes[0]}." if homes else "That is fine for a custom op."
        self._warnings.append(f"{need.origin}: the runtime has no op {excerpt(need.op)} in {need.domain}. {hint}")
        return None

    def _homes_of(self, op: str) -> list[str]:
        """The domains that have an op of this name."""
        return [domain for domain, ops in self._ops.items() if op.lower() in ops]

    def _is_for_another_provider(self, domain: str, op: str) -> bool:
        if not self._homes_of(op):
            return op in self._op_names_of_other_providers
        # A provider with no table may run the NHWC twin of any op.
        return domain == NHWC or (domain, op) in self._other_providers.by_op

    def _typo(self, need: Need, domain: str | None) -> str | None:
        """What is wrong with an unknown name, and the fix. None if it looks like a custom op's."""
        if domain is None:
            if close := [known for known in self._domains.values() if one_typo_apart(need.domain, known)]:
                return f"unknown domain {excerpt(need.domain)}. Did you mean {_either(close)}?"
            if not self._sounds_like_the_runtimes(need.domain):
                return None
        if homes := self._homes_of(need.op):
            return f"{excerpt(need.domain)} has no op {excerpt(need.op)}. List it under {_either(homes)}."
        close = self._one_typo_from(need.op, self._ops.get(domain or "", {})) or self._ops_inside(need.op)
        return f"unknown op {excerpt(need.op)}. Did you mean {_either(close)}?" if close else None

    def _one_typo_from(self, name: str, known: dict[str, str]) -> list[str]:
        alike = {other for form in shortened(name) for other in self._by_shortened.get(form, ())}
        return sorted(other for other in alike if known.get(other.lower()) == other and one_typo_apart(name, other))

    def _sounds_like_the_runtimes(self, domain: str) -> bool:
        """Such as `onnx`, `ai_onnx` or `default`. A custom domain has a word of its own."""
        usual = {word for known in self._domains for word in _WORD.findall(known)} | _WORDS_FOR_A_DOMAIN
        return usual.issuperset(_WORD.findall(domain.lower()))

    def _ops_inside(self, name: str) -> list[str]:
        """The known ops in a name such as `onnx::Add`, `Add/Relu`, `Add_12` or `layer_normalization`."""
        parts = [*_NAME_PART.findall(name), name.replace("_", "").replace("-", ""), re.sub(r"_\d+$", "", name)]
        found = (self._ops[domain][part.lower()] for part in parts for domain in self._homes_of(part))
        return list(dict.fromkeys(found))[:5]


def _either(names: list[str]) -> str:
    return " or ".join(map(repr, names))
