"""Small files that ask for too much. One child process reads them all, with little memory."""

import json
import os
import re
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import fusewright
from fusewright.core import limits
from support import ascend, onnx_text
from support.graphs import Net
from support.shipping import ROOT, only, run

CHILD = """
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
import fusewright, fusewright.pipeline, fusewright.frontends.reading, fusewright.backends.images
from fusewright.language.templates import render
from pathlib import Path

outcomes = {}
for path in sys.argv[1:]:
    start, message = time.process_time(), "it compiled"
    try:
        if path.endswith(".jinja"):
            render(open(path).read(), [])
        elif path.endswith(".schedule"):
            fusewright.compile(Path(path).with_name("wide-reduction"), schedule=Path(path))
        else:
            fusewright.compile(path, backend="interpreter")
    except fusewright.Error as error:
        message = str(error)
    outcomes[path.rpartition("/")[2]] = message, round(time.process_time() - start, 2)
print(json.dumps(outcomes))
"""
MILLION = 10**6
LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def built(build, shape=(1, 1), dims=None):
    net = Net()
    return net.model(build(net, net.input(np.ones(shape, np.float32), dims)))


def repeated(times, step, *arguments):
    def build(net, x):
        for _ in range(times):
            x = step(net, x)
        return x

    return built(build, *arguments)


def functions(count, body):
    """Each calls the next as `body` says, and the last is a Relu."""
    bodies = [*(body.replace("NEXT", f"local.F{n + 1}") for n in range(count - 1)), "y = Relu(x)"]
    texts = (f"{LOCAL} F{n} (x) => (y) {{ {body} }}" for n, body in enumerate(bodies))
    return onnx_text.parse("g (float[2] x) => (float[] y) { y = local.F0(x) }" + "".join(texts))


def graphs_as_arguments(count):
    """Each function hands the next a graph that holds its own argument twice."""
    twice = "If(c) <then_branch: graph = @g, else_branch: graph = @g>"
    calls = (
        f"local.F{n + 1}(c) <g = b () => (float[] p) {{ p = {twice} }}>" for n in range(count - 1)
    )
    texts = (f"{LOCAL} F{n} <g> (c) => (y) {{ y = {x} }}" for n, x in enumerate([*calls, twice]))
    many = "".join(f"p{n} = Cast<to = 1>(c) " for n in range(2000))
    main = f"g (bool c) => (float[] y) {{ y = local.F0(c) <g = b () => (float[] p0) {{{many}}}> }}"
    return onnx_text.parse(main + "".join(texts))


def branches(depth):
    model = onnx_text.parse("g (bool c, float[2] x) => (float[] y) { }")
    graph = model.graph
    other = onnx.parser.parse_graph("b () => (float[] y) { y = Neg(x) }")
    for _ in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=["y"])
        node.attribute.append(helper.make_attribute("else_branch", other))
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name="y")
    graph.node.add(op_type="Relu", input=["x"], output=["y"])
    return model


def growing_loops(depth):
    body = "t = Concat<axis = 0>(s, x)"
    for _ in range(depth):
        head = "b (int64 i, bool c, float[] s) => (bool c, float[] t)"
        body = f'u = Loop(n, "", x) <body = {head} {{ {body} }}>  t = Concat<axis = 0>(s, u)'
    return onnx_text.parse(f"g (int64 n, float[1] x, float[1] s) => (float[] t) {{ {body} }}")


def too_many_nodes():
    node = onnx.GraphProto(node=[onnx.NodeProto(op_type="Relu")]).SerializeToString()
    model = built(lambda net, x: net.Relu(x))
    model.graph.MergeFromString(node * limits.NODES.most)
    return model


def sparse(*dims):
    model = built(lambda net, x: net.Add(x, "s"))
    parts = map(numpy_helper.from_array, (np.ones(1, np.float32), np.array([3])), ("s", ""))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, dims))
    return model


def tbe(shape):
    x = ascend.desc("x", shape)
    return ascend.tbe([x], [ascend.tbe_op("Relu", [x], ascend.desc("y", shape))])


def ge(size):
    view = ([size], [1])
    nodes = [("x", "Data", []), ("l", "Load", ["x"]), ("s", "Store", ["l"]), ("y", "Output", ["s"])]
    return ascend.ascgraph([size], [ascend.asc_node(*node, *view) for node in nodes])


def ir(size):
    kind = f"!graph.tensor<i64[{size}]>"
    body = f"%y = graph.iota {size} : i64[{size}]\nfunc.return %y : {kind}"
    return f"func.func @main() -> {kind} {{\n{body}\n}}"


def linalg(kind, value="1.0"):
    body = f"%y = arith.constant dense<{value}> : {kind}\nreturn %y : {kind}"
    return f"func.func @main() -> {kind} {{\n{body}\n}}"


def tile_ir(old, new):
    text = (ROOT / "test/compatibility/data/version_2/tile.mlir").read_text()
    assert old in text
    return text.replace(old, new, 1)


def doubling_constants(net, x):
    table = net.constant(np.ones(1024, np.float32))
    for _ in range(22):
        table = net.Concat(table, net.Neg(table), axis=0)
    return net.Add(x, net.ReduceSum(table))


