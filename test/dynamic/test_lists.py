"""Sequences and optionals that only the run knows: in loops, from branches, and at the boundary."""

import numpy as np
import pytest

import fusewright
from support.graphs import INTERPRETED
from support.onnx_text import floats, interpret, parse
from support.values import check

NUMBERS = "<int64 zero = {0}, int64[1] first = {0}, int64[1] one = {1}, float nought = {0}>"


def test_a_slice_of_one_element_is_a_bound():
    model = parse(f"""g (float[2, 4] x, int64[k] ids) => (float[] y, float[] z) {NUMBERS} {{
        count = Size(ids)
        y, z = Loop(count, "") <body = b (int64[1] i, bool c)
            => (bool d, float[] crop, float[] n) {{
            d = Identity(c)  next = Add(i, one)  start = Slice(ids, i, next)
            end = Add(start, one)  crop = Slice(x, start, end)
            shape = Concat<axis = 0>(end, one)  copies = Expand(crop, shape)  n = ReduceSum(copies)
        }}>
    }}""")
    check(model, {"x": floats(2, 4), "ids": np.array([1, 0, 1])}, **INTERPRETED)


@pytest.mark.parametrize("axis", [pytest.param(0, marks=pytest.mark.slow), 1])
def test_a_loop_appends_items_of_unequal_size(axis):
    model = parse(f"""g (float[2, 5, 3] x, int64[n] ends) => (float[] y, seq(float[]) all)
        <int64[1] first = {{0}}, int64[1] axis = {{{axis}}}> {{
        count = Size(ends)  start = SequenceConstruct(x)
        all = Loop(count, "", start) <body = b (int64 i, bool c, seq(float[]) s)
            => (bool d, seq(float[]) r) {{
            d = Identity(c)  at = Unsqueeze(i, first)  end = Gather(ends, at)
            part = Slice(x, first, end, axis)  r = SequenceInsert(s, part)
        }}>
        y = ConcatFromSequence<axis = {axis}>(all)
    }}""")
    runs = ({"x": floats(2, 5, 3), "ends": np.array(e, np.int64)} for e in ([2, 0, 1, 4], []))
    check(model, *runs)


def test_a_loop_appends_under_a_condition():
    model = parse(f"""g (float[n, 3] x) => (seq(float[]) kept, int64 count) {NUMBERS} {{
        rows = SplitToSequence<keepdims = 0>(x)  n = SequenceLength(rows)  none = SequenceEmpty()
        kept = Loop(n, "", none) <body = b (int64 i, bool c, seq(float[]) s)
            => (bool d, seq(float[]) r) {{
            d = Identity(c)  row = SequenceAt(rows, i)  sum = ReduceSum<keepdims = 0>(row)
            wanted = Greater(sum, nought)
            r = If(wanted) <
                then_branch = t () => (seq(float[]) more) {{ more = SequenceInsert(s, row) }},
                else_branch = e () => (seq(float[]) same) {{ same = Identity(s) }}>
        }}>
        count = SequenceLength(kept)
    }}""")
    check(model, {"x": floats(9, 3)}, {"x": -abs(floats(2, 3))})


def test_a_loop_reads_replaces_and_drops_items():
    model = parse(f"""g (seq(float[k]) xs, int64 n) => (seq(float[]) ys) {NUMBERS} {{
        ys = Loop(n, "", xs) <body = b (int64 i, bool c, seq(float[]) s)
            => (bool d, seq(float[]) r) {{
            d = Identity(c)  old = SequenceAt(s, i)  new = Concat<axis = 0>(old, old)
            fewer = SequenceErase(s, i)  r = SequenceInsert(fewer, new, zero)
        }}>
    }}""")
    items = [floats(2), floats(0), floats(3)]
    compiled = check(model, *({"xs": items, "n": np.array(n)} for n in (0, 3)), **INTERPRETED)
    with pytest.raises(fusewright.Error, match=r"SequenceAt.*outside a sequence"):
        compiled.run({"xs": items, "n": 4})
    with pytest.raises(fusewright.Error, match=r"SequenceAt.*expected items of one shape"):
        compiled.run({"xs": [floats(2, 2)], "n": 1})
    with pytest.raises(fusewright.Error, match="'xs' must be a list of arrays, not ndarray"):
        compiled.run({"xs": floats(2), "n": 1})


