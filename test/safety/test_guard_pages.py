"""No access strays from its array: each one lies against a page that may not be touched."""

import ctypes
import mmap
import signal
from functools import partial

import numpy as np
import pytest

import fusewright
from fusewright.core import target as targets
from fusewright.dialects import loop
from fusewright.runtime import image
from fusewright.runtime.model import Model
from fusewright.runtime.native import NativeCode, NativeEngine
from support import exposed, kernel_kinds
from support.children import exit_code
from support.graphs import Net, assert_agree, run_onnxruntime

RUNNABLE = [name for name, x in targets.TARGETS.items() if not targets.missing_features(x)]
# Bytes. More than a row of any of these tensors.
GUARD = 16 * mmap.PAGESIZE


def guarded(array, at_end):
    """A copy of an array of bytes, between guards, and touching one of them."""
    room = -(-len(array) // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, GUARD + room + GUARD), "B")
    for guard in (memory[:GUARD], memory[-GUARD:]):
        assert ctypes.CDLL(None).mprotect(guard.ctypes, ctypes.c_size_t(GUARD), 0) == 0
    copy = memory[GUARD + (room - len(array) if at_end else 0) :][: len(array)]
    copy[:] = array
    return copy


def run_guarded(built, runs, at_end):
    model = built.model(partial(guarded, at_end=at_end))
    for feeds, expected in runs:
        assert_agree(model.run(feeds), expected)


@pytest.mark.parametrize("kind", kernel_kinds.KINDS)
@pytest.mark.parametrize(
    ("target", "sizes"),
    [
        *(pytest.param(name, [21], id=name) for name in RUNNABLE),
        pytest.param("native", [1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65], id="symbolic"),
    ],
)
def test_kernels_keep_inside_their_arrays(kind, target, sizes):
    source, shapes, all_feeds = kernel_kinds.case(kind, sizes)
    runs = [(feeds, run_onnxruntime(source, feeds)) for feeds in all_feeds]
    built = exposed.build(exposed.lowered(source, ["plan-memory"], shapes=shapes, target=target))
    for at_end in (False, True):
        assert exit_code(partial(run_guarded, built, runs, at_end)) == 0


@pytest.mark.parametrize("at_end", [False, True])
def test_a_load_that_is_one_element_out_is_seen(at_end):
    net = Net()
    module = exposed.lowered(net.model(net.Neg(net.input((21,)))))
    for op in module.walk():
        if isinstance(op, loop.LoadOp):
            op.properties["index"] = type(op.index)((op.at[0] + (1 if at_end else -1),))
    model = exposed.build(module).model(partial(guarded, at_end=at_end))
    assert exit_code(lambda: model.run(net.feeds)) in (-signal.SIGSEGV, -signal.SIGBUS)


def test_a_saved_model_reads_nothing_past_its_file(tmp_path):
    """A product prefetches the weights after its own, which here lie beyond the last."""
    net = Net()
    source = net.model(net.MatMul(net.input((7, 259)), net.weight(259, 101)))
    fusewright.compile(source).save(path := tmp_path / "model.fwm")
    saved, expected = (
        image.from_file(path, mapped=True),
        run_onnxruntime(source, net.feeds),
    )
    assert path.read_bytes().endswith(saved.weights.tobytes())

    def run():
        code = NativeCode(saved.library, guarded(saved.weights, at_end=True), saved.messages)
        model = Model(saved.signature, NativeEngine(code, saved.signature, 2), saved.report)
        assert_agree(model.run(net.feeds), expected)

    assert exit_code(run) == 0
