"""Steps on quantised tensors. Scales are powers of two, so that ties round alike everywhere."""

import numpy as np

from support.fuzz.graph import need
from support.fuzz.images import any_window, image
from support.fuzz.steps import is_ranked, step


@step(6, length=2)
def quantised_product(g):
    """ONNX Runtime's sums of u8 times i8 can saturate, unless the i8 are within 7 bits."""
    op = g.one_of("Conv", "MatMul")
    x = image(g) if op == "Conv" else g.pick(lambda x: x.dtype == np.float32 and x.rank > 1)
    need(is_ranked(x) and x.is_filled)
    form = g.one_of("integer", "dynamic", "QDQ", "QDQ", "QLinear")
    kind, low, high = g.one_of((np.int8, -64, 64), (np.uint8, 0, 256))
    low, high = (-128, 128) if kind is np.int8 and form == "QDQ" else (low, high)
    count, attributes = max(g.size(65, False)[0], 1), {}
    if op == "Conv":
        (window, dilations), groups = any_window(g, x), g.one_of(1, 1, x.shape[1][0])
        count = count if groups == 1 else groups
        shape = (count, x.shape[1][0] // groups, *window["kernel_shape"])
        attributes = {**window, "dilations": dilations, "group": groups}
    else:
        shape = (x.shape[-1][0], count)
    w = g.numbers.integers(low, high, shape).astype(kind)
    w = g.constant(w) if g.chance(0.8) else g.input([w] * g.runs)
    channels = (count,) if form in ("QDQ", "QLinear") and g.chance(0.5) else ()
    w_scale = np.float32(2.0 ** g.numbers.integers(-8, -5, channels))
    w_zero = np.full(channels, g.one_of(0, 0, 5), kind)
    if form == "dynamic":
        x, scale, zero = g.add("DynamicQuantizeLinear", x, outputs=3)
    else:
        scale, zero = np.float32(1 / 32), np.uint8(g.one_of(0, 128, 77))
        zero = np.int8(g.one_of(0, -128, 3)) if form == "QDQ" and g.chance(0.4) else zero
        x = g.add("QuantizeLinear", x, scale, zero)
    result = np.float32(1 / 4), np.uint8(g.one_of(0, 128))
    if form == "QLinear":
        y = g.add(form + op, x, scale, zero, w, w_scale, w_zero, *result, **attributes)
        return g.add("DequantizeLinear", y, *result)
    if form == "QDQ":
        w = g.add("DequantizeLinear", w, w_scale, w_zero, axis=int(op == "MatMul"))
        return g.add(op, g.add("DequantizeLinear", x, scale, zero), w, rounds=True, **attributes)
    total = g.add(op + "Integer", x, w, zero, w_zero, **attributes)
    return g.add("Mul", g.add("Cast", total, to=1), g.add("Mul", scale, w_scale), rounds=True)


@step(1)
def requantise(g):
    x = g.pick(lambda x: x.dtype == np.float32 and is_ranked(x))
    how = np.float32(g.one_of(1 / 64, 1 / 2, 2)), g.one_of(np.uint8, np.int8)(g.one_of(0, 3, 127))
    return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *how), *how)
