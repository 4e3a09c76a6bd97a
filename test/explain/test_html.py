import html
import json
import re
import sys
from types import ModuleType

import numpy as np
import pytest

import fusewright
from support import browsers
from support.graphs import Net, branch_of

MARKUP, COMMENT = "</script><img src=x>", "*/ int x; /*"


def hostile():
    net = Net()
    first = net.Relu(net.Conv(net.input((1, 4, 8, 8)), (4, 4, 3, 3), name=MARKUP), name=COMMENT)
    return net.model(net.Conv(first, (4, 4, 3, 3), name="$view\n<!--<script>"))


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])


def test_the_page_holds_each_kernels_code_and_time_and_names_stay_text(explain, save):
    page = explain(save(hostile()), "--format", "html", "--profile")
    assert "<img" not in page and "<!--" not in page
    assert not re.search(r"<(link|script)[^>]*(src|href)=", page)
    data = data_of(page)
    assert [node["name"] for node in data["nodes"][:2]] == [MARKUP, COMMENT]
    assert len(data["kernels"]) == 2
    for number, kernel in enumerate(data["kernels"]):
        assert kernel["seconds"] > 0
        fusion, tile, loop, c = (
            "".join(data["pieces"][piece] for piece in data["code"][tab][number])
            for tab in ("Fusion", "Tile", "Loop", "C")
        )
        assert "fusion.kernel" in fusion and "tile.kernel" in tile and "loop.kernel" in loop
        assert re.findall(r"/\* Kernel (\d+)", c) == [str(number)]
        assert "void fw_tile_" in c
        assert "int x;" not in re.sub(r"/\*.*?\*/", "", c, flags=re.S)


@pytest.fixture
def in_notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", ModuleType("IPython"))


def test_in_a_notebook_a_report_is_the_page_while_its_source_lasts(in_notebook, save):
    model = fusewright.compile(path := save(hostile()), backend="interpreter")
    frame = model.report._repr_html_()
    page = html.unescape(re.fullmatch(r'<iframe srcdoc="([^"<]*)"[^<]*</iframe>', frame)[1])
    assert len(data_of(page)["kernels"]) == model.report.kernel_count == 2
    path.write_bytes(varied().SerializeToString())
    assert model.report._repr_html_() is None


def varied():
    """Repeated layers, and nodes that are dead, folded, recomputed and branching."""
    net = Net()
    x = cast = net.Cast(net.input(np.ones((1, 4, 8, 8), np.int8)), to=1, name=MARKUP)
    net.Exp(x, name="unused")
    for number in range(9):
        x = net.Conv(x, (4, 4, 3, 3), pads=[1] * 4, name=f"conv{number}")
        x = net.Relu(net.Identity(x), name="relu" + ".later" * (8 - number))
    x = net.Add(x, cast)

    condition = net.input(np.array(True))
    return net.model(
        net.If(condition, then_branch=branch_of("Sin", x), else_branch=branch_of("Cos", x))
    )


@pytest.fixture(params=browsers.BROWSERS)
def in_browser(request, tmp_path):
    def run(page, script, **window):
        return browsers.told(request.param, browsers.probed(page, script), tmp_path, **window)

    return run


_TOUR = """
    const seen = {images: all("img").length, title: texts("h2")[0]};
    seen.fits = layout.boxes.every((box) => isInView(box, svg.getBoundingClientRect(), -1));
    seen.colours = new Set(all(".kernel > rect").map((x) => getComputedStyle(x).fill)).size;
    seen.recomputed = texts(".recomputed > title");
    seen.inside = all('[data-go="kernel-1"] .edge').length;
    seen.summed = texts("tbody a");
    click(all("label input")[0]);
    seen.sorted = {};
    for (const name of ["Traffic", "Time", "Roofline", "Kernel", "Kernel"]) {
        click(named(name));
        seen.sorted[name] = texts("tbody a").map(Number);
    }
    click(all(".kernel > rect")[1]);
    seen.kernel = panel.textContent;
    seen.code = ["Fusion", "Tile", "Loop", "C"].map((x) => (click(named(x)), texts("pre")[0]));
    click(named("Wrap"));
    seen.style = [getComputedStyle(all("pre")[0]).whiteSpace, all("pre .keyword").length > 0];
    document.execCommand = (name) => (seen.copied = [name, `${getSelection()}`]);
    click(named("Copy"));
    const before = {...camera};
    press("ArrowDown");
    seen.moved = before.y - camera.y;
    press("n");
    click(all(".reach")[0]);
    seen.edge = panel.textContent;
    await travel(-2);
    seen.back = [texts("h2")[0], before.y - camera.y];
    await travel(1);
    seen.forward = texts("h2")[0];
    seen.first = ["relu", "kernel 3", "pack-pan", "reaches across", "<IMG"].map((text) => {
        type(search, text);
        return [texts("h3")[0], texts("li a")[0]];
    });
    type(search, "unused");
    press("Enter", search);
    seen.dead = panel.textContent;
    press("Escape");
    click(named("form-products"));
    seen.matches = [texts("li a").includes("conv8"), all(".kernel.found").length];
    return seen;"""


