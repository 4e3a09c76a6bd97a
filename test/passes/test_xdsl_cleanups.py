"""xDSL's own clean-ups, which users may put in a pipeline, change no result at any level."""

import numpy as np
import pytest
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

import fusewright
from fusewright.dialects import program
from support import kernel_kinds
from support.graphs import Net
from support.lowering import ir_of
from support.shipping import assert_same_bits


def special_constants():
    """Python takes 0.0 and -0.0 as equal, and a NaN as unlike itself. Dividing shows the sign."""
    net, outputs = Net(), []
    for dtype in (np.float16, np.float32, np.float64):
        x, limits = net.input(np.array([1, -2, 0], dtype)), np.finfo(dtype)
        for value in (0.0, -0.0, np.nan, -np.inf, limits.max, limits.smallest_subnormal):
            outputs.append(net.Div(x, net.Mul(x, np.array(value, dtype))))
    return net.model(*outputs), net.feeds


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("level", ["graph", "fusion", "loop"])
@pytest.mark.parametrize("kind", ["constants", "control_flow"])
def test_results_stay_the_same(kind, level, tmp_path):
    source, feeds = special_constants() if kind == "constants" else kernel_kinds.build(kind, 3)
    module = ir_of(source, level)
    for step in (CommonSubexpressionElimination, CanonicalizePass, DeadCodeElimination):
        step().apply(program.new_context(), module)
    program.save(module, path := tmp_path / "cleaned.mlir")
    cleaned, plain = (fusewright.compile(x, backend="interpreter") for x in (path, source))
    assert_same_bits(cleaned.run(feeds), plain.run(feeds))
