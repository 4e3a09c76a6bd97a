"""Holding a model's tensors within the limits: now where sizes are known, and else in the run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, MutableMapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import limits, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.origin import Origin
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import Op, label_of, origin_of, outline, set_origin
from fusewright.dialects.graph.assuming import AssumingBuilder
from fusewright.dialects.graph.builder import AnyOp, Tensor
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ReshapeOp, SliceOp, TransposeOp
from fusewright.dialects.graph.values import BindOp, CheckOp, ConstantOp, SizesOp

# Bytes. An input's elements times this many fit 64 bits, so that product needs no check.
_HARMLESS_FACTOR = (1 << 62) // limits.TENSOR_BYTES.most
_LARGEST_I64 = (1 << 63) - 1
# Characters, and levels of calls. A size below these stays an expression, open to proofs.
_LONG_SIZE, _DEEP_SIZE = 1000, 24


def require_bounded(shape: Sequence[Index], itemsize: int, what: str) -> None:
    """Refuse too large a shape. An empty axis counts as 1, since the others still have strides."""
    limits.RANK.require(len(shape), what)
    fixed = math.prod(max(size, 1) for size in shape if isinstance(size, int))
    steepest = max((n for size in shape for n in sym.terms(size).values()), default=0)
    if (found := max(fixed, steepest) * itemsize) > limits.TENSOR_BYTES.most:
        limits.TENSOR_BYTES.require(found, f"{what} of shape {list(shape)}")


def require_bounded_results(op: Operation) -> None:
    for result in op.results:
        if isinstance(kind := result.type, TensorType):
            _require_bounded_tensor(*kind.data)


@lru_cache(1 << 12)
def _require_bounded_tensor(dtype: DType, shape: Shape) -> None:
    require_bounded(shape, dtype.itemsize, "a tensor")


@sym.remembered
def _is_long(*sizes: Index) -> bool:
    return any(len(str(size)) > _LONG_SIZE for size in sizes) or sym.depth(*sizes) > _DEEP_SIZE


class BoundedBuilder(AssumingBuilder):
    """The builder of the frontends. It refuses an op before anything is computed from it."""

    # The origin of the latest ops, and how many in a row have had it.
    _run: tuple[Origin, int] = ((), 0)

    def insert(self, op: AnyOp) -> AnyOp:
        if not isinstance(op, ConstantOp):
            origin, count = self._run
            self._run = self.origin, count + 1 if origin and origin is self.origin else 1
            limits.OPS.require(self._run[1], "its composition")
        require_bounded_results(op)
        return super().insert(op)


def with_short_sizes(x: Tensor, names: MutableMapping[Index, Index]) -> Tensor:
    """The same tensor, with a symbol of its own for each long size. `names` has those so far.

    Each symbolic Slice can double an expression, so a chain of them would never end.
    """
    if not _is_long(*x.shape):
        return x
    for size in x.shape:
        if size not in names and _is_long(size):
            name = x.builder.new_symbol()
            x.builder.insert(BindOp.make([x.builder.sizes([size]).value], to=(name,)))
            names[size] = sym.symbol(name)
    return x.slice((0,) * x.rank, tuple(names.get(size, size) for size in x.shape))


class _Product(NamedTuple):
    """A number, times factors that only the run knows. By default, the bytes of an op's result."""

    fixed: int
    factors: Shape
    op: Operation
    most: int = limits.TENSOR_BYTES.most
    fault: str = f"a tensor is too large: the limit is {limits.TENSOR_BYTES.most:,} bytes"

    @property
    def room(self) -> int:
        """The most that the factors may multiply to."""
        return self.most // self.fixed


def _may_grow(op: IndexedOp) -> bool:
    if isinstance(op, ReshapeOp):
        # Sizes whose product wraps around would pass the check that the two are equal.
        return sym.product(op.result.type.shape) != sym.product(tensor_type(op.input).shape)
    is_alike = any(tensor_type(x).shape == op.result.type.shape for x in op.operands)
    return not is_alike and not isinstance(op, SliceOp | TransposeOp)


def _products(op: IndexedOp) -> Iterator[_Product]:
    """The products that make up a result's bytes. Those inside a size that is a sum come first."""
    dtype, shape = op.result.type.data
    fixed, factors = dtype.itemsize, list[Index]()
    for size in filter(None, shape):
        (monomial, scale), *others = sym.terms(size).items()
        if others or scale < 0:
            factors.append(size)
            inner = (tuple(map(sym.from_atom, m)) for m in sym.terms(size) if len(m) > 1)
            yield from (_Product(1, atoms, op) for atoms in inner)
        else:
            fixed *= scale
            factors += map(sym.from_atom, monomial)
    yield _Product(fixed, tuple(sorted(factors, key=str)), op)


def _values(op: SizesOp) -> Iterator[_Product]:
    """The terms of its elements. A tensor wraps around, and the expression for it would not."""
    for element in op.elements.data:
        terms = sym.terms(element)
        for monomial, scale in terms.items():
            if len(monomial) > 1 or abs(scale) >= _HARMLESS_FACTOR:
                atoms = map(sym.from_atom, monomial)
                factors = (a if ranges.is_nonnegative(a) else sym.maximum(a, -a) for a in atoms)
                # A choice of the largest integer, as for the end of a slice, is that times 0 or 1.
                most = max(_LARGEST_I64 // len(terms), abs(scale))
                fault = f"it computes with the size {element}, which is too large for 64 bits"
                yield _Product(abs(scale), tuple(factors), op, most, fault)


def _checks(product: _Product) -> Iterator[CheckOp]:
    """A check for each factor, so that nothing is multiplied before it is known to fit."""
    origin = origin_of(product.op)
    message = f"{label_of(product.op)}: {product.fault}"
    before: Index = 1
    for factor in product.factors:
        room = sym.div(product.room, before)
        check = CheckOp.make(guard=(room - factor,), message=message)
        set_origin(check, origin)
        yield check
        before = before * sym.maximum(factor, 1)


def check_in_run(function: FuncOp) -> None:
    """Make the run fail where symbolic sizes multiply past the limit, before they can overflow."""
    given = [Counter(map(sym.as_name, tensor_type(arg).shape)) for arg in function.args]

    def is_harmless(product: _Product) -> bool:
        names = Counter(name for factor in product.factors for name in sym.symbols(factor))
        is_like_input = any(names <= sizes for sizes in given)
        return not names or (is_like_input and product.fixed <= _HARMLESS_FACTOR)

    for block in [block for op in outline(function) for r in op.regions for block in r.blocks]:
        tightest: dict[Shape, _Product] = {}
        for op in block.ops:
            found = [*_products(op)] if isinstance(op, IndexedOp) and _may_grow(op) else []
            if isinstance(op, SizesOp) and op.dtype.data.itemsize == 8:
                found += _values(op)
            for product in found:
                if product.room < tightest.setdefault(product.factors, product).room:
                    tightest[product.factors] = product
        _insert_early(block, [p for p in tightest.values() if not is_harmless(p)])


def _insert_early(block: Block, products: Sequence[_Product]) -> None:
    """Put checks right where their symbols are defined. Among other ops they hinder fusion."""
    ops = list(block.ops)
    defined = {
        name: place + 1
        for place, op in enumerate(ops)
        for name in (op.symbols_after() if isinstance(op, Op) else ())
    }
    for product in products:
        place = max(defined.get(name, 0) for name in sym.symbols(*product.factors))
        Rewriter.insert_op([*_checks(product)], InsertPoint.before(ops[place]))
