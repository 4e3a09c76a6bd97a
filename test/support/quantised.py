"""Quantised operands, models from ONNX Runtime's quantiser, and how results are compared."""

import numpy as np
import onnx
from onnxruntime import quantization

import fusewright
from support.graphs import run_onnxruntime


def integers(net, shape, dtype=np.uint8, bits=8):
    """Random values from the middle 2**bits of the type's range."""
    middle = 128 if dtype == np.uint8 else 0
    half = 2 ** (bits - 1)
    return net.rng.integers(middle - half, middle + half, shape).astype(dtype)


def weights(net, shape, dtype=np.int8):
    """Seven bits, so that the oracle's kernels do not saturate on a CPU without VNNI."""
    return net.constant(integers(net, shape, dtype, bits=7))


def scales(net, shape=(), around=0.02):
    return net.constant((around * net.rng.uniform(0.5, 1.5, shape)).astype(np.float32))


def zeros(net, shape=(), dtype=np.uint8):
    return net.constant(np.asarray(integers(net, shape, dtype, bits=4)))


def check_within_a_step(net, *outputs, backends=("c", "interpreter")):
    """A value that lies on the edge between two steps may round either way, but few do."""
    model = net.model(*outputs)
    expected = run_onnxruntime(model, net.feeds)
    for backend in backends:
        found = fusewright.compile(model, backend=backend).run(net.feeds)
        for name, wanted in expected.items():
            assert (found[name].dtype, found[name].shape) == (wanted.dtype, wanted.shape), name
            assert len(np.unique(wanted)) > 4, f"{name} is saturated, and so shows nothing"
            gap = np.abs(found[name].astype(int) - wanted)
            assert gap.max() <= 1 and gap.mean() <= 0.02, name


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.rest = iter([feeds])

    def get_next(self):
        return next(self.rest, None)


def quantise(model, folder, style, feeds, **settings):
    """`style` is "dynamic", "QDQ" or "QOperator". The static ones are calibrated on `feeds`."""
    source, target = folder / "float.onnx", folder / "quantised.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), source)
    settings = {"reduce_range": True} | settings
    if style == "dynamic":
        quantization.quantize_dynamic(source, target, **settings)
    else:
        form = quantization.QuantFormat[style]
        quantization.quantize_static(source, target, _Calibration(feeds), form, **settings)
    return onnx.load(target)
