"""`fusewright.compile` and the commands, on what `torch.export` makes."""

import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.utils import _pytree

import fusewright
from fusewright.cli.main import main
from fusewright.frontends.torch import decompositions
from fusewright.frontends.torch.call import CONVERTERS
from support.mutations import edits, trial
from support.mutations.samples import Sample
from support.pytorch import agree


@dataclass
class Scores:
    logits: torch.Tensor


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU(), nn.Dropout())

    def forward(self, x, scale=2):
        return Scores(self.layers(x) * scale)


def _function(forward):
    return type("Function", (nn.Module,), {"forward": forward})()


def _run(model, **inputs):
    outputs = model.run({name: np.asarray(x) for name, x in inputs.items()})
    return [torch.from_numpy(x) for x in outputs.values()]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A file whose results are of a class that its readers do not know, and the module in it."""
    path, module = tmp_path_factory.mktemp("exported") / "model.pt2", Classifier().eval()
    torch.export.register_dataclass(Scores, serialized_type_name="elsewhere.Scores")
    shapes = {"x": {0: Dim("batch", max=100)}, "scale": None}
    torch.export.save(export(module, (torch.randn(3, 8), 2), dynamic_shapes=shapes), path)
    _pytree._deregister_pytree_node(Scores)
    return path, module


def test_a_file_compiles_for_the_sizes_that_it_was_exported_for(saved, tmp_path):
    path, module = saved
    model = fusewright.compile(path)
    for x in torch.randn(1, 8), torch.randn(100, 8):
        agree(_run(model, x=x), [module(x).logits])
    with pytest.raises(fusewright.Error, match="at most 100"):
        _run(model, x=torch.randn(101, 8))
    line = Classifier.forward.__code__.co_firstlineno + 1
    nodes = {(node.op_type, node.name) for group in model.report.groups for node in group.nodes}
    assert ("aten.linear", f"layers.0/linear at test_exported.py:{line}") in nodes

    model.save(tmp_path / "model.fwm")
    code = (
        "import sys, numpy, fusewright; sys.modules['torch'] = None;"
        "(y,) = fusewright.load('model.fwm').run({'x': numpy.ones((1, 8), 'f')}).values();"
        "print(y.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    agree(torch.tensor(json.loads(printed)), module(torch.ones(1, 8)).logits)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("run --check --shape x=5x8", "Agrees with PyTorch"),
        ("explain", "layers.2/gelu at test_exported.py"),
        ("compile --emit c", "fw_main"),
        ("bench --against torch --seconds 0.01", "PyTorch"),
        pytest.param("bench --against inductor --seconds 0.01", "Inductor", marks=pytest.mark.slow),
    ],
)
def test_the_commands_take_a_file(saved, words, expected, capsys):
    command, *flags = words.split()
    assert main([command, str(saved[0]), *flags]) == 0
    printed = capsys.readouterr().out
    assert expected in printed and "wrong" not in printed


def test_an_engine_for_another_format_is_refused(saved, capsys):
    pytest.importorskip("onnxruntime")
    assert main(["bench", str(saved[0]), "--against", "onnxruntime"]) == 1
    assert "choose from torch, inductor" in capsys.readouterr().err


def test_mutations_are_further_outputs():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(2))

        def forward(self, x):
            return self.total.add_(x.mul_(2)) * 10

    program, x = export(Counter(), (torch.zeros(2),)), np.float32([1, 2])
    model = fusewright.compile(program, backend="interpreter")
    y, *_ = outputs = model.run({"x": x}, out={"x.updated": x})
    assert (outputs[y].tolist(), x.tolist()) == ([30, 50], [2, 4])
    assert model.run({"x": x, "total": outputs["total.updated"]})[y].tolist() == [70, 130]
    stream = fusewright.compile(program, state={"total": "total.updated"}).stream()
    assert [stream.run({"x": x})[y][0] for _ in range(2)] == [40, 80]


def test_related_sizes_are_checked():
    module, half = _function(lambda self, x, y: x.view(-1, 2).sum(1) + y), Dim("half")
    inputs = {"x": torch.randn(6), "y": torch.randn(3)}
    program = export(module, (*inputs.values(),), dynamic_shapes=({0: 2 * half}, {0: half}))
    model = fusewright.compile(program, backend="interpreter")
    agree(_run(model, **inputs), [module(**inputs)])
    with pytest.raises(fusewright.Error, match=r"exported for a size of 2\*"):
        _run(model, x=torch.randn(8), y=torch.randn(3))


def test_the_commands_keep_to_a_sizes_range_and_take_a_node_without_its_line(tmp_path, capsys):
    def forward(self, x):
        return x.relu()

    module, sizes = _function(forward), ({1: Dim("length", max=50)},)
    path = str(tmp_path / "model.pt2")
    torch.export.save(export(module, (torch.randn(2, 5),), dynamic_shapes=sizes), path)
    assert main(["run", path, "--backend", "interpreter"]) == 0
    assert main(["explain", path, "--node", "relu"]) == 0
    assert "relu at test_exported.py:" in capsys.readouterr().out
    assert main(["run", path, "--shape", "x=2x51"]) == 1
    assert "at most 50 along axis 1 of 'x'" in capsys.readouterr().err


def test_loops_and_numbers_from_data():
    def forward(self, x, count):
        steps, y = torch.while_loop(
            lambda i, y: i < count, lambda i, y: (i + 1, y * 2), (torch.tensor(0), x)
        )
        return y + steps.item(), torch.cond(count > 1, lambda: x + 1, lambda: x - 1)

    x = torch.randn(3)
    model = fusewright.compile(export(_function(forward), (x, torch.tensor(2))))
    agree(_run(model, x=x, count=3), [x * 8 + 3, x + 1])
    agree(_run(model, x=x, count=0), [x, x - 1])


def test_what_cannot_be_compiled_is_named(tmp_path):
    module = _function(lambda self, x: torch.linalg.qr(x)[0].digamma() + x.digamma())
    with pytest.raises(fusewright.Error, match=r"aten.digamma \(2\), aten.linalg_qr \(1\)"):
        fusewright.compile(export(module, (torch.randn(3, 3),)))
    with pytest.raises(fusewright.Error, match=r"torch\.export\.export\(module"):
        fusewright.compile(module)
    torch.save({}, tmp_path / "weights.pt")
    with pytest.raises(fusewright.Error, match=r"weights\.pt as what torch\.export\.save writes"):
        fusewright.compile(tmp_path / "weights.pt")


def test_a_damaged_file_is_refused(saved):
    """PyTorch itself would load it, and answer differently."""
    data = bytearray(saved[0].read_bytes())
    data[data.index(saved[1].layers[0].weight.numpy().tobytes())] ^= 1
    for damaged, message in ((data, "does not match its checksum"), (data[:99], "truncated")):
        with pytest.raises(fusewright.Error, match=message):
            fusewright.compile(bytes(damaged))


def test_a_small_file_that_would_inflate_is_refused(tmp_path):
    with (
        zipfile.ZipFile(
            path := tmp_path / "m.pt2", "w", zipfile.ZIP_DEFLATED, compresslevel=9
        ) as new,
        new.open("archive/models/model.json", "w") as member,
    ):
        for _ in range(270):
            member.write(bytes(1 << 20))
    assert "the limit is 268,435,456" in trial.refusal(
        Sample(b"", None), path.read_bytes(), tmp_path
    )


def test_files_with_random_damage_give_a_result_or_an_error(saved, tmp_path):
    valid = [Sample(saved[0].read_bytes(), edits.of_archive)]
    messages = [trial.refusal(*trial.damaged(valid, seed), tmp_path) for seed in range(12)]
    assert any(messages)


def test_every_op_that_is_kept_whole_has_a_converter():
    import_module("fusewright.frontends.torch.ops")
    assert {str(op).removesuffix(".default") for op in decompositions.kept()} <= CONVERTERS.keys()
