"""Each scalar op against MLIR's lowering, and each named op against MLIR's own definition."""

import subprocess

import numpy as np
import pytest

from fusewright.frontends.linalg import named, scalars
from support import linalg, upstream

FLOATS = np.array([0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.3, -7, 1, np.inf, -np.inf, np.nan], "f")
INTEGERS = np.array([1, -1, 2, 7, -7, 31, 12, -12, 2**31 - 9, 5 - 2**31], "i")
_BINARY = "addf subf mulf divf remf maximumf minimumf maxnumf minnumf atan2 copysign powf"
# MLIR 19 lacks these, or a lowering for them.
_LATER = ("math.clampf", "math.erfc", "math.isnan", "math.isinf", "math.isfinite", "math.fpowi")


def function(lines, *arrays):
    """Each line is an op on the tensors %a and %b, and the element type of its result."""
    kind = linalg.type_of(arrays[0])
    types = [f"{kind.rpartition('x')[0]}x{element}>" for _, element in lines]
    body = "".join(
        f"%{n} = {text} : {kind}{f' to {types[n]}' * (text.split()[0] in scalars.CASTS)}\n"
        for n, (text, _) in enumerate(lines)
    )
    names, results = ", ".join(f"%{n}" for n in range(len(lines))), ", ".join(types)
    header = f"func.func @main(%a: {kind}, %b: {kind}) -> ({results})"
    return f"{header} {{\n{body}return {names} : {results}\n}}"


def pairs(values):
    return [x.ravel().copy() for x in np.meshgrid(values, values)]


