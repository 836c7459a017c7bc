"""Findings and warnings as annotations of a GitHub Actions job."""

from opreduce.core.plan import Finding, Plan
from opreduce.reports import encode_lines

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(plan: Plan) -> bytes:
    warnings = [f"::warning::{warning.translate(_IN_MESSAGE)}" for warning in plan.warnings]
    summary = "\n".join(plan.summary).translate(_IN_MESSAGE)
    return encode_lines([*map(_annotation, plan.findings), *warnings, f"::notice title=opreduce::{summary}"])


def _annotation(finding: Finding) -> str:
    place = [f"file={finding.file.translate(_IN_PROPERTY)}"] if finding.file else []
    place += [f"line={finding.line}"] if finding.line else []
    return f"::error {','.join([*place, 'title=opreduce'])}::{finding.message.translate(_IN_MESSAGE)}"
