"""How a model fails, found in a process of its own, so that a crash ends only that."""

from __future__ import annotations

import io
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from fusewright import compiler
from fusewright.backends import images  # noqa: F401 (each trial would import the compiler again)
from fusewright.core import files
from fusewright.core.errors import Error, OptionError
from fusewright.debugging.verifying import WrongPassError
from fusewright.frontends import reading  # noqa: F401
from fusewright.measure import agreement, feeds, peers
from fusewright.options import Options
from fusewright.pass_manager import planning, reporting, runner  # noqa: F401
from fusewright.reducing.cutting import Reproducer

DISAGREEMENT, BAD_FLAGS = "disagreement", "bad flags"
# What a message may say otherwise once nodes are gone: names, numbers, and lists of sizes.
_PARTICULARS = re.compile(r"'[^']*'|\[[^\]]*\]|\d+| \(with .*|/\S+")


class Failure(NamedTuple):
    """How a model fails. Two failures count as the same if their `kind` is."""

    kind: str
    text: str


def save(case: Reproducer, path: Path) -> Path:
    """Write the model, and its inputs beside it. Give the path of the inputs."""
    beside = path.with_name(f"{path.name.removesuffix('.onnx')}.npz")
    files.replace_together(
        {path: case.model.SerializeToString(), beside: lambda file: feeds.save(file, case.inputs)}
    )
    return beside


def of_command(words: Sequence[str], case: Reproducer) -> Failure | None:
    """Try a model with the user's command, which gets its path and fails by its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        save(case, path := Path(folder, "model.onnx"))
        try:
            done = subprocess.run([*words, path], stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            raise OptionError(f"cannot run the test {words[0]!r}: {error.strerror}") from error
    text = f"the test exits with {done.returncode}"
    return Failure(text, text) if done.returncode else None


def of_compiler(options: Options, tolerance: float | None, case: Reproducer) -> Failure | None:
    """Compile, run and check a model in a child process, and give its failure, if any."""
    with suppress(peers.PeerError):
        peers.load("onnxruntime")  # Once, and not in each trial.
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(writer, options, tolerance, case))
    child.start()
    writer.close()
    try:
        failure: Failure | None = reader.recv()
        return failure
    except EOFError:
        child.join()
        code = child.exitcode or 0
        text = f"the process ends with {signal.Signals(-code).name if code < 0 else code}"
        return Failure(text, text)
    finally:
        child.terminate()
        child.join()
        reader.close()


def _report(pipe: Connection, options: Options, tolerance: float | None, case: Reproducer) -> None:
    os.environ["FUSEWRIGHT_CACHE_SIZE"] = "0"  # Trials would push the user's models out.
    sys.stdout = sys.stderr = io.StringIO()
    try:
        failure = _disagreement(options, tolerance, case)
    except WrongPassError as error:
        failure = Failure(f"the pass {error.culprit}", str(error))
    except OptionError as error:
        failure = Failure(BAD_FLAGS, str(error))
    except Error as error:
        first = str(error).partition("\n")[0]
        failure = Failure(f"{type(error).__name__}: {_PARTICULARS.sub('', first)}", str(error))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        kind = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        failure = Failure(kind, f"{kind}: {error}")
    pipe.send(failure)


def _disagreement(options: Options, tolerance: float | None, case: Reproducer) -> Failure | None:
    options = replace(options, debug=replace(options.debug, inputs=lambda _: case.inputs))
    model = compiler.compile_with(case.model, options)
    outputs = model.run(case.inputs)
    try:
        oracle, expected = peers.reference(peers.Job(case.model, case.inputs))
    except peers.PeerError:
        return None
    limit = agreement.tolerance_for(model, options.precision).overridden(tolerance)
    verdict = agreement.compare(outputs, expected, limit)
    text = agreement.describe(verdict, oracle, limit)
    return None if verdict.agrees else Failure(DISAGREEMENT, text)
