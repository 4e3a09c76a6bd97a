"""MurmurHash3 of 32 bits, with which scikit-learn's FeatureHasher is exported."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64, U32, U64
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.onnx import text
from fusewright.frontends.onnx.microsoft import converts_microsoft
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.values import is_string


def _utf8(letters: Tensor) -> Tensor:
    """[rows, bytes]: each byte plus 1, and then zeros."""
    b, code = letters.builder, letters.unsqueeze(2) - 1
    # A letter's bytes are numbered from its last.
    lead = (code >= b.constant([0x80, 0x800, 0x10000], I32)).to(I32).reduce("add", [2])
    number = b.constant([3, 2, 1, 0], I32)
    bits, mark = code.apply("shift_right", 6 * number), b.constant([0, 0xC0, 0xE0, 0xF0], I32)
    byte = (bits | mark.gather(lead, 0)).where(number.equals(lead), bits & 0x3F | 0x80)
    spread = (byte + 1).where((number <= lead) & (code >= 0), 0)
    return text.joined([spread.reshape((letters.shape[0], 4 * letters.shape[1]))])


def _rotated(x: Tensor, bits: int) -> Tensor:
    return x.apply("shift_left", bits) | x.apply("shift_right", 32 - bits)


def _hashed(words: Tensor, lengths: Tensor, seed: int) -> Tensor:
    """A column of hashes. `words` is [rows, words] of u32, and `lengths` a column of bytes."""
    b = words.builder

    def step(number: Index, state: list[Tensor]) -> Step:
        # Past its end a row has zeros, which change nothing here.
        mixed = state[0].apply(
            "xor", _rotated(words.narrow(1, number, 1) * 0xCC9E2D51, 15) * 0x1B873593
        )
        is_whole = lengths >= b.scalar(4 * number + 4)
        return Step([(_rotated(mixed, 13) * 5 + 0xE6546B64).where(is_whole, mixed)])

    (x,), _ = repeat(b, words.shape[1], [b.full((words.shape[0], 1), seed % 2**32, U32)], step)
    x = x.apply("xor", lengths.to(U32))
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        x = x.apply("xor", x.apply("shift_right", shift)) * factor
    return x


@converts_microsoft("MurmurHash3")
def murmur_hash(node: OnnxNode) -> Tensor:
    b, given = node.b, node.value(0)
    if is_string(given):
        letters = node.scope.vocabulary.spelled(given).letters
        shape, data = letters.shape[:-1], _utf8(text.as_rows(letters))
        fours = (data - 1).maximum(0).to(U32).reshape((data.shape[0], letters.shape[-1], 4))
        words = (
            fours.apply("shift_left", b.constant([0, 8, 16, 24], U32)).reduce("add", [2]).squeeze(2)
        )
        lengths = text.lengths_of(data)
    else:
        shape, size = node[0].shape, node[0].dtype.itemsize
        require(size in (4, 8), f"expected strings, or numbers of 4 or 8 bytes, found {node[0]}")
        column = node[0].reshape((sym.product(shape), 1)).bitcast(U32 if size == 4 else U64).to(U64)
        words = column.apply("shift_right", b.constant([0, 32][: size // 4], U64)).to(U32)
        lengths = b.constant(size, I64)
    hashes = _hashed(words, lengths, node.attr("seed", 0)).reshape(shape)
    return hashes if node.attr("positive", 1) else hashes.to(I32)
