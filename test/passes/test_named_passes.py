"""Each named pass on the plain ONNX model for its description: on, and disabled."""

import re

import numpy as np
import pytest
from onnx import TensorProto

import fusewright
from fusewright import pipeline
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import planning
from fusewright.transforms.fusion.parts import PARTS
from support.graphs import Net, two_convolutions

MODELS = {}


def model_for(name):
    return lambda build: MODELS.setdefault(name, build)


def batch_norm(net, x, channels):
    variance = np.abs(net.random(channels)) + 0.5
    return net.BatchNormalization(x, (channels,), (channels,), (channels,), variance)


@model_for("conv_bn_fuse")
def conv_norm(net):
    x = net.input((2, 4, 6, 6))
    plain = net.Conv(x, (6, 4, 3, 3), (6,))
    depthwise = net.Conv(x, (4, 1, 3, 3), group=4)
    transposed = net.ConvTranspose(x, (4, 3, 2, 2), group=2, strides=[2, 2])
    return [batch_norm(net, y, c) for y, c in ((plain, 6), (depthwise, 4), (transposed, 6))], 3


@model_for("conv_eltwiseadd_bn_fuse")
def conv_add_norm(net):
    x = net.input((2, 3, 6, 6))
    first = net.Add(net.Conv(x, (4, 3, 3, 3)), (4, 1, 1))
    second = net.Add((1, 4, 1, 1), net.Conv(x, (4, 3, 3, 3), (4,)))
    return [batch_norm(net, y, 4) for y in (first, second)], 2


@model_for("ConvToFullyConnectionFusionPass")
def whole_window(net):
    x = net.input((2, 4, 3, 5), ["n", 4, 3, 5])
    return [net.Conv(x, (8, 4, 3, 5), (8,)), net.Conv(x, (6, 2, 3, 5), (6,), group=2)], 2


@model_for("SplitConvConcatFusionPass")
def split_convs(net):
    a, b = net.Split(net.input((1, 6, 5, 5)), axis=1, outputs=2)
    convs = net.Conv(a, (4, 3, 3, 3), (4,)), net.Conv(b, (4, 3, 3, 3))
    return [net.Concat(*map(net.Relu, convs), axis=1)], 1


@model_for("ZConcatDFusionPass")
def concats(net):
    a, b, empty = net.input((2, 3)), net.input((2, 1)), net.input((2, 0))
    nested = net.Concat(net.Concat(a, b, axis=1), a, axis=1)
    return [nested, net.Concat(b, empty, a, axis=1), net.Concat(*[a, b] * 20, axis=1)], 3


@model_for("CastRemoveFusionPass")
def idle_cast(net):
    return [net.Relu(net.Cast(net.input((2, 3)), to=TensorProto.FLOAT))], 1


@model_for("RemoveCastFusionPass")
def cast_chain(net):
    wide = net.Cast(net.input((2, 3)), to=TensorProto.DOUBLE)
    return [net.Relu(net.Cast(wide, to=TensorProto.FLOAT))], 1


@model_for("RefreshInt64ToInt32FusionPass")
def small_integers(net):
    x = net.Cast(net.input(np.array([[-128, 127, 5]], np.int8)), to=TensorProto.INT64)
    return [net.Mul(net.Add(x, 1000), 70000)], 2


@model_for("ConstToAttrPass")
def constant_operands(net):
    x = net.input((2, 3, 4))
    y = net.Reshape(x, [6, -1]), net.ReduceSum(x, [1]), net.Pad(x, [0, 0, 1, 0, 0, 2])
    y += net.Squeeze(net.Relu(net.Unsqueeze(x, [-1, 0])), [0]), net.Expand(x, [2, 1, 1, 1])
    # Clip has two bounds.
    return [*y, net.Slice(x, [0, 1], [1, 2**63 - 1]), net.Clip(x, -0.5, 0.5)], 9


@model_for("TransdataFz2FzgFusionPass")
def grouped_filters(net):
    x = net.input((1, 8, 5, 5))
    shapes = {2: (16, 4, 3, 3), 4: (8, 2, 3, 3), 8: (8, 1, 3, 3)}
    return [net.Conv(x, shape, group=groups) for groups, shape in shapes.items()], 3


