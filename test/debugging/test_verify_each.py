"""`--verify-each` names wrong passes at each level, and lets right ones through."""

import re
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from fusewright.backends.c import printer
from support.graphs import Net

QUICK = ("--verify-each", "--backend", "interpreter")


def layers():
    net = Net()
    x = net.input((3, 16), ("n", 16))
    for name in ("first", "second", "third"):
        x = net.MatMul(x, net.weight(16, 16), name=f"{name}/product")
        x = net.Tanh(net.Add(x, net.random(16), name=f"{name}/bias"), name=f"{name}/tanh")
        x = net.CumSum(x, np.int64(1))  # It keeps the layers' kernels apart.
    return net.model(x)


@pytest.mark.parametrize("anchor", ["simplify", "fuse", "convert-fusion-to-loops", "plan-memory"])
def test_it_names_the_pass_and_the_kernel(tool, anchor):
    wrong = f'{anchor}=add-to-sub{{node="second/bias"}}'
    done = tool("run", layers(), *QUICK, "--insert-after", wrong)
    assert done.status == 1
    assert "error: the pass add-to-sub (number" in done.err
    assert (
        f"It first shows in {'second/bias' if anchor == 'simplify' else 'the kernel of'}"
        in done.err
    )
    assert set(re.findall(r"(\w+)/(?:product|bias|tanh)", done.err)) == {"second"}


def test_it_finds_values_that_are_only_out_of_order(tool):
    net = Net()
    x = net.Transpose(net.Abs(net.input((6, 6))), name="turn")
    model = net.model(net.MatMul(net.Tanh(x), net.weight(6, 6)))
    done = tool("run", model, *QUICK, "--insert-before", "simplify=untranspose")
    assert "the pass untranspose" in done.err
    assert "in turn (Transpose)" in done.err


@pytest.mark.parametrize(
    ("insertion", "cause"),
    [
        ("simplify=scale-weights", "the pass scale-weights (number"),
        ("unroll=shift-stores", "the run now fails: the IR reads or writes outside a"),
        ("simplify=hoist", "before its definition (the IR is not valid after the pass hoist)"),
    ],
)
def test_other_faults(tool, insertion, cause):
    done = tool("run", layers(), *QUICK, "--insert-after", insertion)
    assert done.status == 1
    assert cause in done.err


def test_a_small_error_counts_until_the_ir_itself_is_lossy(tool):
    def run(*words):
        return tool("run", layers(), *QUICK, "--precision", "bf16", *words)

    slightly = "simplify=scale-weights{by=1.002}"
    assert "the pass scale-weights" in run("--insert-after", slightly).err
    assert run("--insert-after", slightly, "--tolerance", "0.04").status == 0
    done = run()
    assert (done.status, "as the precision is bf16" in done.err) == (0, True)


def test_given_inputs_are_the_ones_that_count(tool):
    net = Net()
    model = net.model(net.Add(net.input((4,)), net.input((4,))))
    wrong = (*QUICK, "--insert-after", "simplify=add-to-sub")
    assert tool("run", model, *wrong, "--input", "x1=[0,0,0,0]").status == 0
    assert tool("run", model, *wrong, "--input", "x1=[0,0,0,1]").status == 1


def test_seeded_inputs_go_beyond_a_batch_of_one(tool):
    net = Net()
    x = net.input((2, 4), ("batch", 4))
    rest = net.Sub(x, net.ReduceMean(x, axes=[0]))  # Zero for one item.
    done = tool(
        "run", net.model(net.Add(x, rest)), *QUICK, "--insert-before", "simplify=add-to-sub"
    )
    assert "The inputs were x0 float32[2, 4]" in done.err


def test_nan_must_stay_where_it_is(tool):
    net = Net()
    model = net.model(net.Sqrt(net.Add(net.input((32,)), net.input((32,)))))
    assert tool("run", model, *QUICK).status == 0
    assert "NaN" in tool("run", model, *QUICK, "--insert-after", "fuse=add-to-sub").err
    hopeless = net.model(net.Log(net.Neg(net.Exp("x0"))))
    assert "is all NaN" in tool("run", hopeless, *QUICK).err


CONTROL = """
<ir_version: 8, opset_import: ["" : 17]>
main (float[n, 4] x, bool flag) => (float[?, 4] grown, float[?, 4] rows, int64[2, ?] places) {
    steps = Constant <value = int64 {3}> ()
    axis = Constant <value = int64 {1}> ()
    totals = CumSum (x, axis)
    chosen = If (flag) <
        then_branch = a () => (float[?, 4] twice) { twice = Concat <axis = 0> (totals, x) },
        else_branch = b () => (float[?, 4] once) { once = Abs (totals) }
    >
    grown, rows = Loop (steps, "", chosen) <
        body = step (int64 i, bool go, float[?, 4] old)
                 => (bool on, float[?, 4] new, float[4] row) {
            on = Identity (go)
            [inner] more = Add (x, x)
            new = Concat <axis = 0> (old, more)
            row = ReduceMax <axes = [0], keepdims = 0> (new)
        }
    >
    positive = Relu (x)
    places = NonZero (positive)
}
"""


def test_control_flow_sequential_ops_and_sizes_from_data(tool):
    model = onnx.parser.parse_model(CONTROL)
    done = tool("run", model, *QUICK, "--check")
    assert (done.status, "could not check" in done.err) == (0, False), done.err
    done = tool("run", model, *QUICK, "--insert-after", 'fuse=add-to-sub{node="inner"}')
    assert "the pass add-to-sub" in done.err
    assert "inner (Add)" in done.err


def test_layouts_joins_and_the_c_code(tool, monkeypatch):
    net = Net()
    x = net.input((1, 4, 6, 5))
    parts = [net.Relu(net.Conv(x, net.weight(16, 4, k, k), pads=[k // 2] * 4)) for k in (1, 3)]
    joined = net.Conv(net.Concat(*parts, axis=1), net.weight(8, 32, 1, 1))
    model = net.model(net.Abs(net.Add(joined, net.random(8, 1, 1), name="last")))
    done = tool("run", model, "--verify-each")
    assert (done.status, "passes changed the IR" in done.err) == (0, True)
    done = tool("run", model, *QUICK, "--insert-after", 'plan-memory=add-to-sub{node="last"}')
    assert "last (Add)" in done.err

    def print_wrongly(self, function, add=printer.ModulePrinter.add):
        for op in function.walk():
            if op.name == "math.absf":
                op.results[0].replace_all_uses_with(op.operands[0])
        add(self, function)

    monkeypatch.setattr(printer.ModulePrinter, "add", print_wrongly)
    assert "the C code does not do what the IR" in tool("run", model, "--verify-each").err


def test_the_opt_tool_checks_each_function(tool):
    kind = "!graph.tensor<f32[n]>"
    Path("two.mlir").write_text(
        f"""func.func @right(%x: {kind}) -> {kind} {{
          %y = graph.cast %x to f32 : f32[n]
          func.return %y : {kind}
        }}
        func.func @wrong(%x: {kind}) -> {kind} {{
          %y = graph.add %x, %x : f32[n]
          func.return %y : {kind}
        }}"""
    )
    assert tool("opt", "two.mlir", "--verify-each", "-p", "compile").status == 0
    done = tool("opt", "two.mlir", "--verify-each", "-p", "remove-idle-casts,add-to-sub")
    assert "the pass add-to-sub (number 2) changes the results of @wrong" in done.err
    np.save("zeros.npy", np.zeros(3, np.float32))
    assert tool("opt", "two.mlir", "--verify-each", "--input", "zeros.npy").status == 0
