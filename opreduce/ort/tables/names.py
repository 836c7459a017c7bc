"""Checks the names in a config against the checkout."""

from functools import cached_property

from opreduce.core.errors import InputError, excerpt, one_slip_apart, shortened
from opreduce.core.needs import EVERY_OP, Need, Needs, OriginKind
from opreduce.ort import upstream
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.rules import NHWC_DOMAIN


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
    def _ops_of_other_providers(self) -> set[str]:
        """A config may serve builds with other providers too."""
        checkout = self._registry.checkout
        others = set(checkout.providers) - set(self._registry.providers)
        texts = (checkout.text(path) for provider in others for path in checkout.table_files(provider))
        # The op is the last argument of an entry's macro.
        return {part[part.rfind(",") + 1 :].strip() for text in texts for part in text.replace(")>", ")").split("),")}

    @cached_property
    def _by_shortened(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in {*self._domains.values(), *(op for ops in self._ops.values() for op in ops.values())}:
            for form in shortened(name):
                found.setdefault(form, []).append(name)
        return found

    def _respell(self, need: Need) -> tuple[str, str] | None:
        domain = self._domains.get(need.domain.lower())
        if domain in upstream.EXTENSION_DOMAINS:
            return None
        if domain is None:
            self._refuse_slip(need, "domain", need.domain, self._domains)
        else:
            ops = self._ops.get(domain, {})
            if need.op.lower() in ops:
                return domain, ops[need.op.lower()]
            if (domain == NHWC_DOMAIN or not self._home_of(need.op)) and need.op in self._ops_of_other_providers:
                return domain, need.op
            self._refuse_slip(need, "op", need.op, ops)
        home = self._home_of(need.op) if domain else None
        hint = f"The runtime has it in the domain {home}." if home else "That is fine for a custom op."
        self._warnings.append(f"{need.origin}: the runtime has no op {excerpt(need.op)} in {need.domain}. {hint}")
        return None

    def _home_of(self, op: str) -> str | None:
        return next((domain for domain, ops in self._ops.items() if op.lower() in ops), None)

    def _refuse_slip(self, need: Need, kind: str, name: str, known: dict[str, str]) -> None:
        if need.origin.kind is not OriginKind.CONFIG or self._allow_unknown:
            return
        alike = {other for form in shortened(name) for other in self._by_shortened.get(form, ())}
        if close := sorted(
            other for other in alike if known.get(other.lower()) == other and one_slip_apart(name, other)
        ):
            raise InputError(
                need.origin,
                f"unknown {kind} {excerpt(name)}. Did you mean {' or '.join(map(repr, close))}? "
                "If it is a custom one, pass --allow_unknown_ops.",
            )
