"""A schedule changes a kernel's loops and never its results, or else it is refused."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.dialects import loop, program
from fusewright.frontends import ir_text
from fusewright.pass_manager import planning
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of

UNSCHEDULED = ["vectorize", "transpose-loads", "unroll", "block-sums", "plan-memory"]


def windows(net):
    """Guards, borders, tails, reductions of several axes, and register tiles."""
    x = net.input((1, 6, 11, 13), ["n", 6, 11, "w"])
    fixed = net.input((1, 5, 9, 10))
    return [
        net.Relu(net.Conv(fixed, net.weight(5, 1, 3, 3), group=5, pads=[1] * 4)),
        net.MaxPool(x, kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
        net.Sigmoid(net.Conv(fixed, net.weight(19, 5, 2, 2), pads=[1, 0, 0, 1])),
        net.Transpose(x, perm=[0, 3, 2, 1]),
    ]


def rows(net):
    """Symbolic extents, thread-local buffers, indices from data, and serial loops."""
    x = net.input((7, 21), ["n", "m"])
    cube = net.input(net.rng.integers(-9, 9, (5, 6, 19)).astype(np.int32))
    return [
        net.Softmax(x),
        net.ReduceSum(cube, [0, 2]),
        net.CumSum(cube, np.array(1)),
        net.Gather(cube, net.input(np.array([3, -1, 0, 18, 7])), axis=2),
        net.TopK(x, [3], outputs=2)[1],
        net.Greater(x, net.ReduceMean(x, axes=[0])),
    ]


def kernels(module):
    return [op for op in module.walk() if isinstance(op, loop.KernelOp)]


def apply(text, module):
    for step in planning.parse(text):
        step.apply(program.new_context(), module)


def random_request(rng, number, kernel):
    op = rng.choice([op for op in kernel.walk() if isinstance(op, loop.AnyLoop)])
    around = [name for x in (op, *loop.loops_around(op)) for name in reversed(x.axes.names)]
    name = rng.choice(["tile", "tile", "interchange", "parallelize", "vectorize", "unroll"])
    count = {"tile": rng.randint(1, 2), "interchange": 2, "parallelize": rng.randint(1, 2)}
    loops = around[rng.random() < 0.2 :][:3]
    loops = rng.sample(loops, min(count[name], len(loops))) if name in count else loops[:1]
    extra = {
        "tile": "sizes=" + ",".join(str(rng.choice([1, 2, 3, 8, 16])) for _ in loops),
        "unroll": f"factor={rng.randint(2, 3)}",
    }.get(name, "")
    extra += f" nests={rng.randint(0, 2)}" if rng.random() < 0.3 else ""
    return (
        f"{name}{{kernel={number} loops={','.join(loops) or 'none'} {extra.strip()}".strip() + "}"
    )


def random_schedule(model, seed, steps=4):
    """Requests for each kernel. Those that are refused must have changed nothing."""
    rng, module, taken = random.Random(seed), ir_of(model, disable=UNSCHEDULED), []
    for number, kernel in enumerate(kernels(module)):
        wanted = len(taken) + rng.randint(1, steps)
        for _ in range(8 * steps):
            request, before = random_request(rng, number, kernel), list(kernel.walk())
            try:
                apply(request, module)
            except fusewright.Error:
                assert list(kernel.walk()) == before, request
                continue
            taken.append(request)
            if len(taken) == wanted:
                break
    ir_text.parse(program.to_text(module).encode(), Path("scheduled.mlir"), {})
    return taken


def check_random_schedules(build, seeds):
    net = Net()
    model = net.model(*build(net))
    expected, used = run_onnxruntime(model, net.feeds), Counter()
    for seed in seeds:
        requests = random_schedule(model, seed)
        used.update(request.partition("{")[0] for request in requests)
        print(f"seed {seed}:", schedule := ",".join(requests))
        for backend in ("interpreter", "c"):
            compiled = fusewright.compile(model, backend=backend, schedule=schedule, threads=2)
            assert_agree(compiled.run(net.feeds), expected)
    assert len(used) == 5, used


@pytest.mark.parametrize("build", [windows, rows])
def test_random_schedules_keep_the_results(build):
    check_random_schedules(build, range(3))


@pytest.mark.slow
@pytest.mark.parametrize("build", [windows, rows])
def test_more_random_schedules_keep_the_results(build):
    check_random_schedules(build, range(3, 10))


@pytest.fixture(scope="module")
def two_kernels():
    net = Net()
    x = net.input((40, 50))
    return net, net.model(net.Transpose(x, name="turn, {it}"), net.ReduceMax(x, axes=[0]))


def test_a_schedule_replaces_the_default_one_of_its_kernel_alone(two_kernels):
    _, model = two_kernels
    schedule = 'tile{kernel="turn, {it}" loops=i0 sizes=16}'
    before, after = (
        [program.to_text(op) for op in kernels(ir_of(model, target="x86-64-v3", schedule=text))]
        for text in ("", schedule)
    )
    assert "vector<8xf32>" in before[0]
    assert "i0_tile" in after[0]
    assert "vector<" not in after[0]
    assert "vector<8xf32>" in after[1]
    assert after[1] == before[1]


def test_the_default_passes_can_be_asked_for_one_kernel(two_kernels):
    _, model = two_kernels
    schedule = ",".join(f"{name}{{kernel={n}}}" for name in UNSCHEDULED[:3] for n in (0, 1))
    default, asked = (program.to_text(ir_of(model, schedule=text)) for text in ("", schedule))
    assert asked.count('schedule ["vectorize", "transpose-loads", "unroll"]') == 2
    assert re.sub(r" schedule \[.*?\]", "", asked) == default


def test_a_scheduled_model_is_saved_and_runs_from_the_command_line(two_kernels, tmp_path, capsys):
    net, model = two_kernels
    (source := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    flags = [str(source), "--backend", "interpreter", "--schedule"]
    saved = str(tmp_path / "model.fwm")
    assert main(["compile", *flags, "interchange{kernel=0 loops=i1,i0}", "-o", saved]) == 0
    assert_agree(fusewright.load(saved).run(net.feeds), run_onnxruntime(model, net.feeds))
    assert main(["run", *flags, "unroll{kernel=0 loops=j}"]) == 1
    error = capsys.readouterr().err
    assert "no nest of kernel 0 ('turn, {it}') has j" in error
    assert "parallel [i1 < 40]" in error


@pytest.mark.parametrize("request_", ["vectorize{loops=k lanes=4}", "unroll{loops=k}"])
def test_a_loop_whose_extent_is_negative_still_does_not_run(request_, tmp_path):
    (path := tmp_path / "sums.mlir").write_text("""func.func @main(%y: memref<?xf32>)
        attributes {inputs = #graph.ports<[]>, outputs = #graph.ports<["y" f32[9]]>} {
      %one = arith.constant 1.0 : f32
      loop.for parallel [i < 9] {
        %sum = loop.reduce arith.addf [k < i - 3] { scalar.yield %one } : f32
        loop.store %sum, %y[i]
      }
      func.return
    }""")
    model = fusewright.compile(path, backend="interpreter", schedule=request_)
    assert model.run({})["y"].tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_nor_does_it_under_the_default_schedule(backend):
    text = b"""func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) attributes {
        inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<["y" f32[64]]>} {
      %one = arith.constant 1.0 : f32
      %two = arith.constant 2.0 : f32
      loop.for parallel [i < 64] { loop.store %two, %y[i] }
      loop.for parallel [i < n - 5] { loop.store %one, %y[i + 16] }
      loop.for parallel [j < n - 5] {
        loop.for parallel [i < 8] {
          %sum = loop.reduce arith.addf [k < 3] {
            %v = loop.load %y[k + i] : f32
            scalar.yield %v
          } : f32
          loop.store %sum, %y[8 * j + i + 48]
        }
      }
      %total = loop.reduce arith.addf [k < n - 5] { scalar.yield %one } : f32
      loop.store %total, %y[15]
      func.return
    }"""
    model = fusewright.compile(text, backend=backend, pipeline="vectorize,unroll")
    assert model.run({"x": np.zeros(4, np.float32)})["y"].tolist() == [2] * 15 + [0] + [2] * 48
    longer = model.run({"x": np.zeros(6, np.float32)})["y"].tolist()
    assert longer == [2] * 15 + [1, 1] + [2] * 31 + [6] * 8 + [2] * 8


def kernel_text(body):
    """Two kernels, of which the first has `body`, whose loops may leave out `loop.for`."""
    body = re.sub(r"\b(threads|serial|parallel)\b", r"loop.for \1", body)
    return f"""func.func @main(%x: memref<?xf32>, %y: memref<?xf32>)
      attributes {{inputs = #graph.ports<["x" f32[64]]>, outputs = #graph.ports<["y" f32[64]]>}} {{
      %one = arith.constant 1.0 : f32
      loop.kernel {{ {body} }} from [0 Add "a", 1 Mul "twice"]
      loop.kernel {{ }} from [1 Mul "twice"]
      func.return
    }}"""


STORE = "loop.store %one, %y[i * 8 + j]"
PLAIN = f"parallel [i < 8] {{ parallel [j < 8] {{ {STORE} }} }}"
# What each pass refuses of a nest is in test/lit/transforms/loop.
REFUSALS = [
    ("tile{kernel=2}", PLAIN, "there is no kernel 2; the last is 1"),
    ("tile{kernel=-1}", PLAIN, "there is no kernel -1"),
    ('tile{kernel="twic"}', PLAIN, "no kernel has a node 'twic'; the nearest are twice"),
    ("unroll{kernel=twice loops=k}", PLAIN, "no nest of kernel 0 .* has k"),
    ("tile{kernel=a}", PLAIN, "expected loops=.*\n.*\n  parallel .i < 8.\n    parallel .j < 8.$"),
    ("interchange{loops=i,i}", PLAIN, "each loop's name once"),
    ("vectorize{nests=0}", PLAIN, "expected loops="),
    ("tile{kernel=1 loops=i sizes=2}", PLAIN, "no nest of kernel 1 .* has i"),
    ("tile{loops=i sizes=2 nests=1}", PLAIN, "there is no nest 1"),
]


@pytest.mark.parametrize(("schedule", "body", "reason"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_wrong_choice_of_kernel_or_loops_is_refused_with_the_reason(schedule, body, reason):
    text = kernel_text(body)
    module = ir_text.parse(text.encode(), Path("kernel.mlir"), {})
    with pytest.raises(fusewright.Error, match=reason):
        apply(schedule, module)


def test_a_reduction_in_ragged_tiles_is_not_split_across_them():
    text = b"""func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) attributes {
        inputs = #graph.ports<["x" f32[58, 4]]>, outputs = #graph.ports<["y" f32[4]]>} {
      %sum = loop.reduce arith.addf [k < 58] {
        %v = loop.load %x[k * 4 + lane] : vector<4xf32>
        scalar.yield %v
      } : vector<4xf32>
      loop.store %sum, %y[lane]
      func.return
    }"""
    model = fusewright.compile(text, backend="interpreter", schedule="tile{loops=k sizes=3},unroll")
    x = np.arange(58 * 4, dtype=np.float32).reshape(58, 4)
    np.testing.assert_array_equal(model.run({"x": x})["y"], x.sum(0))
