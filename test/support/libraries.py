"""Programs that use ONNX Runtime inside a library. Each gives numbers or text to compare.

`python -m support.libraries NAME ENGINE` prints those as JSON, in the working folder.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["Hello, world.", "A longer sentence, which is about compilers."]


def _minilm():
    from huggingface_hub import snapshot_download

    return snapshot_download(MINILM, allow_patterns=["*.json", "vocab.txt", "onnx/model.onnx"])


def magika():
    from magika import Magika

    samples = (
        Path(__file__).read_bytes(),
        Path(__file__).parents[2].joinpath("Makefile").read_bytes(),
    )
    results = [*map(Magika().identify_bytes, samples)]
    return {"text": [x.output.label for x in results], "numbers": [x.score for x in results]}


def fastembed():
    from fastembed import TextEmbedding

    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=_flat())
    return {"numbers": [*model.embed(SENTENCES)]}


def _flat():
    """fastembed wants the model beside its tokenizer."""
    (folder := Path("minilm")).mkdir(exist_ok=True)
    for file in (x for x in Path(_minilm()).rglob("*") if x.suffix in (".json", ".onnx")):
        if not (folder / file.name).exists():
            (folder / file.name).symlink_to(file)
    return str(folder)


def optimum():
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    inputs = AutoTokenizer.from_pretrained(_flat())(SENTENCES, padding=True, return_tensors="pt")
    models = (
        ORTModelForFeatureExtraction.from_pretrained(_flat(), use_io_binding=binds)
        for binds in (False, True)
    )
    return {"numbers": [model(**inputs).last_hidden_state.numpy() for model in models]}


def rapidocr():
    import cv2
    from rapidocr import RapidOCR

    picture = np.full((120, 520, 3), 255, np.uint8)
    cv2.putText(picture, "Ship it 2468", (20, 80), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 4)
    result = RapidOCR()(picture)
    assert "2468" in "".join(result.txts)
    return {"text": result.txts, "numbers": result.scores}


def _face_models(folder):
    """A detector and a recogniser with seeded weights, and the ports of SCRFD and of ArcFace."""
    import onnx

    from fusewright.measure.net import Net

    net = Net()
    x, outputs = net.input((1, 3, 64, 64), [1, 3, "?", "?"]), []
    for width in (1, 4, 10):
        for stride in (8, 16, 32):
            pooled = net.AveragePool(x, kernel_shape=[stride] * 2, strides=[stride] * 2)
            rows = net.Transpose(net.Conv(pooled, (2 * width, 3, 1, 1)), perm=[0, 2, 3, 1])
            values = net.Reshape(rows, [-1, width])
            outputs.append(net.Sigmoid(values) if width < 10 else values)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.shape_inference.infer_shapes(net.model(*outputs)), folder / "detector.onnx")
    net = Net()
    x = net.Conv(net.input((1, 3, 112, 112), ["n", 3, 112, 112]), (8, 3, 16, 16), strides=[16, 16])
    model = net.model(net.MatMul(net.Flatten(net.Relu(x)), (392, 32)))
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "recogniser.onnx")


def insightface():
    """Its published models are on no hub that the tests can count on."""
    from insightface.app import FaceAnalysis

    _face_models(Path("models/seeded"))
    app = FaceAnalysis("seeded", root=".", providers=["CPUExecutionProvider"])
    app.prepare(0, det_size=(64, 64))
    pickle.loads(pickle.dumps(app.models["recognition"].session))
    picture = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
    faces = app.get(picture.repeat(16, 0).repeat(16, 1), max_num=2)
    assert faces
    return {"numbers": [[*face.bbox / 64, *face.normed_embedding] for face in faces]}


if __name__ == "__main__":
    _, library, engine = sys.argv
    if engine == "fusewright":
        import fusewright

        fusewright.replace_onnxruntime()
    result = globals()[library]()
    result["is_native"] = "onnxruntime_pybind11" in Path("/proc/self/maps").read_text()
    print(json.dumps(result, default=lambda array: array.tolist()))
