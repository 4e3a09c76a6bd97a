"""The quick ways to make and read ops give what xDSL's own do."""

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.ir import Block, Region

from fusewright.core import symbolic as sym
from fusewright.dialects import program, quick, scalar
from fusewright.dialects.attributes import IndicesAttr
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp, ReadOp, remembering_stages
from fusewright.frontends import reading
from fusewright.lowering.graph_to_fusion.convert import ConvertGraphToFusion
from fusewright.measure.net import Net


def _kernels(net, *outputs):
    module = reading.read(net.model(*outputs), {})
    ConvertGraphToFusion().apply(program.new_context(), module)
    program.verify(module)
    return [op for op in outline(module) if isinstance(op, KernelOp)]


@pytest.mark.parametrize("kind", [arith.AddfOp, scalar.FModOp])
def test_an_op_has_the_fields_and_uses_that_xdsl_gives_it(kind):
    a, b = Block(arg_types=[f32, f32]).args
    theirs = kind.create(operands=[a, b], result_types=[f32])
    ours = quick.create(kind, [a, b], [f32], {})
    for name in vars(theirs).keys() - {"results", "_operand_uses"}:
        assert getattr(ours, name) == getattr(theirs, name), name
    assert [(use.operation, use.index) for use in b.uses] == [(ours, 1), (theirs, 1)]
    assert (ours.lhs, ours.rhs, ours.result.owner, ours.result.type) == (a, b, ours, f32)


def test_a_region_has_the_fields_that_xdsl_gives_it():
    ours, theirs = quick.new_region(), Region(Block())
    assert vars(ours).keys() == vars(theirs).keys()
    assert vars(ours.block).keys() == vars(theirs.block).keys()
    ops = [scalar.YieldOp.make() for _ in range(3)]
    for op in ops:
        quick.append(ours.block, op)
    assert list(ours.ops) == ops == list(reversed(ours.block.ops))[::-1]


def test_an_emptied_op_uses_nothing():
    net = Net()
    (kernel,) = _kernels(net, net.Neg(net.input((4,))))
    (x,) = kernel.parent.args
    assert x.first_use is not None
    quick.empty(kernel)
    assert x.first_use is None and not kernel.regions


def test_ops_of_one_form_differ_in_their_operands_and_nodes():
    net = Net()
    x, y = net.input((4,)), net.input((4,))
    results = net.Sub(x, x), net.Sub(x, y), net.Sub(y, x), net.Sub(x, 1.0), net.Sub(x, 2.0)
    stages = [kernel.lone_stage() for kernel in _kernels(net, *results)]
    read = [[read.source.key.index for read in stage.reads] for stage in stages]
    assert read == [[0], [0, 1], [1, 0], [0], [0]]
    assert [float(stage.body.args[1].value) for stage in stages[3:]] == [1, 2]
    assert [stage.origin[0].place for stage in stages] == [0, 1, 2, 3, 4]


@remembering_stages()
def test_a_stage_is_read_again_after_any_change():
    net = Net()
    (kernel,) = _kernels(net, net.Sub(net.input((4,)), 1.0))
    (op,) = kernel.stage_ops
    read, one, difference, _ = op.body.ops
    assert isinstance(read, ReadOp) and op.stage() is op.stage()
    read.properties["index"] = IndicesAttr((0,))
    assert op.stage().reads[0].indices == (0,)
    one.value = FloatAttr(3.0, f32)
    assert op.stage().body.args[1].value == 3
    difference.operands[1] = read.result
    assert op.stage().body.args[1] is op.stage().reads[0]
    op.set(block=8)
    assert op.stage().block == 8


def test_equal_expressions_are_one_object():
    a, b = sym.symbol("a"), sym.symbol("b")
    size = sym.div(a + b, 3)
    assert sym.from_terms(dict(size.terms)) is size is sym.div(b + a, 3)