@model_for("TransdataFzg2FzFusionPass")
def ungrouped_filters(net):
    transposed = net.ConvTranspose(net.input((1, 4, 3, 3)), (4, 2, 4, 4), group=2, strides=[2, 2])
    x = net.input(net.rng.integers(0, 256, (1, 4, 5, 5)).astype(np.uint8))
    w = net.rng.integers(0, 256, (4, 2, 3, 3)).astype(np.uint8)
    return [transposed, net.ConvInteger(x, w, group=2)], 2


@model_for("ConvWeightCompressFusionPass")
def narrow_weights(net):
    halves = net.random(8, 3, 2, 2).astype(np.float16).astype(np.float32)
    integers = net.rng.integers(-128, 128, (16, 24)).astype(np.float32)
    return [net.Conv(net.input((1, 3, 6, 6)), halves), net.MatMul(net.input((5, 16)), integers)], 2


@model_for("FIXPIPEFUSIONPASS")
def epilogue(net):
    return [net.Relu(net.MatMul(net.input((5, 16)), (16, 8)))], 1


@model_for("FIXPIPEAPREQUANTFUSIONPASS")
def requantised(net):
    a = net.input(net.rng.integers(0, 256, (7, 20)).astype(np.uint8))
    sums = net.MatMulInteger(a, net.rng.integers(-8, 8, (20, 18)).astype(np.int8))
    scaled = net.Mul(net.Cast(sums, to=TensorProto.FLOAT), 2.0**-5)
    return [net.QuantizeLinear(scaled, 0.5, np.uint8(3))], 1


@model_for("TransdataCastFusionPass")
def transposed_cast(net):
    return [net.Cast(net.Transpose(net.input((4, 8))), to=TensorProto.DOUBLE)], 1


@model_for("ConvConcatFusionPass")
def joined_convs(net):
    x = net.input((1, 4, 6, 6))
    return [net.Concat(net.Conv(x, (8, 4, 1, 1)), net.Conv(x, (16, 4, 1, 1)), axis=1)], 1


@model_for("ConvFormatRefreshFusionPass")
def inner_conv(net):
    return [two_convolutions(net)], 1


@model_for("ARefreshCubeC0FusionPass")
def wide_product(net):
    return [net.MatMul(net.input((16, 32)), (32, 64))], 1


@pytest.mark.parametrize("name", MODELS)
def test_pass_applies_and_can_be_disabled(name):
    net = Net()
    outputs, count = MODELS[name](net)
    assert net.check(*outputs).report.passes[name].applied == count
    disabled = net.check(*outputs, backends=["interpreter"], disable=[name])
    assert disabled.report.passes[name].matched == 0


# For each pass: text of the IR that becomes rarer, and text that becomes more common.
CHANGES = {
    "conv_bn_fuse": ("graph.batch_norm", r"graph.conv\w* %\w+, %\w+, %"),
    "conv_eltwiseadd_bn_fuse": ("graph.batch_norm|graph.add", r"graph.conv %\w+, %\w+, %"),
    "ConvFormatRefreshFusionPass": (r"f32\[1, 16, 10, 10\]", r"f32\[1, 10, 10, 16\]"),
    "ARefreshCubeC0FusionPass": (None, r"\bblock \d+"),
    "TransdataCastFusionPass": ("fusion.stage", r"\[i1, i0\] : f32\s+%\w+ = scalar.cast"),
    "TransdataFz2FzgFusionPass": (r"constant.*f32\[16, 4, 3, 3\]", r"constant.*\[2, 3, 3, 4, 8\]"),
    "TransdataFzg2FzFusionPass": (r"conv_transpose|conv .*groups 2.*: i32", "conv .*groups 1"),
    "ConvToFullyConnectionFusionPass": ("graph.conv", "graph.matmul"),
    "ConvWeightCompressFusionPass": ("graph.constant.*: f32", "graph.constant.*: (i8|f16)"),
    "FIXPIPEFUSIONPASS": ("fusion.kernel", None),
    "FIXPIPEAPREQUANTFUSIONPASS": (r"fusion.yield %\w+\s+} : i32\[7, 18\]", None),
    "ConvConcatFusionPass": ("fusion.kernel", "fusion.join"),
    "SplitConvConcatFusionPass": ("graph.slice", "graph.conv .*groups 2"),
    "ZConcatDFusionPass": (r"graph.concat (%\w+, ){32}|graph.concat.*: f32\[2, 4\]", None),
    "ConstToAttrPass": ("graph.constant.*: i64", r"reshape %\w+ \[|axes \[|before \[|starts \["),
    "CastRemoveFusionPass": ("graph.cast", None),
    "RemoveCastFusionPass": ("graph.cast", None),
    "ForceFp16CastFusionPass": ("graph.constant.*: f32", ": f16"),
    "RefreshInt64ToInt32FusionPass": ("graph.(add|mul).*: i64", "graph.(add|mul).*: i32"),
}


