"""Floats of 8 bits and fewer, and integers of 4 and 2."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import fusewright
from support.graphs import Net

FLOATS = [f"FLOAT8{x}" for x in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ")] + ["FLOAT4E2M1"]


def kind_of(name):
    code = TensorProto.DataType.Value(name)
    return code, helper.tensor_dtype_to_np_dtype(code)


@pytest.mark.parametrize("backend", ["c", pytest.param("interpreter", marks=pytest.mark.slow)])
def test_every_half_rounds_as_in_ml_dtypes(backend):
    net, expected = Net(24), {}
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    values = np.concatenate(
        [halves, np.nextafter(halves[np.isfinite(halves)], np.float32(0)), [3e38]], dtype=np.float32
    )
    x, numbers = net.input(values), values[~np.isnan(values)]
    for name in FLOATS:
        code, dtype = kind_of(name)
        most, own = float(ml_dtypes.finfo(dtype).max), numbers if "4E" in name[4:7] else values
        given = x if own is values else net.input(own)
        with np.errstate(all="ignore"):
            expected[net.Cast(given, to=code, saturate=0)] = own.astype(dtype)
            narrow = net.Cast(given, to=code)
            expected[net.Cast(narrow, to=1)] = own.clip(-most, most).astype(dtype).astype("f")
    found = fusewright.compile(net.model(*expected), backend=backend).run(net.feeds)
    for name, wanted in expected.items():
        assert found[name].dtype == wanted.dtype
        got, wanted = found[name].astype("f"), wanted.astype("f")
        np.testing.assert_array_equal(got, wanted)
        assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(got)].all()


@pytest.mark.parametrize("name", [*FLOATS[:4], "INT4", "UINT4"])
def test_quantising_and_back(name):
    net, (_, dtype) = Net(21), kind_of(name)
    scales, zeros = np.array([0.01, 0.3, 2], "f"), np.full(3, "INT" in name).astype(dtype)
    steps = net.QuantizeLinear(net.input(net.random(5, 3) * 9), scales, zeros)
    weights = net.DequantizeLinear(abs(net.random(3, 3)).astype(dtype), 0.5)
    net.check(
        net.MatMul(net.DequantizeLinear(steps, scales, zeros), weights), backends=["interpreter"]
    )


def test_narrow_inputs_are_moved_and_checked():
    net = Net(21)
    x = net.input(np.array([[-8, 7], [-1, 0]], ml_dtypes.int4))
    model = fusewright.compile(net.model(net.Transpose(x)), backend="interpreter")
    (found,) = model.run(net.feeds).values()
    assert (found.dtype, found.astype(int).tolist()) == (model.inputs[0].dtype, [[-8, -1], [7, 0]])
    with pytest.raises(fusewright.Error, match="must be int4, not int8"):
        model.run({x: np.zeros((2, 2), np.int8)})


def test_floats_become_narrow_integers_as_in_onnx_runtime():
    net = Net(21)
    x = net.input(np.array([-9, -2.5, -1.5, -0.6, 0.4, 0.5, 1.5, 2.5, 2.7, 8, 17], "f"))
    outputs = (net.Cast(net.Cast(x, to=kind_of(name)[0]), to=6) for name in ("INT4", "UINT4"))
    net.check(*outputs, backends=["interpreter"])


def test_four_bit_weights_dequantise():
    net = Net(21)
    net.initializers.append(helper.make_tensor("w", TensorProto.INT4, [3], [-8, 7, 1]))
    x = net.input((3,))
    net.check(net.Add(net.DequantizeLinear("w", 0.5), x), backends=["interpreter"])
