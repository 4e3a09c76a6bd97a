"""A float that its integer type cannot hold has one result, on every target and when folded."""

import math

import numpy as np
import pytest
from onnx import helper

import fusewright
from support.graphs import Net

SIZES = [0.9, 127.5, 300, 7e4, 2**31 - 128, 2**31, 3e9, 5e9, 2**63, 1e19, 2**64, 1e30, math.inf]
VALUES = [math.nan, *SIZES, *(-size for size in SIZES)]
# Each type, and the range that a float is first truncated in.
THROUGH = dict.fromkeys(["int8", "uint8", "int16", "uint16", "int32"], (-(2**31), 2**31))
THROUGH |= {"uint32": (-(2**63), 2**63), "int64": (-(2**63), 2**63), "uint64": (-(2**63), 2**64)}


@pytest.mark.parametrize(
    "options", [{}, {"target": "generic"}, {"backend": "interpreter"}], ids=str
)
def test_floats_out_of_range(options):
    net, outputs, expected = Net(), [], []
    for values in (np.float32(VALUES), np.float64(VALUES)):
        for x in (net.input(values), net.constant(values)):
            for name, (low, high) in THROUGH.items():
                outputs.append(net.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(name))))
                whole = [int(v) if low <= v < high else low for v in values.tolist()]
                expected.append(np.array([n % 2**64 for n in whole], np.uint64).astype(name))
    found = fusewright.compile(net.model(*outputs), **options).run(net.feeds)
    for name, wanted in zip(outputs, expected):
        np.testing.assert_array_equal(found[name], wanted, strict=True)
