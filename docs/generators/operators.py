"""The page of operators, from the importer."""

import re
from collections import defaultdict
from pathlib import Path

import onnx

from fusewright.frontends.onnx import ops, schemas  # noqa: F401 (ops registers the converters)
from fusewright.frontends.onnx.node import CONVERTERS

_REFUSED = Path(__file__).parents[2] / "test" / "conformance" / "expected_failures.txt"

_INTRODUCTION = """\
# Operators

The lists on this page are those of onnx {version}.

Opsets {oldest} to {newest} are read, each with its own semantics. Tensors hold bool, integers of 8
to 64 bits, f16, bf16, f32 or f64. Halves are [computed in f32](../using/numerics.md#float16-models). Strings, sequences, maps and optionals go as far as
[dynamic models](../using/dynamic-models.md) says, and narrower numbers as far as
[quantisation](../using/quantisation.md#narrow-types) does. Complex numbers are refused at compile
time, by name. [Classical models](../using/classical-models.md) covers `ai.onnx.ml`.

## Conformance

`fusewright.onnx_backend` is the `onnx.backend.base.Backend` interface. Its keyword arguments are
those of `fusewright.compile`.

```python
prepared = fusewright.onnx_backend.prepare(onnx.load("model.onnx"), threads=2)
outputs = prepared.run([x])
```

`make conformance` runs all of the onnx package's backend node tests through it, and `make test` a
seeded sample. The {refused} in `test/conformance/expected_failures.txt` are listed there by cause and must be refused, and all
others must pass. Cases that expect one particular random draw are compared by shape and type. Two
cases of the inverse DFT expect NumPy's own rounding error, 1.9e-7 where the transform is 0; they
are compared with the transform in f64, and are not counted as passes.

## Values that only the run knows

Shapes, axes, pads, steps, scales and bounds may be inputs, or computed from inputs. A shape or a list
of axes whose length varies takes a [variant](../using/dynamic-models.md#variants) for each. Constants give
faster code: a Resize whose scales are fed interpolates along every axis.

## Where the standard leaves a choice

| Op | Here |
|---|---|
| Random ops, Dropout in training mode | A draw is a hash of the seed, the element's place and the iteration of each loop around it. With a seed, every run gives the same draws. Without one, each run and each call of a function draws anew. |
| ReduceMean of no elements | It is 0. |
| Reshape | A 0 that is a constant or data copies the input's size, and that axis takes no part in working out a -1. A size that is computed from other sizes means itself when it is 0. So an empty batch stays empty. |
| Squeeze without axes | It drops every size that is 1 in the run, by a [variant](../using/dynamic-models.md#variants) for each case. |
| Resize | Coordinates and sizes are worked out in f32, as in ONNX Runtime. Interpolated integers are rounded to nearest. |
| AveragePool with `ceil_mode` and `count_include_pad` | Taps past the padding do not count, as in PyTorch and ONNX Runtime. In a dilated window they do, as in the standard's tests and unlike ONNX Runtime. |
| ConvTranspose with `auto_pad` SAME | The result's size is the input's times the stride, as the standard says, even with a window shorter than the stride, where ONNX Runtime's is smaller. |
| DFT, STFT | An FFT for every length over 32, by Bluestein's algorithm unless it is a fixed power of two. Shorter ones are matrix products in f64. |
| Clip | A bound that is left out is the type's largest finite number, as in ONNX Runtime, so it clips an infinity. |
| GridSample, `nearest` with `reflection` | A coordinate is rounded and then reflected, as in ONNX Runtime. PyTorch reflects first, which changes ties. |
| SplitToSequence with a `split` of 1 | `keepdims` counts, as in ONNX Runtime, since PyTorch exports `unbind` so. The standard ignores it. |
| Einsum | Ellipses of different lengths broadcast, and one that the result lacks is summed over, as in `onnx.reference`. |
| Pools and convolutions | A window that is larger than its padded input is an error. |
| `stash_type` | Statistics are in f32 or the input's type, whichever is wider, and in f64 if that is asked for. |

## Where ONNX Runtime differs from the standard

These follow the standard, so `fusewright run --check` can report a difference. They were found
with ONNX Runtime 1.32.

| Op | Here | ONNX Runtime |
|---|---|---|
| Pools with `auto_pad` SAME and `dilations` | The padding covers the dilated window | It ignores the dilation |
| Resize by scales that leave the shape as it is, such as 1.1 on 6 elements | It interpolates | It copies |
| Slice with a negative step, up to the largest integer | Nothing is taken | It runs to the start of the axis |
| ReduceMax, ReduceMin, ArgMax, ArgMin, Clip's bounds, scatters with `max` or `min` | A NaN wins | A NaN may be passed over |
| Integer ReduceSum, ReduceProd, ReduceL1, ReduceSumSquare and Pow | They wrap | They saturate, or round as f64 does |
| Conv with `auto_pad` SAME and a stride beyond its window | The padding is never negative | Its windows may start inside the input |
| NonZero of a scalar | The result has no rows | It has one |
| Resize with `keep_aspect_ratio_policy` and a negative axis | It counts from the end | That axis keeps its size |
| AffineGrid with `align_corners`, along a size of 1 | The coordinate is -1, as in `onnx.reference` | Its coordinate differs |
| Dropout's mask at opset 7, outside training | Ones | Zeros |
| QLinearAveragePool with `ceil_mode` and `count_include_pad` | As AveragePool | Taps past the padding count |
| com.microsoft RotaryEmbedding with tables wider than half of `rotary_embedding_dim` | The start of each row is used | The table is read as one of shorter rows |

An attribute or an input that an op of `com.microsoft` has gained since ONNX Runtime 1.32 is
refused by name.
"""  # noqa: E501


def _names(names: list[str]) -> str:
    return ", ".join(sorted(names, key=str.lower))


def _by_domain() -> dict[str, tuple[list[str], ...]]:
    """For each domain, the ops that have a converter, a function, and neither."""
    kinds: dict[str, tuple[list[str], ...]] = defaultdict(lambda: ([], [], []))
    for domain, op_type in CONVERTERS:
        kinds[domain][0].append(op_type)
    for schema in onnx.defs.get_all_schemas():
        if (schema.domain, schema.name) not in CONVERTERS:
            kinds[schema.domain][1 if schemas.has_function(schema) else 2].append(schema.name)
    return kinds


def page() -> str:
    text = _INTRODUCTION.format(
        version=".".join(onnx.__version__.split(".")[:2]),
        oldest=schemas.OLDEST_OPSET,
        newest=onnx.defs.onnx_opset_version(),
        refused=len(re.findall(r"^\w", _REFUSED.read_text(), re.MULTILINE)),
    )
    headings = ("Imported directly", "Imported through the standard's function", "Refused")
    for domain, lists in sorted(_by_domain().items()):
        text += f"\n## {domain or 'The standard domain'}\n\n| How | Count | Ops |\n|---|---|---|\n"
        for heading, names in zip(headings, lists):
            text += f"| {heading} | {len(names)} | {_names(names)} |\n" if names else ""
    return text
