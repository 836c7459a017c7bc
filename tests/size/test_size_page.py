"""The HTML page, in a real browser."""

import json
import re
import shutil

import pytest
from size_browser import Browser
from size_builds import build

from opreduce import reports
from opreduce.api.size import Abi, Item, SizeReport, measure_size, render_size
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
    assert (page.texts("#rows .bytes"), page.texts("#rows .shrank")) == (["0", "5,000"], ["\u22125,000"])
    assert page.texts(".tile") == []
    page.choose("area", "Area: change")
    assert page.texts(".outer") == ["mlas \u00b7 0 B (\u22125.0 kB)"]


def library_of(**symbols_by_op):
    items = tuple(
        Item(size, "kernels", op, f"onnxruntime::{op}::Part{number}(onnxruntime::OpKernelContext*)", ".text", ops=(op,))
        for op, sizes in symbols_by_op.items()
        for number, size in enumerate(sizes)
    )
    size = sum(item.size for item in items)
    kernels = dict.fromkeys(symbols_by_op, ("Cpu 1+",))
    return SizeReport("a.so", "ELF", "arm", size, "symbols", items, kernels, abis=(Abi("arm", (), size),))


def comparison(**fields):
    now = library_of(Slice=[3700, 2000], Gelu=[900], GatherND=[500], Gather=[400])
    before = library_of(Slice=[1000, 9000], Erf=[700], GatherND=[500], Gather=[300])
    return render_size(now._replace(against=before, **fields), "html")


def test_new_and_removed_ops_and_their_bytes(show):
    page = show(comparison())
    assert page.texts("#summary p")[-2:] == ["New ops: Gelu.", "Removed ops: Erf."]
    cells = page.value("[...document.querySelectorAll('#op-rows tr')].map((row) => row.innerText.split(/\\s+/))")
    assert cells[:3] == [
        ["Gelunew", "900", "0", "+900"],
        ["Erfremoved", "0", "0", "\u2212700"],
        ["Slice", "5,700", "0", "\u22124,300"],
    ]
    page.click("#op-rows tr:nth-child(4) button")
    assert (page.texts("#path button"), page.texts("#rows .level")) == (["All", "Op Gather"], ["kernels", "Gather"])


def test_a_broken_budget_shows_at_a_glance(show):
    page = show(comparison(budget=7000))
    assert page.texts("[role=alert]") == ["Over the budget of 7,000 bytes, by 500."]
    assert page.box("[role=alert]")["top"] < 100
    assert page.value("getComputedStyle(document.querySelector('[role=alert]')).backgroundColor") == "rgb(179, 38, 30)"
    assert show(comparison(budget=7500)).texts("[role=alert]") == []


def test_each_abi_is_listed(show):
    page = show(comparison(abis=(Abi(HOSTILE[4], ("a.so",), 3000, 2000, 1000),)))
    assert page.texts("#overview td") == [HOSTILE[4], "3,000", "2,000", "1,000"]


def test_the_view_lives_in_the_address(show):
    def seen(page):
        controls = page.value("['search', 'status'].map((id) => document.getElementById(id).value)")
        return controls, page.texts("#path button"), page.texts("#count"), page.texts("#rows tr")[:3]

    page = show(many(3000))
    views = [seen(page)]
    for act in (
        lambda: page.choose("status", "Kept"),
        lambda: page.click(".tile.outer"),
        lambda: [page.search("op"), page.search("op1 ")],
        lambda: page.click("th.name button"),
    ):
        act()
        views.append(seen(page))
        assert views[-1] != views[-2]
    link = page.value("location.hash")
    for earlier in reversed(views[:-1]):
        page.step(-1)
        assert seen(page) == earlier
    page.step(4)
    page.reload()
    assert seen(page) == views[-1]
    assert seen(show(many(3000), fragment=link)) == views[-1]
    assert seen(show(many(3000), fragment="#in=gone&show=constructor&sort=x&skip=999999&op=%FF")) == views[0]


