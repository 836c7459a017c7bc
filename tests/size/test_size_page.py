"""The HTML page, in a real browser."""

import json
import re
import shutil

import pytest
from size_browser import Browser
from size_builds import build

from opreduce import reports
from opreduce.api.size import measure_size, render_size
from opreduce.core.plan import Decision, Edit, Finding, Plan

HOSTILE = [
    "</script><script>window.ran = 1</script>",
    "<!--<script>",
    '"><img src=x onerror="window.ran = 1">',
    "${data} $script &amp; \\u003c \u2028 __proto__",
    "</div></details><b>bold</b>",
]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    def open_page(content, **window):
        (tmp_path / "page.html").write_bytes(reports.render(content, "html") if isinstance(content, Plan) else content)
        chromium.open(tmp_path / "page.html", **window)
        return chromium

    yield open_page
    assert chromium.seen("Runtime.exceptionThrown", "Log.entryAdded") == []
    assert len(chromium.seen("Network.requestWillBeSent")) == 1  # the page itself


def many(count):
    def decision(n):
        facts = {"op": f"Op{n % 400}"}
        return Decision(f"Op{n % 400} #{n}.", n % 10 == 0, f"reason {n}", f"a/table{n % 3}.cc", n, facts, n == 10)

    return Plan(decisions=tuple(map(decision, range(count))), summary=("the summary",))


def test_the_page_is_one_file_that_holds_each_decision():
    page = reports.render(Plan(decisions=tuple(Decision(text, True, "\udc80") for text in HOSTILE)), "html").decode()
    assert page.count("</script>") == 2 and "<!--" not in page and "http" not in page.replace("http-equiv", "")
    data = json.loads(re.search(r'"application/json">(.*?)</script>', page)[1])
    assert set(HOSTILE) < set(data["texts"]) and len(data["rows"]) == len(HOSTILE)


def test_hostile_names_stay_text(show):
    plan = Plan(
        edits=tuple(Edit(text, b"") for text in HOSTILE),
        decisions=tuple(Decision(text, True, text, text, 1, {"op": text}) for text in HOSTILE),
        summary=tuple(HOSTILE),
        warnings=tuple(HOSTILE),
        findings=tuple(map(Finding, HOSTILE)),
    )
    page = show(plan)
    assert page.texts("td.name div") == page.texts("td.text") == page.texts("#summary p") == HOSTILE
    assert page.texts("details div") == ["\n".join(HOSTILE)] * 3
    page.search("<IMG")
    page.click(".tile.inner")
    assert page.texts("#path button")[-1] == HOSTILE[2]
    assert page.value("[window.ran, document.scripts.length, document.querySelector('img, b')]") == [None, 2, None]


def test_search_filter_and_zoom_with_50000_decisions(show):
    page = show(many(50_000))
    assert page.texts("#count") == ["5,000 of 50,000 kept"]
    assert page.value("document.querySelectorAll('*').length") < 4000
    assert page.texts("td.status")[:2] == ["unsure", "kept"]
    page.click("#more")
    assert len(page.texts("#rows tr")) == 200
    page.search("TABLE1 #49999.")
    assert page.texts("td.name") == ["Op399 #49999.a/table1.cc:49999"]
    page.search("no such thing")
    assert (page.texts("#count"), page.texts(".tile")) == (["Nothing matches"], [])
    page.search(" ")
    page.choose("status", "Dropped")
    assert page.texts("#count") == ["0 of 45,000 kept"]
    page.click(".tile.outer")
    assert page.texts("#count") == ["0 of 15,000 kept"]
    page.click("#path button")
    page.choose("status", "Kept because unsure")
    assert page.texts("td.name div") == ["Op10 #10."]


def test_decisions_are_grouped_by_table_or_kind(show):
    entry = Decision("cpu Add 7+", True, "needed", "cpu/table.cc", 9, {"kind": "entry", "op": "Add"})
    source = Decision("cpu/math/gemm.cc", False, "unreached", facts={"kind": "source"})
    page = show(Plan(decisions=(source, entry, Decision("aten::add", False, "unused"))))
    assert page.texts("td.level") == ["table.cc", "Add", "source", "math", "decisions", "aten::add"]


def test_a_plan_without_decisions_shows_its_findings(show):
    page = show(Plan(findings=(Finding("Add is missing", "app.config", 3),), summary=("1 missing",)))
    assert "app.config:3: Add is missing" in page.value("document.body.innerText")
    assert page.value("document.getElementById('explorer').offsetHeight") == 0


def test_dark_and_narrow(show):
    page = show(many(300)._replace(summary=("x" * 300,)), width=360, scheme="dark")
    assert page.value("document.documentElement.scrollWidth") == 360
    assert page.value("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 27)"


def test_tiles_have_the_area_of_their_bytes(show, tmp_path_factory):
    pytest.importorskip("lief")
    library, link_map = build(tmp_path_factory.getbasetemp(), "gnu")
    report = measure_size(library, link_map=link_map)
    page = show(render_size(report, "html"))
    assert page.texts("#count")[0].endswith(f" {report.size:,} bytes")
    area = "(one) => one.getBoundingClientRect().width * one.getBoundingClientRect().height"
    whole = page.value(f"({area})(document.getElementById('map'))")
    tiles = dict(page.value(f"[...document.querySelectorAll('.outer')].map((one) => [one.title, ({area})(one)])"))
    shares = {title.split("\n")[0]: pixels / whole for title, pixels in tiles.items()}
    assert shares == pytest.approx({one.name: one.size / report.size for one in report.components}, abs=0.002)
    page.click(".outer[title^=kernels]")
    assert page.texts("td.name div")[0] == "onnxruntime::kEpsilons"
    page.click("th.bytes button")
    assert page.texts("td.name div")[-1] == "onnxruntime::kEpsilons"


def test_a_comparison_lists_what_went(show, tmp_path_factory):
    pytest.importorskip("lief")
    small, large = (build(tmp_path_factory.getbasetemp(), "gnu", reduced=reduced).library for reduced in (True, False))
    page = show(render_size(measure_size(small, against=large), "html"))
    page.search("MlasTable")
    assert (page.texts("td.bytes"), page.texts("td.shrank")) == (["0", "5,000"], ["\u22125,000"])
    assert page.texts(".tile") == []
    page.choose("area", "Area: change")
    assert page.texts(".outer") == ["mlas \u00b7 0 B (\u22125.0 kB)"]
