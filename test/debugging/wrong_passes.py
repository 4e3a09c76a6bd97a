"""A plug-in of passes that are wrong on purpose. Each acts only where `node` is a source node."""

import os
import signal

import numpy as np
from xdsl.dialects import arith
from xdsl.rewriter import Rewriter

from fusewright import plugin as fw
from fusewright.dialects import loop, program
from fusewright.dialects.attributes import IndicesAttr
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph.values import ConstantOp

plugin = fw.Plugin()


def ops_of(function, node, name):
    def nodes(op):
        return origin_of(op) or (nodes(op.parent_op()) if op.parent_op() else ())

    found = (op for op in function.walk() if op.name == name)
    return [op for op in found if not node or any(n.name == node for n in nodes(op))]


@plugin.add_pass()
class AddToSub(fw.FunctionPass):
    """At any level."""

    name = "add-to-sub"
    node: str = ""

    def run(self, function):
        sub = program.new_context().get_op("graph.sub")
        for op in ops_of(function, self.node, "graph.add"):
            set_origin(new := sub.of(*op.operands), origin_of(op))
            Rewriter.replace_op(op, new)
        for op in ops_of(function, self.node, "arith.addf"):
            Rewriter.replace_op(op, arith.SubfOp(*op.operands))


@plugin.add_pass()
class AddAfterTanh(fw.FunctionPass):
    """Drops an addition whose operand is a tanh of a symbolic size, or of any size."""

    name = "add-after-tanh"
    only_symbolic: bool = False

    def run(self, function):
        for op in ops_of(function, "", "graph.add"):
            is_fixed = all(isinstance(size, int) for size in op.result.type.shape)
            is_after = getattr(op.operands[0].owner, "name", "") == "graph.tanh"
            if is_after and not (self.only_symbolic and is_fixed):
                Rewriter.replace_op(op, [], [op.operands[0]])


@plugin.add_pass()
class Untranspose(fw.FunctionPass):
    """Leaves the same values in another order."""

    name = "untranspose"

    def run(self, function):
        for op in ops_of(function, "", "graph.transpose"):
            (key,) = op.properties
            op.properties[key] = IndicesAttr((0, 1))


@plugin.add_pass()
class ShiftStores(fw.FunctionPass):
    name = "shift-stores"

    def run(self, function):
        for op in function.walk():
            if isinstance(op, loop.StoreOp):
                op.properties["index"] = IndicesAttr((op.at[0] + 100_000,))


@plugin.add_pass()
class ScaleWeights(fw.FunctionPass):
    """It changes no text: the new array takes the old one's name."""

    name = "scale-weights"
    by: float = 2.0

    def run(self, function):
        weights = program.weights_of(function)
        for op in function.walk():
            if isinstance(op, ConstantOp) and op.weight:
                weights.arrays[op.weight.data] = op.array() * np.float32(self.by)


@plugin.add_pass()
class Hoist(fw.FunctionPass):
    """Moves each tanh before its operand's definition."""

    name = "hoist"

    def run(self, function):
        for op in ops_of(function, "", "graph.tanh"):
            op.detach()
            function.body.block.insert_op_before(op, function.body.block.first_op)


@plugin.add_pass()
class Crash(fw.FunctionPass):
    """Fails in one way on a tanh, and in another on a model that has a neg but no tanh."""

    name = "crash"
    hard: bool = False

    def run(self, function):
        if ops_of(function, "", "graph.tanh"):
            if self.hard:
                os.kill(os.getpid(), signal.SIGKILL)
            raise FileNotFoundError("a bug in the plug-in")
        if ops_of(function, "", "graph.neg"):
            raise KeyError("another bug")


@plugin.converts("Twice", domain="com.example")
def import_twice(node):
    return node[0] + node[0]