def test_the_ops_that_the_graph_lacks_agree_with_numpy():
    a, b = pairs(FLOATS)
    with np.errstate(all="ignore"):
        expected = {
            ("math.atan2 %a, %b", "f32"): np.arctan2(a, b),
            ("math.copysign %a, %b", "f32"): np.copysign(a, b),
            ("arith.maxnumf %a, %b", "f32"): np.fmax(a, b),
            ("math.round %a", "f32"): np.copysign(np.floor(np.abs(a) + 0.5), a),
            ("math.cbrt %a", "f32"): np.cbrt(a),
            ("math.isfinite %a", "i1"): np.isfinite(a),
            ("math.isinf %a", "i1"): np.isinf(a),
            ("math.clampf %a to [%b, %b]", "f32"): np.clip(a, b, b),
            ("arith.cmpf ule, %a, %b", "i1"): ~(a > b),
            ("arith.cmpf one, %a, %b", "i1"): (a < b) | (a > b),
        }
    linalg.assert_all_agree(linalg.run(function([*expected], a), a, b), expected.values())
    a, b = pairs(INTEGERS)
    expected = {
        ("arith.floordivsi %a, %b", "i32"): a // b,
        ("arith.ceildivsi %a, %b", "i32"): -(-a // b),
        ("arith.divui %a, %b", "i32"): (a.view("I") // b.view("I")).view("i"),
        ("arith.cmpi ugt, %a, %b", "i1"): a.view("I") > b.view("I"),
        ("arith.trunci %a", "i1"): a % 2 == 1,
        ("arith.extui %a", "i64"): a.view("I").astype(np.int64),
    }
    linalg.assert_all_agree(linalg.run(function([*expected], a), a, b), expected.values())


def _scalar_ops(on_floats):
    element, compare = ("f32", "arith.cmpf") if on_floats else ("i32", "arith.cmpi")
    for name in scalars.FUNCTIONS:
        short = name.partition(".")[2]
        if name.startswith("linalg") or name in (*_LATER, "arith.select", "math.ipowi"):
            continue
        if (not name.endswith("i")) == on_floats and not name.startswith("arith.sh"):
            count = 1 + (short in _BINARY.split() or (not on_floats and short != "absi"))
            yield f"{name} {'%a, %b, %a' if short == 'fma' else '%a, %b'[: 4 * count - 2]}", element
    yield from ((f"{compare} {x}, %a, %b", "i1") for x in scalars.PREDICATES[compare].split())
    casts = "extf f64,bitcast i32" if on_floats else "extsi i64,trunci i8,sitofp f32,uitofp f32"
    yield from ((f"arith.{cast.split()[0]} %a", cast.split()[1]) for cast in casts.split(","))


@pytest.mark.slow
@upstream.needs_mlir
@pytest.mark.parametrize("values", [FLOATS, INTEGERS], ids=["floats", "integers"])
def test_scalar_ops_agree_with_mlir(values):
    inputs, lines = pairs(values), [*_scalar_ops(values is FLOATS)]
    text = function(lines, *inputs)
    found, expected = linalg.run(text, *inputs, backend="c"), linalg.run_upstream(text, *inputs)
    for (line, _), got, wanted in zip(lines, found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-5 * (got.dtype.kind == "f"), err_msg=line)


def named_op(name):
    """Its text and inputs. Each axis has a size of its own."""
    row, is_quantised = named.FOLDING[name], name.endswith("_q") or "quantized" in name
    count, dtype = len(row.spatial), np.int8 if is_quantised or row.is_unsigned else np.float32
    sizes = dict(zip("nkmcfgabzdhw", [2, 3, 4, 5, 6, 2, 3, 2, 5, 2, 3, 4]))
    is_plain = name[-3:] in ("_1d", "_2d", "_3d")
    strides, dilations = ([1] * count if is_plain else x[:count] for x in ([2, 1, 3], [1, 2, 2]))
    taps = dict(zip(row.spatial, [3, 2, 2]))
    spans = {
        x: (sizes[x] - 1) * stride + (taps[x] - 1) * dilation + 1
        for x, stride, dilation in zip(row.spatial, strides, dilations)
    }
    rng = np.random.default_rng(0)
    a, b, start = (
        rng.integers(-9, 9, [known[x] for x in letters]).astype(dtype)
        for known, letters in zip((sizes | spans, sizes | taps, sizes), (*row.operands, row.result))
    )
    arrays = a, b, np.asarray(start, np.int32 if is_quantised else dtype)
    x, y, z = map(linalg.type_of, arrays)
    steps = (
        f"{{strides = dense<{strides}> : tensor<{count}xi64>, "
        f"dilations = dense<{dilations}> : tensor<{count}xi64>}}"
    )
    ins = f"%a, %b, %p, %q : {x}, {y}, i32, i32" if is_quantised else f"%a, %b : {x}, {y}"
    text = f"""func.func @main(%a: {x}, %b: {y}, %c: {z}) -> {z} {{
      %p = arith.constant 3 : i32
      %q = arith.constant -2 : i32
      %r = {name} {steps * bool(count and not is_plain)} ins({ins}) outs(%c : {z}) -> {z}
      return %r : {z}
    }}"""
    return text, arrays


def test_a_grouped_convolution_is_one_op_and_agrees_with_numpy():
    text, (x, w, start) = named_op("linalg.conv_2d_ngchw_gfchw")
    taps = ((h, v, x[..., h : h + 5 : 2, 2 * v : 2 * v + 4]) for h in range(3) for v in range(2))
    y = sum(np.einsum("ngchw,gfc->ngfhw", part, w[..., h, v]) for h, v, part in taps)
    linalg.assert_all_agree(linalg.run(text, x, w, start), [y + start])
    assert "groups 2" in linalg.graph_of(text)


@pytest.mark.slow
@upstream.needs_mlir
def test_named_ops_agree_with_mlir():
    compared = 0
    for name in named.FOLDING:
        text, arrays = named_op(name)
        checked = subprocess.run([upstream.OPT], input=text, capture_output=True, text=True)
        if "is unknown" not in checked.stderr:
            (found,), (expected,) = linalg.run(text, *arrays), linalg.run_upstream(text, *arrays)
            np.testing.assert_array_equal(found, expected, name)
            compared += 1
    assert compared >= 55


def test_halves_given_by_their_bits_and_integers_with_a_sign():
    text = """func.func @main(%a: tensor<2xui8>) -> (tensor<2xui8>, tensor<2xf32>, f32, f32) {
      %bits = builtin.unrealized_conversion_cast %a : tensor<2xui8> to tensor<2xi8>
      %three = arith.constant dense<3> : tensor<2xi8>
      %third = arith.divui %bits, %three : tensor<2xi8>
      %0 = builtin.unrealized_conversion_cast %third : tensor<2xi8> to tensor<2xui8>
      %list = arith.constant dense<[0xFF80, 1.5]> : tensor<2xbf16>
      %half = arith.constant 0xFC00 : f16
      %brain = arith.constant 0x7F80 : bf16
      %1 = arith.extf %list : tensor<2xbf16> to tensor<2xf32>
      %2 = arith.extf %half : f16 to f32
      %3 = arith.extf %brain : bf16 to f32
      return %0, %1, %2, %3 : tensor<2xui8>, tensor<2xf32>, f32, f32
    }"""
    floats = [np.array(x, "f") for x in ([-np.inf, 1.5], -np.inf, np.inf)]
    found = linalg.run(text, np.array([200, 7], np.uint8))
    linalg.assert_all_agree(found, [np.array([66, 2], np.uint8), *floats])
