"""xDSL's opt tool, with our dialects and passes."""

from __future__ import annotations

import argparse
import hashlib
import sys
from collections.abc import Sequence
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path
from typing import IO

from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from fusewright.cli import debug_flags, pass_flags, running
from fusewright.core import extensions, files
from fusewright.core import weights as weight_files
from fusewright.core.errors import Error
from fusewright.dialects import program
from fusewright.dialects.locations import LocatingParser
from fusewright.dialects.portability import GenericPrinter
from fusewright.frontends import ir_text
from fusewright.options import Options
from fusewright.pass_manager import catalog
from fusewright.pass_manager.runner import Runner


class _Held(StringIO):
    """Text that outlasts xDSL's closing of its output."""

    def close(self) -> None:
        pass


class OptMain(xDSLOptMain):
    """Beyond xDSL's tool, it locates mistakes, watches passes, and keeps weights with the text."""

    def register_all_dialects(self) -> None:
        for name, factory in (get_all_dialects() | program.dialects()).items():
            self.ctx.register_dialect(name, factory)

    def register_all_passes(self) -> None:
        """xDSL would search the installed packages for others, which `-p` does not take."""
        for name, factory in get_all_passes().items():
            self.register_pass(name, factory)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        pass_flags.add(arg_parser)
        arg_parser.add_argument("--pipeline", dest="passes", help="the same as -p")
        arg_parser.add_argument("--print-pipeline", action="store_true", help="print it, and exit")
        arg_parser.conflict_handler = "resolve"  # Our --time-passes replaces xDSL's.
        debug_flags.add(arg_parser)
        running.add_input_flags(arg_parser)

    def setup_pipeline(self) -> None:
        """Mistakes in the pipeline come before those in the input."""
        self._passes, self.args.passes = self.args.passes, ""
        super().setup_pipeline()
        needs_text = self.args.insertions or self.args.print_pipeline
        self._listed = None if needs_text else catalog.listed(self._passes)
        if self._listed is None and (self._passes or self.args.insertions):
            from fusewright.pass_manager import planning

            self.args.passes = planning.expand(self._passes, self._options())

    def _options(self) -> Options:
        return Options(insertions=self.args.insertions)

    def _steps_for(self, module: ModuleOp) -> list[ModulePass]:
        """What a named pipeline stands for depends on the level of the IR that it is given."""
        if not self.args.passes:
            return self._listed or []
        from fusewright.pass_manager import levels, planning

        level = levels.level_of(module)
        return planning.parse(planning.expand(self._passes, self._options(), level))

    def run(self) -> None:
        if self.args.print_pipeline:
            print(self.args.passes)
            return
        self._text = _Held()
        self._files: dict[Path, files.Content] = {}
        with Runner(debug_flags.of(self.args), not self.args.disable_verify) as self._runner:
            super().run()
        if self.args.output_file:
            self._files[Path(self.args.output_file)] = self._text.getvalue().encode()
        files.replace_together(self._files)

    def prepare_output(self) -> IO[str]:
        """A file is written last, so that a failure leaves the older one whole."""
        return self._text if self.args.output_file else sys.stdout

    def output_resulting_program(self, prog: ModuleOp) -> str:
        args = self.args
        if not args.print_op_generic or args.target != "mlir" or args.syntax_highlight:
            return super().output_resulting_program(prog)
        printer = GenericPrinter(
            stream=(text := StringIO()),
            print_properties_as_attributes=args.print_no_properties,
            print_debuginfo=args.print_debuginfo,
        )
        printer.print_op(prog)
        printer.print_metadata(self.ctx.loaded_dialects)
        return f"{text.getvalue()}\n\n"

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        if self.args.frontend not in (None, "mlir"):
            return super().parse_chunk(chunk, file_extension, start_offset)
        with self._runner.timing("Parser"):
            parser = LocatingParser(
                self.ctx, chunk.read().decode(), self.get_input_name(), start_offset
            )
            return parser.parse_module(not self.args.no_implicit_module)

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        if self.args.input_file == "-":
            self.args.input_file = None
        stream, _ = super().get_input_stream()
        with stream:
            text = ir_text.decode(stream.read(), self.get_input_name())
        return BytesIO(text.encode()), "mlir"

    def apply_passes(self, prog: ModuleOp) -> None:
        done: list[str] = []

        def show(name: str, share: float) -> None:
            if done and self.args.print_between_passes:
                print(f"IR after {done[-1]}:\n{program.to_text(prog)}\n\n\n")
            done.append(name)

        steps = self._steps_for(prog)
        program.adopt(prog, Path(self.args.input_file or "").parent)
        self._runner.run(prog, steps, self.ctx, show)
        self._keep_weights(prog, bool(steps))

    def _keep_weights(self, module: ModuleOp, has_run: bool) -> None:
        """Make the header name a file that has the weights, from where the text will be read."""
        if not program.weight_names(module):
            return
        weights = program.weights_of(module)
        old = weights.folder / weights.file
        if not weights.changed and not old.is_file():
            return
        if self.args.output_file:
            path = program.weights_path(Path(self.args.output_file))
            arrays = {name: weights[name] for name in program.weight_names(module)}
            self._files[path], weights.file = partial(weight_files.write, arrays=arrays), path.name
        elif weights.changed and weights.file:
            digest = hashlib.sha256(program.to_text(module).encode()).hexdigest()[:8]
            path = old.resolve().with_suffix(f".{digest}.weights")
            program.save_weights(module, path, str(path))
            print(f"fusewright-opt: wrote the new weights to {path}", file=sys.stderr)
        elif weights.file and has_run and weights.folder != Path():
            weights.file = str(old.resolve())


def list_passes() -> str:
    """Each pass, with the first line of its description."""
    from fusewright import pipeline

    steps = pipeline.by_name().values()
    summaries = {step.name: (step.__doc__ or "").partition("\n")[0] for step in steps}
    for name, (takes, gives) in pipeline.LONG_CONVERSIONS.items():
        summaries[name] = f"The pipeline from the end of the {takes} level to the {gives} level."
    return "\n".join(f"{name:<26} {summary}" for name, summary in summaries.items())


def run(arguments: Sequence[str]) -> int:
    try:
        OptMain("Run fusewright's passes on IR text.", arguments).run()
    except (Error, ParseError, DiagnosticException, OSError) as error:
        if not isinstance(error, Error | ParseError) and extensions.caused(error):
            raise
        print(f"fusewright-opt: error: {str(error).rstrip()}", file=sys.stderr)
        return 1
    return 0
