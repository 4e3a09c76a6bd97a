"""How plug-ins are found, how long they last, and what the cache knows of them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli import opt
from fusewright.cli.main import main
from support.graphs import Net
from support.shipping import only, run, run_python

# It makes Neg multiply by FACTOR, which the text before it defines.
SCALING = """
from fusewright.plugin import Plugin, RulePass, match, rule

plugin = Plugin()


@plugin.add_pass(before="simplify")
class Scale(RulePass):
    '''Scales.'''

    name = "scale"
    rules = [rule(match("neg", "x"))(lambda x: x * FACTOR)]
"""


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    net = Net()
    monkeypatch.chdir(tmp_path)
    onnx.save(net.model(net.Neg(net.input((1,), name="x"))), "m.onnx")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return str(path)


def factor(*plugins, backend="interpreter"):
    model = fusewright.compile("m.onnx", plugins=plugins, backend=backend)
    return only(model.run({"x": np.ones(1, np.float32)}))[0]


def test_a_plugin_and_its_siblings_last_for_one_compile():
    plugins = []
    for number in (2, 3):
        write(f"{number}/numbers_of_mine.py", f"FACTOR = {number}")
        plugins.append(write(f"{number}/random.py", "from numbers_of_mine import *" + SCALING))
    before = [*sys.path], [*sys.meta_path], sys.modules["random"]
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda given: factor(*given), [plugins[:1], [], plugins[1:], []] * 2)
        assert list(found) == [2, -1, 3, -1] * 2
    assert (sys.path, sys.meta_path, sys.modules["random"]) == before
    assert "numbers_of_mine" not in sys.modules
    with pytest.raises(fusewright.Error, match="passes have 'scale' twice"):
        factor(*plugins)


def test_one_plugin_imports_another_that_is_loaded_too():
    first = write("first.py", "\ufeffFACTOR = 2" + SCALING.replace("\n", "\r\n"))
    second = write("my-second.v1.py", "from first import plugin")
    assert factor(first, second) == factor(second, first, first) == 2


def test_the_cache_follows_the_plugin_what_it_imports_and_its_data(builds):
    top = "from mine.inner import FACTOR"
    write("mine/__init__.py", "")
    write("mine/inner.py", "from leaf import FACTOR")
    leaf = (
        "import pathlib\nFACTOR = {} * int((pathlib.Path(__file__).parent / 'n.txt').read_text())"
    )
    write("leaf.py", leaf.format(1))
    write("n.txt", "2")
    plugin = write("p.py", top + SCALING)
    assert [factor(plugin, backend="c") for _ in range(2)] == [2, 2]
    assert len(builds) == 1
    code = """if True:
        import sys, fusewright
        fusewright.compile(sys.argv[1], plugins=sys.argv[2:])
        print({"xdsl", "onnx"} & set(sys.modules))"""
    assert run_python(code, Path("m.onnx").resolve(), Path(plugin).resolve()) == "set()\n"
    write("leaf.py", leaf.format(2))
    assert factor(plugin, backend="c") == 4
    write("n.txt", "3")
    assert factor(plugin, backend="c") == 6
    write(plugin, top + SCALING.replace("*", "+"))
    assert factor(plugin, backend="c") == 7
    assert factor(backend="c") == -1


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What pip leaves of a package with an entry point."""
    site = tmp_path / "site-packages"
    write(site / "lab-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    write(site / "lab-1.dist-info/entry_points.txt", "[fusewright.plugins]\nlab = lab:plugin\n")
    write(site / "lab/__init__.py", "from .settings import FACTOR" + SCALING)
    write(site / "lab/settings.py", "FACTOR = 5")
    monkeypatch.syspath_prepend(site)
    yield site
    for name in ("lab", "lab.settings"):
        sys.modules.pop(name, None)


def test_both_tools_see_an_installed_plugin(installed, capsys):
    assert factor() == 5
    assert opt.main(["--list-passes"]) == 0
    assert "Scales." in capsys.readouterr().out
    assert main(["run", "m.onnx", "--print-pipeline"]) == 0
    assert ",scale,simplify," in capsys.readouterr().out


def test_the_cache_follows_an_installed_plugin(installed, builds, monkeypatch):
    monkeypatch.setattr(
        fusewright, "_IMPORTED", (installed / "lab/settings.py").stat().st_ctime + 1e-6
    )
    assert [factor(backend="c") for _ in range(2)] == [5, 5]
    assert len(builds) == 1
    write(installed / "lab/settings.py", "FACTOR = 70")
    # This process has the old module still, and must not store its work under the new key.
    assert factor(backend="c") == 5
    code = f"""if True:
        import sys, numpy, fusewright
        sys.path.insert(0, {str(installed)!r})
        print(*fusewright.compile("m.onnx").run({{"x": numpy.ones(1, "f")}}).values())"""
    assert run(sys.executable, "-c", code) == "[70.]\n"


TOOLS = [lambda *words: main(["run", "m.onnx", *words]), lambda *w: opt.main(["-p", "dce", *w])]


@pytest.mark.parametrize("tool", TOOLS, ids=["fusewright", "opt"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.py", "there is no such file"),
        (".", "it is no readable file"),
        ("m.onnx", "its name must end in .py"),
        ("empty.py", "defines no Plugin"),
        ("wide.py", "is not UTF-8 text"),
        ("slip.py", "slip.py:2: the graph dialect has no op 'sqr'"),
    ],
)
def test_a_file_that_is_no_plugin_gets_one_line(tool, name, cause, capsys):
    write("empty.py", "")
    Path("wide.py").write_text("import math", "utf-16")
    write("slip.py", "from fusewright.plugin import match\nmatch('sqr')")
    assert tool("--load", name) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert cause in line


@pytest.mark.parametrize("tool", TOOLS, ids=["fusewright", "opt"])
@pytest.mark.parametrize(
    ("text", "error"),
    [("open('absent')", OSError), ("import absent", ImportError), ("def f(:", SyntaxError)],
)
def test_a_plugins_own_bug_keeps_its_traceback(tool, text, error):
    with pytest.raises(error) as caught:
        tool("--load", write("p.py", text))
    assert "p.py" in str(caught.getrepr(style="native"))
    assert factor() == -1


def test_explain_counts_a_plugins_pass_that_matched_nothing(capsys):
    text = """from fusewright.plugin import Plugin, RulePass
plugin = Plugin()
plugin.add_pass(after="simplify")(type("Idle", (RulePass,), {"name": "idle", "rules": ()}))"""
    assert main(["explain", "m.onnx", "--load", write("p.py", text)]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row for row in rows if row[1:] == ["0", "0"]] == [["idle", "0", "0"]]


def test_a_pass_that_is_unknown_may_be_a_plugins(capsys):
    assert main(["run", "m.onnx", "-p", "idle,compile"]) == 1
    assert "If a plug-in adds it, load that" in capsys.readouterr().err
