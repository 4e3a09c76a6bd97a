"""Ranks that sizes or data decide, and declarations that say too little or too much."""

import json
import pickle

import numpy as np
import onnx
import pytest

import fusewright
from fusewright import compiler
from fusewright.cli.main import main
from support.graphs import INTERPRETED, assert_agree, run_onnxruntime
from support.onnx_text import check, floats, interpret, parse

SQUEEZE = "g (float[n, 4, m] x) => (float[] y) { s = Squeeze(x) y = Tanh(s) }"
ON_DATA = """g (float[2, 3] x, bool c) => (float[] y, int64[] shape) {
    r = If(c) <
        then_branch = a () => (float[] p) { p = ReduceSum<keepdims = 0>(x) },
        else_branch = b () => (float[] q) { q = Neg(x) }>
    y = Exp(r)
    shape = Shape(r)
}"""
GROWING_SUM = """g (float[4, 3] x, int64 n) => (float[] y, float[] rows) <float zero = {0}> {
    y, rows = Loop(n, "", zero) <body = step (int64 i, bool on, float[] total)
            => (bool more, float[] larger, float[] row) {
        row = Gather(x, i)
        larger = Add(total, row)
        top = ReduceMax<keepdims = 0>(row)
        limit = Constant<value_float = 50.0>()
        more = Less(top, limit)
    }>
}"""


@pytest.fixture
def cases(monkeypatch):
    """The cases that have been compiled for the interpreter."""
    seen, build = [], compiler._interpreted

    def counted(source, options, case):
        seen.append(case)
        return build(source, options, case)

    monkeypatch.setattr(compiler, "_interpreted", counted)
    return seen


def shaped(*shapes):
    return [{"x": floats(*shape)} for shape in shapes]


def test_squeeze_without_axes_drops_whichever_sizes_are_one():
    check(SQUEEZE, *shaped((1, 4, 2), (3, 4, 2)), backends=["c"])
    check(SQUEEZE, *shaped((1, 4, 1), (2, 4, 1), (0, 4, 3), (1, 4, 5)), **INTERPRETED)


def test_a_variant_is_compiled_once_and_serves_every_size_of_its_case(cases):
    check(SQUEEZE, *shaped((3, 4, 2), (1, 4, 2), (5, 4, 5), (1, 4, 7), (1, 4, 2)), **INTERPRETED)
    assert [case.facts for case in cases] == [(), (("n == 1", True),)]


