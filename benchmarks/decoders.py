"""A language model's prefill and decode, against onnxruntime-genai and llama.cpp."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import fusewright
from benchmarks import engines, memory
from fusewright.core import target
from fusewright.core.errors import Error
from fusewright.language.chat import Text
from fusewright.language.folder import Folder
from fusewright.measure import agreement, peaks, tables
from fusewright.measure.race import OURS

# A text that does not change.
TEXT = Path(__file__).parents[1] / "LICENSE"
_LENGTHS = (256, 2000)
_STEPS = 32
# Both engines round activations to bytes, and each layer amplifies where they part.
_TOLERANCE = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the race of decoders, which runs instead of the suites"
    ).add_argument
    add("--decoder", metavar="FOLDER", help="a model from genai's builder")
    add("--gguf", metavar="FILE", help="the same model for llama.cpp")
    add("--python", default=sys.executable, help="one that has onnxruntime_genai and llama_cpp")
    add("--rounds", type=int, default=3, help="turns of each engine, of which the best counts")


def _race(args: argparse.Namespace, prompt: list[int], threads: int) -> dict[str, dict[str, Any]]:
    """Each engine's best figures. They take turns."""
    models = {x: args.gguf if "llama" in x else args.decoder for x in engines.ENGINES}
    turns: dict[str, list[dict[str, Any]]] = {name: [] for name, model in models.items() if model}
    with ExitStack() as stack:
        children = {}
        for name in turns:
            python = sys.executable if name == OURS else args.python
            length = len(prompt) + _STEPS + 1
            command = [python, engines.__file__, name, models[name], str(threads), str(length)]
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            children[name] = stack.enter_context(child)
        for _ in range(args.rounds):
            for name, child in children.items():
                assert child.stdin and child.stdout
                print(json.dumps({"prompt": prompt, "steps": _STEPS}), file=child.stdin, flush=True)
                if not (line := child.stdout.readline()):
                    raise Error(f"{name} failed. Give --python an environment that has it.")
                turns[name].append(json.loads(line) | {"megabytes": memory.peak(child.pid) / 2**20})
    return {
        name: found[0] | {x: max(turn[x] for turn in found) for x in ("prefill", "decode")}
        for name, found in turns.items()
    }


def _bytes(model: fusewright.Model) -> tuple[int, int]:
    """Of the saved model, and of one token in its cache."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.fwm"))
        saved = path.stat().st_size
    sizes = ((x.layout, port.shape) for x, _, port in model._signature.state_ports)
    return saved, sum(
        layout.dtype.itemsize * math.prod(n for n in shape if isinstance(n, int))
        for layout, shape in sizes
        if layout
    )


def run(args: argparse.Namespace) -> int:
    tokens = Text(Folder(args.decoder)).encode(TEXT.read_text(), is_start=True)
    start = time.perf_counter()
    saved, per_token = _bytes(fusewright.LanguageModel(args.decoder).model)
    print(f"It opens in {time.perf_counter() - start:.1f} s, and saves as {saved / 1e6:.1f} MB.\n")
    rows = []
    for threads in args.threads:
        bandwidth = peaks.measure(target.resolve("native"), threads).traffic
        for length in _LENGTHS:
            found = _race(args, (tokens * length)[:length], threads)
            error = agreement.error_of(*(np.array(found[x]["logits"]) for x in (OURS, "genai")))
            if error > _TOLERANCE:
                raise Error(f"at {length} tokens, the logits differ from genai's by {error:.2g}")
            for figure in ("prefill", "decode", "megabytes"):
                own, *others = (result[figure] for result in found.values())
                lead = min(others) / own if figure == "megabytes" else own / max(others)
                share = own * (saved + per_token * length) / bandwidth
                cells = [*(f"{x:.0f}" for x in (own, *others)), f"{lead:.2f}"]
                cells.append(
                    f"{share:.0%} of {bandwidth / 1e9:.0f} GB/s" if figure == "decode" else ""
                )
                rows.append([figure, str(threads), str(length), *cells])
    print(tables.table(["Figure", "Threads", "Tokens", *found, "Lead", "Bandwidth"], rows))
    return 0
