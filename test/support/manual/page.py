"""`run-page PAGE [--slow]` runs a page's blocks in order, in the current folder."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx

import fusewright
from support.manual import checkout, files
from support.manual.blocks import ROOT, blocks_of, occurs

_COMMAND = re.compile(r"^(\$ )?(fusewright(-opt)? [-a-z]+\b(?!:)|make |python |pip )", re.MULTILINE)


def _shell(script, stdin=""):
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, input=stdin, text=True, **streams)
    return done.returncode != 0, done.stdout


def _python(code, names):
    with redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, names)
        except fusewright.Error as error:
            return True, f"{printed.getvalue()}{error}"
    return False, printed.getvalue()


def _execute(block, names):
    """Whether the block failed, and what it printed."""
    if block.language == "sh":
        for command in checkout.COMMAND.findall(block.text):
            checkout.check(command)
        return _shell(checkout.COMMAND.sub("", block.text))
    if block.language == "python":
        return _python(block.text, names)
    assert block.language == "mlir", "nothing tests this block: mark it file=, from= or output"
    return _shell("fusewright-opt", block.text)


def _step(block, names, printed):
    """What the latest block that ran has printed, or None if that was left to the slow tests."""
    if name := block.marks.get("file"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(block.text, encoding="utf-8")
    elif name := block.marks.get("from"):
        text = (Path(name) if Path(name).exists() else ROOT / name).read_text(encoding="utf-8")
        assert occurs(block.text, text), f"{name} holds:\n{text}"
    elif "output" in block.marks:
        assert printed is None or occurs(block.text, printed), f"the output is:\n{printed}"
    elif block.language in ("", "text"):
        assert not _COMMAND.search(block.text), "commands belong in an sh block"
    else:
        failed, printed = _execute(block, names)
        assert failed == ("fails" in block.marks), f"failed={failed}, and printed:\n{printed}"
    return printed


def run(page, slow):
    files.provide(page, Path())
    sys.path.insert(0, str(Path.cwd()))
    names = {"fusewright": fusewright, "np": np, "onnx": onnx, "x": files.IMAGE}
    printed = ""
    for block in blocks_of(page):
        try:
            printed = None if block.slow and not slow else _step(block, names, printed)
        except Exception as error:
            error.add_note(f"in the block at {page}:{block.line}")
            raise


if __name__ == "__main__":
    run(Path(sys.argv[1]), "--slow" in sys.argv)
