"""`tile.stage`: the step that computes element by element."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def

from fusewright.core import symbolic as sym
from fusewright.dialects import products
from fusewright.dialects.attributes import IndexAttr, WordsAttr
from fusewright.dialects.base import require
from fusewright.dialects.tile.bodies import Reader, ReduceOp, Write, Writer
from fusewright.dialects.tile.kernels import StepOp
from fusewright.dialects.tile.tensors import ReadOp, WriteOp
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis, Term


class AnyStage(StepOp, ABC):
    """A step whose body is scalar ops, and then writes. A plug-in's ops of this level are such.

    The body says what it does, and a lowering may say how. Passes leave a plug-in's stage as it is.
    """

    @classmethod
    def of(cls, axes: Sequence[Axis], writes: Iterable[Write]) -> Self:
        writer, writes = Writer(Block()), [w for w in writes if isinstance(w.place, T.Read)]
        for place, value in writes:
            for term in (value, *place.looked_up):
                writer.value(term)
        for place, value in writes:
            writer.store(WriteOp, [value], place)
        return cls.make(regions=[Region(writer.block)], axes=tuple(axes))

    def writes(self) -> list[Write]:
        reader = Reader()
        reader.read(self.body.block)
        found = (Write(reader.term_for(op), reader.term_of(op.operands[0])) for op in self.stores)
        return [write for write in found if isinstance(write.place, T.Read)]

    def writes_at(self, index: Sequence[sym.Index]) -> list[Write]:
        """Its writes at one point of its own axes."""
        at = dict(zip(self.axes.names, index, strict=True))
        return [Write(*(T.substitute(term, at) for term in write)) for write in self.writes()]

    def mapped(self, change: Callable[[Term], Term]) -> Self:
        new = self.of(self.axes.data, (Write(*map(change, write)) for write in self.writes()))
        new.properties = dict(self.properties)
        return new

    @property
    def names_loops(self) -> bool:
        return True

    def verify_(self) -> None:
        self.verify_axes()
        stores, ops = self.stores, list(self.body.ops)
        are_last = all(isinstance(op, WriteOp) for op in ops[len(ops) - len(stores) :])
        require(are_last, "expected scalar ops, then tile.write")
        for op in ops[: len(ops) - len(stores)]:
            require(len(op.results) == 1, f"expected scalar ops, then tile.write, found {op.name}")
        self.writes()
        if len(stores) > 1:
            read = {op.tensor for op in self.walk() if isinstance(op, ReadOp)}
            is_apart = read.isdisjoint(op.accessed for op in stores)
            require(is_apart, "expected a stage with several writes to read none of their tensors")


@irdl_op_definition
class StageOp(AnyStage):
    """Scalar ops, and then one or more `tile.write`. With several, it reads none of their tensors.

    `block` and `winograd` are those of a `fusion.stage`. They wait for `expand-winograd` and for
    `form-products`. A block has no effect unless that pass makes the stage a product.
    The rest say how guards are taken out of its loops. The loops in `cut` are cut where a
    guard changes, and those in `peel` where windows begin and cease to overlap the padding. The
    reductions' axes in `clamp` skip the taps that lie in the padding. With `lines`, the phase's
    last outer axis runs through an image of that width, and gets a loop for each line.
    """

    name = "tile.stage"
    block = opt_prop_def(IndexAttr)
    winograd = opt_prop_def(IndexAttr)
    lines = opt_prop_def(IndexAttr)
    cut = opt_prop_def(WordsAttr)
    peel = opt_prop_def(WordsAttr)
    clamp = opt_prop_def(WordsAttr)

    @property
    def names_loops(self) -> bool:
        return bool(self.winograd or self.lines or self.cut or self.peel or self.clamp)

    @property
    def reductions(self) -> list[ReduceOp]:
        """The reductions in its body that lie in no other."""
        return [op for op in self.body.ops if isinstance(op, ReduceOp)]

    def sum_of_products(self) -> Term | None:
        """Its value, if that is one sum of products, which it stores at every point."""
        stores = self.stores
        if len(stores) != 1 or stores[0].guard or stores[0].lookups:
            return None
        fold = stores[0].operands[0].owner
        if not isinstance(fold, ReduceOp) or not fold.combiner.data.startswith("arith.add"):
            return None
        return next((value for _, value in self.writes()), None)

    def folds(self) -> list[T.Reduce]:
        """The reductions in the values that it writes, as terms."""
        return [x for _, value in self.writes() for x in T.walk(value) if isinstance(x, T.Reduce)]

    def contraction(self) -> Contraction | None:
        """The matrix product that it is, over the phase's axes and its own."""
        if (value := self.sum_of_products()) is None:
            return None
        if self.winograd:
            return products.convolution(self.loops, self.phase.explicit(value))
        return products.contraction(self.loops, self.phase.explicit(value), self.phase.written)

    def verify_(self) -> None:
        super().verify_()
        self._verify_borders()
        self._verify_schedule()

    def _verify_borders(self) -> None:
        loops = [axis.name for axis in self.loops]
        taps = [name for fold in self.reductions for name in fold.axes.names]
        for listed, known in ((self.cut, loops), (self.peel, loops), (self.clamp, taps)):
            for name in listed.data if listed else ():
                require(name in known, f"expected one of the axes {known}, found {name}")
        if self.lines:
            width = self.lines.data
            fits = sym.symbols(width).isdisjoint(loops) and sym.estimate(width) > 0
            require(fits, f"expected a positive width that depends on no axis, found {width}")
            require(self.phase.outer_axes, "expected an outer axis to run through the lines")

    def _verify_schedule(self) -> None:
        if self.block:
            require(self.block.number > 0, f"expected a positive block, found {self.block.data}")
            require(self.reductions, f"a stage with no sum cannot have `block {self.block.data}`")
        if self.winograd:
            phase = self.phase
            require(not phase.sizes, "expected no sizes with `winograd`: patches get their own")
            first, *others = steps = phase.steps
            is_alone = self is first and not any(step.axes.data for step in steps)
            is_alone &= all(isinstance(step, StageOp) and not step.reductions for step in others)
            found = products.winograd_obstacle(self.contraction(), is_alone, self.winograd.number)
            require(not found, f"a stage cannot have `winograd {self.winograd.data}`: {found}")
