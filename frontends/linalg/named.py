"""What linalg's named ops stand for: the axes of each operand, as letters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fusewright.dialects.base import require
from fusewright.frontends.linalg.attributes import Map

_SPATIAL = {1: "w", 2: "hw", 3: "dhw"}


class Named(NamedTuple):
    """Two operands, folded into the result over the letters that it lacks.

    The letters `d`, `h` and `w` are a window in the first operand, and its taps in the second.
    """

    operands: tuple[str, str]
    result: str
    # "product", or how a pooling folds: "sum", "max" or "min".
    fold: str = "product"
    is_unsigned: bool = False

    @property
    def spatial(self) -> list[str]:
        return [letter for letter in self.result if letter in "dhw"]

    def maps(self, strides: Sequence[int], dilations: Sequence[int]) -> list[Map]:
        """The indexing maps of both operands, and of the result."""
        counts = {len(strides), len(dilations), len(self.spatial)}
        require(len(counts) == 1, f"expected {len(self.spatial)} strides and dilations")
        first, second = self.operands
        second = "".join(x.upper() if x in self.spatial else x for x in second)
        loops = [*dict.fromkeys(self.result + first + second)]
        at = {letter: Map.variable(number) for number, letter in enumerate(loops)}
        swept = at | {
            x: at[x] * stride + at[x.upper()] * dilation
            for x, stride, dilation in zip(self.spatial, strides, dilations)
        }
        parts = (swept, first), (at, second), (at, self.result)
        return [Map(len(loops), tuple(known[x] for x in letters)) for known, letters in parts]


_PRODUCTS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "matmul_transpose_a": "km,kn,mn",
    "matmul_transpose_b": "mk,nk,mn",
    "quantized_matmul": "mk,kn,mn",
    "mmt4d": "mkac,nkbc,mnab",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_matmul_transpose_a": "bkm,bkn,bmn",
    "batch_matmul_transpose_b": "bmk,bnk,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "quantized_batch_matmul": "bmk,bkn,bmn",
    "batch_mmt4d": "zmkac,znkbc,zmnab",
}
# The layouts of the input and of the filter, with a star for the spatial axes.
_CONVOLUTIONS = ("n*c_*cf", "n*c_f*c", "nc*_fc*", "ngc*_fgc*", "ngc*_gfc*", "n*gc_gf*c")
_DEPTHWISE = ("n*c_*c", "n*c_*cm", "nc*_c*")


def _windowed(rank: int, axes: str) -> Iterator[tuple[str, Named]]:
    yield f"conv_{rank}d", Named((axes, axes), axes)
    for layouts in (*_CONVOLUTIONS, *_DEPTHWISE):
        x, w = layouts.replace("*", axes).split("_")
        if layouts in _DEPTHWISE:
            name, result = f"depthwise_conv_{rank}d_{x}_{w}", x + "m" * ("m" in w)
        else:
            name, result = f"conv_{rank}d_{x}_{w}", x.replace("c", "f")
        yield from ((name + suffix, Named((x, w), result)) for suffix in ("", "_q"))
    for x in (f"n{axes}c", f"nc{axes}"):
        for fold in ("sum", "max", "min"):
            yield f"pooling_{x}_{fold}", Named((x, axes), x, fold)
            yield f"pooling_{x}_{fold}_unsigned", Named((x, axes), x, fold, is_unsigned=True)


def _folding() -> Iterator[tuple[str, Named]]:
    for name, letters in _PRODUCTS.items():
        a, b, result = letters.split(",")
        yield name, Named((a, b), result)
    for rank, axes in _SPATIAL.items():
        yield from _windowed(rank, axes)


FOLDING = {f"linalg.{name}": named for name, named in _folding()}

_ON_FLOATS = "exp log ceil floor round sqrt rsqrt tanh erf powf"
# The scalar op of each elementwise op, for floats and then for integers.
ELEMENTWISE = {
    **{f"linalg.{x}": (f"arith.{x}f", f"arith.{x}i") for x in ("add", "sub", "mul")},
    **{f"linalg.{x}": (f"arith.{x}imumf", f"arith.{x}si") for x in ("max", "min")},
    **{f"linalg.{x}": (f"math.{x}",) * 2 for x in _ON_FLOATS.split()},
    "linalg.div": ("arith.divf", "arith.divsi"),
    "linalg.div_unsigned": ("arith.divui",) * 2,
    "linalg.abs": ("math.absf", "math.absi"),
    "linalg.negf": ("arith.negf",) * 2,
    "linalg.select": ("arith.select",) * 2,
    "linalg.square": ("linalg.square",) * 2,
    "linalg.reciprocal": ("linalg.reciprocal",) * 2,
}