def applications(model, name, options):
    """The IR before and after each step that reports `name` as applied, without its remarks."""
    module, context = reading.read(model, {}), program.new_context()
    steps = planning.parse(planning.expand("set-target,compile", options))
    # A part of `fuse` runs alone, so that the change is its own.
    part = next((part() for part in PARTS if part.report_name == name), None)
    before = program.to_text(module)
    for step in steps:
        (part if part and step.name == "fuse" else step).apply(context, module)
        after, applied = program.to_text(module), f'"{name}" outcome applied'
        if after.count(applied) > before.count(applied):
            yield [re.sub(r" *graph.remark .*\n", "", text) for text in (before, after)]
        before = after


def test_every_named_pass_has_a_change_to_look_for():
    names = {step.report_name for step in pipeline.built_in() if step.report_name != step.name}
    assert names - {""} == CHANGES.keys()


@pytest.mark.parametrize("name", CHANGES)
def test_applied_means_that_the_pass_changed_the_ir_as_described(name):
    net, narrows = Net(), name == "ForceFp16CastFusionPass"
    outputs = [two_convolutions(net)] if narrows else MODELS[name](net)[0]
    options = Options(precision="fp16" if narrows else "f32")
    ((before, after),) = applications(net.model(*outputs), name, options)
    gone, new = CHANGES[name]
    assert not gone or len(re.findall(gone, after)) < len(re.findall(gone, before))
    assert not new or len(re.findall(new, after)) > len(re.findall(new, before))


def test_constant_lists_are_operands_until_the_pass_makes_them_attributes():
    net = Net()
    model = net.model(*constant_operands(net)[0])
    ((before, after),) = applications(model, "ConstToAttrPass", Options())
    with_lists = r"graph.(reshape|reduce|slice|broadcast|pad %\w+,) %\w+, %"
    assert (len(re.findall(with_lists, before)), len(re.findall(with_lists, after))) == (7, 0)
    assert "values [6, -1]" in before and "i64[" not in after


def test_a_part_of_fuse_claims_no_edge_that_is_fused_already():
    net = Net()
    wide = net.Cast(net.input((4, 8)), to=TensorProto.DOUBLE)
    module, context = reading.read(net.model(wide, net.Transpose(wide)), {}), program.new_context()
    for step in planning.parse("set-target,convert-graph-to-fusion,fuse,fuse-layout-casts"):
        step.apply(context, module)
    assert program.to_text(module).count('"TransdataCastFusionPass" outcome') == 1


def test_constant_operands_give_the_same_results_when_they_stay():
    net = Net()
    net.check(*constant_operands(net)[0], backends=["c"], disable=["ConstToAttrPass"])


def test_either_name_disables_a_pass():
    named = [step for step in pipeline.all_passes() if step.report_name]
    assert len(named) >= 19
    for step in named:
        assert pipeline.disabled_passes([step.name]) == {step}
        assert pipeline.disabled_passes([step.report_name]) == {step}


def test_a_model_runs_with_every_optional_pass_disabled():
    net = Net()
    outputs = [y for build in MODELS.values() for y in build(net)[0]]
    names = [step.name for step in pipeline.all_passes() if step.optional]
    report = net.check(*outputs, backends=["interpreter"], disable=names).report
    assert not any(record.matched for record in report.passes.values())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("conv_bn_fuze", "the nearest are conv_bn_fuse"),
        ("zconcatdfusionpass", "the nearest are ZConcatDFusionPass"),
        ("convert-graph-to-fusion", "cannot be disabled"),
    ],
)
def test_a_name_that_cannot_be_disabled_is_explained(name, message):
    net = Net()
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(net.model(net.Relu(net.input((2,)))), disable=[name])
