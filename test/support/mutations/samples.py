"""A valid file or a few of each format that fusewright reads, with a command that reads it."""

import json
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fusewright.cli.main import main
from support import ascend, conformance, decoders, onnx_text
from support.ascend import asc_node, desc, tbe_op
from support.graphs import Net
from support.mutations import edits


class Sample(NamedTuple):
    """`command` has {} for the damaged file, and {folder} for the folder of the valid ones.

    A file without a command is a model, which is compiled and, unless it is large, run.
    """

    data: bytes
    edit: Callable
    command: str = ""


_CONTROL = """g (float[n, 3] x, bool c) => (float[] y, float[] rows, float[] z)
    <int64 trips = {3}, int64[2] twice = {1, 2}, int64 one = {1}> {
    a = local.Outer<slope = 0.3>(x)
    y = If(c) <
        then_branch = yes () => (float[] p) { p = Tile(a, twice) },
        else_branch = no () => (float[] p) { p = Neg(x) }>
    last, rows = Loop(trips, c, x) <body = step (int64 i, bool go, float[] s)
        => (bool on, float[] t, float[] row) { on = Identity(go)  t = Add(s, a)  row = Abs(t) }>
    parts = SplitToSequence<axis = 1>(x, one)
    z = SequenceAt(parts, one)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Outer <slope: float = 0.7> (a) => (b) { b = local.Inner<k = @slope>(a) }
<domain: "local", opset_import: ["": 18]>
Inner <k> (x) => (y) { y = LeakyRelu<alpha: float = @k>(x) }"""


_LINALG = Path(__file__).parents[2] / "linalg" / "files"
_SCHEDULING = "run {folder}/layers.onnx --backend interpreter --target x86-64-v3 --schedule-file {}"
_SCHEDULES = (
    """# Products
set-schedule{kernel="conv" winograd=2 rows=4 block=16}
set-schedule{kernel="product" rows=2 split=16 ahead=64 copy-rows=true without="pair-products"}
set-schedule{kernel="tanh" sizes=3,16}
""",
    """tile{kernel="tanh" loops=i0,i1 sizes=2,16},
interchange{kernel="tanh" loops=i1_tile,i0_tile}
vectorize{kernel="tanh" loops=i1 lanes=8}
unroll{kernel="tanh" loops=i0 factor=2}
""",
)


def _layers():
    net = Net()
    conv = net.Conv(net.input((1, 8, 6, 6)), (16, 8, 3, 3), name="conv")
    product = net.MatMul(net.input((5, 32)), (32, 16), name="product")
    return net.model(conv, product, net.Tanh(net.Add(net.input((6, 40)), (40,)), name="tanh"))


def _echo():
    """The least that passes for a decoder, since the files beside it are what gets damaged."""
    net = Net()
    ids = net.input(np.zeros((1, 1), np.int64), ["batch", "sequence"], "input_ids")
    return net.model(net.Gather(net.random(decoders.VOCABULARY, decoders.VOCABULARY), ids))


def _decoder_folders(folder):
    """In each, one file is a link to the damaged one."""
    genai = {"context_length": 9, "eos_token_id": [2, 3], "decoder": {"filename": "model.onnx"}}
    others = {
        "genai_config.json": json.dumps({"model": genai}),
        "generation_config.json": json.dumps({"eos_token_id": 2, "max_seq_len": 20}),
        "special_tokens_map.json": json.dumps({"eos_token": "w2", "unk_token": {"content": "w0"}}),
        "chat_template.jinja": decoders.TEMPLATE
        + "{% for n in range(2) %}{{ 'w4 ' * n }}{% endfor %}",
    }
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *others):
        path = decoders.write_folder(folder / Path(name).stem, _echo()) / name
        data = others[name].encode() if name in others else path.read_bytes()
        path.unlink(missing_ok=True)
        path.symlink_to(folder / "damaged")
        flags = "--prompt w5 --max-tokens 2 --backend interpreter"
        edit = edits.of_json if path.suffix == ".json" else edits.of_text
        yield Sample(data, edit, f"generate {{folder}}/{path.stem} {flags}")


def _exported():
    import torch

    layers = torch.nn.Conv1d(2, 3, 2), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(9, 2)
    sizes, file = ({0: torch.export.Dim("batch", max=100)},), BytesIO()
    module, examples = torch.nn.Sequential(*layers), (torch.ones(2, 2, 4),)
    torch.export.save(torch.export.export(module, examples, dynamic_shapes=sizes), file)
    return file.getvalue()


def _network():
    net = Net()
    x = net.input((1, 2, 4, 4), ["n", 2, 4, 4], name="x")
    pooled = net.MaxPool(
        net.Relu(net.Conv(x, (3, 2, 2, 2), pads=[1, 0, 0, 1])), kernel_shape=[2, 2]
    )
    return net.model(net.Softmax(net.MatMul(net.Reshape(pooled, [0, -1]), (27, 2))))


def _movements():
    net = Net()
    x = net.input((2, 3), name="x")
    wide = net.Concat(net.Pad(x, [0, 1, 0, 1]), net.Expand(x, [2, 3]), axis=1)
    first, second = net.Split(net.Transpose(wide, perm=[1, 0]), outputs=2)
    picked = net.Gather(net.Slice(first, [1], [4], [0], [2]), [1, 0], axis=1)
    made = net.Add(net.ConstantOfShape([2, 2]), net.Range(0.0, 2.0, 1.0))
    model = net.model(net.Mul(net.Add(picked, made), "sparse"), net.CumSum(second, 0))
    parts = map(numpy_helper.from_array, (np.ones(1, np.float32), np.array([3])), ("sparse", ""))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    return model


