"""One node of each op, at a size that real models give it, in each of its common types."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.case import Case
from fusewright.core import dtypes
from fusewright.core.dtypes import Array, DType
from fusewright.measure.net import Net

CASES: dict[str, Callable[[], Case]] = {}


class Drawn(NamedTuple):
    """A seeded operand, of the case's type unless it has its own. A bare shape stands for one."""

    shape: tuple[int, ...]
    between: tuple[float, float] | None = None
    dtype: str | None = None
    is_constant: bool = False

    def array(self, net: Net, dtype: DType) -> Array:
        dtype = dtypes.BY_NAME[self.dtype] if self.dtype else dtype
        if dtypes.is_float(dtype) and not self.between:
            return net.random(*self.shape).astype(dtype)
        low, high = self.between or ((0, 2) if dtype == dtypes.BOOL else (1, 100))
        values = net.rng.uniform(low, high, self.shape)
        return (values if dtypes.is_float(dtype) else np.floor(values)).astype(dtype)


def _weight(*shape: int, dtype: str | None = None) -> Drawn:
    return Drawn(shape, (-60, 60) if dtype == "i8" else (-0.1, 0.1), dtype, True)


def _places(limit: int, *shape: int) -> Drawn:
    return Drawn(shape, (0, limit), "i64")


def _mask(*shape: int) -> Drawn:
    return Drawn(shape, dtype="bool")


def _case(op: str, operands: tuple[Any, ...], dtype: DType, attributes: dict[str, Any]) -> Case:
    net, names = Net(attributes.get("opset", 23)), []
    for operand in operands:
        drawn = Drawn(operand) if type(operand) is tuple else operand
        if isinstance(drawn, Drawn):
            names.append(
                (net.constant if drawn.is_constant else net.input)(drawn.array(net, dtype))
            )
        else:
            names.append(net.constant(operand, dtype) if type(operand) is float else operand)
    made = getattr(net, op)(*names, **{k: v for k, v in attributes.items() if k != "opset"})
    return Case(net.model(*([made] if isinstance(made, str) else made)), net.feeds)


def _add(names: str, *operands: Any, types: str = "f32", **attributes: Any) -> None:
    """Each name is an op's, and may go on after a dot. Lists and numbers are constants."""
    for name in names.split():
        for kind in types.split():
            op, dtype = name.partition(".")[0], dtypes.BY_NAME[kind]
            CASES[f"{name}.{kind}"] = partial(_case, op, operands, dtype, attributes)


_TOKENS, _IMAGE, _SCORES = (2, 256, 768), (1, 64, 80, 80), (2, 12, 128, 128)
_LOGITS, _SMALL = (8, 50_257), (1, 256, 20, 20)
_UNIT, _POSITIVE = Drawn(_TOKENS, (-1, 1)), Drawn(_TOKENS, (1, 9))
_STEP, _ZERO = np.float32(0.05), np.uint8(128)
_MICROSOFT: dict[str, Any] = {"domain": "com.microsoft"}

