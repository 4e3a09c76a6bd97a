"""The torch.compile back end beside Inductor with freezing, eager PyTorch, and our ONNX path.

    python -m benchmarks.pytorch speed|compiling|call [MODEL ...] [--threads N] [--dynamic]

`speed` races the engines in one process. `compiling` times each first call, with Dynamo's tracing,
in a process of its own: with empty caches, and then again. `call` times what a call costs beyond
Dynamo's own. It needs torch and transformers, and `speed` also onnxscript.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import fusewright
from fusewright.measure import agreement, tables, timing

Inputs = dict[str, Any]
_ENGINES = ("fusewright", "inductor")


def _tokens(count: int) -> Any:
    return torch.randint(1000, (1, count))


def _text() -> Inputs:
    return {"input_ids": _tokens(128), "attention_mask": torch.ones(1, 128, dtype=torch.int64)}


def _image() -> Inputs:
    return {"pixel_values": torch.randn(1, 3, 224, 224)}


# The class that loads each model, its name on the hub, and its inputs.
MODELS: dict[str, tuple[str, str, Callable[[], Inputs]]] = {
    "reranker": ("ForSequenceClassification", "cross-encoder/ms-marco-MiniLM-L6-v2", _text),
    "dinov2": ("", "facebook/dinov2-small", _image),
    "t5": (
        "ForSeq2SeqLM",
        "google-t5/t5-small",
        lambda: _text() | {"decoder_input_ids": _tokens(32), "use_cache": False},
    ),
    "wav2vec2": (
        "ForCTC",
        "facebook/wav2vec2-base-960h",
        lambda: {"input_values": torch.randn(1, 32000)},
    ),
    "distilgpt2": ("ForCausalLM", "distilbert/distilgpt2", lambda: _text() | {"use_cache": False}),
    "resnet50": ("ForImageClassification", "microsoft/resnet-50", _image),
}


def loaded(name: str) -> tuple[Any, Inputs]:
    kind, repository, inputs = MODELS[name]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = getattr(transformers, f"AutoModel{kind}").from_pretrained(repository).eval()
    torch.manual_seed(0)
    return model, inputs()


def _started(engine: Any, model: Any, inputs: Inputs, dynamic: bool) -> Callable[[], Any]:
    """A call of the compiled model, which has had its first."""
    options = {"strict": True} if engine == "fusewright" else None
    compiled = torch.compile(
        model, backend=engine, options=options, fullgraph=True, dynamic=dynamic
    )
    with torch._inductor.config.patch(freezing=engine == "inductor"):
        compiled(**inputs)
    return partial(compiled, **inputs)


def _through_onnx(model: Any, inputs: Inputs) -> Callable[[], Any]:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        path = Path(folder, "model.onnx")
        torch.onnx.export(model, (), path, kwargs=inputs, dynamo=True, verbose=False)
        compiled = fusewright.compile(path, threads=torch.get_num_threads())
    feeds = {port.name: inputs[port.name].numpy() for port in compiled.inputs}
    return lambda: [*compiled.run(feeds).values()]


def contenders(name: str, dynamic: bool) -> dict[str, Callable[[], Any]]:
    """Each has a model of its own, and its first output agrees with eager PyTorch's."""
    torch._dynamo.reset()
    model, inputs = loaded(name)
    calls = {engine: _started(engine, *loaded(name), dynamic) for engine in _ENGINES}
    calls |= {"onnx": _through_onnx(*loaded(name)), "eager": partial(model, **inputs)}
    expected = model(**inputs)[0].numpy()
    for engine, call in calls.items():
        error = agreement.error_of(torch.as_tensor(call()[0]).numpy(), expected)
        print(f"{name}: {engine} is off by {error:.1e}", file=sys.stderr)
        if not error <= agreement.Tolerance().limit:
            sys.exit(f"{engine} does not agree with eager PyTorch on {name}")
    return calls


def medians(calls: dict[str, Callable[[], Any]], seconds: float) -> list[float]:
    with torch.compiler.set_stance("fail_on_recompile"):
        return [found.median for found in timing.interleave([*calls.values()], seconds)]


def _speed(args: argparse.Namespace) -> str:
    times = {name: medians(contenders(name, args.dynamic), args.seconds) for name in args.models}
    ratios = [[other / ours for other in others] for ours, *others in times.values()]
    rows = [
        [name, tables.duration(found[0]), *(f"{ratio:.2f}" for ratio in own)]
        for (name, found), own in zip(times.items(), ratios)
    ]
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios)]
    header = ["model", "our time", "Inductor", "through ONNX", "eager"]
    return tables.table(header, [*rows, ["geometric mean", "", *means]])


def _first_call(args: argparse.Namespace) -> str:
    model, inputs = loaded(args.models[0])
    start = time.perf_counter()
    _started(args.engine, model, inputs, args.dynamic)
    return str(time.perf_counter() - start)


def _first_calls(name: str, engine: str, args: argparse.Namespace) -> Iterator[float]:
    """With empty caches, and then with what that left in them."""
    command = [sys.executable, "-m", "benchmarks.pytorch", "first-call", name, "--engine", engine]
    command += ["--threads", str(args.threads), *(["--dynamic"] if args.dynamic else [])]
    with tempfile.TemporaryDirectory() as folder:
        caches = {"FUSEWRIGHT_CACHE": folder, "TORCHINDUCTOR_CACHE_DIR": folder}
        for _ in range(2):
            yield float(subprocess.check_output(command, env=os.environ | caches))


def _compiling(args: argparse.Namespace) -> str:
    rows = []
    for name in args.models:
        (ours, again), (theirs, their_again) = (_first_calls(name, x, args) for x in _ENGINES)
        times = [f"{seconds:.1f} s" for seconds in (ours, theirs, again, their_again)]
        rows.append([name, *times[:2], f"{ours / theirs:.2f}", *times[2:]])
    return tables.table(["model", "cold", "Inductor's", "ratio", "again", "Inductor's"], rows)


def _idle(module: Any, examples: Any) -> Callable[..., Any]:
    """A back end that computes nothing, which leaves Dynamo's own cost."""
    results = module(*examples)
    return lambda *args: results


class _Shifts(torch.nn.Module):  # type: ignore[misc]
    """Next to no work, on any number of parameters."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.shifts = torch.nn.ParameterList(torch.randn(8) for _ in range(count))

    def forward(self, x: Any) -> Any:
        return x + sum(self.shifts)


def _call(args: argparse.Namespace) -> str:
    rows = []
    for count in (2, 16, 100, 300):
        torch._dynamo.reset()
        inputs = {"x": torch.randn(4, 8)}
        calls = {str(x): _started(x, _Shifts(count), inputs, False) for x in (_idle, *_ENGINES)}
        own, *others = medians(calls, args.seconds)
        rows.append([str(count), *(f"{x * 1e6:.1f} µs" for x in (own, *(x - own for x in others)))])
    return tables.table(["parameters", "Dynamo", "ours beyond it", "Inductor's"], rows)


_MEASURES = {"speed": _speed, "compiling": _compiling, "call": _call, "first-call": _first_call}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=_MEASURES)
    parser.add_argument("models", nargs="*", default=[*MODELS], help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=3.0, help="for each engine")
    parser.add_argument("--dynamic", action="store_true", help="compile for symbolic sizes")
    parser.add_argument("--engine", choices=_ENGINES, default=_ENGINES[0], help="of first-call")
    args = parser.parse_args()
    if unknown := [name for name in args.models if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]!r}; choose from {', '.join(MODELS)}")
    torch.set_num_threads(args.threads)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        print(_MEASURES[args.measure](args))


if __name__ == "__main__":
    main()
