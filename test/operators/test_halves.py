"""Models that compute in float16 keep f32 between their ops, and round where ONNX Runtime does."""

import numpy as np
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import fusewright
from fusewright.dialects import program
from fusewright.frontends import reading
from support.graphs import assert_agree, run_onnxruntime
from support.onnx_text import floats, parse

DOWN, UP = "Cast<to = 10>", "Cast<to = 1>"
FEEDS = {"x": np.array([[2049, 70000]], np.float32), "z": np.zeros((1, 2), np.float16)}


def run(model, feeds, backend="interpreter"):
    return fusewright.compile(model, backend=backend).run(feeds)


@pytest.mark.parametrize(
    ("body", "rounds"),
    [
        (f"h = {DOWN}(x) y = {UP}(h)", True),
        (f"h = {DOWN}(x) y = {UP}(h) other = Add(h, z)", True),
        (f"h = {DOWN}(x) m = Transpose<perm = [0, 1]>(h) y = {UP}(m)", True),
        ("h = CastLike(x, z) y = CastLike(h, x)", True),
        (f"h = {DOWN}(x) s = Add(h, z) y = {UP}(s)", False),
        (f"h = {DOWN}(x) s = Sum(h, z) y = {UP}(s)", False),
        (f"h = {DOWN}(x) s = Add(h, z) w = {UP}(s) n = {DOWN}(w) t = Add(n, z) y = {UP}(t)", False),
        (f"h = {DOWN}(x) s = Add(h, z) n = {DOWN}(s) t = Add(n, z) y = {UP}(t)", False),
        (f"i = Cast<to = 7>(x) h = {DOWN}(i) s = Add(h, z) y = {UP}(s)", False),
    ],
)
def test_only_a_bare_pair_of_casts_rounds(body, rounds):
    model = parse(f"g (float[1, 2] x, float16[1, 2] z) => (float[1, 2] y) {{ {body} }}")
    expected = [[2048, np.inf]] if rounds else [[2049, 70000]]
    assert run(model, FEEDS)["y"].tolist() == expected
    assert run_onnxruntime(model, FEEDS)["y"].tolist() == expected


@pytest.mark.parametrize("blocked", [["square"], ["square", "mean"], ["square", "mean", "root"]])
def test_nodes_that_a_converter_kept_in_f32_do_not_overflow(blocked):
    model = parse("""g (float[2, 8] x) => (float[2, 8] y) {
        [square] squares = Mul(x, x)
        [mean] means = ReduceMean(squares)
        [root] size = Sqrt(means)
        [divide] y = Div(x, size)
    }""")
    feeds = {"x": floats(2, 8) * 400}
    expected = run_onnxruntime(model, feeds)
    converted = convert_float_to_float16(model, keep_io_types=True, node_block_list=blocked)
    assert_agree(run(converted, feeds), expected, 2e-3)


def test_a_pair_between_ops_rounds_and_overflows_only_in_a_model_of_f32():
    text = f"""g (float[1, 2] x, float16[1, 2] z) => (float[1, 2] y) {{
        a = Abs(x) h = {DOWN}(a) b = {UP}(h) y = Abs(b) other = OTHER(z)
    }}"""
    assert run(parse(text.replace("OTHER", "Identity")), FEEDS)["y"].tolist() == [[2048, np.inf]]
    assert run(parse(text.replace("OTHER", "Exp")), FEEDS)["y"].tolist() == [[2048, 70000]]


def test_a_bound_that_is_left_out_does_not_clip_to_the_range_of_f16():
    model = parse("""g (float16[1] x, float16 low) => (float16[1] y) {
        s = Mul(x, x) c = Clip(s, low) y = Sqrt(c)
    }""")
    assert run(model, {"x": np.float16([400]), "low": np.float16(0)})["y"].tolist() == [400]


def test_is_inf_sees_what_f16_cannot_hold():
    model = parse("g (float16[2] x) => (bool[2] y) { s = Mul(x, x) y = IsInf(s) }", 20)
    assert run(model, {"x": np.array([3, 300], np.float16)})["y"].tolist() == [False, True]


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_squares_products_and_masks_do_not_overflow(backend):
    model = parse("""g (float16[n, 8] x, float16[n] mask) => (float16[] unit, float16[] p) {
        squares = Mul(x, x)
        mean = ReduceMean(squares)
        root = Sqrt(mean)
        unit = Div(x, root)
        columns = Transpose(x)
        scores = MatMul(x, columns)
        scaled = Div(scores, mean)
        once = Add(scaled, mask)
        twice = Add(once, mask)
        p = Softmax(twice)
    }""")
    x, mask = (floats(3, 8) * 400).astype(np.float16), np.full(3, -40000, np.float16)
    found, wide = run(model, {"x": x, "mask": mask}, backend), x.astype(np.float64)
    powers = np.exp(wide @ wide.T / (wide**2).mean())
    expected = {"unit": wide / (wide**2).mean() ** 0.5, "p": powers / powers.sum(1, keepdims=True)}
    assert_agree(found, {name: y.astype(np.float16) for name, y in expected.items()}, 5e-3)


def test_constants_and_branches_do_not_overflow_either():
    model = parse("""g (float16[2] x, bool c) => (float16[2] y) {
        k = Constant<value_float = 300.0>()
        h = Cast<to = 10>(k)
        large = Mul(h, h)
        y = If(c) <
            then_branch = a () => (float16[2] p) { s = Mul(x, x) p = Div(s, large) },
            else_branch = b () => (float16[2] q) { q = Identity(x) }>
    }""")
    assert run(model, {"x": np.array([600, 900], np.float16), "c": True})["y"].tolist() == [4, 9]


def test_a_cache_of_halves_still_grows_in_place():
    model = parse("""g (float16[1, p, 4] past, float16[1, 1, 4] x)
            => (float16[] y, float16[] present) {
        key = Tanh(x)
        present = Concat<axis = 1>(past, key)
        keys = Transpose<perm = [0, 2, 1]>(present)
        y = MatMul(x, keys)
    }""")
    compiled = fusewright.compile(model, backend="interpreter", state="auto")
    assert compiled.report.passes["keep-state-in-place"].applied == 1


def test_a_table_of_halves_is_widened_only_after_the_lookup():
    model = parse("""g (int64[n] ids, float16[50, 4] table) => (float16[] y) {
        rows = Gather(table, ids)
        y = Exp(rows)
    }""")
    assert "f32[50, 4]" not in program.to_text(reading.read(model, {}))
