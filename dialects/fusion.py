"""The fusion dialect: kernels of stages. It says what shares a loop nest, not how it is tiled."""

from __future__ import annotations

from abc import ABC
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, cast

from xdsl.ir import Block, Dialect, Operation, SSAValue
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
from xdsl.traits import IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.core.origin import Origin
from fusewright.dialects import calls, products, quick, scalar
from fusewright.dialects.attributes import (
    AxesAttr,
    IndexAttr,
    IndicesAttr,
    TensorType,
    TextsAttr,
    WordAttr,
    WordsAttr,
    source,
    tensor_type,
)
from fusewright.dialects.base import Op, origin_of, require, require_one_of, set_origin
from fusewright.dialects.bodies import BodyWriter, read_body
from fusewright.terms import primitives
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis, Placement, Source, Term


@dataclass(frozen=True, eq=False)
class Stage:
    """A stage as a value: the tensor `result` is `body` over `axes`.

    Only the outermost term of `body` may be a reduction.
    """

    result: Source
    axes: tuple[Axis, ...]
    body: Term
    origin: Origin = ()
    block: int | None = None
    winograd: int | None = None

    @property
    def reduced(self) -> tuple[Axis, ...]:
        return self.body.axes if isinstance(self.body, T.Reduce) else ()

    @property
    def combiner(self) -> str | None:
        """The operation that folds `reduced`, if it is a reduction."""
        return self.body.combiner if isinstance(self.body, T.Reduce) else None

    @property
    def extents(self) -> dict[str, sym.Index]:
        return dict(self.axes + self.reduced)

    @cached_property
    def points(self) -> int:
        """The typical number of its elements."""
        return sym.estimate(sym.product(self.result.shape))

    @cached_property
    def reads(self) -> tuple[T.Read, ...]:
        return tuple(T.reads(self.body))

    @cached_property
    def contraction(self) -> Contraction | None:
        """The stage as a matrix product, if it is one."""
        return products.contraction(self.axes, self.body)


_stages: ContextVar[dict[Operation, tuple[object, Stage]] | None] = ContextVar(
    "stages", default=None
)


@contextmanager
def remembering_stages() -> Iterator[None]:
    """Within this context, `StageOp.stage` reads an op again only if it has changed.

    An op cannot keep its own terms: the table that interns them would then never let go of it.
    """
    token = _stages.set({})
    try:
        yield
    finally:
        _stages.reset(token)


@irdl_op_definition
class ReadOp(scalar.GuardedOp):
    """An element of a tensor, or zero where the guard fails."""

    name = "fusion.read"
    FIXED: ClassVar = 1
    tensor = operand_def(TensorType)
    indices = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        dtype, shape = tensor_type(self.tensor).data
        self.verify_index(len(shape))
        expected, found = scalar.value_type(dtype), self.result.type
        require(expected == found, f"expected the result {expected}, found {found}")


@irdl_op_definition
class StageOp(Op):
    """A tensor, given by its element at `axes`: the body's value, folded `over` more axes.

    A matrix product may say how it is computed: `block` is the columns of a register tile, and
    `winograd` the results along each window that Winograd's algorithm makes at a time.
    """

    name = "fusion.stage"
    UNLABELLED: ClassVar = ("axes",)
    SCALAR_BODY: ClassVar = True
    axes = prop_def(AxesAttr)
    reduce = opt_prop_def(WordAttr)
    over = opt_prop_def(AxesAttr)
    block = opt_prop_def(IndexAttr)
    winograd = opt_prop_def(IndexAttr)
    body = region_def("single_block")
    result = result_def(TensorType)

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names + (self.over.names if self.over else ())

    def stage(self) -> Stage:
        if (known := _stages.get()) is None:
            return self._stage()
        now, (then, stage) = quick.snapshot(self), known.get(self, (None, None))
        if now != then:
            known[self] = now, (stage := self._stage())
        return cast(Stage, stage)

    def _stage(self) -> Stage:
        body = read_body(self.body.block, source)
        if self.reduce and self.over:
            body = T.reduction(self.reduce.data, self.over.data, body)
        block, winograd = (hint.number if hint else None for hint in (self.block, self.winograd))
        return Stage(source(self.result), self.axes.data, body, origin_of(self), block, winograd)

    def verify_(self) -> None:
        dtype, shape = self.result.type.data
        extents = self.axes.indices()
        require(extents == shape, f"expected the shape {list(extents)}, found {list(shape)}")
        require((self.reduce is None) == (self.over is None), "expected both reduce and over")
        if self.reduce:
            require_one_of(self.reduce.data, primitives.COMBINERS)
        if self.block:
            require(self.block.number > 0, f"expected a positive block, found {self.block.data}")
        names = list(self.symbols_inside())
        require(len(set(names)) == len(names), f"expected distinct axes, found {names}")
        expected, kind = scalar.value_type(dtype), scalar.value_type(self.stage().body.dtype)
        require(kind == expected, f"expected a body that yields {expected}, found {kind}")


