"""Turning nodes that a model lists into a function of the graph dialect."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from fusewright.core import limits
from fusewright.core.errors import ModelError, UnsupportedError, unsupported_ops
from fusewright.core.origin import Node
from fusewright.core.signature import Port, Signature
from fusewright.dialects import program
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.inputs import Input, InputReader, Shapes
from fusewright.frontends.outline import Outline, Wired
from fusewright.frontends.sizes import BoundedBuilder, check_in_run

# What a converter raises when a field is missing, or has the wrong type, length or range.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Assembly:
    """A module under construction. `inputs` are its arguments, in order."""

    def __init__(self, inputs: Sequence[Input], shapes: Shapes) -> None:
        self._reader = InputReader(shapes)
        self._ports = self._reader.ports(inputs)
        block = Block(arg_types=[TensorType.of(port.dtype, port.shape) for port in self._ports])
        self._function = FuncOp("main", (block.arg_types, ()), Region(block))
        self._module = program.new_module(self._function)
        self.b = BoundedBuilder(InsertPoint.at_end(block))
        self.inputs = [self.b.tensor(arg) for arg in block.args]

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """The ops that the block builds come from `node`, and its errors name it."""
        self.b.origin = (node,)
        try:
            yield
        except VerifyException as error:
            raise ModelError(f"{node}: {error}") from error
        except ModelError as error:
            raise type(error)(f"{node}: {error}") from error
        except KeyError as error:
            raise ModelError(f"{node}: it lacks the field {error}") from error
        except MALFORMED as error:
            raise ModelError(f"{node}: its fields do not fit its type ({error!r})") from error
        self.b.origin = ()

    def finish(self, outputs: Mapping[str, Tensor], optional: Sequence[Port] = ()) -> ModuleOp:
        if not outputs:
            raise ModelError("the model has no outputs. Copy the whole file.")
        self._function.body.block.add_op(ReturnOp(*(x.value for x in outputs.values())))
        self._function.update_function_type()
        check_in_run(self._function)
        ports = tuple(Port(name, x.dtype, x.shape) for name, x in outputs.items())
        signature = Signature(tuple(self._ports), ports, tuple(optional), self._reader.labels)
        program.set_signature(self._function, signature)
        return self._module


def refuse_unsupported(op_types: Iterable[str], known: Collection[str]) -> None:
    if missing := [name for name in op_types if name not in known]:
        raise UnsupportedError(unsupported_ops(missing))


def in_order(outline: Outline) -> list[Wired]:
    """The nodes, each after those that feed it."""
    limits.NODES.require(len(outline.nodes), "the model")
    makers = {name: wired for wired in outline.nodes for name in wired.outputs}
    given = Counter([*outline.inputs, *(n for wired in outline.nodes for n in wired.outputs)])
    if twice := [name for name, count in given.items() if count > 1]:
        raise ModelError(f"the model gives {twice[0]!r} twice; names must be distinct")
    readers = [(str(w.node), w.inputs) for w in outline.nodes] + [("an output", outline.outputs)]
    for reader, names in readers:
        if lost := [name for name in names if name not in given]:
            raise ModelError(f"{reader} reads {lost[0]!r}, which nothing gives")
    feeders = {w: [makers[name] for name in w.inputs if name in makers] for w in outline.nodes}
    try:
        return list(TopologicalSorter(feeders).static_order())
    except CycleError as error:
        raise ModelError(f"{error.args[1][0].node} depends on itself") from error
