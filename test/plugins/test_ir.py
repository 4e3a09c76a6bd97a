"""The IR from Python."""

import numpy as np
import pytest

import fusewright
from fusewright import ir
from fusewright import plugin as fw
from support.graphs import Net, assert_agree, run_onnxruntime
from support.shipping import only

X = np.random.default_rng(0).standard_normal((6, 16), np.float32)


def test_compiling_leaves_a_module_of_any_level_as_it_is(tmp_path):
    net = Net()
    source = net.model(net.Relu(net.MatMul(net.input((6, 40)), (40, 30))))
    module, expected = ir.read(source), run_onnxruntime(source, net.feeds)
    for level in ("graph", "fusion", "tile", "loop"):
        ir.apply(module, f"{level}-pipeline")
        before = ir.text(module)
        assert level == "graph" or f"{level}.kernel" in before
        ir.save(module, path := tmp_path / "model.mlir")
        for given in (module, module, ir.parse(before, weights=module), ir.read(path)):
            assert_agree(fusewright.compile(given, backend="interpreter").run(net.feeds), expected)
        assert ir.text(module) == before
    for _ in range(2):
        assert_agree(fusewright.compile(module).run(net.feeds), expected)


def result_of(op, x):
    return x.builder.tensor(x.builder.insert(op).results[0])


def by_graph(x):
    return x @ x.transpose([1, 0])


def by_fusion(x):
    def element(i, j):
        return fw.reduce("add", 16, lambda k: fw.element_of(x, (i, k)) * fw.element_of(x, (j, k)))

    return result_of(ir.fusion.kernel((6, 6), element), x)


def by_tiles(x):
    out = ir.tile.TensorOp.of(x.dtype, (6, 6), "out")
    i, j = ir.tile.Axis("i0", 6), ir.tile.Axis("i1", 6)
    total = fw.reduce(
        "add", 16, lambda k: fw.element_of(x, (i.at, k)) * fw.element_of(x, (j.at, k))
    )
    stage = ir.tile.StageOp.of([j], [ir.tile.Write(fw.element_of(out.result, (i.at, j.at)), total)])
    return result_of(ir.tile.kernel([out, ir.tile.PhaseOp.of([i], [stage], sizes=[4])], [out]), x)


@pytest.mark.parametrize("function", [by_graph, by_fusion, by_tiles])
def test_building_at_each_level(function):
    module = ir.build(function, x=("float32", [6, 16]))
    np.testing.assert_allclose(only(fusewright.compile(module).run({"x": X})), X @ X.T, atol=1e-5)


@pytest.mark.parametrize("name", ["d0", "k0", "lane", "batch size"])
def test_a_size_may_have_any_name(name):
    module = ir.parse(ir.text(ir.build(by_graph, x=("float32", [name, 16]))))
    model = fusewright.compile(module, backend="interpreter")
    assert model.inputs[0].shape == (name, 16)
    np.testing.assert_allclose(only(model.run({"x": X})), X @ X.T, atol=1e-5)


def test_one_pass_to_disable_needs_no_list():
    for disable, kernels in (([], 1), ("fuse", 2)):
        module = ir.build(lambda x: x.apply("exp").apply("sin"), x=("float32", [6, 16]))
        ir.apply(module, "graph-pipeline,fusion-pipeline", disable=disable)
        assert ir.text(module).count("fusion.kernel") == kernels


def test_writing_loops_into_a_lowered_module():
    module = ir.build(lambda x: x * 2, x=("float32", [6, 16]))
    ir.apply(module, "compile")
    end = next(op for op in module.walk() if op.name == "func.return")
    with ir.loop.before(end) as loops, loops.parallel(16) as i:
        loops.store(fw.element_of(end.parent.args[1], [i]), 7)
    found = only(fusewright.compile(module).run({"x": X}))
    np.testing.assert_array_equal(found, np.vstack([np.full(16, 7), 2 * X[1:]]))


def test_a_notebook_shows_highlighted_text_in_which_names_stay_text():
    net = Net()
    module = ir.read(net.model(net.Relu(net.input((2,)), name="<script>")))
    page = module._repr_html_()
    assert ">graph.relu</span>" in page and "&lt;script&gt;" in page and "<script>" not in page
    assert repr(module) == ir.text(module)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda module: ir.apply(module, "fuze"), "there is no pass 'fuze'"),
        (lambda module: ir.apply(module, "fuse", threads=2), "there is no option 'threads'"),
        (lambda module: ir.parse("func.func @main("), "not valid IR"),
        (lambda module: ir.build(lambda x: 3, x=("float32", [1])), "must give tensors"),
        (lambda module: fusewright.compile(module, shapes={"x": (6, 16)}), "shapes are set"),
        (lambda module: ir.apply("model.onnx", "fuse"), "module must be a module .* not str"),
        (lambda module: ir.apply(module, ["fuse"]), "passes must be text.* not list"),
        (lambda module: ir.build(by_graph, x=X), "the input 'x' must be like"),
        (lambda module: ir.build(by_graph, x=("floaty", [1])), "the input 'x' must be like"),
        (lambda module: ir.build(by_graph, x=("float32", 3)), "the input 'x' must be like"),
        (lambda module: ir.build(by_graph, x=("float32", [-1, 2.5])), "a list of sizes"),
        (lambda module: ir.build(by_graph, x=("float32", "nm")), "a list of sizes"),
        (lambda module: ir.build(by_graph, x=("complex64", [1])), "no tensor can have"),
        (lambda module: ir.build(by_graph, y=("float32", [1])), "a function of the inputs"),
        (lambda module: ir.build(module, x=("float32", [1])), "not a callable"),
        (lambda module: ir.read("model.onnx", shapes=[1, 2]), "shapes must map"),
        (lambda module: ir.parse(module), "text must be a string"),
        (lambda module: ir.parse(ir.text(module), weights="a.weights"), "weights must be a module"),
        (lambda module: ir.text("model.onnx"), "op must be a module or an op"),
        (lambda module: ir.save(module, None), "path must be a path"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(fusewright.Error, match=message):
        call(ir.build(by_graph, x=("float32", ["n", 16])))
