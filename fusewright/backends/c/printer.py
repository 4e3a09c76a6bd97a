"""Printing a function of the loop dialect as C.

The function becomes `fw_main`. Each `threads` loop (`fw_kernel_`), each register tile (`fw_tile_`)
and each kernel function (`fw_launch_`) becomes a C function of its own, and those that print the
same are kept once.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.backends.c import byte_vectors, syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.native_tiles import NativeTile
from fusewright.backends.c.packed_tiles import PackedTile
from fusewright.backends.c.paired_tiles import PairedTile
from fusewright.backends.c.polling import Polls
from fusewright.backends.c.register_tiles import RegisterTile
from fusewright.backends.c.source import MAIN, Function, Source
from fusewright.backends.c.values import ValuePrinter, splat
from fusewright.core import symbolic as sym
from fusewright.core import weights
from fusewright.core.dtypes import Array
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects import buffers, loop, program, scalar
from fusewright.dialects.base import origin_of
from fusewright.dialects.lanes import works_on_bytes
from fusewright.dialects.scalar import dtype_of, lanes_of
from fusewright.dialects.scopes import defined_in, used_in
from fusewright.terms import primitives

_TILES = ["const fw_task *task", "int64_t begin", "int64_t end", "char *scratch"]
# The definition of a constant, whose value never has a side effect that matters without a use.
_CONSTANT = re.compile(r" *(?:const \w+|\w+ \*const) (\w+) = .*;$")
# More than a process can address.
_MOST_BYTES = 1 << 48
# Steps. The innermost loops of a reduction are unrolled whole while they have no more together.
_UNROLLED_STEPS = 9


class ModulePrinter:
    """Prints functions into `source`, each after those that it calls."""

    def __init__(self, lanes: int) -> None:
        self.source = Source(lanes)
        # For each kernel function, its name in C and those of its `threads` loops.
        self.launchers: dict[str, tuple[str, list[str]]] = {}
        self.weight_bytes = 0
        self.kernels = 0
        self.slots: dict[SSAValue, int] = {}
        self._names: dict[str, str] = {}
        self._statuses: dict[str, int] = {}

    def add(self, function: FuncOp) -> None:
        """The main function comes last."""
        printer = _MainPrinter(self, out := Lines(1))
        if program.is_kernel(function):
            parameters = printer.launcher(function)
            sources = syntax.included(out.sources)
            name = self.function(
                "launch", parameters, out.text(), sources, "int", printer.is_driver
            )
            self.launchers[function.sym_name.data] = name, printer.loops
        else:
            printer.function(function)
            text = syntax.included(out.sources) + _definition(MAIN, out.text())
            self.source.functions.append(Function(MAIN, text, printer.is_driver))

    def status_of(self, message: str) -> int:
        if message not in self._statuses:
            self.source.messages.append(message)
        return self._statuses.setdefault(message, len(self.source.messages))

    def add_array(self, array: Array) -> int:
        """Gives its offset in bytes."""
        self.source.arrays.append(array)
        self.weight_bytes += weights.align(array.nbytes)
        return self.weight_bytes - weights.align(array.nbytes)

    def function(
        self,
        stem: str,
        parameters: list[str],
        body: str,
        before: str = "",
        result: str = "void",
        is_driver: bool = False,
    ) -> str:
        """The name of a function with this text, in which `@_body` is that name with `_body`."""
        key = f"{parameters}{before}{body}"
        if key not in self._names:
            name = self._names[key] = f"fw_{stem}_{len(self._names)}"
            prototype = _prototype(name, parameters, result)
            text = f"{before}{_definition(prototype, body)}".replace("@_body", f"{name}_body")
            self.source.functions.append(Function(prototype, text, is_driver))
        return self._names[key]


def _prototype(name: str, parameters: Iterable[str], result: str = "void") -> str:
    return f"{result} {name}({', '.join(parameters)})"


def _definition(prototype: str, body: str) -> str:
    """A function that draws no warning for a parameter or a constant that it does not use."""
    used: set[str] = set()
    lines = []
    for line in reversed(body.splitlines(keepends=True)):
        constant = _CONSTANT.match(line)
        if not constant or constant[1] in used:
            used.update(re.findall(r"\w+", line.partition("/*")[0]))
            lines.append(line)
    if unused := [name for name in re.findall(r"(\w+)[,)]", prototype) if name not in used]:
        lines.append(f"    {', '.join(f'(void){name}' for name in unused)};\n")
    return f"{prototype} {{\n{''.join(reversed(lines))}}}\n"


def _is_launch(op: Operation) -> bool:
    return isinstance(op, loop.CallOp) or (isinstance(op, loop.ForOp) and op.kind.data == "threads")


def _pointer_type(buffer: SSAValue) -> str:
    return f"{syntax.scalar_type(dtype_of(buffer.type))} *"


def _bytes(op: loop.AllocOp) -> Index:
    return op.size.data * dtype_of(op.result.type).itemsize


def _roughly(index: Index) -> str:
    """An index as a C double, which loses digits but does not wrap."""

    def atom_text(atom: sym.Atom) -> str:
        if isinstance(atom, sym.Call) and atom.function == "div":
            divisor = "{}" if isinstance(atom.args[1], int) else "fmax({}, 1)"
            return f"({{}} / {divisor})".format(*map(_roughly, atom.args))
        if isinstance(atom, sym.Call) and atom.function in ("min", "max"):
            return reduce(lambda a, b: f"f{atom.function}({a}, {b})", map(_roughly, atom.args))
        return f"(double){syntax.index(sym.from_atom(atom))}"

    return f"{index}.0" if isinstance(index, int) else f"({sym.spell(index, atom_text)})"


class _BlockPrinter:
    """Prints the ops of one C function."""

    def __init__(
        self, module: ModulePrinter, out: Lines, threads: loop.ForOp | None = None
    ) -> None:
        self.module, self.out, self.polls = module, out, Polls(out, threads)
        self.values = ValuePrinter(out, module.status_of)
        self.names = self.values.names

    def block(self, block: Block) -> None:
        lanes = self.module.source.lanes
        for op in block.ops:
            if (found := scalar.lanes_in(op)) in (1, lanes):
                self.op(op)
            elif found == 4 * lanes > 4 and works_on_bytes(op, scalar.LANE):
                byte_vectors.print_op(op, self.values)
            else:
                raise UnsupportedError(f"the target's vectors have {lanes} lanes")

    def op(self, op: Operation) -> None:
        out = self.out
        match op:
            case loop.ForOp():
                with ExitStack() as loops:
                    for name, extent in op.axes.data:
                        loops.enter_context(self.polls.over(op, name, extent))
                    self.block(op.block)
            case loop.IfOp():
                with out.braces(f"if ({self.out.guard(op.guard.data)})"):
                    self.block(op.block)
            case loop.BreakOp():
                out.add(f"if ({self.out.guard(op.guard.data)}) break;")
            case loop.ReduceOp():
                self._reduce(op)
            case loop.RegisterTileOp():
                kind: type[RegisterTile] = PackedTile
                sources = ""
                if isinstance(op, loop.ContractOp):
                    kind = NativeTile if op.native else PairedTile if op.paired else RegisterTile
                    sources = syntax.included([op.source.data] if op.source else [])
                self.polls.before_product(op)
                call = kind(op, self.values, self.module.source.lanes).call()
                name = self.module.function("tile", call.parameters, call.body, sources)
                out.add(f"{name}({', '.join(call.arguments)});")
            case loop.PrefetchOp():
                self._prefetch(op)
            case loop.LetOp():
                value = self.out.index(op.at[0], self.values.operands(op))
                out.add(f"const int64_t {syntax.symbol(op.be.data)} = {value};")
            case loop.ViewOp():
                start = f"(char *){self.names[op.buffer]} + {self.out.index(op.offset.data)}"
                self.pointer(op.result, start)
            case loop.AllocOp() | scalar.YieldOp():
                pass  # The loop around each of these prints it.
            case _:
                self.values.print(op)

    def pointer(self, buffer: SSAValue, address: str, qualifier: str = "const ") -> str:
        kind, name = _pointer_type(buffer), self.values.name(buffer, "buffer")
        self.out.add(f"{kind}{qualifier}{name} = ({kind})({address});")
        return name

    def _prefetch(self, op: loop.PrefetchOp) -> None:
        with ExitStack() as loops:
            for name, extent in op.over.data:
                count = self.out.index(extent)
                loops.enter_context(self.out.loop(syntax.symbol(name), count, _UNROLLED_STEPS))
            offset = self.out.index(op.at.data * dtype_of(op.buffer.type).itemsize)
            self.out.add(f"FW_PREFETCH((uintptr_t){self.names[op.buffer]} + {offset});")

    def _reduce(self, op: loop.ReduceOp) -> None:
        for total in op.results:
            dtype = dtype_of(total.type)
            start = syntax.number(primitives.neutral(op.combiner.data, dtype))
            self.values.define(
                total, splat(start, dtype) if lanes_of(total.type) > 1 else start, ""
            )
        extents = op.axes.indices()
        # Copies of loads that go lane by lane gain nothing, and can cost gcc a minute.
        most = 0 if any(map(self.values.is_strided, op.body.ops)) else _UNROLLED_STEPS
        with ExitStack() as loops:
            for number, (name, extent) in enumerate(op.axes.data):
                steps = sym.product(extents[number:])
                unroll = steps if isinstance(steps, int) and steps <= most else 0
                loops.enter_context(self.polls.over(op, name, extent, unroll))
            self.block(op.body.block)
            for total, value in zip(op.results, op.yielded):
                self.values.accumulate(op.combiner.data, total, value)


class _MainPrinter(_BlockPrinter):
    """Also prints what only the calling thread does: memory, checks and handing out loops."""

    def __init__(self, module: ModulePrinter, out: Lines) -> None:
        super().__init__(module, out)
        # The functions of the `threads` loops that the kernel at hand has run so far.
        self.loops: list[str] = []
        self.is_driver = True

    def launcher(self, function: FuncOp) -> list[str]:
        """Print a kernel function's body, which returns a status, and give its parameters."""
        parameters = ["fw_run *run", "const char *weights"]
        parameters += [f"int64_t {syntax.symbol(x)}" for x in program.given_symbols(function)]
        parameters += [_pointer_type(x) + self.values.name(x, "buffer") for x in function.args]
        for op in list(function.body.ops)[:-1]:
            self.block(op.block) if isinstance(op, loop.KernelOp) else self.op(op)
        self.out.add("return FW_OK;")
        return parameters

    def function(self, function: FuncOp) -> None:
        self.signature = program.signature_of(function)
        self.ports = len(function.args)
        for number, name in enumerate(self.signature.given):
            self.out.add(f"const int64_t {syntax.symbol(name)} = sizes[{number}];")
        for number, arg in enumerate(function.args):
            if not isinstance(arg.type, MemRefType):
                raise UnsupportedError("the function takes tensors; lower it to loops first")
            self.pointer(arg, f"ports[{number}]")
        self.out.add("fw_begin(run);")
        self.block(function.body.block)

    def block(self, block: Block) -> None:
        if isinstance(block.parent_op(), loop.AnyLoop):
            # An interrupt ends a loop here. So does an error, whose stand-in values may never.
            self.out.add("if (fw_status(run)) return fw_end(run);")
        super().block(block)

    def op(self, op: Operation) -> None:
        out, module = self.out, self.module
        match op:
            case loop.KernelOp() | loop.CallOp():
                self._kernel(op)
            case loop.ForOp() if op.kind.data == "threads":
                self._threads(op)
            case loop.AllocOp():
                slot = module.slots[op.result] = len(module.slots)
                module.source.reserved.append(None if op.grows else _bytes(op))
                status = self._require_room(op, _bytes(op))
                call = f"fw_reserve(run, {slot}, {self.out.index(_bytes(op))})"
                name = self.pointer(op.result, call, "" if op.grows else "const ")
                out.add(f"if (!{name}) return fw_abort(run, {status});")
            case loop.GrowOp():
                size = op.size.data * dtype_of(op.buffer.type).itemsize
                status = self._require_room(op, size)
                call = f"fw_enlarge(run, {module.slots[op.buffer]}, {self.out.index(size)})"
                out.add(f"if (!({self.names[op.buffer]} = {call}))")
                out.add(f"    return fw_abort(run, {status});")
            case loop.ChooseOp():
                chosen, other = self.names[op.chosen], self.names[op.other]
                self.pointer(op.result, f"{self.out.guard(op.guard.data)} ? {chosen} : {other}")
            case loop.ConstantOp():
                self.pointer(op.result, f"weights + {module.add_array(op.array())}")
            case loop.CheckOp():
                status = module.status_of(op.message.data)
                out.add(f"if (!({self.out.guard(op.guard.data)})) return fw_abort(run, {status});")
            case ReturnOp():
                for number, name in enumerate(self.signature.found, len(self.signature.given)):
                    out.add(f"sizes[{number}] = {syntax.symbol(name)};")
                for number, value in enumerate(op.operands, self.ports):
                    out.add(f"ports[{number}] = {self.names[value]};")
                out.add("return fw_end(run);")
            case _:
                if isinstance(op, loop.AnyLoop) and not any(map(_is_launch, op.walk())):
                    self.is_driver = False
                super().op(op)

    def _kernel(self, op: loop.KernelOp | loop.CallOp) -> None:
        module, self.loops = self.module, []
        number, module.kernels = module.kernels, module.kernels + 1
        nodes = ", ".join(f"{node.label} ({node.op_type})" for node in origin_of(op))
        self.out.add(comment := syntax.comment(f"Kernel {number}: {nodes}"))
        with self.out.braces():
            if isinstance(op, loop.KernelOp):
                self.block(op.block)
            else:
                name, loops = module.launchers[op.callee.data]
                self.loops += loops
                sizes = map(self.out.index, op.sizes.data if op.sizes else ())
                arguments = ["run", "weights", *sizes, *(self.names[x] for x in op.operands)]
                self.out.add(f"if ({name}({', '.join(arguments)})) return fw_end(run);")
            self.out.add(f"fw_mark(run, {number});")
        for name in self.loops:
            module.source.callers.setdefault(name, []).append(comment)

    def _require_room(self, op: Operation, size: Index) -> int:
        """Gives the status for no room. A size that wraps round could pass for a small one."""
        status = self.module.status_of(buffers.out_of_memory(op))
        if not isinstance(size, int) or size > _MOST_BYTES:
            self.out.add(f"if ({_roughly(size)} > {_MOST_BYTES}.0)")
            self.out.add(f"    return fw_abort(run, {status});")
        return status

    def _threads(self, op: loop.ForOp) -> None:
        inside = list(op.walk())
        outer = [*dict.fromkeys(v for x in inside for v in x.operands if v in self.names)]
        own = defined_in(inside)
        symbols = sorted(used_in(inside) - own)
        private = [x for x in inside if isinstance(x, loop.AllocOp)]
        if any(sym.symbols(alloc.size.data) & own for alloc in private):
            raise UnsupportedError("the size of a buffer in a threads loop must not depend on it")
        offsets: list[Index] = [0]
        for alloc in private:
            offsets.append(
                offsets[-1] + sym.ceil_div(_bytes(alloc), weights.ALIGNMENT) * weights.ALIGNMENT
            )
        name = _tiles_function(self.module, op, outer, symbols, dict(zip(private, offsets)))
        self.module.source.scratch.append(offsets[-1])
        self.loops.append(name)

        no_room = self._require_room(op, offsets[-1]) if private else "FW_NO_MEMORY"
        pointers = (
            f"{'' if isinstance(v.type, MemRefType) else '(void *)&'}{self.names[v]}" for v in outer
        )
        task = (
            f"&(fw_task){{run, (void *[]){{{', '.join(pointers) or 0}}}, "
            f"(int64_t[]){{{', '.join(map(syntax.symbol, symbols)) or 0}}}, {no_room}}}"
        )
        count = self.out.index(sym.product(sym.maximum(n, 0) for n in op.axes.indices()))
        call = f"fw_parallel({name}, {task}, {count}, {self.out.index(offsets[-1])})"
        self.out.add(f"if ({call}) return fw_end(run);")


