"""If, Loop and Scan, against ONNX Runtime."""

import numpy as np
import pytest

import fusewright
from support.onnx_text import check, floats, interpret, parse

YES, NO = np.array(True), np.array(False)


def test_branches_with_captured_values_and_shapes_of_their_own():
    model = """g (bool c, float[n, 4] x, float[m, 4] y) => (float[] same, float[] z, float[] w) {
        t = Tanh(x)
        same, r, w = If(c) <
            then_branch = a () => (float[] p, float[] q, float[] k) {
                p = Relu(t)  q = Concat<axis = 0>(x, y)  k = Identity(x)
            },
            else_branch = b () => (float[] p, float[] q, float[] k) {
                p = Identity(t)  q = Transpose(y)  k = Constant<value = float[1, 2] {1, 2}>()
            }>
        z = Add(r, r)
    }"""
    sizes = [(3, 5), (70, 1), (0, 0)]
    check(
        model,
        *({"c": c, "x": floats(n, 4), "y": floats(m, 4)} for c in (YES, NO) for n, m in sizes),
    )


SQUEEZE = """g (float[n, m] x) => (float[] y) <int64[1] one = {1}> {
    m = Shape<start = 1>(x)
    c = Equal(m, one)
    y = If(c) <
        then_branch = a () => (float[] p) { p = Squeeze(x, one) },
        else_branch = b () => (float[] p) { p = Identity(x) }>
}"""


@pytest.mark.parametrize("width", [1, 3])
def test_a_known_condition_is_inlined_even_if_the_ranks_differ(width):
    check(SQUEEZE, {"x": floats(2, width)}, backends=["interpreter"], shapes={"x": ("n", width)})


def test_a_branch_that_does_not_fit_fails_only_when_taken():
    model = interpret("""g (bool c, float[6] x) => (float[] y) <int64[1] five = {5}> {
        y = If(c) <
            then_branch = a () => (float[] p) { p = Reshape(x, five) },
            else_branch = b () => (float[] p) { p = Neg(x) }>
    }""")
    with pytest.raises(fusewright.Error, match=r"If node .*Reshape node .*cannot reshape"):
        model.run({"c": YES, "x": floats(6)})
    np.testing.assert_array_equal(model.run({"c": NO, "x": floats(6)})["y"], -floats(6))


def test_counted_loop_swaps_its_state_and_fuses_its_body():
    model = """g (int64 trips, float[n] x, float[n] y) => (float[] a, float[] b, float[] rows) {
        a, b, rows = Loop(trips, "", x, y) <body = body
            (int64 i, bool c, float[n] p, float[n] q) => (bool d, float[] r, float[] s, float[] t) {
                d = Identity(c)  f = Cast<to = 1>(i)
                r = Identity(q)  u = Mul(p, x)  v = Tanh(u)  s = Add(v, f)  t = Identity(s)
            }>
    }"""
    runs = [(1, 3), (2, 50), (5, 20000), (4, 0)]
    feeds = [{"trips": np.array(t), "x": floats(n), "y": floats(n) + 1} for t, n in runs]
    compiled = check(model, *feeds, threads=2)
    fused = [{node.op_type for node in group.nodes} for group in compiled.report.groups]
    assert sum("Tanh" in kinds for kinds in fused) == 1
    assert any({"Mul", "Tanh", "Add"} <= kinds for kinds in fused)
    for trips in (0, -3):
        a, b, rows = compiled.run(feeds[0] | {"trips": np.array(trips)}).values()
        assert (a.tolist(), b.tolist()) == (floats(3).tolist(), (floats(3) + 1).tolist())
        assert rows.shape == (0, 3)


