"""Only functions that no earlier compile has built reach the C compiler."""

import re
import shlex

import pytest

import fusewright
from fusewright.core import cache
from fusewright.dialects import program
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of

ACTIVATIONS = ("Relu", "Abs", "Neg")


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Compiles and checks products, and gives the kinds of function that the compiler saw."""
    monkeypatch.setenv("FUSEWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FUSEWRIGHT_CACHE_SIZE", raising=False)
    log, wrapper = tmp_path / "seen.c", tmp_path / "cc"
    seen = shlex.quote(str(log))
    copy = f'for word; do case $word in *model_*.c) cat "$word" >> {seen};; esac; done'
    wrapper.write_text(f'#!/bin/sh\n{copy}\nexec cc "$@"\n')
    wrapper.chmod(0o700)
    monkeypatch.setenv("CC", shlex.quote(str(wrapper)))

    def run(activations=ACTIVATIONS, seed=0, as_text=False):
        net = Net(seed=seed)
        products = [net.MatMul(net.input((4, 16)), net.random(16, 16)) for _ in activations]
        values = [getattr(net, name)(x) for name, x in zip(activations, products)]
        source = model = net.model(*values)
        if as_text:
            program.save(ir_of(model, "graph"), source := tmp_path / "model.mlir")
        log.write_text("")
        assert_agree(fusewright.compile(source).run(net.feeds), run_onnxruntime(model, net.feeds))
        return sorted(re.findall(r"^FW_WEAK .*? fw_([a-z]+)", log.read_text(), re.MULTILINE))

    return run


def test_other_weights_and_another_format_need_no_function(compiled):
    assert {"kernel", "main", "tile"} <= set(compiled())
    assert compiled(seed=1) == compiled(as_text=True) == []


def test_a_changed_kernel_is_the_only_one_built_and_each_model_keeps_its_own_main(compiled):
    compiled()
    assert compiled(("Tanh", *ACTIVATIONS[1:])) == ["kernel", "main"]
    assert compiled(ACTIVATIONS[::-1]) == ["main"]
    assert compiled(seed=2) == []


@pytest.mark.parametrize("suffix", [".o", ".index"])
def test_damaged_entries_are_built_again(compiled, suffix):
    first = compiled()
    for entry in cache.entries():
        if entry.path.suffix == suffix:
            entry.path.write_bytes(entry.path.read_bytes()[:-1])
    assert compiled(seed=1) == first
    assert compiled(seed=2) == []
