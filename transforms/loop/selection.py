"""How the schedule passes choose a kernel and its loops, and how they refuse."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core.errors import OptionError, nearest
from fusewright.dialects import loop
from fusewright.dialects.attributes import TextsAttr
from fusewright.dialects.base import origin_of
from fusewright.transforms.passes import FunctionPass, Refusal, apply_in_order

# Lines. An error shows no more of a kernel's loops.
_LONGEST_OUTLINE = 60


@dataclass(frozen=True, kw_only=True)
class KernelPass(FunctionPass, ABC):
    """A pass that works on the kernel that it is given, or else on those with no schedule."""

    takes = "loop"

    # A kernel's number, or a source node's name for the first kernel that has that node.
    kernel: int | str | None = None

    def root(self, function: FuncOp) -> Operation:
        """The chosen kernel, or else the function."""
        if self.kernel is None:
            return function
        kernels = _kernels(function)
        if isinstance(self.kernel, int):
            if not 0 <= self.kernel < len(kernels):
                last = f"the last is {len(kernels) - 1}" if kernels else "the IR has no loop.kernel"
                raise self.error(f"there is no kernel {self.kernel}; {last}")
            return kernels[self.kernel]
        first = {node.label: op for op in reversed(kernels) for node in origin_of(op)}
        if self.kernel not in first:
            hint = f"; the nearest are {nearest(self.kernel, first)}" if first else ""
            raise self.error(f"no kernel has a node {self.kernel!r}{hint}")
        return first[self.kernel]

    def free_loops(self, function: FuncOp) -> list[loop.AnyLoop]:
        """The loops among which the pass may choose for itself, outermost first."""
        root = self.root(function)
        if root is not function:
            self.take(root)
            return list(loop.loops_in(root))
        scheduled = (kernel for kernel in _kernels(function) if kernel.schedule)
        taken = {op for kernel in scheduled for op in loop.loops_in(kernel)}
        return [op for op in loop.loops_in(function) if op not in taken]

    def take(self, op: Operation) -> None:
        """Keep the default schedule off the kernel that an op is in."""
        if kernel := _kernel_of(op):
            names = (*(kernel.schedule.data if kernel.schedule else ()), self.name)
            kernel.properties["schedule"] = TextsAttr(tuple(dict.fromkeys(names)))

    def error(self, cause: str, shown: Operation | None = None) -> OptionError:
        """With `shown`, it lists that op's loops."""
        lines = list(_outline(shown, 1)) if shown else []
        lines[_LONGEST_OUTLINE:] = ["  ..."] if lines[_LONGEST_OUTLINE:] else []
        heading = [f"The loops of {_title(shown)} are:"] if shown and lines else []
        return OptionError("\n".join([f"{self.name}: {cause}", *heading, *lines]))


@dataclass
class NestPattern(RewritePattern, ABC):
    """A rewrite of some loops that the user names. It matches the op with the innermost of them."""

    names: tuple[str, ...]

    @abstractmethod
    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        """Why the nest cannot be rewritten."""

    @abstractmethod
    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None: ...

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        if self.refusal(op) is None:
            self.rewrite(op, rewriter)

    def last_axis_refusal(self, op: loop.AnyLoop) -> Refusal | None:
        """For the patterns that work on one loop, which must be free to run side by side."""
        name, *others = self.names
        if others:
            return Refusal("it takes one loop at a time")
        if loop.kind_of(op) == "serial":
            return Refusal(f"{name} is serial, so each iteration needs the one before it")
        if loop.kind_of(op) == "threads":
            return Refusal(f"the threads share out {name}; tile it first")
        if name != op.axes.names[-1]:
            return Refusal(f"{name} is not last in {op.axes.spell()}; interchange them first")
        return None


@dataclass(frozen=True, kw_only=True)
class LoopPass(KernelPass, ABC):
    """A pass that rewrites each nest that has all of some loops, or ends the compile."""

    # Loops, by the names of their variables.
    loops: tuple[str, ...] = ()
    # Which of the nests that have those loops, counted from 0; none for all.
    nests: tuple[int, ...] = ()

    @abstractmethod
    def pattern(self, function: FuncOp) -> NestPattern: ...

    def run(self, function: FuncOp) -> None:
        """Every nest is checked before any is rewritten, so a refusal leaves the IR as it was."""
        root, pattern = self.root(function), self.pattern(function)
        found = self._found(root)
        chosen = {number: found[number] for number in sorted(self.nests or range(len(found)))}
        for number, op in chosen.items():
            if refusal := pattern.refusal(op):
                place = _kernel_of(op) or function
                others = f". This is nest {number} of 0 to {len(found) - 1}; nests= picks some"
                cause = f"{refusal.reason}{others if len(found) > 1 else ''}"
                raise self.error(f"not possible in {_title(place)}: {cause}", place)
        for op in chosen.values():
            self.take(op)
        apply_in_order(chosen.values(), pattern)

    def _found(self, root: Operation) -> list[loop.AnyLoop]:
        wanted, listed = set(self.loops), " and ".join(self.loops)
        if not wanted or len(wanted) < len(self.loops):
            raise self.error("expected loops=, with each loop's name once", root)
        found = [
            op
            for op in loop.loops_in(root)
            if not wanted.isdisjoint(op.axes.names)
            and wanted <= {*op.axes.names, *loop.extents_at(op)}
        ]
        if not found:
            raise self.error(f"no nest of {_title(root)} has {listed}", root)
        if wrong := [number for number in self.nests if not 0 <= number < len(found)]:
            last = len(found) - 1
            raise self.error(f"there is no nest {wrong[0]}; the last with {listed} is {last}", root)
        return found


def _kernels(function: Operation) -> list[loop.KernelOp]:
    return [op for op in loop.with_regions(function) if isinstance(op, loop.KernelOp)]


def _kernel_of(op: Operation | None) -> loop.KernelOp | None:
    while op is not None and not isinstance(op, loop.KernelOp):
        op = op.parent_op()
    return op


def _title(op: Operation) -> str:
    if not isinstance(op, loop.KernelOp):
        return "the model"
    module = op.get_toplevel_object()
    assert isinstance(module, Operation)
    nodes = ", ".join(repr(node.label) for node in origin_of(op)[:3])
    more = ", ..." if origin_of(op)[3:] else ""
    return f"kernel {_kernels(module).index(op)}" + (nodes and f" ({nodes}{more})")


def _outline(op: Operation, depth: int) -> Iterator[str]:
    for inner in (inner for region in op.regions for inner in region.ops):
        indent = "  " * depth
        if isinstance(inner, loop.AnyLoop):
            yield f"{indent}{loop.kind_of(inner)} {inner.axes.spell()}"
        elif isinstance(inner, loop.KernelOp):
            yield f"{indent}{_title(inner)}"
        elif isinstance(inner, loop.IfOp | loop.RegisterTileOp):
            yield f"{indent}{inner.name}"
        yield from _outline(inner, depth + 1)
