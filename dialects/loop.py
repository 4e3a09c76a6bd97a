"""The loop dialect: loops, flat buffers and register tiles. Both backends start from it."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import ClassVar, TypeAlias

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Block, Dialect, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import NoTerminator, Pure

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.dialects import calls, quick
from fusewright.dialects.attributes import (
    AxesAttr,
    GuardAttr,
    IndexAttr,
    IndicesAttr,
    NumbersAttr,
    TextAttr,
    TextsAttr,
    WordAttr,
)
from fusewright.dialects.base import require, require_one_of
from fusewright.dialects.graph.values import Stored
from fusewright.dialects.scalar import (
    GuardedOp,
    PackedOp,
    ValueOp,
    YieldOp,
    dtype_of,
    is_c_name,
    lanes_of,
    value_type,
)
from fusewright.terms import primitives

# In the indices of a `loop.contract`, the place inside the register tile.
ROW, COLUMN = "row", "column"
# x86 without VNNI sums pairs of byte products in 16 bits. Two of 255 times this still fit.
SMALL_WEIGHT = 64
# The longest axis that a product may pair, since the C spells out each of its steps.
_MOST_PAIRED = 8


@cache
def buffer_type(dtype: DType) -> Attribute:
    return MemRefType(value_type(dtype), [DYNAMIC_INDEX])


@irdl_op_definition
class AllocOp(ValueOp):
    """A buffer of `size` elements, which lives to the end of its block.

    Inside a `threads` loop each thread has its own, and the size may not depend on the loop.
    """

    name = "loop.alloc"
    UNLABELLED: ClassVar = ("size",)
    size = prop_def(IndexAttr)
    result = result_def(MemRefType)

    @staticmethod
    def of(dtype: DType, size: sym.Index) -> AllocOp:
        return AllocOp.make(results=[buffer_type(dtype)], size=size)

    @property
    def grows(self) -> bool:
        return any(isinstance(use.operation, GrowOp) for use in self.result.uses)


@irdl_op_definition
class GrowOp(ValueOp):
    """Makes room for `size` elements in an allocated buffer, and keeps what it holds.

    The buffer may move, so views of it and choices from it must be made anew.
    """

    name = "loop.grow"
    buffer = operand_def(MemRefType)
    size = prop_def(IndexAttr)

    def verify_(self) -> None:
        require(isinstance(self.buffer.owner, AllocOp), "expected the result of a loop.alloc")
        _require_serial(self)


@irdl_op_definition
class ViewOp(ValueOp):
    """A buffer that starts `offset` bytes into another."""

    name = "loop.view"
    buffer = operand_def(MemRefType)
    offset = prop_def(IndexAttr)
    result = result_def(MemRefType)


@irdl_op_definition
class ChooseOp(ValueOp):
    """The first buffer if the guard holds, and else the second. Nothing is copied."""

    name = "loop.choose"
    UNLABELLED: ClassVar = ("guard",)
    chosen = operand_def(MemRefType)
    other = operand_def(MemRefType)
    guard = prop_def(GuardAttr)
    result = result_def(MemRefType)

    def verify_(self) -> None:
        kinds = sorted({str(value.type) for value in (*self.operands, self.result)})
        require(len(kinds) == 1, f"expected buffers of one type, found {' and '.join(kinds)}")
        _require_serial(self)


@irdl_op_definition
class ConstantOp(Stored):
    """A read-only buffer of `size` elements."""

    name = "loop.constant"
    TENSOR_RESULTS: ClassVar = False
    size = prop_def(IndexAttr)
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    def array(self) -> Array:
        return self.stored(dtype_of(self.result.type), self.size.number).reshape(-1)

    def verify_(self) -> None:
        self.verify_stored(dtype_of(self.result.type), self.size.data)


class BlockOp(ValueOp, ABC):
    """An op with a body that needs no terminator."""

    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    @property
    def block(self) -> Block:
        return self.body.block


@irdl_op_definition
class KernelOp(BlockOp):
    """The code of one kernel. It marks that code for reports and profiles, and does nothing.

    `schedule` lists the passes that chose this kernel. The default schedule leaves it alone.
    """

    name = "loop.kernel"
    schedule = opt_prop_def(TextsAttr)


@irdl_op_definition
class CallOp(calls.CallOp):
    """Runs a kernel function, on the buffers of its operands, its results and its scratch."""

    name = "loop.call"
    KERNELS: ClassVar = ("loop.kernel",)
    CONSTANT: ClassVar = "loop.constant"

    def verify_(self) -> None:
        super().verify_()
        _require_serial(self)


def kernels_in(root: Operation) -> list[tuple[Operation, Operation]]:
    """The kernels under an op, in the order of their numbers.

    Each comes as the op that runs it, which is a call or the kernel itself, and as its kernel op.
    """
    found = (op for op in root.walk() if isinstance(op, KernelOp | CallOp))
    return [(op, op.kernel if isinstance(op, CallOp) else op) for op in found]


@irdl_op_definition
class ForOp(BlockOp):
    """A nest of loops that count from 0.

    The iterations of a `serial` loop run in order. Those of a `parallel` loop are independent,
    and so are those of a `threads` loop, which the thread pool shares out.
    """

    name = "loop.for"
    UNLABELLED: ClassVar = ("kind", "axes")
    kind = prop_def(WordAttr)
    axes = prop_def(AxesAttr)

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    def verify_(self) -> None:
        kind = self.kind.data
        known = kind in ("serial", "parallel", "threads")
        require(known, f"expected serial, parallel or threads, found {kind}")
        own = sym.symbols(*self.axes.indices()).intersection(self.axes.names)
        require(not own, f"expected extents that do not use the nest's own axes, found {set(own)}")
        if kind == "threads":
            inner = (op for op in self.body.walk() if isinstance(op, ForOp))
            require(all(op.kind.data != kind for op in inner), "threads loops do not nest")


@irdl_op_definition
class BreakOp(ValueOp):
    """Leaves the innermost loop if the guard holds. That loop is serial, and has one axis."""

    name = "loop.break"
    UNLABELLED: ClassVar = ("guard",)
    guard = prop_def(GuardAttr)

    def verify_(self) -> None:
        around = self.parent_op()
        while isinstance(around, IfOp):
            around = around.parent_op()
        fits = isinstance(around, ForOp) and (around.kind.data, len(around.axes.data))
        require(fits == ("serial", 1), "expected a serial loop with one axis around it")


@irdl_op_definition
class IfOp(BlockOp):
    """Runs its body if the guard holds."""

    name = "loop.if"
    UNLABELLED: ClassVar = ("guard",)
    guard = prop_def(GuardAttr)


@irdl_op_definition
class ReduceOp(ValueOp):
    """Folds each value that its body yields into a result, in any order."""

    name = "loop.reduce"
    UNLABELLED: ClassVar = ("combiner", "axes")
    combiner = prop_def(WordAttr)
    axes = prop_def(AxesAttr)
    body = region_def("single_block")
    totals = var_result_def()

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names

    @property
    def yielded(self) -> tuple[SSAValue, ...]:
        last = self.body.block.last_op
        return tuple(last.operands) if isinstance(last, YieldOp) else ()

    def verify_(self) -> None:
        require_one_of(self.combiner.data, primitives.COMBINERS)
        expected = ", ".join(map(str, self.result_types))
        kinds = ", ".join(str(value.type) for value in self.yielded) or "nothing"
        require(kinds == expected, f"expected a body that yields {expected}, found {kinds}")


AnyLoop: TypeAlias = ForOp | ReduceOp


def kind_of(op: AnyLoop) -> str:
    """Which kind of loop it is: serial, parallel, threads or reduce."""
    return op.kind.data if isinstance(op, ForOp) else "reduce"


def with_regions(root: Operation) -> Iterator[Operation]:
    """The ops of `root.walk()` that hold others, which are few of them."""
    stack = [root]
    while stack:
        yield (op := stack.pop())
        stack += [inner for inner in reversed(quick.ops_in(op)) if inner.regions]


def loops_in(root: Operation) -> Iterator[AnyLoop]:
    """The loops under an op, outermost first, with `root` if it is one."""
    return (op for op in with_regions(root) if isinstance(op, AnyLoop))


def loops_around(op: Operation, *, directly: bool = False) -> Iterator[AnyLoop]:
    """The loops around an op, innermost first. `directly` stops at the first other op."""
    while (parent := op.parent_op()) is not None:
        if isinstance(op := parent, AnyLoop):
            yield op
        elif directly:
            return


def extents_at(op: Operation) -> dict[str, sym.Index]:
    """The variables of the loops around an op."""
    return {name: extent for around in loops_around(op) for name, extent in around.axes.data}


def unordered_around(op: Operation) -> list[str]:
    """The kinds of the loops around an op whose iterations may run at the same time."""
    return sorted({*map(kind_of, loops_around(op))} - {"serial"})


def _require_serial(op: Operation) -> None:
    kinds = unordered_around(op)
    require(not kinds, f"expected only serial loops around it, found {' and '.join(kinds)}")


def _verify_access(op: GuardedOp, buffer: SSAValue, value: SSAValue) -> None:
    op.verify_index(1, lanes_of(value.type))
    expected = value_type(dtype_of(buffer.type), lanes_of(value.type))
    require(value.type == expected, f"expected a value of type {expected}, found {value.type}")


@irdl_op_definition
class LoadOp(GuardedOp):
    """An element, or zero where the guard fails. A vector has one element for each `lane`."""

    name = "loop.load"
    FIXED: ClassVar = 1
    buffer = operand_def(MemRefType)
    indices = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        _verify_access(self, self.buffer, self.result)


@irdl_op_definition
class StoreOp(GuardedOp):
    """Stores a value where the guard holds."""

    name = "loop.store"
    FIXED: ClassVar = 2
    value = operand_def()
    buffer = operand_def(MemRefType)
    indices = var_operand_def()

    def verify_(self) -> None:
        _verify_access(self, self.buffer, self.value)


@irdl_op_definition
class PrefetchOp(ValueOp):
    """A hint that the elements `at` each point of some axes are needed soon.

    They may lie outside the buffer.
    """

    name = "loop.prefetch"
    buffer = operand_def(MemRefType)
    over = prop_def(AxesAttr)
    at = prop_def(IndexAttr)

    def symbols_inside(self) -> Sequence[str]:
        return self.over.names


@irdl_op_definition
class LetOp(GuardedOp):
    """Defines a symbol for the rest of the block. Its value must not be negative."""

    name = "loop.let"
    indices = var_operand_def()
    be = prop_def(WordAttr)

    def symbols_after(self) -> Iterable[str]:
        return (self.be.data,)

    def verify_(self) -> None:
        self.verify_index(1)


@irdl_op_definition
class CheckOp(ValueOp):
    """Ends the run with an error unless the guard holds. It stands outside `threads` loops."""

    name = "loop.check"
    UNLABELLED: ClassVar = ("guard", "message")
    guard = prop_def(GuardAttr)
    message = prop_def(TextAttr)


class RegisterTileOp(ValueOp, ABC):
    """What the register tiles share. Their first operands are `a`, `b` and `c`."""

    rows = prop_def(IndexAttr)
    columns = prop_def(IndexAttr)
    over = prop_def(AxesAttr)
    lhs = prop_def(IndexAttr)
    rhs = prop_def(IndexAttr)
    at = prop_def(IndexAttr)
    onto = opt_prop_def(GuardAttr)
    prefetch = opt_prop_def(IndexAttr)

    def symbols_inside(self) -> Sequence[str]:
        return (ROW, COLUMN, *self.over.names)

    @property
    def group(self) -> int:
        """How many elements of `a` one lane of `c` takes at a time."""
        return 1

    @property
    def accesses(self) -> list[tuple[SSAValue, sym.Index]]:
        """Each operand, with its index."""
        return list(zip(self.operands, (self.lhs.data, self.rhs.data, self.at.data)))

    def verify_(self) -> None:
        rows, columns = self.rows.number, self.columns.number
        require(min(rows, columns) > 0, f"expected a tile with elements, found {rows} x {columns}")
        lhs, rhs, at = self.lhs.data, self.rhs.data, self.at.data
        require(COLUMN not in sym.symbols(lhs), f"expected lhs without {COLUMN}, found {lhs}")
        require(ROW not in sym.symbols(rhs), f"expected rhs without {ROW}, found {rhs}")
        for index, step in ((rhs, self.group), (at, 1)):
            dense = columns == 1 or sym.coefficient(index, COLUMN) == step
            require(dense, f"expected columns {step} apart, found {index}")

    def verify_steps(self, names: Iterable[str], *indices: sym.Index) -> None:
        own = set(self.symbols_inside())
        for name in names:
            steps = [sym.coefficient(index, name) for index in indices]
            steady = all(s is not None and sym.symbols(s).isdisjoint(own) for s in steps)
            found = " and ".join(map(str, indices))
            require(steady, f"expected a steady step along {name}, found {found}")


def verify_pairs(paired: WordAttr | None, depth: AxesAttr, factors: Sequence[DType]) -> None:
    if paired:
        fits = len(depth.data) > 1 and depth.names[-1] == paired.data
        fits = fits and depth.indices()[-1] in range(2, _MOST_PAIRED + 1)
        require(fits, f"expected to pair the last of several axes, of 2 to {_MOST_PAIRED} steps")
        require({*factors} == {dtypes.F32}, "expected to pair factors of f32")


@irdl_op_definition
class ContractOp(RegisterTileOp):
    """One register tile: c[at] = the sum `over` some axes of a[lhs] * b[rhs].

    `lhs` may use `row`, `rhs` may use `column`, and `at` uses both. Columns are neighbours in
    `c`, and fill whole vectors. Where the guard `onto` holds, the sum is added to what `c` has.

    Narrow integers in `a` are summed in i32, and bf16 in f32. Then the last axis is a group that
    fills 32 bits of `a`, and its members are neighbours in `a` and `b`; i8 in `a` is unsigned.

    `prefetch` is a hint: an offset in `b`, which may use the `over` axes, that is needed soon.
    `paired` is as for `tile.product`. `native` names a function in the C `source` that does it.
    """

    name = "loop.contract"
    a = operand_def(MemRefType)
    b = operand_def(MemRefType)
    c = operand_def(MemRefType)
    paired = opt_prop_def(WordAttr)
    native = opt_prop_def(WordAttr)
    source = opt_prop_def(TextAttr)

    def use_native(self, source: str, name: str) -> None:
        """Have a C function compute it: see docs/extending/kernels.md for its parameters."""
        self.set(native=name, source=source)
        self.verify_()

    @property
    def is_plain(self) -> bool:
        """Whether it multiplies and sums floats of one type, one step at a time."""
        kinds = {dtype_of(x.type) for x in self.operands}
        return kinds in ({dtypes.F32}, {dtypes.F64}) and bool(self.over.data) and not self.paired

    @property
    def group(self) -> int:
        return dtype_of(self.c.type).itemsize // dtype_of(self.a.type).itemsize

    def verify_(self) -> None:
        super().verify_()
        self.verify_steps(self.over.names, self.lhs.data, self.rhs.data)
        verify_pairs(self.paired, self.over, [dtype_of(x.type) for x in self.operands])
        if self.native:
            require(
                self.source and is_c_name(self.native.data), "expected C, and a function's name"
            )
            require(self.is_plain, "expected a native tile to be a plain product of floats")


@irdl_op_definition
class PackedContractOp(RegisterTileOp, PackedOp):
    """A `loop.contract` over blocks and their places, whose `b` has words as `scalar.unpack` does.

    `others` has an index for each further operand. The first is the weights' scales. If `a` has
    bytes, the next holds each block's scale and then its total, as `scalar.rescale` takes them.
    The last is the weights' zeros, unless one `zero` serves all.
    """

    name = "loop.contract_packed"
    a = operand_def(MemRefType)
    b = operand_def(MemRefType)
    c = operand_def(MemRefType)
    further = var_operand_def(MemRefType)
    others = prop_def(IndicesAttr)
    zero = opt_prop_def(NumbersAttr)

    @property
    def accesses(self) -> list[tuple[SSAValue, sym.Index]]:
        return [*super().accesses, *zip(self.further, self.others.data)]

    @property
    def scales(self) -> tuple[SSAValue, sym.Index]:
        return self.accesses[3]

    @property
    def factors(self) -> tuple[SSAValue, sym.Index] | None:
        return self.accesses[4] if dtype_of(self.a.type) == dtypes.I8 else None

    @property
    def zeros(self) -> tuple[SSAValue, sym.Index] | None:
        return None if self.zero else self.accesses[-1]

    @property
    def shared_zero(self) -> Array:
        assert self.zero
        return self.zero.array(dtypes.F32).reshape(())

    def verify_(self) -> None:
        super().verify_()
        self.verify_format()
        kinds = [dtypes.NAME[dtype_of(value.type)] for value in self.operands]
        rounds, halves = kinds[0] == "i8", ("f32", "f16", "bf16")
        known = [("f32", "i8")[: 1 + bool(self.rounds)], ("i32",), ("f32",), halves]
        known += [("f32",)] * rounds + [(*halves, "i8")] * (not self.zero)
        fits = len(kinds) == len(known) == 3 + len(self.others.data)
        fits = fits and all(kind in choices for kind, choices in zip(kinds, known))
        expected = ", ".join(map(" or ".join, known))
        require(fits, f"expected buffers of {expected}, each with an index, found {kinds}")
        require(not self.onto, "expected no `onto`")
        require(not self.zero or len(self.zero.data) == 1, "expected one number as `zero`")
        depth, per_word = self.over.indices(), self.format.per_word
        fits = len(depth) == 2 and isinstance(depth[1], int) and depth[1] % per_word == 0
        require(fits, f"expected blocks, and places that fill words, found {self.over.spell()}")
        self.verify_steps(self.over.names, self.lhs.data, *self.others.data)
        self.verify_steps(self.over.names[:1], self.rhs.data)


Loop = Dialect(
    "loop",
    [
        *(AllocOp, GrowOp, ViewOp, ChooseOp, ConstantOp, KernelOp, ForOp, BreakOp, IfOp, ReduceOp),
        *(LoadOp, StoreOp, PrefetchOp, LetOp, CheckOp, ContractOp, PackedContractOp, CallOp),
    ],
    [],
)