def schedule_errors(stages: Sequence[Stage], tile: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """For each `block` or `winograd` that cannot be carried out: its stage, its name, and why."""
    nearby = {stage.result.key for stage in stages}
    for place, stage in enumerate(stages):
        if stage.block and (why := products.block_obstacle(stage.axes, stage.body, nearby)):
            yield place, "block", why
        if stage.winograd and (why := winograd_obstacle(stage, stages, tile, stage.winograd)):
            yield place, "winograd", why


def winograd_obstacle(
    stage: Stage, stages: Sequence[Stage], tile: Sequence[str], side: int | None = None
) -> str | None:
    """Why Winograd's algorithm cannot compute one of a kernel's stages."""
    own_axes = (a for s in stages for a in s.axes if a.extent != 1 and a.name not in tile)
    is_alone = stage is stages[0] and not any(own_axes) and not any(s.reduced for s in stages[1:])
    return products.winograd_obstacle(stage.contraction, is_alone, side)


@irdl_op_definition
class YieldOp(Op):
    """Ends a kernel with the stages whose tensors are stored."""

    name = "fusion.yield"
    values = var_operand_def(TensorType)
    traits = traits_def(IsTerminator())


class _StageWriter(BodyWriter):
    def __init__(
        self, block: Block, own: Mapping[Hashable, SSAValue], outer: Mapping[Hashable, SSAValue]
    ) -> None:
        super().__init__(block)
        self.own, self.outer = own, outer

    def op_for(self, term: Term) -> Operation:
        if not isinstance(term, T.Read):
            return super().op_for(term)
        key = term.source.key
        tensor = self.own.get(key) or self.outer.get(key, key)
        result = [scalar.value_type(term.dtype)]
        return self.guarded(ReadOp, [tensor], term.indices, term.guard, result)


class AnyKernel(Op, ABC):
    """A kernel that gives tensors, at this level or the next. Its last op yields them.

    Its properties are what `set-schedule` asks of the tile level. `follow-schedule` carries out
    `rows`, `split`, `ahead` and `sizes`, `pack-rows` heeds `copies rows`, and the passes in
    `without` leave the kernel alone.
    """

    REQUESTS: ClassVar = ("rows", "split", "ahead", "sizes", "copies", "without")
    rows = opt_prop_def(IndexAttr)
    split = opt_prop_def(IndexAttr)
    ahead = opt_prop_def(IndexAttr)
    sizes = opt_prop_def(IndicesAttr)
    copies = opt_prop_def(WordAttr)
    without = opt_prop_def(TextsAttr)
    body = region_def("single_block")
    outputs = var_result_def(TensorType)
    traits = traits_def(Pure())

    @property
    def yielded(self) -> tuple[SSAValue, ...]:
        last = self.body.block.last_op
        return tuple(last.operands) if last and last.has_trait(IsTerminator) else ()

    def verify_yielded(self, allowed: Iterable[SSAValue], what: str) -> None:
        distinct = len(set(self.yielded)) == len(self.yielded)
        require(
            distinct and set(allowed) >= set(self.yielded), f"expected to yield distinct {what}"
        )
        yielded = [tensor_type(value).spell() for value in self.yielded]
        found = [tensor_type(value).spell() for value in self.results]
        require(yielded == found, f"expected the results {yielded}, found {found}")


@irdl_op_definition
class KernelOp(AnyKernel):
    """Stages that run tile by tile, so a stage that is not yielded never exists whole.

    Every stage has the axes named in `tile`, and reads the kernel's other stages at the
    same place along them.
    """

    name = "fusion.kernel"
    tile = prop_def(WordsAttr)

    @staticmethod
    def of(
        stages: Sequence[Stage],
        stored: Sequence[Source],
        tile: Sequence[str],
        outer: dict[Hashable, SSAValue] | None = None,
    ) -> KernelOp:
        """The key of anything else that the stages read is an SSA value, or is in `outer`.

        A stage loses a schedule that does not fit this kernel, as after fusing it anew.
        """
        stages = list(stages)
        for place, hint, _ in list(schedule_errors(stages, tile)):
            stages[place] = replace(stages[place], **{hint: None})  # type: ignore[arg-type]
        region = quick.new_region()
        tensors: dict[Hashable, SSAValue] = {}
        for stage in stages:
            inner = quick.new_region()
            body = stage.body.args[0] if stage.reduced else stage.body
            value = _StageWriter(inner.block, tensors, outer or {}).value(body)
            quick.append(inner.block, scalar.YieldOp.make([value]))
            op = StageOp.make(
                results=[TensorType.of(stage.result.dtype, stage.result.shape)],
                regions=[inner],
                axes=stage.axes,
                reduce=stage.combiner,
                over=stage.reduced or None,
                block=stage.block,
                winograd=stage.winograd,
            )
            set_origin(op, stage.origin)
            quick.append(region.block, op)
            tensors[stage.result.key] = op.result
        values = [tensors[result.key] for result in stored]
        quick.append(region.block, YieldOp.make(values))
        types = [value.type for value in values]
        return KernelOp.make(results=types, regions=[region], tile=tuple(tile))

    @property
    def stage_ops(self) -> list[StageOp]:
        return [op for op in quick.ops_in(self) if isinstance(op, StageOp)]

    def discard_stages(self) -> None:
        """Empty a kernel that is about to be erased. Python need not search for its ops then."""
        if known := _stages.get():
            for op in self.stage_ops:
                known.pop(op, None)
        quick.empty(self)

    def lone_stage(self) -> Stage | None:
        """Its stage, if it has just one, and stores that."""
        ops = self.stage_ops
        return ops[0].stage() if len(ops) == len(self.results) == 1 else None

    @property
    def origin(self) -> Origin:
        return origins.merge(map(origin_of, self.stage_ops))

    def verify_(self) -> None:
        ops = self.stage_ops
        require(ops and len(ops) + 1 == len(self.body.ops), "expected stages, then fusion.yield")
        stages = {op.result: op for op in ops}
        self.verify_yielded(stages, "stages")
        for name in self.tile.data:
            extents = {dict(op.axes.data).get(name) for op in ops}
            same = len(extents) == 1 and None not in extents
            require(same, f"expected the tile axis {name} in every stage, with one extent")
        for read in self.walk():
            if isinstance(read, ReadOp) and (producer := stages.get(read.tensor)):  # type: ignore[call-overload]
                for axis, i in zip(producer.axes.data, read.at):
                    aligned = axis.name not in self.tile.data or i == axis.at
                    require(aligned, f"expected a read at {axis.name} on a tile axis, found {i}")
        if any(op.block or op.winograd for op in ops):
            read_stages = [op.stage() for op in ops]
            for place, hint, why in schedule_errors(read_stages, self.tile.data):
                value = getattr(read_stages[place], hint)
                raise VerifyException(f"a stage cannot have `{hint} {value}`: {why}")


@irdl_op_definition
class CallOp(calls.CallOp):
    """Gives the results of a kernel function's kernel, at this level or the next."""

    name = "fusion.call"
    KERNELS: ClassVar = ("fusion.kernel", "tile.kernel")
    CONSTANT: ClassVar = "graph.constant"
    outputs = var_result_def(TensorType)


def nodes_of(op: Operation) -> Origin:
    """The source nodes of any op. A kernel's are those of its stages."""
    return op.origin if isinstance(op, KernelOp) else origin_of(op)


@irdl_op_definition
class ViewOp(Op):
    """The input's memory under another shape. It is no kernel."""

    name = "fusion.view"
    input = operand_def(TensorType)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        old, new = tensor_type(self.input), self.result.type
        sizes = sym.product(old.shape), sym.product(new.shape)
        fits = old.dtype == new.dtype and (sizes[0] == sizes[1] or sym.symbols(*sizes))
        require(fits, f"expected the elements of {old.spell()}, found {new.spell()}")


@irdl_op_definition
class JoinOp(Op):
    """A tensor whose `parts` are written straight into it by their kernels. It is no kernel.

    Each part has an offset in the result and, in `strides`, a step for each of its axes.
    """

    name = "fusion.join"
    parts = var_operand_def(TensorType)
    offsets = prop_def(IndicesAttr)
    strides = prop_def(IndicesAttr)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    def placed(self, part: SSAValue) -> Source:
        """One of the parts, as a tensor that lies inside the result."""
        number = self.operands.index(part)
        start = sum(len(tensor_type(other).shape) for other in self.operands[:number])
        shape = tensor_type(part).shape
        strides = self.strides.data[start : start + len(shape)]
        inside = Placement(source(self.result), self.offsets.data[number], shape, strides)
        return source(part)._replace(placement=inside)

    def verify_(self) -> None:
        types = [tensor_type(part) for part in self.parts]
        expected = (len(types), sum(len(kind.shape) for kind in types))
        found = (len(self.offsets.data), len(self.strides.data))
        require(found == expected, f"expected {expected} offsets and strides, found {found}")
        whole = self.result.type
        fits = sym.total(sym.product(kind.shape) for kind in types) == sym.product(whole.shape)
        fits = fits and all(kind.dtype == whole.dtype for kind in types)
        require(
            fits, f"expected parts that fill {whole.spell()}, found {[t.spell() for t in types]}"
        )
        for part in self.parts:
            others = [use for use in part.uses if not isinstance(use.operation, scalar.GuardedOp)]
            is_free = isinstance(part.owner, AnyKernel) and len(others) == 1
            require(is_free, "expected parts that kernels make, and that only kernels read")


Fusion = Dialect("fusion", [KernelOp, StageOp, ReadOp, YieldOp, CallOp, ViewOp, JoinOp], [])
