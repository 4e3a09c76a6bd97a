"""The generic form of every level is valid MLIR, and what MLIR prints of it is the same model."""

import re
import subprocess
from functools import cache

import numpy as np
import pytest
from onnx import TensorProto

import fusewright
from fusewright import pipeline
from fusewright.cli import opt
from fusewright.dialects import program
from fusewright.frontends import reading
from support import kernel_kinds, upstream
from support.graphs import Net
from support.lowering import ir_of

ODD = 'a<b>"c" \\ $1 <= é\n}->'


def odd_names():
    net = Net()
    x = net.input((2, 5), dims=["lt", "le <"], name=ODD)
    padded = net.Pad(net.Relu(x, name=ODD), np.array([1, 0, 0, 2]))
    return net.model(net.Add(padded, net.input((3, 1), dims=["module", 1], name="%0"))), net.feeds


def odd_numbers():
    net = Net()
    x, odd = net.input((3, 6)), [np.nan, np.inf, -np.inf, -0.0, 1e-45, 0.1]
    outputs = [net.Add(x, np.float32(odd)), *(net.Max(x, np.float32(one)) for one in odd)]
    for kind, dtype in (TensorProto.DOUBLE, np.float64), (TensorProto.FLOAT16, np.float16):
        outputs += [net.Min(net.Cast(x, to=kind), np.array(one, dtype)) for one in (*odd, 1 / 3)]
    for dtype in np.int8, np.uint8, np.int64, np.uint64:
        whole, limits = net.input(np.arange(19).astype(dtype)), np.iinfo(dtype)
        outputs += [net.Max(whole, np.array(one, dtype)) for one in (limits.min + 1, limits.max)]
    return net.model(*outputs), net.feeds


MODELS = {kind: lambda kind=kind: kernel_kinds.build(kind, 7) for kind in kernel_kinds.KINDS}
MODELS |= {"odd_names": odd_names, "odd_numbers": odd_numbers}
QUICK = ("control_flow", "integer_products", "windows", "odd_names", "odd_numbers")


@cache
def expected(kind):
    model, feeds = MODELS[kind]()
    return fusewright.compile(model, backend="interpreter").run(feeds)


def generic_form(kind, level, folder):
    custom, generic = folder / "custom.mlir", folder / "generic.mlir"
    program.save(ir_of(MODELS[kind]()[0], level), custom)
    assert opt.main([str(custom), "--print-op-generic", "-o", str(generic)]) == 0
    return generic


def normal_text(path):
    """MLIR drops the names of values, and sorts attributes."""
    module = reading.read(path, {})
    program.weights_of(module).file = ""
    for op in module.walk():
        op.attributes = dict(sorted(op.attributes.items()))
        for value in (*op.results, *(x for r in op.regions for b in r.blocks for x in b.args)):
            value.name_hint = None
    return program.to_text(module).splitlines()


def assert_same_model(kind, path, original):
    assert normal_text(path) == normal_text(original)
    found = fusewright.compile(path, backend="interpreter").run(MODELS[kind]()[1])
    assert list(found) == list(expected(kind))
    for name, wanted in expected(kind).items():
        np.testing.assert_array_equal(found[name], wanted, err_msg=name, strict=True)


def unmatched(line):
    """MLIR skips an unknown attribute by matching its brackets, strings and `->` aside."""
    rest = re.sub(r'"(?:[^"\\]|\\.)*"|->|\(\{$|^ *\}(, \{$|\))|[^][(){}<>]', "", line)
    while (shorter := re.sub(r"\(\)|\[\]|\{\}|<>", "", rest)) != rest:
        rest = shorter
    return rest


def test_a_bare_comparison_leaves_a_bracket_unmatched():
    assert unmatched('"a.b"() <{axes = #graph.axes<[i0 < 24]>}> ({')


@pytest.mark.parametrize("level", pipeline.LEVELS)
@pytest.mark.parametrize("kind", QUICK)
def test_brackets_match_and_the_text_is_the_same_model(kind, level, tmp_path):
    generic = generic_form(kind, level, tmp_path)
    assert not [line for line in generic.read_text().splitlines() if unmatched(line)]
    assert_same_model(kind, generic, tmp_path / "custom.mlir")


def test_the_generic_form_with_bare_comparisons_still_parses(tmp_path):
    generic = generic_form("windows", "fusion", tmp_path)
    text = generic.read_text()
    assert " lt " in text and " le " in text
    generic.write_text(text.replace(" lt ", " < ").replace(" le ", " <= "))
    assert_same_model("windows", generic, tmp_path / "custom.mlir")


def test_a_shuffle_is_read_as_mlir_19_has_it_and_printed_for_any_version(tmp_path, capsys):
    (path := tmp_path / "shuffle.mlir").write_text("""
        func.func @main(%a: vector<2xf32>) {
          %b = "vector.shuffle"(%a, %a) <{mask = [3, 0]}>
              : (vector<2xf32>, vector<2xf32>) -> vector<2xf32>
          func.return
        }""")
    assert opt.main([str(path), "--print-op-generic"]) == 0
    text = capsys.readouterr().out
    assert "%b = vector.shuffle %a, %a [3, 0]" in text and '"func.return"()' in text


@pytest.mark.slow
@upstream.needs_mlir
@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"]])
@pytest.mark.parametrize("level", pipeline.LEVELS)
@pytest.mark.parametrize("kind", MODELS)
def test_what_mlir_opt_prints_is_the_same_model(kind, level, flags, tmp_path):
    generic, theirs = generic_form(kind, level, tmp_path), tmp_path / "theirs.mlir"
    command = [upstream.OPT, "--allow-unregistered-dialect", *flags, generic, "-o", theirs]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    assert_same_model(kind, theirs, tmp_path / "custom.mlir")
