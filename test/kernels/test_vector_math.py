"""The vector functions, over the whole range of floats."""

import math

import numpy as np
import pytest

import fusewright
from support import accuracy
from support.graphs import Net

# The exact function, and the worst error in units of the last place that the docs give.
FUNCTIONS = {
    "Exp": (np.exp, 1),
    "Log": (np.log, 1),
    "Erf": (np.vectorize(math.erf), 7),
    "Tanh": (np.tanh, 6),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 3),
    "Softplus": (lambda x: np.logaddexp(x, 0), 5),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 4),
    "Sin": (np.sin, 3),
    "Cos": (np.cos, 3),
    "Tan": (np.tan, 5),
    "Atan": (np.arctan, 2),
    "Asin": (np.arcsin, 4),
    "Acos": (np.arccos, 4),
    "Sinh": (np.sinh, 3),
    "Cosh": (np.cosh, 2),
    "Asinh": (np.arcsinh, 4),
    "Acosh": (np.arccosh, 4),
    "Atanh": (np.arctanh, 4),
}


@pytest.fixture(scope="module")
def results():
    bits = np.arange(0, 1 << 32, 4099, dtype=np.uint32)
    special = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -104, 88.72, 88.73], np.float32)
    net = Net()
    x = net.input(np.concatenate([bits.view(np.float32), special]))
    model = net.model(*(getattr(net, name)(x) for name in FUNCTIONS))
    outputs = fusewright.compile(model).run(net.feeds)
    return net.feeds[x], dict(zip(FUNCTIONS, outputs.values()))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_worst_error(name, results):
    x, found = results[0], results[1][name]
    function, ulps = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        exact = function(x.astype(np.float64))
        rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    # 1 / (1 + exp(-x)) is 0 once exp overflows, where the exact value is subnormal.
    unit = np.maximum(np.spacing(np.abs(rounded[finite])), 1e-39 if name == "Sigmoid" else 0)
    assert (np.abs(found[finite] - exact[finite]) / unit).max() <= ulps


def ulps_off(found, exact):
    rounded = exact.astype(found.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    return (np.abs(found[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))).max()


def test_powers():
    net = Net()
    ends = [0, -0.0, 1, -1, 2, -2, 0.5, -3, 3, 1e-40, 2**24 + 2, np.inf, -np.inf, np.nan]
    x = np.float32([*np.repeat(ends, len(ends)), *np.exp(net.random(9999) * 9)])
    y = np.float32([*np.tile(ends, len(ends)), *net.random(9999) * 5])
    (found,) = (
        fusewright.compile(net.model(net.Pow(net.input(x), net.input(y)))).run(net.feeds).values()
    )
    with np.errstate(all="ignore"):
        exact = np.power(x, y, dtype=np.float64)
        assert ulps_off(found, exact) <= 0.51
    assert (np.signbit(found) == np.signbit(exact))[exact == 0].all()


def test_functions_of_doubles():
    net, names = Net(), ("Exp", "Log", "Tanh", "Sin", "Cos", "Softplus")
    anywhere = net.rng.integers(0, 2**64, 50_000, np.uint64).view(np.float64)
    usual = net.rng.standard_normal(100_000) * 10 ** net.rng.uniform(-3, 4, 100_000)
    x = np.concatenate([anywhere, usual, [0, 1, np.inf, -np.inf, 709.7, 709.8, -745, 5e-324]])
    name = net.input(x)
    outputs = fusewright.compile(net.model(*(getattr(net, op)(name) for op in names))).run(
        net.feeds
    )
    with np.errstate(all="ignore"):
        for op, found in zip(names, outputs.values()):
            assert ulps_off(found, FUNCTIONS[op][0](x.astype(np.longdouble))) <= 5, op


def test_erf_and_tanh_reach_one_and_never_pass_it(results):
    x, outputs = results
    for name in ("Erf", "Tanh"):
        far = np.abs(x) > 10
        np.testing.assert_array_equal(outputs[name][far], np.sign(x[far]))
        assert np.nanmax(np.abs(outputs[name])) == 1


def test_round_values_are_exact(results):
    x, outputs = results
    for name, at, value in [("Exp", 0, 1), ("Log", 1, 0), ("Cos", 0, 1), ("Sigmoid", 0, 0.5)]:
        assert set(outputs[name][x == at]) == {value}, name


def test_the_tool_of_make_accuracy_finds_a_wrong_result():
    library = accuracy.reference()

    def worst(wrong):
        def function(x):
            with np.errstate(invalid="ignore"):
                return np.where(x == -2, wrong, np.tanh(x.astype(float))).astype(np.float32)

        return accuracy.measure(library, "tanh", function, step=1 << 14)[0]

    right = math.tanh(-2)
    assert worst(right).error <= 0.5
    assert worst(right + 9 * 2**-24) == (pytest.approx(9, abs=0.5), -2)
    assert worst(np.nan) == worst(-np.inf) == (np.inf, -2)


def test_extremes_pass_nan_on():
    values = np.array([np.nan, 1, -np.inf, 3, np.nan, -2, 0, 5, 7, np.nan], np.float32)
    net = Net()
    a, b = net.input(values), net.input(values[::-1].copy())
    model = net.model(net.Max(a, b), net.Min(a, b), net.Relu(a), net.ReduceMax(a))
    expected = [np.maximum(values, values[::-1]), np.minimum(values, values[::-1])]
    expected += [np.maximum(values, 0), [np.nan]]
    for found, wanted in zip(fusewright.compile(model).run(net.feeds).values(), expected):
        np.testing.assert_array_equal(found, np.float32(wanted))
