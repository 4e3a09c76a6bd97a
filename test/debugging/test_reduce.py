"""`fusewright reduce` keeps the few nodes that a failure needs."""

import math
import random
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from fusewright.reducing import search
from support.graphs import Net, run_onnxruntime

QUICK = ("--backend", "interpreter", "-o", "small.onnx")


@pytest.mark.parametrize("needed", [1, 2, 3, 5])
def test_the_search_takes_logarithmically_many_trials(needed):
    for seed in range(20):
        culprits, trials = frozenset(random.Random(seed).sample(range(1000), needed)), []

        def fails(kept, culprits=culprits, trials=trials):
            trials.append(kept)
            return culprits <= kept

        assert search.smallest(1000, fails) == culprits
        assert len(trials) <= needed * (math.log2(1000) + 3)


def test_the_search_ends_on_a_failure_even_if_more_items_can_hide_it():
    for seed in range(50):

        def fails(kept, seed=seed):
            return len(kept) == 30 or random.Random(str((seed, sorted(kept)))).random() < 0.3

        assert fails(search.smallest(30, fails))


def chain(length, start=None):
    """In its middle, a Tanh and an Add. A Reshape there needs a shape that nodes compute."""
    net = Net()
    x = first = net.input((3, 8), ("n", 8))
    x = start(net, x) if start else x
    for number in range(length // 2):
        if number == length // 3:
            x = net.Reshape(x, net.Shape(first))
            x = net.Add(net.Tanh(x, name="guilty"), first, name="too")
        x = net.Neg(x) if number % 2 else net.Sin(x)
        x = net.Mul(x, np.float32(1.1))
    return net.model(x)


def kept():
    return [node.name for node in onnx.load("small.onnx").graph.node]


def reproduce(tool, done):
    program, *words = shlex.split(done.out.splitlines()[-1])
    assert program == "fusewright"
    return tool(*words)


def test_a_disagreement_among_hundreds_of_nodes(tool):
    model = chain(200)
    done = tool(
        "reduce", model, *QUICK, "--insert-before", "simplify=add-after-tanh", "--shape", "x0=2x8"
    )
    assert kept() == ["guilty", "too"]
    assert int(re.search(r"in (\d+) trials", done.out)[1]) <= 22
    onnx.checker.check_model("small.onnx")
    assert "differs from that of ONNX Runtime" in reproduce(tool, done).err
    inputs = dict(np.load("small.npz"))
    cut = next(name for name in inputs if name != "x0")
    model.graph.output.append(onnx.ValueInfoProto(name=cut))
    np.testing.assert_array_equal(run_onnxruntime(model, {"x0": inputs["x0"]})[cut], inputs[cut])


def test_a_wrong_pass_that_needs_symbolic_sizes_after_an_op_of_a_plug_in(tool):
    model = chain(8, lambda net, x: net.Twice(x, domain="com.example"))
    wrong = "simplify=add-after-tanh{only-symbolic=true}"
    done = tool("reduce", model, *QUICK, "--insert-before", wrong, "--verify-each")
    assert kept() == ["guilty", "too"]
    assert "the pass add-after-tanh" in reproduce(tool, done).err


@pytest.mark.parametrize(("hard", "text"), [("false", "FileNotFoundError"), ("true", "SIGKILL")])
def test_a_crash_does_not_slip_to_another(tool, hard, text):
    done = tool("reduce", chain(12), *QUICK, "--insert-before", f"simplify=crash{{hard={hard}}}")
    assert kept() == ["guilty"]
    assert text in done.out


def test_an_error_that_no_engine_gets_past(tool):
    model = chain(12)
    next(node for node in model.graph.node if node.name == "too").op_type = "Unheard"
    done = tool("reduce", model, *QUICK)
    assert kept() == ["too"]
    assert "Unheard" in reproduce(tool, done).err


def test_a_command_of_the_users(tool):
    Path("test.sh").write_text('test -f "${1%.onnx}.npz" || exit 2; ! grep -q guilty "$1"')
    done = tool("reduce", chain(40), *QUICK, "--test", "sh test.sh")
    assert kept() == ["guilty"]
    assert done.out.endswith("sh test.sh small.onnx\n")


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ((), "does not fail"),
        (("--test", "./absent"), "cannot run the test './absent'"),
        (("-o", "model.onnx"), "name a new file"),
        (("--disable", "fuze"), "fuze"),
    ],
)
def test_mistakes(tool, words, text):
    done = tool("reduce", chain(4), *QUICK, *words)
    assert (done.status, text in done.err) == (1, True), done.err
    assert not Path("small.onnx").exists()