def test_the_filter_holds_after_coming_back_from_another_page(show, tmp_path):
    page = show(many(300))
    page.choose("status", "Kept")
    (tmp_path / "other.html").write_text("other")
    page.leave_and_return(tmp_path / "other.html")
    assert (page.value("document.getElementById('status').value"), page.texts("#count")) == ("Kept", ["30 of 30 kept"])


def test_a_search_while_zoomed_finds_what_is_elsewhere(show):
    page = show(many(3000))
    page.click(".outer[title^=table0]")
    page.search("#2999.")
    assert (page.texts("td.name div"), page.texts("#path button")) == (["Op199 #2999."], ["All"])
    page.search("#299")
    assert (page.texts("#path button"), page.texts("#elsewhere")) == (["All", "table0.cc"], ["8 more elsewhere"])
    page.click("#elsewhere")
    assert len(page.texts("#rows tr")) == 11


@pytest.mark.parametrize("sizes", [[50_000, *range(1, 400)], [1] * 4000])
def test_smaller_tiles_open_until_none_is_left(show, sizes):
    page = show(render_size(library_of(Slice=sizes), "html"), fragment="#in=kernels&in=Slice")
    counts = []
    while title := page.value("document.querySelector('.tile[title*=smaller]')?.title"):
        counts.append(int(title.split()[0].replace(",", "")))
        page.click(".tile[title*=smaller]")
        assert page.texts("#count")[0].startswith(f"{counts[-1]:,} of")
        assert page.texts("#path button")[-1] == f"{counts[-1]:,} smaller"
        assert counts == sorted(set(counts), reverse=True)
    assert len(page.texts(".tile")) == counts[-1]


def test_a_part_that_shrank_never_reads_as_grown(show):
    page = show(comparison())
    page.choose("status", "Grew")
    assert page.texts(".inner[title^=Slice] span") == ["Slice", "5.7 kB (\u22124.3 kB)"]
    assert page.texts("#rows .change") == ["+2,700", "+900", "+100"]


def test_area_before_shows_the_sizes_before(show):
    page = show(comparison())
    page.choose("area", "Area: before")
    assert page.texts(".inner[title^=Slice] span") == ["Slice", "was 10.0 kB (\u22124.3 kB)"]
    assert page.texts(".inner[title^=Erf] span")[-1] == "was 700 B (\u2212700 B)"


@pytest.mark.parametrize("width", [360, 761, 861, 940, 1024, 1101, 1280])
def test_symbols_are_readable_at_every_width(show, width):
    page = show(comparison(), width=width)
    assert page.box("td.name")["width"] > 260
    assert page.box("#op-rows .change")["right"] <= page.box("#ops")["right"]
    assert page.value("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(("width", "height"), [(1366, 650), (1024, 700), (390, 750)])
def test_a_plans_first_result_is_above_the_fold(show, width, height):
    lines = tuple(f"line {number} of a long summary" for number in range(15))
    plan = many(3000)._replace(summary=lines, warnings=lines, edits=(Edit("a.cc", b""),))
    assert show(plan, width=width, height=height).box("#rows td.name")["bottom"] < height


def test_the_keyboard_reaches_the_first_row_quickly(show):
    first_row = "document.activeElement === document.querySelector('#rows tr')"
    report = render_size(library_of(**{f"Op{number}": [100] for number in range(80)}), "html")
    page = show(report, fragment="#in=kernels")
    page.press("Tab")
    page.press("Enter")
    assert page.value(first_row)
    page.press("ArrowDown")
    assert page.value("document.activeElement.sectionRowIndex") == 1
    page = show(report, fragment="#in=kernels")
    for _ in range(8):
        page.press("Tab")
        if page.value("document.activeElement.matches('.tile')"):
            page.press("ArrowRight")
            assert page.value("document.activeElement === document.querySelectorAll('.outer')[1]")
    assert page.value(first_row)
