"""Running an exported model with MLIR's own tools."""

import math
import re
import shutil
import subprocess

import numpy as np
import pytest

from fusewright.dialects import program
from fusewright.pass_manager import planning
from support.lowering import ir_of

OPT, RUNNER = "mlir-opt-19", "mlir-cpu-runner-19"
needs_mlir = pytest.mark.skipif(
    not (shutil.which(OPT) and shutil.which(RUNNER)), reason="needs Debian's mlir-19-tools"
)
# docs/using/mlir.md gives the same passes.
TO_LLVM = """--expand-realloc --expand-strided-metadata --arith-expand=include-bf16
    --convert-math-to-funcs --convert-scf-to-cf --convert-vector-to-llvm --convert-math-to-llvm
    --convert-math-to-libm --convert-vector-to-llvm --convert-to-llvm
    --reconcile-unrealized-casts"""


def export(model, **options):
    """The text, and the model's signature."""
    module = ir_of(model, **options)
    signature = program.signature_of(program.main_function(module))
    (step,) = planning.parse("convert-loops-to-mlir")
    step.apply(program.new_context(), module)
    program.verify(module)
    return program.to_text(module), signature


def _driver(text, signature, feeds):
    """Globals for the inputs, and a function that writes each output's sizes and bytes."""
    header = re.search(r"func\.func @main\((.*?)\) -> (.*?) attributes", text)
    inputs, outputs = (re.findall(r"memref<.*?>", part) for part in header.groups())
    head, body = ["func.func private @write(i32, index, index) -> index"], []
    for n, (port, kind) in enumerate(zip(signature.inputs, inputs)):
        array = feeds[port.name]
        element = re.search(r"[bfi]+\d+>", kind)[0]
        fixed = "memref<" + "".join(f"{size}x" for size in array.shape) + element
        data = f'"0x{array.tobytes().hex()}"' if array.size else ""
        head.append(f"memref.global @input{n} : {fixed} = dense<{data}>")
        body.append(f"%g{n} = memref.get_global @input{n} : {fixed}")
        body.append(f"%x{n} = memref.cast %g{n} : {fixed} to {kind}")
    arguments = ", ".join(f"%x{n}" for n in range(len(inputs)))
    results = ", ".join(f"%y{n}" for n in range(len(outputs)))
    body.append(f"{results} = call @main({arguments}) : ({', '.join(inputs)}) -> {header[2]}")
    body += ["%stdout = arith.constant 1 : i32", "%eight = arith.constant 8 : index"]
    body.append("%cell = memref.alloca() : memref<index>")

    def write(name, memory, kind, size):
        body.append(
            f"%p{name} = memref.extract_aligned_pointer_as_index {memory} : {kind} -> index"
        )
        body.append(f"call @write(%stdout, %p{name}, {size}) : (i32, index, index) -> index")

    for n, (port, kind) in enumerate(zip(signature.outputs, outputs)):
        body.append(f"%b{n}_0 = arith.constant {port.dtype.itemsize} : index")
        for axis in range(len(port.shape)):
            at = f"{n}_{axis}"
            body.append(f"%a{at} = arith.constant {axis} : index")
            body.append(f"%d{at} = memref.dim %y{n}, %a{at} : {kind}")
            body.append(f"%b{n}_{axis + 1} = arith.muli %b{at}, %d{at} : index")
            body.append(f"memref.store %d{at}, %cell[] : memref<index>")
            write(at, "%cell", "memref<index>", "%eight")
        write(n, f"%y{n}", kind, f"%b{n}_{len(port.shape)}")
    return "\n".join([*head, "func.func @run() {", *body, "return", "}"])


def run(text, signature, feeds, level="-O1"):
    """The outputs by name. A failed check raises `CalledProcessError`."""
    whole = f"{text.rstrip().removesuffix('}')}{_driver(text, signature, feeds)}\n}}"
    lowered = subprocess.run([OPT, *TO_LLVM.split()], input=whole.encode(), capture_output=True)
    assert lowered.returncode == 0, lowered.stderr.decode()[:3000]
    command = [RUNNER, level, "-e", "run", "--entry-point-result=void"]
    data = subprocess.run(command, input=lowered.stdout, stdout=subprocess.PIPE, check=True).stdout
    outputs = {}
    for name, dtype, sizes in signature.outputs:
        shape = np.frombuffer(data, np.int64, len(sizes))
        array = np.frombuffer(data, dtype, math.prod(shape), shape.nbytes)
        outputs[name], data = array.reshape(shape), data[shape.nbytes + array.nbytes :]
    return outputs
