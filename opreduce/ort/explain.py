"""The part of a plan that concerns one op."""

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.plan import Decision, Plan


def explanation(plan: Plan, op: str, where: str) -> Plan:
    """`op` may be in any letter case, and may follow its domain, as in com.microsoft:Gelu."""
    domain, _, name = op.replace("::", ":").replace(";", ":").rpartition(":")
    entries = [one for one in plan.decisions if one.facts["kind"] == "entry" and "op" in one.facts]
    known = {str(one.facts["op"]).lower(): str(one.facts["op"]) for one in entries}
    if name.lower() not in known:
        hint = did_you_mean(name, known.values()) or " For another provider's op, add --provider."
        raise InputError(where, f"has no kernel of an op {excerpt(name)}.{hint}")
    name = known[name.lower()]
    domains = sorted({str(one.facts["domain"]) for one in entries if one.facts["op"] == name})
    if domain and domain not in domains:
        raise InputError(where, f"has no kernel of {name} in {excerpt(domain)}. Name it as {domains[0]}:{name}.")
    found = [one for one in plan.decisions if _concerns(one, name) and domain in ("", one.facts.get("domain", domain))]
    lines = [line for one in found for line in _lines(one)]
    if not any(one.facts["kind"] == "source" for one in plan.decisions):
        lines.append(
            "CMake's configure step decides the source files: name a configured --cmake_build_dir, and no input."
        )
    return Plan(decisions=tuple(found), summary=tuple(lines))


def _concerns(decision: Decision, op: str) -> bool:
    defined = decision.facts.get("ops")
    is_defined_here = isinstance(defined, list) and op in defined
    return is_defined_here or op in (decision.facts.get("op"), decision.facts.get("kept_for"))


def _lines(decision: Decision) -> list[str]:
    place = f"  ({decision.file}:{decision.line})" if decision.line else ""
    domain = f" in {decision.facts['domain']}" if "domain" in decision.facts else ""
    return [f"{'keep' if decision.kept else 'drop'}  {decision.subject}{domain}{place}", f"      {decision.reason}"]
