"""Ops that the standard dropped, and those that exporters took from ONNX Runtime's domain."""

import numpy as np
import pytest

from support.graphs import INTERPRETED, MICROSOFT, Net
from support.onnx_text import check, floats, parse


def test_the_ops_of_old_models():
    net = Net(7)
    x = net.input((2, 3, 6, 7), ["n", 3, "h", 7])
    net.check(
        net.Affine(x, alpha=2.0, beta=0.5),
        net.Scale(x, scale=3.0),
        net.ScaledTanh(x, alpha=2.0, beta=0.5),
        net.ParametricSoftplus(x, alpha=2.0, beta=60.0),
        net.ImageScaler(x, scale=0.5, bias=[1.0, 2.0, 3.0]),
        net.Crop(x, border=[1, 2, 3, 0]),
        net.Crop(x, border=[1, 2, 0, 0], scale=[2, 3]),
        net.DynamicSlice(x, [1, -4], [99, -1], [1, 3]),
        **INTERPRETED,
    )


def test_a_reshape_whose_shape_is_an_attribute():
    model = parse("g (float[2, 3, 4] x) => (float[] y) { y = Reshape<shape = [0, -1]>(x) }", 3)
    check(model, {"x": floats(2, 3, 4)}, **INTERPRETED)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 5, 5)])
@pytest.mark.slow
def test_inverse(shape):
    net = Net()
    x = net.random(*shape)
    x[..., 0, 0] *= len(shape) == 2  # The first pivot must then come from another row.
    net.check(net.Inverse(net.input(x, [*shape[:-2], "n", "n"]), **MICROSOFT))


def test_ops_that_the_standard_took_over():
    net = Net(11)
    x, grid, rows = net.input((1, 2, 4, 5)), net.input((1, 3, 3, 2)), net.input((4, 3))
    net.check(
        net.GridSample(x, grid, **MICROSOFT),
        net.GridSample(
            x, grid, mode="bicubic", padding_mode="border", align_corners=1, **MICROSOFT
        ),
        net.Trilu(x, np.array(1), upper=0, **MICROSOFT),
        net.GatherND(x, [[0, 1], [0, 0]], **MICROSOFT),
        net.CDist(rows, (6, 3), metric="euclidean", **MICROSOFT),
        **INTERPRETED,
    )
