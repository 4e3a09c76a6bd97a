"""Equal kernels are lowered once, and nothing that a user sees changes by that."""

from collections import Counter

import numpy as np
import onnx
import pytest

import fusewright
from benchmarks.layers import WIDTH, layers
from fusewright.backends.c import printer
from fusewright.cli.main import main
from fusewright.dialects import program
from fusewright.transforms.calls.outline import OutlineKernels
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of
from support.shipping import assert_same_bits

MODEL = layers(4)
FEEDS = {MODEL.graph.input[0].name: np.random.default_rng(0).random((2, 7, WIDTH), np.float32)}
EVERY_KERNEL = {"outline-kernels": "outline-kernels{least=1}"}


@pytest.fixture(scope="module")
def outlined():
    return fusewright.compile(MODEL)


def test_more_layers_add_no_function_to_the_ir_or_to_the_c():
    few, many = map(ir_of, (MODEL, layers(6)))
    assert 1 < len(program.functions(few)) == len(program.functions(many))
    assert len(printer.print_module(few).functions) == len(printer.print_module(many).functions)


def test_the_results_and_the_report_are_those_of_kernels_in_their_places(outlined):
    inline = fusewright.compile(MODEL, disable=["outline-kernels"])
    assert_agree(outlined.run(FEEDS), run_onnxruntime(MODEL, FEEDS))
    assert_same_bits(outlined.run(FEEDS), inline.run(FEEDS))
    assert outlined.report.groups == inline.report.groups
    ours, theirs = (
        {name: Counter(record.matches) for name, record in model.report.passes.items()}
        for model in (outlined, inline)
    )
    assert ours == theirs and ours["form-products"]


@pytest.mark.parametrize("level", ["tile", "loop"])
def test_text_with_calls_is_a_model(outlined, tmp_path, level):
    program.save(ir_of(MODEL, level), path := tmp_path / "model.mlir")
    assert ".call @kernel_0(" in path.read_text()
    model = fusewright.compile(path, backend="interpreter")
    assert_agree(model.run(FEEDS), outlined.run(FEEDS))
    assert model.report.groups == outlined.report.groups


def test_a_schedule_changes_only_the_kernel_that_it_names(outlined):
    last = outlined.report.kernel_count - 1
    module = ir_of(MODEL, schedule=f"vectorize{{kernel={last}}}")
    kernels = [op for op in module.walk() if op.name == "loop.kernel"]
    assert [bool(op.schedule) for op in kernels] == [False] * last + [True]


def test_a_shared_integer_product_is_exact_for_the_weights_of_each_call():
    net = Net()
    x = net.input(np.full((4, 64), 255, np.uint8))
    weights = [
        net.rng.integers(low, high, (64, 16), np.int8) for low, high in [(60, 64), (99, 127)] * 2
    ]
    model = net.model(*(net.MatMulInteger(net.input(net.feeds[x]), w) for w in weights))
    found = fusewright.compile(model, insert_before=EVERY_KERNEL).run(net.feeds)
    for result, w in zip(found.values(), weights, strict=True):
        np.testing.assert_array_equal(result, net.feeds[x].astype(np.int32) @ w)


def test_a_failed_check_names_the_node_of_its_own_call():
    net = Net()
    ids = [net.input(np.zeros(n, np.int64), name=name) for n, name in ((3, "a"), (3, "b"))]
    rows = [net.Gather(net.random(5, 8), x, name=f"from_{x}") for x in ids]
    model = fusewright.compile(net.model(*rows), insert_before=EVERY_KERNEL)
    with pytest.raises(fusewright.Error, match="from_b"):
        model.run(net.feeds | {"b": np.full(3, 9)})


def test_commands_that_know_no_calls_see_the_kernels_in_their_places(tmp_path, capsys):
    onnx.save(layers(2), source := tmp_path / "model.onnx")
    assert main(["compile", str(source), "--emit", "mlir"]) == 0
    assert "scf.for" in capsys.readouterr().out
    module, traffic = ir_of(source, "fusion"), []
    for _ in range(2):
        program.save(module, tmp_path / "fused.mlir")
        assert main(["explain", str(tmp_path / "fused.mlir")]) == 0
        traffic += [x for x in capsys.readouterr().out.splitlines() if x.startswith("Memory")]
        OutlineKernels().apply(program.new_context(), module)
    assert traffic[0] == traffic[1]