def reshaped_by_data(net, x):
    return net.Reshape(net.Expand(x, net.input(np.ones(30, np.int64))), net.input(np.ones(30, int)))


BYTES = r"bytes, and the limit is 549,755,813,888"
NESTING = r"limit is 30\b"
BRACKETS = r"levels of brackets, and the limit is 128"
EXPRESSION = r"expression for a size .* limit .* `shapes`"
CHARACTERS = r"characters, and the limit is 1,000,000"
TRUE = numpy_helper.from_array(np.array([True]))
CASES = {
    "fill": (
        built(lambda net, x: net.ConstantOfShape([MILLION] * 2)),
        f"ConstantOfShape .*{BYTES}",
    ),
    "fill-bool": (built(lambda net, x: net.ConstantOfShape([MILLION**2], value=TRUE)), BYTES),
    "expand": (built(lambda net, x: net.Expand(x, [MILLION] * 2)), f"Expand .*{BYTES}"),
    "tile": (built(lambda net, x: net.Tile(x, [MILLION] * 2)), f"Tile .*{BYTES}"),
    "range": (built(lambda net, x: net.Range(0, MILLION**2, 1)), f"Range .*{BYTES}"),
    "pad": (built(lambda net, x: net.Pad(x, [2**62, 0, 2**62, 0])), f"Pad .*{BYTES}"),
    "one-hot": (built(lambda net, x: net.OneHot(x, MILLION**2, [0.0, 1.0])), f"OneHot .*{BYTES}"),
    "resize": (built(lambda net, x: net.Resize(x, "", [1e6, 1e6])), f"Resize .*{BYTES}"),
    "window": (built(lambda net, x: net.HannWindow(MILLION**2)), f"HannWindow .*{BYTES}"),
    "wraps-to-zero": (built(lambda net, x: net.Expand(x, [2**32] * 2)), BYTES),
    "empty-but-wide": (built(lambda net, x: net.Expand(x, [0, 2**40, 2**40])), BYTES),
    "steep-symbol": (built(lambda net, x: net.Tile(x, [2**62, 1]), (1, 1), ["n", 1]), BYTES),
    "doubling": (repeated(70, lambda net, x: net.Concat(x, x, axis=0)), f"Concat .*{BYTES}"),
    "input": (built(lambda net, x: net.Relu(x), (1, 1), [2**40] * 2), f"input 'x0' .*{BYTES}"),
    "sparse": (sparse(10**5, 10**5), "'s' has 40,000,000,000 bytes when dense"),
    "rank": (built(lambda net, x: net.Reshape(x, [1] * 33)), "Reshape .* 33 axes"),
    "rank-of-input": (built(lambda net, x: net.Relu(x), (1,), [1] * 100), "'x0' has 100 axes"),
    "long-shape": (built(lambda net, x: net.Reshape(x, net.Range(0, 10**9, 1))), "items"),
    "sequence": (
        built(lambda net, x: net.SplitToSequence(x, np.ones(5000, np.int64)), (5000,)),
        "5,000 items",
    ),
    "cycle": (built(lambda net, x: net.Relu(net.Add(x, "t1_0"))), "depends on itself"),
    "nodes": (too_many_nodes(), "1,000,001 nodes"),
    "recursion": (functions(2, "t = NEXT(x)  y = local.F0(t)"), "calls itself"),
    "doubling-functions": (functions(29, "t = NEXT(x)  y = NEXT(t)"), "805,306,367 nodes"),
    "doubling-arguments": (graphs_as_arguments(9), "nodes, and the limit"),
    "deep-functions": (functions(2000, "y = NEXT(x)"), NESTING),
    "deep-branches": (branches(31), NESTING),
    "deeper-branches": (branches(200), NESTING),
    "growing-loops": (growing_loops(25), "its body has 513 variants"),
    "wide-size": (built(reshaped_by_data), EXPRESSION),
    "tbe-size": (tbe([2**30] * 3), BYTES),
    "tbe-nesting": ('{"op_list": ' + "[" * MILLION, BRACKETS),
    "ge-size": (ge("(" * 20 + "9" + " ** 8)" * 20), BYTES),
    "ge-nesting": ("asc_node {\n" + "a {\n" * 10**4, BRACKETS),
    "ir-size": (ir(MILLION**2), BYTES),
    "ir-nesting": (ir("(" * 10**4 + "1" + ")" * 10**4), BRACKETS),
    "ir-product": (ir(" * ".join(f"(a{n} + 1)" for n in range(60))), EXPRESSION),
    "linalg-size": (linalg(f"tensor<{MILLION}x{MILLION}xf32>"), BYTES),
    "linalg-rank": (linalg(f"tensor<{'1x' * 100}f32>"), "100 axes"),
    "linalg-nesting": (linalg("tensor<1xf32>", "[" * 10**5), BRACKETS),
    "tile-nesting": (tile_ir("tile.phase", "{" * 10**5), BRACKETS),
    "number.schedule": (f"set-schedule{{rows={'9' * 5000}}}", "expected option=value"),
    "nesting.schedule": ("tile" + "{" * MILLION, "is not closed"),
    "factor.schedule": (f"unroll{{loops=i0 factor={MILLION}}}", "from 1 to 64"),
    "loops.jinja": ("{% for n in range(99999) %}" * 3 + "{% endfor %}" * 3, "3,000,001 steps"),
    "output.jinja": ("{% for n in range(99999) %}" + "x" * 10**5 + "{% endfor %}", CHARACTERS),
    "product.jinja": ("{{ 'x' * 10**12 }}", CHARACTERS),
    "power.jinja": ("{{ 9 ** (9 ** 9) }}", CHARACTERS),
    "recursion.jinja": ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "fails: .*recursion"),
    "nesting.jinja": ("{{" + "(" * 10**4, "fails: .*recursion"),
    # Folding stops, and leaves the rest to the run.
    "doubling-constants": (built(doubling_constants), "it compiled"),
    "wide-reduction": (
        built(lambda net, x: net.MatMul(np.ones((64, 2**16), "f"), np.ones((2**16, 64), "f"))),
        "it compiled",
    ),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Each case's message, and its CPU-seconds, which `pytest -s` shows."""
    folder = tmp_path_factory.mktemp("limits")
    for name, (model, _) in CASES.items():
        data = model.encode() if isinstance(model, str) else model.SerializeToString()
        (folder / name).write_bytes(data)
    # Each of the BLAS's threads would reserve address space.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    paths = [folder / name for name in CASES]
    found = json.loads(run(sys.executable, "-c", CHILD, *paths, cwd=ROOT, env=environment))
    print({name: seconds for name, (_, seconds) in found.items()})
    return {name: message for name, (message, _) in found.items()}


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_the_refusal_names_it(outcomes, name):
    assert re.search(CASES[name][1], outcomes[name]), outcomes[name]


