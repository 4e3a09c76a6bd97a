"""xDSL's opt tool, with our dialects and passes."""

from __future__ import annotations

import argparse
import hashlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO

from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from fusewright.cli import pass_flags
from fusewright.core import extensions
from fusewright.core.errors import Error
from fusewright.dialects import program
from fusewright.frontends import ir_text


class OptMain(xDSLOptMain):
    """Beyond xDSL's tool, it checks scopes, and keeps a module's weights file with its text."""

    def register_all_dialects(self) -> None:
        for name, factory in (get_all_dialects() | program.dialects()).items():
            self.ctx.register_dialect(name, factory)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        pass_flags.add(arg_parser)
        arg_parser.add_argument("--pipeline", dest="passes", help="the same as -p")
        arg_parser.add_argument("--print-pipeline", action="store_true", help="print it, and exit")

    def setup_pipeline(self) -> None:
        text, self.args.passes = self.args.passes, ""
        super().setup_pipeline()
        if text or self.args.insertions:
            from fusewright import planning
            from fusewright.options import Options

            self.args.passes = planning.expand(text, Options(insertions=self.args.insertions))
            self.pipeline = replace(self.pipeline, passes=tuple(planning.parse(self.args.passes)))

    def run(self) -> None:
        if self.args.print_pipeline:
            print(self.args.passes)
        else:
            super().run()

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        if self.args.input_file == "-":
            self.args.input_file = None
        stream, _ = super().get_input_stream()
        with stream:
            text = ir_text.decode(stream.read(), self.get_input_name())
        return BytesIO(text.encode()), "mlir"

    def apply_passes(self, prog: ModuleOp) -> None:
        program.adopt(prog, Path(self.args.input_file or "").parent)
        if not self.args.disable_verify:
            program.verify(prog)
        super().apply_passes(prog)
        if self.pipeline.passes and not self.args.disable_verify:
            program.verify(prog)
        self._keep_weights(prog)

    def _keep_weights(self, module: ModuleOp) -> None:
        """Make the header name a file that has the weights, from where the text will be read."""
        if not program.weight_names(module):
            return
        weights = program.weights_of(module)
        old = weights.folder / weights.file
        if not weights.changed and not old.is_file():
            return
        if self.args.output_file:
            path = program.weights_path(Path(self.args.output_file))
            program.save_weights(module, path, path.name)
        elif weights.changed and weights.file:
            digest = hashlib.sha256(program.to_text(module).encode()).hexdigest()[:8]
            path = old.resolve().with_suffix(f".{digest}.weights")
            program.save_weights(module, path, str(path))
            print(f"fusewright-opt: wrote the new weights to {path}", file=sys.stderr)
        elif weights.file and self.pipeline.passes and weights.folder != Path():
            weights.file = str(old.resolve())


def list_passes() -> str:
    """Each pass, with the first line of its description."""
    from fusewright import pipeline

    steps = pipeline.by_name().values()
    summaries = {step.name: (step.__doc__ or "").partition("\n")[0] for step in steps}
    return "\n".join(f"{name:<26} {summary}" for name, summary in summaries.items())


def run(arguments: Sequence[str]) -> int:
    try:
        OptMain("Run fusewright's passes on IR text.", arguments).run()
    except (Error, ParseError, DiagnosticException, OSError) as error:
        if isinstance(error, OSError) and extensions.caused(error):
            raise
        notes = "".join(f"\n{note}" for note in getattr(error, "__notes__", ()))
        print(f"fusewright-opt: error: {error}{notes}", file=sys.stderr)
        return 1
    return 0