def _tbe():
    x, w, b = desc("x", (1, 2, 4, 4)), desc("w", (3, 2, 2, 2)), desc("b", [3])
    y = desc("y", (1, 3, 3, 3), format="NC1HWC0") | {"shape": [1, 1, 3, 3, 16]}
    m, leaky = desc("m", (3, 3)), desc("leaky", (3, 3))
    ops = [
        tbe_op("Conv2D", [x, w, b], y, stride=[1, 1, 1, 1], pad_list=[0, 0, 0, 0], groups=1),
        tbe_op("ReduceSum", [y], m, axes=[0, 1], keep_dims=False),
        tbe_op("LeakyRelu", [m], leaky, alpha=0.5),
        tbe_op("MatMul", [m, leaky], desc("out", (3, 3)), transpose_x2=True),
    ]
    return ascend.tbe([x, w, b], ops, indent=1)


def _ascgraph(rows):
    full, row = ((rows, 3), (3, 1)), ((1, 3), (0, 1))
    nodes = [
        asc_node("x", "Data", [], *full, index=0),
        asc_node("row", "Data", [], *row, index=1),
        asc_node("load_x", "Load", ["x"], *full),
        asc_node("load_row", "Load", ["row"], *row, offset=0),
        asc_node("spread", "Broadcast", ["load_row"], *full),
        asc_node("sub", "Sub", ["load_x", "spread"], *full),
        asc_node("store", "Store", ["sub"], *full),
        asc_node("out", "Output", ["store"], index=0),
    ]
    return ascend.ascgraph((rows, 3), nodes)


def _node_cases():
    """The onnx package's test of each op, also with all inputs but the first as constants."""
    for case in conformance.cases().values():
        model, arrays = onnx.ModelProto(), case.data_sets[0][0]
        model.CopyFrom(case.model)
        if len(model.graph.node) == 1:
            yield model.SerializeToString()
            for value, array in list(zip(model.graph.input, arrays))[1:]:
                if isinstance(array, np.ndarray | np.generic) and array.size < 1000:
                    model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            yield model.SerializeToString()


def samples(folder, every_op=False, with_torch=False):
    """By format. The valid files are written to `folder`."""
    models = {"model": _network(), "moves": _movements(), "control": onnx_text.parse(_CONTROL)}
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")

    onnx.save(_layers(), folder / "layers.onnx")

    def written(command, name, model="model"):
        arguments = [str(folder / f"{model}.onnx"), "-o", str(folder / name)]
        assert main([*command.split(), *arguments, "--backend", "interpreter"]) == 0
        return (folder / name).read_bytes()

    def ir(level):
        texts = (written(f"compile --emit {level}", f"{m}_{level}.mlir", m) for m in models)
        return [Sample(text, edits.of_text) for text in texts]

    def report(name, edit):
        data = written(f"explain --format {name}", name)
        commands = ("explain {}", f"explain {{}} --against {{folder}}/{name}")
        return [Sample(data, edit, command) for command in commands]

    def switches(text, edit):
        commands = ("explain {}", "compile {folder}/moves.onnx --emit graph --switch {}")
        return [Sample(text.encode(), edit, command) for command in commands]

    def arrays(save, name):
        save(folder / name, x=np.ones((2, 3), np.float32))
        command = "run {folder}/moves.onnx --backend interpreter --input x={}"
        return Sample((folder / name).read_bytes(), edits.of_bytes, command)

    protos = [*_node_cases()] if every_op else []
    outer = ascend.outer_graph(_ascgraph(4), {"x": (4, 3), "row": (1, 3)}, (4, 3))
    graphs = (_ascgraph("s0"), outer, ascend.envelope(outer))
    off = {"GraphFusion": {"ALL": "off", "conv_bn_fuse": "on"}, "UBFusion": {"ALL": "on"}}
    found = {
        "onnx": [Sample(m.SerializeToString(), edits.of_onnx) for m in models.values()],
        "onnx-ops": [Sample(data, edits.of_onnx) for data in protos],
        "tbe": [Sample(_tbe().encode(), edits.of_json)],
        "ge": [Sample(text.encode(), edits.of_text) for text in graphs],
        **{level: ir(level) for level in ("graph", "fusion", "tile", "loop")},
        "linalg": [Sample(path.read_bytes(), edits.of_text) for path in sorted(_LINALG.iterdir())],
        "schedule": [Sample(text.encode(), edits.of_text, _SCHEDULING) for text in _SCHEDULES],
        "decoder": [*_decoder_folders(folder)],
        "pt2": [Sample(_exported(), edits.of_archive)] if with_torch else [],
        "explanation": report("json", edits.of_json),
        "fusion-result": report("fusion-result", edits.of_json),
        "groups": report("groups", edits.of_text),
        "switches": [
            *switches(json.dumps({"Switch": off}), edits.of_json),
            *switches("# Passes\nconv_bn_fuse:off\nfuse:on\n", edits.of_text),
        ],
        "arrays": [
            arrays(lambda path, x: np.save(path, x), "x.npy"),
            arrays(np.savez, "x.npz"),
            arrays(np.savez_compressed, "small.npz"),
        ],
        "saved": [Sample(written("compile", "model.fwm"), edits.of_bytes)],
    }
    listing = found["groups"][0]._replace(command="explain {folder}/model.onnx --groups {}")
    found["groups"].append(listing)
    # The damaged file stands in for the weights that this text names.
    text = found["graph"][0].data.replace(b"model_graph.weights", b"damaged")
    (folder / "borrower.mlir").write_bytes(text)
    weights = (folder / "model_graph.weights").read_bytes()
    command = "run {folder}/borrower.mlir --backend interpreter"
    found["weights"] = [Sample(weights, edits.of_bytes, command)]
    return {name: some for name, some in found.items() if some}
