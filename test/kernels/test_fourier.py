"""Fourier transforms of every length, against NumPy's in f64."""

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import Net, assert_agree, run_onnxruntime


def as_complex(x):
    return x.astype(np.float64) @ np.array([1, 1j])[: x.shape[-1]]


def assert_close(found, expected, tolerance):
    assert found.shape[:-1] == expected.shape
    assert np.abs(as_complex(found) - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize(
    ("length", "dtype", "backend"),
    [
        (6, np.float32, "c"),
        (64, np.float32, "interpreter"),
        (2048, np.float32, "c"),
        (100, np.float64, "c"),
    ],
)
def test_each_form_of_a_fixed_length(length, dtype, backend):
    net = Net(20)
    z, x = (net.input(net.random(3, length, parts).astype(dtype)) for parts in (2, 1))
    signal, real = as_complex(net.feeds[z]), as_complex(net.feeds[x])
    expected = {
        net.DFT(z, inverse=1): np.fft.ifft(signal),
        net.DFT(x, onesided=1): np.fft.fft(real)[:, : length // 2 + 1],
        net.DFT(z, np.int64(length), inverse=1, onesided=1): np.fft.irfft(signal, length),
    }
    found = fusewright.compile(net.model(*expected), backend=backend).run(net.feeds)
    for name, wanted in expected.items():
        assert_close(found[name], wanted, 10 * np.finfo(dtype).eps)
    assert not [*found.values()][1][:, [0, -1], 1].any()


def test_one_compile_serves_every_length():
    net = Net(20)
    x = net.input((2, 5, 2), ["batch", "samples", 2])
    model = fusewright.compile(net.model(y := net.DFT(x, net.input(np.int64(5), name="length"))))
    for samples, length in [
        (1, 1),
        (2, 2),
        (3, 3),
        (9, 8),
        (5, 17),
        (4096, 4096),
        (48_017, 48_017),
    ]:
        signal = net.random(2, samples, 2)
        found = model.run({x: signal, "length": np.array(length)})[y]
        assert_close(found, np.fft.fft(as_complex(signal), length), 2e-6)


def test_the_export_to_onnx_keeps_the_transform(tmp_path):
    net = Net()
    frames = net.STFT(net.input((1, 300, 1)), np.int64(50), net.random(128))
    expected = net.check(frames, backends=["c"]).run(net.feeds)
    onnx.save(net.model(frames), source := tmp_path / "model.onnx")
    assert main(["compile", str(source), "--emit", "onnx", "-o", str(tmp_path / "out.onnx")]) == 0
    assert_agree(run_onnxruntime(tmp_path / "out.onnx", net.feeds), expected)