# Elementwise.
_add("Abs Neg Sign", _TOKENS, types="f32 f64 i32 i64")
_add("Exp Tanh Sigmoid Sin Cos Floor Ceil Round Reciprocal Relu", _TOKENS, types="f32 f64")
_add("Tan Atan Sinh Cosh Asinh Erf IsNaN IsInf Identity Dropout Gelu Mish", _TOKENS)
_add("Elu Selu Celu LeakyRelu HardSigmoid HardSwish Softplus Softsign", _TOKENS)
_add("Shrink ThresholdedRelu", _TOKENS)
_add("Asin Acos Atanh", _UNIT)
_add("Sqrt Log", _POSITIVE, types="f32 f64")
_add("Acosh", _POSITIVE)
_add("Add Mul Max Less", _TOKENS, _TOKENS, types="f32 f64 f16 i32 i64 u8")
_add("Sub Div Min Equal", _TOKENS, _POSITIVE, types="f32 i32 i64")
_add("Greater GreaterOrEqual LessOrEqual PRelu Add.bias", _TOKENS, (768,))
_add("Add.channels", _IMAGE, (64, 1, 1))
_add("Mul.short_rows", (200_000, 3), (3,))
_add("Sum Mean", _TOKENS, _TOKENS, _TOKENS)
_add("Pow", _POSITIVE, _UNIT, types="f32 f64")
_add("Pow.root", _POSITIVE, 0.5)
_add("Mod", _TOKENS, _POSITIVE, types="i32 i64")
_add("Mod.fmod", _TOKENS, _POSITIVE, fmod=1)
_add("And Or Xor", _TOKENS, _TOKENS, types="bool")
_add("Not", _TOKENS, types="bool")
_add("BitwiseAnd BitwiseOr BitwiseXor", _TOKENS, _TOKENS, types="u8 i32")
_add("BitwiseNot", _TOKENS, types="i64")
_add("BitShift", _TOKENS, Drawn(_TOKENS, (0, 8)), types="u8 u32", direction="RIGHT")
_add("Clip", _TOKENS, 0.0, 6.0, types="f32 i64 i8")
_add("Where", _mask(*_TOKENS), _TOKENS, _TOKENS, types="f32 i64")
_add("Cast.to_f32", _TOKENS, types="f64 f16 i64 i32 u8 bool", to=1)
_add("Cast.to_i64", _TOKENS, types="f32 i32 bool", to=7)
_add("Cast.to_i32", _TOKENS, types="f32 f64 i64", to=6)
_add("Cast.to_u8", _POSITIVE, to=2)
_add("Cast.to_f16", _TOKENS, to=10)
_add("Cast.to_bool", _TOKENS, types="f32 i64", to=9)

# Reductions and norms.
_add("ReduceSum ReduceMax", _TOKENS, [-1], types="f32 f64 i32 i64")
_add("ReduceMean ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp", _TOKENS, [-1])
_add("ReduceLogSum", _POSITIVE, [-1])
_add("ReduceProd", Drawn(_TOKENS, (0.99, 1.01)), [-1])
_add("ReduceSum.middle ReduceMax.middle", _TOKENS, [1])
_add("ReduceSum.short ReduceMax.short", (100_000, 4), [1])
_add("ReduceMax.all", _TOKENS, types="f32 u8")
_add("ArgMax ArgMin", _LOGITS, axis=1)
_add("ArgMax.channels", (1, 21, 256, 256), axis=1)
_add("ArgMax.classes", (1, 8400, 80), axis=2)
_add("Softmax LogSoftmax", _SCORES, types="f32 f64")
_add("Hardmax", _SCORES)
_add("Softmax.vocabulary LogSoftmax.vocabulary", _LOGITS)
_add("Softmax.channels", (1, 21, 128, 128), axis=1)
_add("Softmax.short", (100_000, 2))
_add("LayerNormalization", _TOKENS, _weight(768), _weight(768), types="f32 f16")
_add("RMSNormalization", _TOKENS, _weight(768))
_add("InstanceNormalization", _IMAGE, _weight(64), _weight(64))
_add("GroupNormalization", _IMAGE, _weight(64), _weight(64), num_groups=8)
_add("BatchNormalization", _IMAGE, *[_weight(64)] * 3, Drawn((64,), (1, 2), is_constant=True))
_add("LpNormalization", _TOKENS)
_add("MeanVarianceNormalization", _IMAGE)
_add("LRN", _IMAGE, size=5)
_add("CumSum", _LOGITS, np.int64(1), types="f32 i64")
_add("CumSum.middle", _TOKENS, np.int64(1))
_add("Det", (2000, 4, 4))

