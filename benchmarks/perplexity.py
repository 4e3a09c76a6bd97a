"""A language model's perplexity on a fixed text, at each precision and in ONNX Runtime.

    python -m benchmarks.perplexity FOLDER [--precisions f32,int8,int4] [--text FILE] [--tokens N]

Each engine takes the text one token at a time, and keeps its cache.
"""

from __future__ import annotations

import argparse
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import fusewright
from benchmarks.decoders import TEXT
from benchmarks.engines import Step
from fusewright.frontends import hub
from fusewright.frontends.usage import paired
from fusewright.language.chat import Text
from fusewright.language.folder import Folder
from fusewright.measure import peers, tables


def _onnxruntime(folder: Folder, model: fusewright.Model) -> Step:
    session = peers.load("onnxruntime").InferenceSession(str(hub.locate(folder.model)))
    inputs, outputs = (
        [x.name for x in ports] for ports in (session.get_inputs(), session.get_outputs())
    )
    caches, length = paired(inputs, outputs), 0
    ports = (port for port in model.outputs if port.name in caches.values())
    held = {
        x.name: np.zeros([n if isinstance(n, int) else 0 for n in x.shape], x.dtype) for x in ports
    }

    def step(tokens: list[int]) -> Any:
        nonlocal length
        length += 1
        known = {"input_ids": np.array([tokens]), "position_ids": np.array([[length - 1]])}
        known |= {
            "attention_mask": np.ones((1, length), np.int64),
            "use_cache_branch": np.array([True]),
        }
        known |= {name: held[output] for name, output in caches.items()}
        held.update(zip(outputs, session.run(outputs, {name: known[name] for name in inputs})))
        return held["logits"].reshape(-1)

    return step


def perplexity(step: Step, tokens: list[int]) -> float:
    surprises = []
    for token, following in pairwise(tokens):
        logits = step([token]).astype(np.float64)
        surprises.append(np.logaddexp.reduce(logits) - logits[following])
    return float(np.exp(np.mean(surprises)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--precisions", default="f32,int8,int4")
    parser.add_argument("--text", type=Path, default=TEXT)
    parser.add_argument("--tokens", type=int, default=1024)
    args = parser.parse_args()
    folder, found = Folder(args.folder), {}
    tokens = Text(folder).encode(args.text.read_text("utf-8-sig"), is_start=True)[: args.tokens]
    for precision in args.precisions.split(","):
        model = fusewright.LanguageModel(args.folder, precision=precision)
        found[precision] = perplexity(model._context().extend, tokens)
    theirs = perplexity(_onnxruntime(folder, model.model), tokens)
    rows = [[name, f"{x:.3f}", f"{x / theirs - 1:+.2%}"] for name, x in found.items()]
    print(tables.table(["Precision", "Perplexity", f"Over ONNX Runtime's {theirs:.3f}"], rows))


if __name__ == "__main__":
    main()