def test_condition_from_data_with_a_state_that_grows_and_rows_of_unknown_number():
    model = """g (bool go, float bound, float[n] x) => (float[] all, float[] sums, float[] twice) {
        all, sums = Loop("", go, x) <body = body
            (int64 i, bool c, float[?] p) => (bool d, float[?] q, float s) {
                a = Abs(p)  s = ReduceSum<keepdims = 0>(a)  d = Less(s, bound)
                q = Concat<axis = 0>(a, x)
            }>
        twice = Add(sums, sums)
    }"""
    runs = [(YES, 0, 2), (YES, 300, 3), (NO, 9, 3), (YES, 5000, 700), (YES, 9, 1)]
    check(model, *({"go": go, "bound": np.array(b, "f"), "x": floats(n)} for go, b, n in runs))


def test_products_that_write_into_a_concatenation_that_is_the_state():
    model = """g (int64 n, float[5, 32] x, float[32, 16] u, float[32, 16] w) => (float[] y) {
        y = Loop(n, "", x) <body = body (int64 i, bool c, float[5, 32] p) => (bool d, float[] q) {
            d = Identity(c)  a = MatMul(p, u)  b = MatMul(p, w)  q = Concat<axis = 1>(a, b)
        }>
    }"""
    feeds = {"n": np.array(3), "x": floats(5, 32), "u": floats(32, 16), "w": floats(16, 32).T}
    assert check(model, feeds).report.passes["ConvConcatFusionPass"].applied == 1


def test_state_that_never_changes_stays_a_constant_and_a_false_condition_ends_the_loop():
    model = """g (int64 n, float[2, 3] x) => (float[] y, int64[] kept, float[] rows)
        <int64[1] axes = {1}> {
        y, kept, rows = Loop(n, "", x, axes) <body = body
            (int64 i, bool c, float[2, 3] p, int64[1] a)
            => (bool d, float[] q, int64[] b, float[] r) {
                d = Not(c)  b = Identity(a)  r = ReduceSum<keepdims = 0>(p, a)  q = Neg(p)
            }>
    }"""
    assert check(model, {"n": np.array(5), "x": floats(2, 3)}).outputs[2].shape == (None, 2)


def test_nested_regions():
    model = """g (int64 n, float[2, 3] x, float[3, 3] w) => (float[] y, float[] rows)
        <int64 two = {2}, int64 zero = {0}> {
        y, rows = Loop(n, "", x) <body = outer
            (int64 i, bool c, float[2, 3] p) => (bool d, float[2, 3] q, float[2, 2, 3] inner) {
                d = Identity(c)  rest = Mod(i, two)  even = Equal(rest, zero)
                mixed = If(even) <
                    then_branch = a () => (float[] r) {
                        r = Loop(i, "", p) <body = count
                            (int64 j, bool e, float[2, 3] s) => (bool f, float[2, 3] t) {
                                f = Less(j, two)  u = MatMul(s, w)  t = Tanh(u)
                            }>
                    },
                    else_branch = b () => (float[] r) { r = Sub(x, p) }>
                q, inner = Loop(two, "", mixed) <body = twice
                    (int64 j, bool e, float[2, 3] s) => (bool f, float[2, 3] t, float[2, 3] v) {
                        f = Identity(e)  t = Softmax(s)  v = Identity(t)
                    }>
            }>
    }"""
    check(model, *({"n": np.array(n), "x": floats(2, 3), "w": floats(3, 3)} for n in (1, 2, 7)))


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_rows_that_data_sizes_must_agree(backend):
    model = parse("""g (int64 n, float[t, 3] x) => (int64[] rows) {
        rows = Loop(n, "") <body = body (int64 i, bool c) => (bool d, int64[1, ?] found) {
            d = Identity(c)  row = Gather(x, i)  found = NonZero(row)
        }>
    }""")
    x = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1]], "f")
    compiled = fusewright.compile(model, backend=backend)
    with pytest.raises(fusewright.Error, match=r"Loop node .* one shape in every iteration"):
        compiled.run({"n": 3, "x": x})
    with pytest.raises(fusewright.Error, match="Gather node"):
        compiled.run({"n": 1 << 30, "x": x[:2]})
    assert compiled.run({"n": 2, "x": x})["rows"].tolist() == [[[0, 2]], [[1, 2]]]
    assert compiled.run({"n": 0, "x": x})["rows"].shape == (0, 1, 0)


