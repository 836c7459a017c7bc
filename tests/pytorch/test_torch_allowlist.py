import json
import random

import pytest

from opreduce.api import torch

GRAPH = """\
- name: __BASE__
  depends:
  - name: aten::empty
- name: __ROOT__
  depends:
  - name: aten::backward
- name: aten::linear
  depends:
  - name: aten::addmm.out
- name: aten::addmm
  depends:
  - name: aten::linear
  - name: aten::copy_
- name: aten::unused
"""


@pytest.fixture
def allowlist(cli, tmp_path):
    def run(roots, *words, graph=GRAPH):
        (tmp_path / "roots.yaml").write_text(roots)
        (tmp_path / "graph.yaml").write_text(graph or "")
        with_graph = ["--op-dependency", tmp_path / "graph.yaml"] if graph is not None else []
        return cli("torch", "allowlist", "--root-ops", tmp_path / "roots.yaml", *with_graph, *words)

    return run


def test_follows_roots_base_and_cycles(allowlist):
    assert allowlist("- aten::linear.out\n") == (0, "aten::addmm aten::copy_ aten::empty aten::linear\n", "")


def test_training_follows_root(allowlist):
    assert allowlist("[]", "--train").out == "aten::backward aten::empty\n"


def test_without_a_graph_prints_the_roots(allowlist):
    assert allowlist("- b::y.x\n- a::z\n- b::y\n", graph=None) == (0, "a::z b::y\n", "")


def test_why(allowlist):
    assert allowlist("- aten::linear", "--why", "aten::copy_").out == "aten::linear -> aten::addmm -> aten::copy_\n"
    assert allowlist("- aten::linear", "--why", "aten::empty.out").out == "__BASE__ -> aten::empty\n"
    assert allowlist("- aten::linear", "--why", "aten::unused")[:2] == (1, "aten::unused is not in the allowlist.\n")


def test_stale_root_is_reported_and_kept(allowlist):
    result = allowlist("- prim::Constant\n- aten::lineer\n")
    assert (result.status, result.out) == (0, "aten::empty aten::lineer prim::Constant\n")
    [warning] = result.err.splitlines()
    assert "roots.yaml:2" in warning
    assert "Did you mean 'aten::linear'?" in warning


def test_json_has_the_reason_and_line(allowlist):
    first = json.loads(allowlist("- aten::linear", "--format", "json").out)["decisions"][0]
    assert (first["subject"], first["reason"], first["line"]) == ("aten::addmm", "called by aten::linear", 9)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("", "graph.yaml:1: is not a dependency graph"),
        ("- aten::add\n", "graph.yaml:1: an entry has no name"),
        ("- name: a::b\n  depend: []\n", "graph.yaml:2: unknown key 'depend'. Did you mean 'depends'?"),
        ("- name: a::b\n  depends: a::c\n", "graph.yaml:2: a list belongs here"),
    ],
)
def test_bad_graph(allowlist, graph, message):
    result = allowlist("- a::b", graph=graph)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_closure_of_random_graphs_in_any_layout(tmp_path):
    generator = random.Random(6)
    ops = [f"aten::op{number}" for number in range(30)]
    for round_ in range(30):
        graph = {op: generator.sample(ops, generator.randrange(3)) for op in ops}
        reached = set(roots := generator.sample(ops, 2))
        for _ in ops:
            reached |= {callee for op in reached for callee in graph[op]}
        entries = [{"name": op, "depends": [{"name": one} for one in callees]} for op, callees in graph.items()]
        block = "".join(
            f"- name: {op}\n  depends:\n" + "".join(f"  - name: {one}\n" for one in graph[op]) for op in ops
        )
        (tmp_path / "graph.yaml").write_text(json.dumps(entries) if round_ % 2 else block)
        (tmp_path / "roots.yaml").write_text(json.dumps(roots))
        plan = torch.allowlist(tmp_path / "roots.yaml", tmp_path / "graph.yaml")
        assert [one.subject for one in plan.decisions] == sorted(reached)