def test_data_may_decide_what_squeeze_drops():
    text = """g (bool[4] x, float[4] v) => (float[] y) {
        found = NonZero(x) places = Squeeze(found) y = Gather(v, places)
    }"""
    masks = [[0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    check(text, *({"x": np.array(mask, bool), "v": floats(4)} for mask in masks))


def test_a_guess_that_a_later_node_cannot_take_is_changed():
    text = """g (float[n, 2, 3] x) => (float[] y) {
        s = Squeeze(x) y = Transpose<perm = [1, 0]>(s)
    }"""
    model = check(text, *shaped((1, 2, 3)), **INTERPRETED)
    with pytest.raises(fusewright.Error, match=r"n == 1.*no variant compiles.*Transpose"):
        model.run({"x": floats(2, 2, 3)})


def test_guarded_squeezes_of_one_size_share_a_variant(cases):
    guarded = """If(is_one) <
        then_branch = drop () => (float[] {0}1) {{ {0}1 = Squeeze(x, one) }},
        else_branch = keep () => (float[] {0}2) {{ {0}2 = Identity(x) }}>"""
    text = f"""g (float[b, t] x) => (float[] y) <int64[1] one = {{1}}> {{
        size = Shape<start = 1>(x)
        is_one = Equal(size, one)
        p = {guarded.format("p")}
        q = {guarded.format("q")}
        y = Mul(p, q)
    }}"""
    check(text, *shaped((2, 5), (2, 1), (3, 3), (4, 1)), **INTERPRETED)
    assert len(cases) == 2


def test_data_may_choose_between_branches_of_different_rank():
    check(ON_DATA, *({"x": floats(2, 3), "c": np.array(c)} for c in (False, True, True, False)))


def test_a_later_check_on_sizes_holds_only_in_its_own_case():
    text = """g (float[n] x, float[2, 3] w, bool c) => (float[] y) {
        r = If(c) <
            then_branch = a () => (float[] p) { p = Identity(w) },
            else_branch = b () => (float[] q) { q = ReduceSum<keepdims = 0>(w) }>
        y = Add(r, x)
    }"""
    runs = ((5, False), (3, True))
    check(
        text,
        *({"x": floats(n), "w": floats(2, 3), "c": np.array(c)} for n, c in runs),
        **INTERPRETED,
    )


def test_a_branch_may_fit_only_in_another_case():
    text = """g (float[n, 2, 3] x, float[3, 2] w, bool c) => (float[] y) {
        y = If(c) <
            then_branch = a () => (float[] p) { s = Squeeze(x) p = Transpose<perm = [1, 0]>(s) },
            else_branch = b () => (float[] q) { q = Neg(w) }>
    }"""
    runs = ((4, False), (1, True), (1, False))
    feeds = ({"x": floats(n, 2, 3), "w": floats(3, 2), "c": np.array(c)} for n, c in runs)
    check(text, *feeds, **INTERPRETED)


def test_a_loops_state_may_start_at_a_lower_rank():
    stops = floats(4, 3)
    stops[0] = 99
    runs = [(floats(4, 3), 4), (floats(4, 3), 1), (stops, 4)]
    model = check(GROWING_SUM, *({"x": x, "n": np.array(n)} for x, n in runs))
    assert [y.shape for y in model.run({"x": stops, "n": 0}).values()] == [(), (0, 3)]


def test_a_loops_state_may_gain_an_axis_in_each_iteration():
    text = """g (float[2] x, int64 n) => (float[] y) <int64[1] first = {0}> {
        y = Loop(n, "", x) <body = step (int64 i, bool on, float[] old) => (bool on, float[] new) {
            new = Unsqueeze(old, first)
        }>
    }"""
    model = interpret(text)
    for count in (3, 0, 1):
        assert model.run({"x": floats(2), "n": count})["y"].shape == (*[1] * count, 2)


def test_a_rank_that_changes_between_iterations_is_an_error():
    model = interpret("""g (float[3] x) => (float[] y) <int64 n = {3}, int64[1] zero = {0}> {
        y = Loop(n, "") <body = step (int64[1] i, bool on) => (bool on, float[] total) {
            part = Slice(x, zero, i) s = Squeeze(part) total = ReduceSum<keepdims = 0>(s)
        }>
    }""")
    with pytest.raises(fusewright.Error, match=r"Squeeze.*changes from one iteration"):
        model.run({"x": floats(3)})


@pytest.mark.parametrize(
    ("node", "lists"),
    [
        ("Reshape(x, l)", [[6], [3, 1, 2]]),
        ("Expand(x, l)", [[2, 1, 1, 1], [3]]),
        ("ReduceSum<keepdims = 0>(x, l)", [[0, 2], [], [1]]),
        ("Unsqueeze(x, l)", [[0], [1, 4]]),
    ],
)
def test_the_length_of_a_list_may_decide_a_rank(node, lists):
    text = f"g (float[1, 2, 3] x, int64[k] l) => (float[] y) {{ y = {node} }}"
    check(text, *({"x": floats(1, 2, 3), "l": np.array(x, np.int64)} for x in lists), **INTERPRETED)


def test_an_input_without_a_shape_takes_any(cases):
    text = "g (float[] x, float[3, 2] w) => (float[] y) { y = MatMul(x, w) }"
    runs = [{"x": floats(*shape), "w": floats(3, 2)} for shape in ((4, 3), (3,), (6, 3))]
    model = check(text, *runs, **INTERPRETED)
    assert len(cases) == 3 and model.report.kernel_count == 1
    assert [(x.name, x.shape) for x in model.inputs] == [("x", ()), ("w", (3, 2))]
    with pytest.raises(fusewright.Error, match="MatMul"):
        model.run({"x": floats(2, 5), "w": floats(3, 2)})
    check(text, runs[0], backends=["c"])


def test_an_unknown_rank_may_be_written_as_a_scalars():
    check("g (float x) => (float[] y) { y = Relu(x) }", *shaped((), (1,), (2, 3)), **INTERPRETED)
    model = interpret("g (float x) => (float[] y) { y = Transpose<perm = [1, 0]>(x) }")
    assert model.run({"x": [[1, 2]]})["y"].tolist() == [[1], [2]]


def test_a_scalar_may_be_fed_as_a_list_of_one():
    text = """g (int64 n, float[3] x) => (int64[] y, int64[] z) <int64 one = {1}> {
        y = Range(one, n, one) z = Neg(n)
    }"""
    check(
        text,
        {"n": np.array([4]), "x": floats(3)},
        {"n": np.array(3), "x": floats(3)},
        **INTERPRETED,
    )


def test_sizes_of_one_name_may_differ():
    text = """g (float[b, t] x, float[b, t] past) => (float[] y) {
        y = Concat<axis = 1>(past, x)
    }"""
    runs = [{"x": floats(2, new), "past": floats(2, old)} for new, old in ((1, 5), (3, 3), (2, 0))]
    model = check(text, *runs)
    with pytest.raises(fusewright.Error, match=r"'b' is 2 in .*'x' and 3 in 'past'.*Concat"):
        model.run({"x": floats(2, 1), "past": floats(3, 1)})


def test_sizes_of_one_name_may_have_to_differ():
    text = """g (float[t] x, float[t] longer) => (float[] y) <float[1] start = {7}> {
        joined = Concat<axis = 0>(start, x) y = MatMul(joined, longer)
    }"""
    check(text, {"x": floats(3), "longer": floats(4)}, **INTERPRETED)


def test_out_serves_a_variant():
    model, out = interpret(SQUEEZE), np.zeros((4, 2), np.float32)
    assert model.run({"x": floats(1, 4, 2)}, out={"y": out})["y"] is out
    np.testing.assert_allclose(out, np.tanh(floats(1, 4, 2)[0]), atol=1e-6)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_a_saved_model_has_the_variants_that_were_needed_and_names_others(tmp_path, backend):
    source = parse("g (float[] x) => (float[] y) { y = Relu(x) }")
    model = fusewright.compile(source, backend=backend)
    model.run(feeds := {"x": floats(2, 3)})
    model.save(path := tmp_path / "m.fwm")
    fusewright.load(path, verify=True).save(path)
    for loaded in (fusewright.load(path), fusewright.compile(path, backend="interpreter")):
        assert_agree(loaded.run(feeds), run_onnxruntime(source, feeds))
        with pytest.raises(fusewright.Error, match=r"'x' has the shape \[5\].* has no variant"):
            loaded.run({"x": floats(5)})
    assert pickle.loads(pickle.dumps(model)).run({"x": [-1, 2]})["y"].tolist() == [0, 2]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(fusewright.Error, match="truncated"):
        fusewright.load(path)


def test_a_variant_is_never_compiled_from_another_file(tmp_path):
    onnx.save(parse(SQUEEZE), path := tmp_path / "m.onnx")
    model = fusewright.compile(path, backend="interpreter")
    onnx.save(parse(SQUEEZE.replace("Tanh", "Sigmoid")), path)
    with pytest.raises(fusewright.Error, match=r"m\.onnx has changed"):
        model.run({"x": floats(1, 4, 2)})


def test_the_commands_run_variants_and_ask_for_a_shape_where_they_need_one(tmp_path, capsys):
    onnx.save(parse(SQUEEZE), squeeze := tmp_path / "squeeze.onnx")
    onnx.save(parse("g (float[] x) => (float[] y) { y = Relu(x) }"), path := tmp_path / "m.onnx")
    flags = ["--backend", "interpreter"]
    assert main(["run", str(squeeze), "--check", "--verify-each", *flags]) == 0
    assert main(["run", str(path), "--input", "x=[[1,2]]", "--check", *flags]) == 0
    emit = ["compile", str(path), "--emit", "graph", "-o", str(tmp_path / "m.mlir")]
    assert main(emit) == 1
    assert "'x' has no shape" in capsys.readouterr().err
    assert main([*emit, "--shape", "x=2x3"]) == 0


def test_explain_profiles_the_variant_that_the_seeded_inputs_run_in(tmp_path, capsys):
    onnx.save(parse(SQUEEZE), squeeze := tmp_path / "squeeze.onnx")
    assert main(["explain", str(squeeze), "--profile", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["profile"]["inputs"] == ["x float32[1, 4, 128]"]
    assert all(kernel["seconds"] > 0 for kernel in found["kernels"])
    onnx.save(parse("g (float[] x) => (float[] y) { y = Relu(x) }"), path := tmp_path / "m.onnx")
    assert main(["explain", str(path), "--profile"]) == 1
    assert "needs the shape of 'x'" in capsys.readouterr().err


def test_tuning_asks_for_sizes_if_the_seeded_inputs_need_another_variant():
    with pytest.raises(fusewright.Error, match=r"cannot tune.*Fix the sizes with `shapes`"):
        fusewright.compile(parse(SQUEEZE), tune=0.1)


def test_a_tuned_model_runs_in_a_variant_that_the_seeded_inputs_miss():
    model = fusewright.compile(parse(SQUEEZE), shapes={"x": (2, 4, "m")}, tune=0.1)
    x = floats(2, 4, 1)
    assert_agree(model.run({"x": x}), {"y": np.tanh(x[..., 0])})
