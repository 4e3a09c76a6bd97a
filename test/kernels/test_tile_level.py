"""The tile level: each pass keeps the result, each can be left out, and its IR can be edited."""

import random
from functools import cache

import numpy as np
import pytest
from xdsl.dialects import arith

import fusewright
from fusewright import pipeline
from fusewright.core.debug import Debug
from fusewright.dialects import program, tile
from support import kernel_kinds
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of

# A named target gives every machine the same decisions.
TARGET = "x86-64-v3"


def convolution(net):
    x = net.input((1, 6, 11, 9), ["n", 6, 11, "w"])
    return net.Relu(net.Conv(x, net.weight(20, 3, 3, 3), pads=[1] * 4, strides=[2, 1], group=2))


def winograd(net):
    return net.Tanh(net.Conv(net.input((1, 32, 14, 15)), net.weight(24, 32, 3, 3), pads=[1] * 4))


def separable(net):
    x = net.Conv(net.input((1, 16, 9, 7)), net.weight(16, 16, 1, 1))
    x = net.Relu(net.Conv(x, net.weight(16, 1, 3, 3), pads=[1] * 4, group=16))
    return net.Conv(x, net.weight(24, 16, 1, 1))


def attention(net):
    q, k, v = net.input((2, 37, 8)), net.input((2, 8, 301)), net.input((2, 301, 12))
    return net.MatMul(net.Softmax(net.MatMul(q, k)), v)


def wide(net):
    return net.Relu(net.MatMul(net.input((331, 70)), net.weight(70, 601)))


def deep(net):
    return net.MatMul(net.input((7, 5300)), net.weight(5300, 16, fan_in=5300))


def integers(net):
    x, weights = (net.rng.integers(-60, 60, shape, np.int8) for shape in ((13, 22), (22, 19)))
    return net.MatMulInteger(net.input(x), weights, np.int8(3))


def packed(net):
    """Bytes hold these rows, so rounding them changes nothing."""
    x = np.where(np.arange(64) % 32, net.rng.integers(-99, 99, (7, 64)), 127).astype(np.float32)
    return kernel_kinds.four_bits(net, net.input(x), accuracy_level=4)


def long_sum(net):
    x = net.input((3, 50001))
    return net.Div(x, net.ReduceSum(net.Abs(x)))


MODELS = (convolution, winograd, separable, attention, wide, deep, integers, packed, long_sum)
# A model that each pass changes.
CHANGED_BY = {
    "fold-constant-phases": winograd,
    "split-axes": convolution,
    "keep-columns-whole": separable,
    "form-products": convolution,
    "inline-windows": separable,
    "unpack-in-registers": packed,
    "round-activations": packed,
    "online-softmax": attention,
    "narrow-operands": integers,
    "pack-rows": integers,
    "pack-panels": integers,
    "merge-axes": convolution,
    "split-reductions": long_sum,
    "choose-register-tiles": integers,
    "split-depth": deep,
    "choose-tiles": attention,
    "band-rows": wide,
    "reuse-buffers": attention,
    "prefetch-weights": wide,
    "prefetch-rows": wide,
    "strip-mine": attention,
    "cut-borders": separable,
}


@cache
def built(build):
    net = Net()
    model = net.model(build(net))
    return model, net.feeds, run_onnxruntime(model, net.feeds)


def lowered(build, level="tile", **options):
    return ir_of(built(build)[0], level, target=TARGET, **options)


def kernels(module):
    return program.to_text(program.main_function(module))


def assert_runs(build, source, backends=("c", "interpreter"), **options):
    _, feeds, expected = built(build)
    for backend in backends:
        assert_agree(fusewright.compile(source, backend=backend, **options).run(feeds), expected)


def test_every_optional_pass_has_a_model():
    optional = {step.name for step in pipeline.LEVELS["tile"] if step.optional}
    # These have test_outlining.py, test_pairs.py, test_windows.py and test_set_schedule.py.
    elsewhere = {
        "outline-kernels",
        "pair-products",
        "pad-windows",
        "gather-rows",
        "follow-schedule",
    }
    assert optional == {*CHANGED_BY, *elsewhere}


@pytest.mark.parametrize("name", CHANGED_BY)
def test_a_pass_can_be_left_out(name):
    build = CHANGED_BY[name]
    assert kernels(lowered(build, disable=[name])) != kernels(lowered(build))
    assert_runs(build, built(build)[0], ["c"], disable=[name])