@pytest.mark.slow
def test_a_tour_of_the_page(in_browser, explain, save):
    page = explain(save(varied()), "--format", "html", "--profile")
    seen, data = in_browser(page, _TOUR), data_of(page)
    kernels = data["kernels"]
    assert re.fullmatch(rf"[\d.]+ [µm]s in {len(kernels)} kernels", seen["title"])
    assert (seen["images"], seen["fits"], seen["recomputed"]) == (0, True, [MARKUP] * 2)
    assert seen["colours"] > 2 and seen["inside"] == 1
    assert any("\N{MULTIPLICATION SIGN}" in name for name in seen["summed"])
    for title, key in (("Traffic", "bytes"), ("Time", "seconds")):
        values = [kernels[number][key] for number in seen["sorted"][title]]
        assert values == sorted((kernel[key] for kernel in kernels), reverse=True)
    shares = [kernels[number]["roofline"] or np.inf for number in seen["sorted"]["Roofline"]]
    assert shares == sorted(shares)
    assert seen["sorted"]["Kernel"] == [*reversed(range(len(kernels)))]
    for words in ("From kernel 0 to kernel 1", "How it runs", "% of the ", "In C: fw_"):
        assert words in seen["kernel"]
    signs = ("fusion.kernel", "tile.kernel", "loop.kernel", "/* Kernel 1")
    assert all(sign in code for sign, code in zip(signs, seen["code"], strict=True))
    assert seen["style"] == ["pre-wrap", True]
    assert (seen["copied"][0], seen["copied"][1].split()) == ("copy", seen["code"][3].split())
    assert data["unfused"][0]["reason"] in seen["edge"] and "--fuse='relu" in seen["edge"]
    assert seen["moved"] > 0 and seen["back"] == ["Kernel 1", seen["moved"]]
    assert seen["forward"] == "Kernel 2"
    assert seen["first"][:3] == [
        ["Nodes", "relu"],
        ["Kernels", "kernel 3"],
        ["Passes", "pack-panels"],
    ]
    assert seen["first"][3][0] in ("Passes", "Edges") and seen["first"][4] == ["Nodes", MARKUP]
    assert "dead: no output depends on it" in seen["dead"]
    assert seen["matches"] == [True, 9]


@pytest.mark.slow
def test_the_page_fits_a_narrow_window(in_browser, explain, save):
    script = """
        const inside = (item) => item.getBoundingClientRect().right <= innerWidth;
        const fits = all("header *, footer *, aside, table").every(inside);
        return [innerWidth, fits, svg.getBoundingClientRect().height];"""
    width, fits, height = in_browser(explain(save(varied()), "--format=html"), script, width=500)
    assert width <= 500 and fits and height > 100


@pytest.mark.slow
def test_the_page_works_in_a_notebooks_frame(in_browser, in_notebook):
    frame = fusewright.compile(hostile(), backend="interpreter").report._repr_html_()
    script = """
        const inner = all("iframe")[0].contentDocument;
        inner.defaultView.onerror = onerror;
        click(all("tbody a", inner)[0]);
        return [all("h2", inner)[0].textContent.split(" ")[0], location.hash];"""
    assert in_browser(f"<head></head><body>{frame}</body>", script) == ["Kernel", ""]


@pytest.mark.slow
def test_five_thousand_nodes_are_placed_and_only_those_in_view_are_shown(in_browser, explain, save):
    page = explain(save(hostile()), "--format", "html")
    data, count = data_of(page), 1700
    node, edge, nodes = data["nodes"][0], data["unfused"][0], range(3 * count)
    data["feeders"] = [[n - 1][: n % 3] for n in nodes]
    data["nodes"] = [node | {"id": n, "kernels": [n // 3]} for n in nodes]
    data["homes"] = [n // 3 for n in nodes]
    data["kernels"] = [
        data["kernels"][0] | {"id": k, "nodes": [3 * k, 3 * k + 1, 3 * k + 2]} for k in range(count)
    ]
    pairs = [(k - back, k) for k in range(count) for back in (1, 4) if k >= back]
    pairs += [(0, k) for k in range(10, count, 10)]
    data["unfused"] = [edge | {"from_kernel": a, "to_kernel": b} for a, b in pairs]
    text = json.dumps(data).replace("<", "\\u003c")
    page = re.sub(r'(?<=type="application/json">).*?(?=</script>)', lambda _: text, page)
    script = """
        const {boxes} = layout;
        const follows = ({x, y, width, height}, n) =>
            2 * (y - boxes[n].y) >= height + boxes[n].height
            || 2 * (x - boxes[n].x) >= width + boxes[n].width;
        const seen = [all(".node").length, all(".unfused").length, boxes.slice(1).every(follows)];
        click(all(".kernel > rect")[1]);
        seen.push(all(".kernel > g:not(.hidden)").length);
        type(search, "conv");
        seen.push(panel.textContent.includes("50 of 5100 are shown"));
        const list = named("Show all").closest("ul");
        click(named("Show all"));
        return [...seen, list.children.length];"""
    *placed, shown, is_cut, listed = in_browser(page, script)
    assert placed == [3 * count, len(pairs), True]
    assert 0 < shown < 50 and is_cut and listed == 3 * count