def test_scan_with_axes_and_directions():
    model = """g (float[b] s, float[b, t] x, float[t, b] y) => (float[] z, float[] u, float[] v) {
        z, u, v = Scan(s, x, y) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1, 0],
            scan_output_directions = [1, 0],
            body = body (float[b] p, float[b] q, float[b] r) => (float[] n, float[] e, float[] f) {
                m = Mul(p, q)  n = Add(m, r)  e = Identity(n)  f = Max(p, r)
            }>
    }"""
    sizes = [(3, 4), (33, 1), (1, 9)]
    runs = [{"s": floats(b), "x": floats(b, t), "y": floats(t, b)} for b, t in sizes]
    empty = {"s": floats(2), "x": floats(2, 0), "y": floats(0, 2)}
    last, u, v = check(model, *runs).run(empty).values()
    assert (last.tolist(), u.shape, v.shape) == (floats(2).tolist(), (2, 0), (0, 2))


def test_sequences_inside_a_model():
    model = """g (float[t, 4] x, int64 at) => (float[] all, float[] joined, float[] one, int64 n)
        <int64[2] sizes = {1, 3}, int64 zero = {0}, int64 unit = {1}> {
        rows = SplitToSequence<keepdims = 0>(x, unit)
        n = SequenceLength(rows)
        first = SequenceAt(rows, at)
        start = SequenceConstruct(first)
        log, h = Loop(n, "", start, first) <body = body
            (int64 i, bool c, seq(float[4]) s, float[4] p)
            => (bool d, seq(float[4]) r, float[4] q) {
                d = Identity(c)  row = SequenceAt(rows, i)  q = Add(p, row)
                more = SequenceInsert(s, q)  r = SequenceInsert(more, row)
            }>
        all = ConcatFromSequence<axis = 1, new_axis = 1>(log)
        parts = SplitToSequence<axis = 1>(x, sizes)
        front = SequenceInsert(parts, x, zero)
        fewer = SequenceErase(front)
        joined = ConcatFromSequence<axis = -1>(fewer)
        one = ConcatFromSequence<axis = 0>(log)
    }"""
    check(model, *({"x": floats(t, 4), "at": np.array(at)} for t, at in [(1, 0), (5, -2)]))


def test_a_sequence_whose_length_only_the_run_knows():
    model = """g (int64 n, float[2] x) => (float[] y) <int64 zero = {0}> {
        start = SequenceConstruct(x)
        all = Loop(n, "", start) <body = body
            (int64 i, bool c, seq(float[2]) s) => (bool d, seq(float[2]) r) {
                d = Identity(c)  first = SequenceAt(s, zero)  more = Add(first, x)
                r = SequenceInsert(s, more, zero)
            }>
        y = ConcatFromSequence<axis = 0>(all)
    }"""
    check(model, *({"n": np.array(n), "x": floats(2)} for n in (0, 1, 4)))


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_each_parallel_iteration_leaves_its_serial_loop_by_itself(backend, tmp_path):
    (path := tmp_path / "count.mlir").write_text("""
    func.func @main(%x: memref<?xi64>, %y: memref<?xi64>) attributes
        {inputs = #graph.ports<["x" i64[n]]>, outputs = #graph.ports<["y" i64[n]]>} {
      loop.for parallel [i < n] {
        %limit = loop.load %x[i] : i64
        loop.let [%limit] be limit
        loop.for serial [j < 9] {
          loop.if [1 <= j] { loop.break [limit <= j] }
          %j = scalar.position [j] : i64
          loop.store %j, %y[i]
        }
      }
      func.return
    }""")
    found = fusewright.compile(path, backend=backend).run({"x": [3, 0, 20, 5]})
    assert found["y"].tolist() == [2, 0, 8, 4]