@pytest.mark.parametrize(("axis", "split"), [(0, "int64 split"), (1, "int64[k] split")])
def test_chunks_of_a_symbolic_length(axis, split):
    model = parse(f"""g (float[n, m] x, {split}) => (float[] tops, seq(float[]) parts) {{
        parts = SplitToSequence<axis = {axis}>(x, split)  count = SequenceLength(parts)
        tops = Loop(count, "") <body = b (int64 i, bool c) => (bool d, float[] top) {{
            d = Identity(c)  part = SequenceAt(parts, i)  top = ReduceMax<keepdims = 0>(part)
        }}>
    }}""")
    check(model, {"x": floats(10, 6), "split": np.array([1, 3, 2] if axis else 4)}, **INTERPRETED)


def test_a_map_over_an_input_sequence():
    model = parse("""g (seq(float[k, 2]) xs, float[2] w) => (seq(float[]) ys, float[] sums) {
        ys, each = SequenceMap(xs, w) <body = b (float[k, 2] x, float[2] v)
            => (float[] y, float[] s) { y = MatMul(x, v)  s = ReduceSum(y) }>
        sums = ConcatFromSequence<axis = 0, new_axis = 1>(each)
    }""")
    check(model, {"xs": [floats(3, 2), floats(1, 2)], "w": floats(2)}, **INTERPRETED)


def test_shapes_gives_the_items_of_a_sequence_their_rank():
    model = parse("g (seq(float[]) xs, int64 i) => (float[] y) { y = SequenceAt(xs, i) }")
    feeds = {"xs": [floats(3, 2), floats(1, 2)], "i": np.array(-1)}
    check(model, feeds, shapes={"xs": (None, 2)}, **INTERPRETED)


def test_optionals_come_from_inputs_and_branches():
    model = parse("""g (optional(float[n]) x, float[n] y, bool c)
        => (optional(float[]) z, float[] w) {
        z = If(c) <then_branch = t () => (optional(float[]) a) { a = Optional(y) },
                   else_branch = e () => (optional(float[]) b) { b = Optional<type = float[]>() }>
        has = OptionalHasElement(x)
        w = If(has) <
            then_branch = t () => (float[] s) { v = OptionalGetElement(x)  s = Add(v, y) },
            else_branch = e () => (float[] u) { u = Neg(y) }>
    }""")
    y, yes, no = floats(3), np.array(True), np.array(False)
    check(model, {"x": y, "y": y, "c": no}, {"x": None, "y": y, "c": yes}, {"y": y, "c": no})


def test_a_loop_that_never_runs_leaves_its_optional_empty():
    model = parse("""g (float[2] x, int64 n) => (bool y) {
        none = Optional<type = float[2]>()
        last = Loop(n, "", none) <body = b (int64 i, bool c, optional(float[2]) s)
            => (bool d, optional(float[2]) r) { d = Identity(c)  r = Optional(x) }>
        y = OptionalHasElement(last)
    }""")
    check(model, *({"x": floats(2), "n": np.array(n)} for n in (0, 2)), **INTERPRETED)


def test_taking_the_value_of_an_empty_optional_is_an_error():
    model = interpret("g (optional(float[2]) x) => (float[2] y) { y = OptionalGetElement(x) }")
    with pytest.raises(fusewright.Error, match=r"OptionalGetElement.*has no value"):
        model.run({})


def test_forms_last_through_saved_models_and_ir_text(tmp_path):
    model = parse("""g (optional(seq(string[k, 2])) x) => (optional(seq(string[])) y) {
        y = Identity(x) }""")
    fusewright.compile(model, backend="interpreter").save(tmp_path / "saved.fwm")
    words = np.array([["a", "ü"]], object)
    for source in (model, tmp_path / "saved.fwm"):
        compiled = fusewright.compile(source)
        assert [tuple(x) for x in compiled.inputs] == [("x", object, (None, 2))]
        assert [x.tolist() for x in compiled.run({"x": [words]})["y"]] == [words.tolist()]
        assert compiled.run({"x": None}) == {"y": None}
