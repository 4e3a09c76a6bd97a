"""The files that the pages take for granted. A page gets those that it names."""

import json
import shutil

import numpy as np
import onnx

from fusewright.measure.net import Net
from support import decoders
from support.manual.blocks import ROOT

IMAGE = np.random.default_rng(0).standard_normal((1, 3, 224, 224)).astype(np.float32)


def _classifier(path):
    net = Net()
    x = net.input(IMAGE, ["batch", *IMAGE.shape[1:]], name="input")
    x = net.Conv(x, net.weight(8, 3, 3, 3), strides=[4, 4], name="/layer1/Conv")
    statistics = net.rng.uniform(0.5, 1.5, (4, 8)).astype(np.float32)
    x = net.BatchNormalization(x, *statistics, name="/layer1/BatchNormalization")
    x = net.GlobalAveragePool(net.Relu(x, name="/layer1/Relu"), name="/pool")
    x = net.Gemm(net.Flatten(x, name="/flatten"), net.random(8, 10), net.random(10), name="/head")
    net.Softmax(x, name="/softmax")
    net.nodes[-1].output[0] = "output"
    onnx.save(net.model("output"), path)


def _tagger(path):
    net = Net()
    words = net.input(np.array([["cat"]], object), ["batch", "length"], name="words")
    table = {"cats_strings": ["the", "cat"], "cats_int64s": [0, 1], "default_int64": 2}
    ids = net.CategoryMapper(words, domain="ai.onnx.ml", **table)
    onnx.save(net.model(net.Gather(net.random(3, 4), ids)), path)


def _detector(path):
    net = Net()
    x, state = net.input((1, 512), name="input"), net.input((1, 8), name="state")
    net.Tanh(net.Add(net.MatMul(x, net.weight(512, 8)), state))
    net.nodes[-1].output[0] = "stateN"
    net.Sigmoid("stateN")
    net.nodes[-1].output[0] = "output"
    onnx.save(net.model("output", "stateN"), path)


def _fusion_result(path):
    passes = {"ConstToAttrPass": {"match_times": "2", "effect_times": "1"}}
    path.write_text(json.dumps([{"session_and_graph_id": "0_0", "graph_fusion": passes}]))


FILES = {
    "decoder": lambda path: decoders.write_folder(path, decoders.decoder()),
    "examples": lambda path: shutil.copytree(ROOT / "examples", path),
    "fusion_result.json": _fusion_result,
    "input.bin": IMAGE.tofile,
    "input.npy": lambda path: np.save(path, IMAGE),
    "model.onnx": _classifier,
    "resnet18.onnx": _classifier,
    "tagger.onnx": _tagger,
    "vad.onnx": _detector,
}


def provide(page, folder):
    text = page.read_text(encoding="utf-8")
    for name, write in FILES.items():
        if name in text:
            write(folder / name)