@pytest.mark.slow
@pytest.mark.parametrize("build", MODELS)
def test_the_two_conversions_suffice(build):
    assert_runs(build, built(build)[0], ["c"], disable=list(CHANGED_BY))


@pytest.mark.slow
@pytest.mark.parametrize("kind", kernel_kinds.KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_any_passes_can_be_left_out(kind, seed):
    model, feeds = kernel_kinds.build(kind, 7)
    disabled = random.Random(f"{kind} {seed}").sample(list(CHANGED_BY), 1 + 2 * seed)
    found = fusewright.compile(model, disable=disabled).run(feeds)
    assert_agree(found, fusewright.compile(model).run(feeds))


@pytest.mark.parametrize("build", MODELS)
def test_each_pass_keeps_the_result(build, capsys):
    lowered(build, debug=Debug(verify_each=True))
    summary = capsys.readouterr().err
    assert "none a result by more than" in summary
    assert "could not check" not in summary


def edit(module, chance):
    """Change some of the properties that say how the kernels run."""
    for op in module.walk():
        if isinstance(op, tile.ProductOp) and op.rows:
            rows = chance.randint(1, 7)
            tails = sorted(chance.sample(range(1, rows), chance.randrange(rows)))
            split = chance.choice([None, 2, 50])
            op.set(rows=rows, tails=tails or None, split=None if op.is_packed else split)
        elif isinstance(op, tile.StripsOp):
            op.set(rows=chance.randint(1, 5))
        elif isinstance(op, tile.StageOp):
            names = [axis.name for axis in op.loops]
            op.set(
                **{key: chance.sample(names, len(names) // 2) or None for key in ("cut", "peel")}
            )
            if op.phase.outer_axes:
                op.set(lines=chance.choice([None, 3]))
        elif isinstance(op, tile.PhaseOp):
            steps = [op.granule(axis) if axis == op.inner_axis else 1 for axis in op.axes.data]
            op.set(sizes=[step * chance.choice([1, 2, 5, 23]) for step in steps])


@pytest.mark.parametrize("build", MODELS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))]
)
def test_edited_text_gives_the_same_result(build, seed, tmp_path):
    edit(module := lowered(build), random.Random(seed))
    program.save(module, path := tmp_path / "edited.mlir")
    assert_runs(build, path, ("c", "interpreter") if seed else ["interpreter"])


@pytest.mark.parametrize("build", [build for build in MODELS if build is not long_sum])
def test_the_order_of_factors_changes_no_schedule(build, tmp_path):
    texts = []
    for swap in (False, True):
        module = lowered(build, "fusion", disable=["choose-winograd", "choose-blocks"])
        for op in module.walk():
            if swap and isinstance(op, arith.MulfOp | arith.MuliOp) and op.parent_op().reduce:
                op.operands = op.operands[::-1]
        program.save(module, path := tmp_path / "fused.mlir")
        passes = "choose-winograd,choose-blocks,tile-pipeline"
        tiled = ir_of(path, "tile", pipeline=passes)
        schedule = (op for op in tiled.walk() if isinstance(op, tile.PhaseOp | tile.StepOp))
        texts.append([op.properties for op in schedule])
    assert texts[0] == texts[1]
    assert any("rows" in properties for properties in texts[0])


@pytest.mark.slow
def test_every_dump_is_a_model(tmp_path):
    lowered(winograd, debug=Debug(dump_ir=tmp_path))
    dumps = sorted(tmp_path.glob("*.mlir"))
    names = [path.stem.partition("-")[2] for path in dumps]
    assert "expand-winograd" in names
    for path in dumps[names.index("convert-fusion-to-tile") :]:
        assert_runs(winograd, path, ["interpreter"])


@pytest.mark.parametrize("build", [convolution, integers])
def test_the_pipeline_finishes_any_tile_ir(build, tmp_path):
    """Its axes are merged before its operands are packed, which the pipeline itself never does."""
    first = "graph-pipeline,fusion-pipeline,convert-fusion-to-tile,merge-axes"
    program.save(lowered(build, pipeline=first), path := tmp_path / "merged.mlir")
    assert_runs(build, path, ["interpreter"], pipeline="tile-pipeline,loop-pipeline")
