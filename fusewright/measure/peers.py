"""Other engines: references for results, and rivals for speed.

ONNX Runtime and OpenVINO report their use over the network by default, so both are imported with
that off.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from fusewright.core.dtypes import Array
from fusewright.core.errors import Error, OptionError
from fusewright.frontends.torch.sources import is_archive

# Characters of another engine's message that ours repeats. Some hold a whole graph.
_LONGEST_CAUSE = 400


class PeerError(Error):
    """Another engine is missing, or cannot run the model."""


@dataclass(frozen=True)
class Job:
    """What each engine is given. `fixed` has the inputs whose shapes were known when compiling."""

    model: Path | onnx.ModelProto
    feeds: Mapping[str, Array]
    fixed: Sequence[str] = ()
    threads: int = 1
    precision: str = "f32"

    def path_or_bytes(self) -> str | bytes:
        return str(self.model) if isinstance(self.model, Path) else self.model.SerializeToString()

    def proto(self, with_data: bool = False) -> onnx.ModelProto:
        if isinstance(self.model, Path):
            return onnx.load(self.model, format="protobuf", load_external_data=with_data)
        return self.model


class Contender(NamedTuple):
    """`call` is one run on the job's inputs, and `outputs` is what such a run gave, if any."""

    title: str
    call: Callable[[], object]
    outputs: Mapping[str, Array] | None


def load(name: str) -> Any:
    """Import a peer's module, with its telemetry off."""
    if name not in (known := PEERS | TORCH_PEERS):
        raise OptionError(f"unknown engine {name!r}; choose from {', '.join(known)}")
    name = "torch" if name in TORCH_PEERS else name
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # OpenVINO falls back on a stub of its own when this import fails.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        module = import_module(name)
    except ImportError as error:
        raise PeerError(f"{name} is not installed. Install it: pip install {name}") from error
    if getattr(module.__spec__, "origin", None) == "fusewright":
        raise PeerError(f"fusewright has replaced {name} in this process, so it is no peer")
    return module


@contextmanager
def _blaming(title: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The engines' errors share no base class.
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
        raise PeerError(f"{title} cannot run the model: {cause}") from error


def onnxruntime(job: Job, optimised: bool = True) -> Contender:
    ort = load("onnxruntime")
    title = f"ONNX Runtime {ort.__version__}"
    settings, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    settings.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
    )
    settings.intra_op_num_threads, settings.inter_op_num_threads = job.threads, 1
    settings.log_severity_level = 4
    with _blaming(title):
        for value in job.proto().graph.input if job.fixed else ():
            if value.name in job.fixed:
                for dim, size in zip(value.type.tensor_type.shape.dim, job.feeds[value.name].shape):
                    if dim.dim_param.isidentifier():
                        settings.add_free_dimension_override_by_name(dim.dim_param, size)
        session = ort.InferenceSession(job.path_or_bytes(), settings, ["CPUExecutionProvider"])
        names, feeds = [output.name for output in session.get_outputs()], dict(job.feeds)
        outputs = dict(zip(names, session.run(names, feeds)))
    return Contender(title, lambda: session.run(names, feeds), outputs)


def _openvino(job: Job) -> Contender:
    openvino = load("openvino")
    title = f"OpenVINO {openvino.__version__.partition('-')[0]}"
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        # Without this, it keeps to one thread for each physical core.
        "ENABLE_HYPER_THREADING": True,
        # By itself it picks bf16 where the CPU has it, and quantises activations.
        "INFERENCE_PRECISION_HINT": "bf16" if job.precision == "bf16" else "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    with _blaming(title):
        core = openvino.Core()
        model = core.read_model(job.path_or_bytes())
        used = {name: port for port in model.inputs for name in port.get_names()}
        model.reshape({name: list(job.feeds[name].shape) for name in job.fixed if name in used})
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        feeds = {name: array for name, array in job.feeds.items() if name in used}

        def call() -> Any:
            return request.infer(feeds, share_inputs=True, share_outputs=True)

        names = (output.name for output in job.proto().graph.output)
        return Contender(title, call, dict(zip(names, map(np.array, call().to_tuple()))))


def _torch(job: Job, compiles: bool = False) -> Contender:
    title = f"{'Inductor' if compiles else 'PyTorch'} {load('torch').__version__.partition('+')[0]}"
    from fusewright.measure import torch_peers

    assert isinstance(job.model, Path)
    with _blaming(title):
        return Contender(title, *torch_peers.runner(job.model, job.feeds, job.threads, compiles))


# Those that run ONNX models, and those that run .pt2 files.
PEERS: dict[str, Callable[[Job], Contender]] = {"onnxruntime": onnxruntime, "openvino": _openvino}
TORCH_PEERS: dict[str, Callable[[Job], Contender]] = {
    "torch": _torch,
    "inductor": partial(_torch, compiles=True),
}


def engines_for(path: Path, names: Sequence[str]) -> dict[str, Callable[[Job], Contender]]:
    """The engines with these names, which must all read the model's format."""
    able = TORCH_PEERS if is_archive(path) else PEERS
    if unable := [name for name in names if name not in able]:
        raise OptionError(f"{unable[0]} cannot read {path}; choose from {', '.join(able)}")
    return {name: able[name] for name in names}


def reference(job: Job) -> tuple[str, Mapping[str, Array]]:
    """Run the job on an oracle, and give that one's name and outputs.

    That is eager PyTorch for its own models, and else ONNX Runtime unoptimised, or onnx.reference.
    """
    if is_archive(job.model):
        title, _, outputs = _torch(job)
        return title, outputs or {}
    with suppress(PeerError):
        title, _, outputs = onnxruntime(job, optimised=False)
        return title, outputs or {}
    from onnx.reference import ReferenceEvaluator

    with _blaming("onnx.reference"):
        evaluator = ReferenceEvaluator(job.proto(with_data=True))
        results = evaluator.run(None, dict(job.feeds))
    return "onnx.reference", dict(zip(evaluator.output_names, results))
