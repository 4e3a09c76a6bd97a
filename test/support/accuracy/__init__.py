"""The worst error of compiled functions over f32 bit patterns, against double-precision libm."""

import ctypes
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fusewright
from fusewright.backends.c import toolchain
from fusewright.measure.net import Net
from support.shipping import only, run

FUNCTIONS = ("exp", "log", "erf", "tanh", "sigmoid")
# Magnitudes in one run. Each comes with both signs.
_HALF = 1 << 16


class Worst(NamedTuple):
    """`error` is in units of the last place, and `at` is the input."""

    error: float
    at: float


def reference():
    flags = ["-O3", "-march=native", "-fno-math-errno", "-fno-trapping-math", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("reference.c"), Path(folder, "reference.so")
        run(*toolchain.compiler(), *flags, source, "-o", library, "-lm")
        return ctypes.CDLL(str(library))


def compiled(name, target="native"):
    net = Net()
    model = net.model(getattr(net, name.title())(net.input((2 * _HALF,), name="x")))
    model = fusewright.compile(model, target=target, threads=1)
    return lambda x: only(model.run({"x": x}))


def measure(library, name, function, step=1):
    """The worst among normal results, and among smaller ones, over every `step`th bit pattern."""
    x, exact, worsts = np.empty((2, _HALF), np.float32), np.empty(2 * _HALF), np.zeros((2, 2))
    first = (np.arange(_HALF) * step | np.array([[0], [1 << 31]])).astype(np.uint32)
    for start in range(0, (1 << 31) - (_HALF - 1) * step, _HALF * step):
        np.add(first, start, out=x.view(np.uint32))
        found = function(x.reshape(-1))
        getattr(library, f"exact_{name}")(x.ctypes, exact.ctypes, _HALF)
        library.compare(x.ctypes, found.ctypes, exact.ctypes, x.size, worsts.ctypes)
    return [Worst(*row) for row in worsts.tolist()]