# Movement.
_add("Transpose", _TOKENS, types="f32 f16 i64 u8", perm=[0, 2, 1])
_add("Transpose.heads", (2, 256, 12, 64), perm=[0, 2, 1, 3])
_add("Transpose.to_planes", (1, 480, 640, 3), types="f32 u8", perm=[0, 3, 1, 2])
_add("Transpose.to_pixels", (1, 3, 480, 640), types="f32 u8", perm=[0, 2, 3, 1])
_add("Reshape", _TOKENS, [-1, 64], types="f32 u8")
_add("Flatten", _IMAGE)
_add("Squeeze Unsqueeze", _IMAGE, [0])
_add("Concat", _IMAGE, _IMAGE, types="f32 u8", axis=1)
_add("Concat.last", (100_000, 2), (100_000, 2), axis=1)
_add("Split", _TOKENS, axis=2, num_outputs=3, outputs=3)
_add("Slice", _TOKENS, [128], [640], [2], types="f32 i64")
_add("Slice.strided", _IMAGE, [0, 1], [80, 80], [2, 3], [2, 2])
_add("Slice.reversed", _TOKENS, [-1], [-999], [2], [-1])
_add("Expand", (2, 1, 768), [2, 256, 768], types="f32 bool")
_add("Tile", (2, 256, 96), [1, 1, 8])
_add("Pad", _IMAGE, [0, 0, 3, 3] * 2, types="f32 u8")
_add("Pad.reflect", _IMAGE, [0, 0, 3, 3] * 2, mode="reflect")
_add("Pad.edge", _IMAGE, [0, 0, 3, 3] * 2, mode="edge")
_add("Pad.wrap", _IMAGE, [0, 0, 3, 3] * 2, mode="wrap")
_add("CenterCropPad", _IMAGE, [64, 96], axes=[2, 3])
_add("DepthToSpace SpaceToDepth", _IMAGE, blocksize=2)
_add("DepthToSpace.shuffle", _IMAGE, blocksize=2, mode="CRD")
_add("Trilu", _SCORES)
_add("EyeLike", (640, 640))
_add("OneHot", _places(100, 4096), np.int64(100), np.array([0, 1], np.float32))
_add("ReverseSequence", (256, 8, 256), Drawn((8,), (1, 257), "i64"))
_add("Col2Im", (1, 16 * 9, 48 * 48), [50, 50], [3, 3])

# Indexing and selection.
_add("Gather", _weight(30_000, 384), _places(30_000, 4, 256))
_add("Gather.columns", _TOKENS, _places(768, 512), types="f32 i64", axis=2)
_add("GatherElements", _SCORES, _places(128, *_SCORES), axis=3)
_add("GatherElements.rows", _TOKENS, _places(256, *_TOKENS), axis=1)
_add("GatherND", _TOKENS, _places(2, 512, 2))
_add("GatherND.elements", (512, 512), _places(512, 100_000, 2))
_add("ScatterND", (2048, 512), _places(2048, 512, 1), (512, 512))
_add("ScatterND.elements", (512, 512), _places(512, 100_000, 2), (100_000,))
_add("ScatterElements", _SCORES, _places(128, 2, 12, 128, 32), (2, 12, 128, 32), axis=3)
_add("ScatterElements.add", (2000, 64), _places(2000, 8000, 64), (8000, 64), reduction="add")
_add("TensorScatter", (1, 8, 1024, 64), (1, 8, 16, 64), _places(1000, 1), opset=24)
_add("TopK", _LOGITS, [50], types="f32 f64", outputs=2)
_add("TopK.experts", (4096, 64), [2], outputs=2)
_add("TopK.classes", (64, 1000), [5], outputs=2)
_add("TopK.proposals", (1, 50_000), [1000], outputs=2)
_add("TopK.all", (4, 8192), [8192], types="f32 i64", outputs=2)
_add("NonZero", (600, 600), types="bool f32")
_add("Compress", (4096, 96), _mask(4096), axis=0)
_add("Compress.elements", (400_000,), _mask(400_000))
_add("Unique", Drawn((50_000,), (0, 5000)), types="i64", outputs=4)
_add(
    "NonMaxSuppression",
    *(Drawn((1, 4000, 4), (0, 600)), Drawn((1, 20, 4000), (-20, 1)), [100], 0.5, 0.25),
)

