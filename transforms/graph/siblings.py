"""Merging matrix products of different widths that share their first operand."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.dialects import program
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of, outline
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.reductions import MatMulOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.passes import Choice, FunctionPass, Refusal
from fusewright.transforms.weights import untransposed

# Columns. A narrower product is no reason to copy its results out of a wider one.
_NARROWEST = 32


class _Product(NamedTuple):
    op: MatMulOp
    # The weights, or the operands of `packed`.
    constants: list[ConstantOp]
    packed: DequantizeOp | None

    @property
    def width(self) -> int:
        return sym.estimate(self.op.result.type.shape[-1])

    @property
    def kind(self) -> Hashable:
        """Products of one kind can merge."""
        if not self.packed:
            return self.op.parent, self.op.lhs
        arrays = (x.array() for x in self.constants)
        forms = tuple((x.dtype, x.shape[1:] if x.ndim else x.tobytes()) for x in arrays)
        return self.op.parent, self.op.lhs, self.packed.format, bool(self.packed.rounds), forms


def _product(op: MatMulOp) -> _Product | None:
    """One by a matrix of weights that nothing else uses."""
    weight, packed = op.rhs.owner, None
    if (rows := untransposed(op.rhs)) and isinstance(inner := rows.owner, DequantizeOp):
        packed = inner if inner.panel == 1 and inner.result.has_one_use() else None
    owners = [value.owner for value in packed.operands] if packed else [weight]
    constants = [owner for owner in owners if isinstance(owner, ConstantOp)]
    if len(constants) < len(owners) or not op.rhs.has_one_use():
        return None
    found, is_matrix = _Product(op, constants, packed), len(tensor_type(op.rhs).shape) == 2
    return found if is_matrix and found.width >= _NARROWEST else None


def _weights(b: Builder, products: list[_Product]) -> Tensor:
    first, joined = products[0], []
    for parts in zip(*(product.constants for product in products)):
        arrays = [part.array() for part in parts]
        whole = np.concatenate(arrays, 0 if first.packed else 1) if arrays[0].ndim else arrays[0]
        joined.append(b.constant(whole, name=weight_name(*parts)))
    if not first.packed:
        return joined[0]
    properties = first.packed.properties | {"rows": sum(product.width for product in products)}
    matrix = b.insert(DequantizeOp.of(*(x.value for x in joined), **properties))
    return b.tensor(matrix.result).transpose((1, 0))


class MergeProducts(FunctionPass):
    """Makes one product of those of different widths that multiply one tensor by weights. Exact.

        %q = graph.matmul %x, %wq : f32[n, 576]
        %k = graph.matmul %x, %wk : f32[n, 192]

    becomes

        %0 = graph.matmul %x, %w : f32[n, 768]
        %q = graph.slice %0 starts [0, 0] ... : f32[n, 576]
        %k = graph.slice %0 starts [0, 576] ... : f32[n, 192]

    Products of one width are left to `fuse`, which keeps their epilogues with them.
    """

    name = "merge-products"
    takes = "graph"

    def run(self, function: FuncOp) -> None:
        groups: dict[Hashable, list[_Product]] = defaultdict(list)
        for op in outline(function):
            if isinstance(op, MatMulOp) and (product := _product(op)):
                groups[product.kind].append(product)
        for products in (group for group in groups.values() if len(group) > 1):
            origin = origins.merge(origin_of(product.op) for product in products)
            widths = [product.width for product in products]
            if len(set(widths)) == 1:
                self.remark(function, origin, Refusal("they are of one width, and can share tiles"))
                continue
            b = Builder(InsertPoint.before(products[0].op), origin)
            whole = b.tensor(products[0].op.lhs) @ _weights(b, products)
            starts, b.origin = accumulate(widths, initial=0), ()
            parts = [whole.narrow(-1, start, width) for start, width in zip(starts, widths)]
            for product, part in zip(products, parts):
                Rewriter.replace_op(product.op, [], [part.value])
                if not product.packed:
                    Rewriter.erase_op(product.constants[0])
            program.free_replaced_weights(function)
            self.remark(function, origin, Choice(f"{' + '.join(map(str, widths))} columns"))
        remove_dead_ops(function)
