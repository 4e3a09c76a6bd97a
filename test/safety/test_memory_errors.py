"""A run that cannot get its memory says which node wanted it, and the model runs on."""

import resource

import numpy as np
import pytest

import fusewright
from support.graphs import Net
from support.shipping import only

# The square of this many floats is within the limit on tensors, and beyond the one below.
SIDE = 1 << 18


@pytest.fixture(autouse=True)
def _address_limit():
    """Some systems promise any amount of memory, and end the process that uses it."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 37, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_tensor_whose_size_the_run_finds():
    net = Net()
    places = net.Cast(net.NonZero(net.input(np.ones(3, bool), ["n"], name="x")), to=1)
    outer = net.Mul(places, net.Transpose(places), name="square")
    model = fusewright.compile(net.model(outer))
    with pytest.raises(fusewright.Error, match=r"Mul node 'square': out of memory"):
        model.run({"x": np.ones(SIDE, bool)})
    assert only(model.run(net.feeds)).sum() == 9


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_the_largest_tensor_of_the_arena(backend):
    net = Net()
    x = net.CumSum(net.input(np.ones((2, 1), "f"), ["n", 1], name="x"), 0, name="small")
    outer = net.CumSum(net.Mul(x, net.Transpose(x), name="square"), 1, name="square too")
    model = fusewright.compile(net.model(net.ReduceSum(outer)), backend=backend)
    with pytest.raises(fusewright.Error, match=r"node 'square.*out of memory.*n = 262144"):
        model.run({"x": np.zeros((SIDE, 1), "f")})
    assert only(model.run(net.feeds)) == 12


def test_an_output():
    net = Net()
    x = net.input((2, 1), ["n", 1], name="x")
    outputs = net.Neg(x), net.Mul(x, net.Transpose(x))
    model = fusewright.compile(net.model(*outputs), backend="interpreter")
    with pytest.raises(fusewright.Error, match=f"out of memory for the output '{outputs[1]}'"):
        model.run({"x": np.zeros((SIDE, 1), "f")})
