"""The findings, and a few lines of summary."""

from opreduce.core.plan import Plan
from opreduce.reports import encode_lines


def render(plan: Plan) -> bytes:
    return encode_lines([*map(str, plan.findings), *plan.summary, *plan.instructions])
