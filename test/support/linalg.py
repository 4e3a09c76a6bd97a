"""Text in MLIR's linalg: writing it, reading it, and what MLIR's own tools make of it."""

import re
import subprocess

import numpy as np

import fusewright
from fusewright.cli.main import main
from fusewright.dialects import program
from fusewright.frontends import reading
from support import upstream

_TO_BUFFERS = [
    "--inline",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries copy-before-write "
    "function-boundary-type-conversion=identity-layout-map",
]
_TO_LOOPS = [
    *("--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine"),
    "--llvm-request-c-wrappers",
]


def type_of(array):
    element = "i1" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
    return "tensor<" + "".join(f"{size}x" for size in array.shape) + f"{element}>"


def run(text, *inputs, backend="interpreter"):
    """The outputs, in order."""
    model = fusewright.compile(text.encode(), backend=backend)
    return [*model.run({port.name: x for port, x in zip(model.inputs, inputs)}).values()]


def graph_of(text):
    return program.to_text(reading.read(text.encode(), {}))


def opt(text, *flags):
    done = subprocess.run([upstream.OPT, *flags], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def run_upstream(text, *inputs):
    """The outputs in order, from MLIR's own lowering."""
    signature = program.signature_of(program.main_function(reading.read(text.encode(), {})))
    feeds = {port.name: x for port, x in zip(signature.inputs, inputs)}
    buffers = re.sub(r" \{fusewright\.name[^}]*\}", "", opt(text, *_TO_BUFFERS))
    # A strided memref.copy would call a library of MLIR's that the runner comes without.
    copy = r"memref\.copy (\S+), (\S+) : (.*) to (memref.*)"
    buffers = re.sub(copy, r"linalg.copy ins(\1 : \3) outs(\2 : \4)", buffers)
    return [*upstream.run(opt(buffers, *_TO_LOOPS), signature, feeds, "-O0").values()]


def emit(source, target, *flags):
    assert main(["compile", str(source), "--emit", "linalg", "-o", str(target), *flags]) == 0
    return target


def canonicalized(path):
    target = path.with_suffix(".canonical.mlir")
    subprocess.run([upstream.OPT, "--canonicalize", path, "-o", target], check=True)
    return target


def assert_all_agree(found, expected):
    for place, (got, wanted) in enumerate(zip(found, expected, strict=True)):
        assert (got.shape, got.dtype) == (np.shape(wanted), wanted.dtype), place
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, err_msg=f"output {place}")
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=f"output {place}")