# Windows and sampling.
_WINDOW: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4}
_add("MaxPool", _IMAGE, types="f32 u8", strides=[2, 2], **_WINDOW)
_add("MaxPool.halving AveragePool.halving", _IMAGE, kernel_shape=[2, 2], strides=[2, 2])
_add("MaxPool.indices", _IMAGE, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
_add("MaxPool.wide AveragePool.wide", _SMALL, kernel_shape=[9, 9], pads=[4] * 4)
_add("AveragePool LpPool", _IMAGE, **_WINDOW)
_add("GlobalAveragePool GlobalMaxPool", (1, 2048, 7, 7))
_add("GlobalLpPool", _IMAGE, opset=21)
_add("MaxUnpool", _SMALL, _places(256 * 1600, *_SMALL), kernel_shape=[2, 2], strides=[2, 2])
_add("Conv", _IMAGE, _weight(64, 64, 3, 3), types="f32 f16", **_WINDOW)
_add("Conv.pointwise", _IMAGE, _weight(128, 64, 1, 1))
_add("Conv.depthwise", _IMAGE, _weight(64, 1, 3, 3), group=64, **_WINDOW)
_add("Conv.depthwise_strided", _IMAGE, _weight(64, 1, 3, 3), group=64, strides=[2, 2], **_WINDOW)
_add("Conv.depthwise_wide", _SMALL, _weight(256, 1, 7, 7), group=256, pads=[3] * 4)
_add("Conv.depthwise_line", (1, 256, 400), _weight(256, 1, 31), group=256, pads=[15, 15])
_add("Conv.grouped", _IMAGE, _weight(64, 4, 3, 3), group=16, **_WINDOW)
_add("Conv.waveform", (1, 1, 8000), _weight(256, 1, 10), strides=[5])
_add("Conv.volume", (1, 16, 16, 24, 24), _weight(16, 16, 3, 3, 3), pads=[1] * 6)
_add("ConvTranspose", _SMALL, _weight(256, 64, 4, 4), strides=[2, 2], pads=[1] * 4)
_add("DeformConv", _SMALL, _weight(64, 256, 3, 3), (1, 18, 20, 20), **_WINDOW)
_add("Resize.nearest", _SMALL, "", np.array([1, 1, 2, 2], np.float32), types="f32 u8")
_add("Resize.nearest_uneven", _SMALL, "", "", [1, 256, 47, 47])
_add("Resize.linear", _SMALL, "", np.array([1, 1, 2, 2], np.float32), mode="linear")
_add("Resize.shrink", (1, 3, 720, 1280), "", "", [1, 3, 384, 640], mode="linear")
_add("Resize.antialias", (1, 3, 480, 640), "", "", [1, 3, 224, 224], mode="linear", antialias=1)
_add("Resize.cubic", (1, 3, 128, 128), "", "", [1, 3, 300, 300], mode="cubic")
_add("GridSample", _IMAGE, Drawn((1, 64, 64, 2), (-1.1, 1.1)))
_add("GridSample.cubic", (1, 3, 128, 128), Drawn((1, 128, 128, 2), (-1, 1)), mode="cubic")
_add("GridSample.nearest", _IMAGE, Drawn((1, 64, 64, 2), (-1, 1)), mode="nearest")
_add("AffineGrid", (2, 2, 3), [2, 3, 256, 256])
_add(
    "RoiAlign",
    *(_IMAGE, np.array([[n, n, 20 + n, 30 + n] for n in range(48)], np.float32), _places(1, 48)),
    output_height=7,
    output_width=7,
    opset=21,
)
_add(
    "MaxRoiPool",
    *(_IMAGE, np.array([[0, n, n, 20 + n, 30 + n] for n in range(48)], np.float32)),
    pooled_shape=[7, 7],
    opset=21,
)

# Products, recurrences and signals.
_add("MatMul", (256, 384), (384, 384), types="f32 f64 i32 i64")
_add("MatMul.heads", (12, 128, 64), (12, 64, 128))
_add("MatMul.vector", (1, 1024), _weight(1024, 1024), types="f32 f64")
_add("Gemm", (256, 384), _weight(384, 384), _weight(384), types="f32 f64 f16", transB=1)
_add("Einsum", (8, 128, 64), (8, 128, 64), equation="bqd,bkd->bqk")
_add("Einsum.outer", (512,), (768,), equation="i,j->ij")
_add("Attention", *[(1, 8, 256, 64)] * 3, is_causal=1)
_add("RotaryEmbedding", (1, 8, 512, 64), (1, 512, 32), (1, 512, 32))
_add("RNN", (64, 4, 128), _weight(1, 128, 128), _weight(1, 128, 128), hidden_size=128)
_add("GRU", (64, 4, 128), _weight(1, 384, 128), _weight(1, 384, 128), hidden_size=128)
_add("LSTM", (64, 4, 128), _weight(1, 512, 128), _weight(1, 512, 128), hidden_size=128)
_add("DFT", (16, 4096, 2), types="f32 f64")
# In f32, ONNX Runtime is too inexact at this length to check against.
_add("DFT.second", (1, 48_000, 1), types="f64", onesided=1)
_add("DFT.frames", (16, 400, 1), onesided=1)
_add("DFT.short", (4096, 16, 2), inverse=1)
_add("STFT", (1, 48_000, 1), np.int64(160), _weight(400))
_add("STFT.power_of_two", (1, 48_000, 1), np.int64(256), _weight(1024))

# Random. Engines draw different numbers, so these leave chance less room than the tolerance does.
_add("RandomUniformLike", _TOKENS, low=1.0, high=1.00001, opset=21)
_add("RandomNormalLike", _TOKENS, mean=1.0, scale=1e-6, opset=21)
_add("Multinomial", Drawn(_LOGITS, (0, 1e9)), opset=21)

# Quantised.
_BYTES, _SCALED = Drawn(_TOKENS, (0, 256), "u8"), (_STEP, _ZERO)
_add("QuantizeLinear", _TOKENS, *_SCALED)
_add("DequantizeLinear", _BYTES, *_SCALED, types="u8")
_add("DynamicQuantizeLinear", _TOKENS, outputs=3)
_add("MatMulInteger", _BYTES, _weight(768, 256, dtype="i8"), _ZERO, types="u8")
_add("ConvInteger", _IMAGE, _weight(32, 64, 3, 3, dtype="i8"), _ZERO, types="u8")
_REQUANTISED = (_STEP / 99, np.int8(0), *_SCALED)
_add("QLinearMatMul", _BYTES, *_SCALED, _weight(768, 256, dtype="i8"), *_REQUANTISED, types="u8")
_add("QLinearConv", _IMAGE, *_SCALED, _weight(32, 64, 3, 3, dtype="i8"), *_REQUANTISED, types="u8")
_add("QLinearAdd QLinearMul", *(_BYTES, *_SCALED) * 2, *_SCALED, types="u8", **_MICROSOFT)
_add("QLinearSigmoid QLinearLeakyRelu", _BYTES, *_SCALED * 2, types="u8", **_MICROSOFT)
_add("QLinearGlobalAveragePool", _IMAGE, *_SCALED * 2, types="u8", **_MICROSOFT)

# ONNX Runtime's own.
_add("BiasGelu FastGelu", _TOKENS, _weight(768), **_MICROSOFT)
_add("QuickGelu", _TOKENS, **_MICROSOFT)
_add("SkipLayerNormalization", _TOKENS, _TOKENS, _weight(768), _weight(768), **_MICROSOFT)
_add("MultiHeadAttention", _TOKENS, _TOKENS, _TOKENS, num_heads=12, **_MICROSOFT)