@pytest.mark.parametrize(
    ("model", "x", "expected"),
    [
        (branches(30), {"c": np.array(True), "x": np.array([-1, 2], "f")}, [0, 2]),
        (functions(30, "y = NEXT(x)"), {"x": np.array([-1, 2], "f")}, [0, 2]),
        (
            built(lambda net, x: net.ReduceSum(net.Neg(x), keepdims=0), (2, *[1] * 30, 3)),
            {"x0": np.ones((2, *[1] * 30, 3), "f")},
            -6,
        ),
        (ir("(" * 120 + "3" + ")" * 120).encode(), {}, [0, 1, 2]),
    ],
    ids=["branches", "functions", "rank", "brackets"],
)
def test_a_model_at_a_limit_runs_and_is_saved(model, x, expected, tmp_path):
    fusewright.compile(model, backend="interpreter").save(tmp_path / "saved")
    assert only(fusewright.load(tmp_path / "saved").run(x)).tolist() == expected


def test_large_tensors_are_no_error():
    model = built(lambda net, x: net.Relu(net.Expand(x, [2**16, 2**20])))
    assert fusewright.compile(model, backend="interpreter").outputs[0].shape == (2**16, 2**20)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_sizes_that_only_the_run_knows_cannot_wrap(backend):
    """Neither product is ever stored, so no allocation would fail."""
    net = Net()
    ones = net.Add(net.ConstantOfShape(net.input(np.array([2, 3]), name="shape")), 1.0)
    x = net.input(np.ones(2, np.float32), ["n"], name="x")
    power = x
    for rank in range(1, 4):
        power = net.Mul(power, net.Reshape(x, [-1, *[1] * rank]))
    sums = [net.ReduceSum(net.Reshape(tensor, [-1])) for tensor in (ones, power)]
    model = fusewright.compile(net.model(net.Add(*sums)), backend=backend)
    for feeds, node in (
        ({"shape": np.array([2**32, 2**32])}, "ConstantOfShape"),
        ({"shape": np.array([MILLION, MILLION])}, "ConstantOfShape"),
        ({"x": np.ones(2**16, np.float32)}, "Mul"),
    ):
        with pytest.raises(fusewright.Error, match=f"{node} node .* too large"):
            model.run(net.feeds | feeds)
    assert only(model.run(net.feeds)) == 6 + 16


def test_an_empty_input_cannot_have_huge_sizes():
    model = built(lambda net, x: net.Relu(x), (1, 1), ["m", "n"])
    with pytest.raises(fusewright.Error, match="'x0' is too large"):
        fusewright.compile(model, backend="interpreter").run({"x0": np.ones((0, 2**50), "f")})


def test_a_size_that_doubles_in_length_at_each_node_stays_short():
    model = repeated(20, lambda net, x: net.Slice(x, [2], [-1]), (9,), ["n"])
    runs = ({"x0": np.arange(n, dtype=np.float32)} for n in (100, 3))
    onnx_text.check(model, *runs, backends=["interpreter"])


def test_the_docs_give_each_limit():
    page = (ROOT / "docs/using/limits.md").read_text()
    stated = {name: value for name, value in vars(limits).items() if re.match("[A-Z]{2}", name)}
    for name, limit in stated.items():
        assert re.search(rf"`{name}`.*\| {getattr(limit, 'most', limit):,}\b", page), name