@contextmanager
def _tile_loop(op: loop.ForOp, out: Lines) -> Iterator[None]:
    """It counts along the axes, since dividing by an open size can take as long as a small tile."""
    names, extents = [*map(syntax.symbol, op.axes.names)], op.axes.indices()
    out.add("int64_t n_tile_ = begin;")
    for name, first in zip(names, sym.unflatten(sym.symbol("tile_"), extents)):
        out.add(f"int64_t {name} = {out.index(first)};")
    step = ", ".join(["n_tile_++", *(f"{name}++" for name in names[-1:])])
    with out.braces(f"for (; n_tile_ < end; {step})"):
        for outer, name, extent in reversed(list(zip(names, names[1:], extents[1:]))):
            out.add(f"if ({name} == {out.index(extent)}) {name} = 0, {outer}++;")
        yield


def _tiles_function(
    module: ModulePrinter,
    op: loop.ForOp,
    outer: list[SSAValue],
    symbols: list[str],
    private: dict[loop.AllocOp, Index],
) -> str:
    """One function unpacks the task for another, since `restrict` counts only on parameters."""
    body, unpack = Lines(1), Lines(1)
    printer = _BlockPrinter(module, body, op)
    parameters = {"fw_run *run": "task->run", "int64_t begin": "begin", "int64_t end": "end"}
    for number, name in enumerate(map(syntax.symbol, symbols)):
        unpack.add(f"const int64_t {name} = task->sizes[{number}];")
        parameters[f"int64_t {name}"] = name
    for number, value in enumerate(outer):
        kind, address = _pointer_type(value), f"task->buffers[{number}]"
        if isinstance(value.type, MemRefType):
            parameters[f"{kind}restrict {printer.values.name(value, 'buffer')}"] = address
        else:
            parameters[f"{kind[:-1]}{printer.values.name(value)}"] = f"*({kind}){address}"
    for alloc, offset in private.items():
        kind, name = _pointer_type(alloc.result), printer.values.name(alloc.result, "local")
        parameters[f"{kind}restrict {name}"] = f"({kind})(scratch + {syntax.index(offset)})"
    unpack.add(f"@_body({', '.join(parameters.values())});")

    with _tile_loop(op, body):
        printer.polls.before_tile()
        printer.block(op.block)
    inner = _definition(f"FW_INLINE {_prototype('@_body', parameters)}", body.text()) + "\n"
    return module.function("kernel", _TILES, unpack.text(), syntax.included(body.sources) + inner)


def print_module(module: ModuleOp) -> Source:
    printer = ModulePrinter(program.target_of(module).lanes)
    for function in program.model_functions(module):
        printer.add(function)
    return printer.source
