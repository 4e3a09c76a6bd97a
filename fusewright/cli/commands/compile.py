"""Compile a model, and save it for fusewright.load, or write its IR, C, ONNX or upstream MLIR."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from fusewright.cli import flags
from fusewright.core import files
from fusewright.core.errors import Error
from fusewright.options import LEVELS, Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser)
    parser.add_argument(
        "--emit",
        choices=(*LEVELS, "c", "onnx", "mlir", "linalg"),
        help="default: a saved model",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PATH",
        help="a file, or a folder for C; the weights of IR go beside it; "
        "without it, IR and C go to stdout",
    )
    parser.add_argument(
        "--name", help="with --emit c, the prefix of the C names; default: the model's file name"
    )


def run(args: argparse.Namespace) -> int:
    from fusewright import compiler

    options = flags.tuned_options(args)
    if args.emit is None:
        if args.output is None:
            raise Error("name the saved model with -o FILE.fwm, or print a level with --emit")
        compiler.compile_with(args.model, options).save(args.output)
        return 0
    if args.emit == "onnx":
        _write_onnx(args.model, options, args.output)
        return 0

    from fusewright.backends.c import printer
    from fusewright.backends.c.folder import writer
    from fusewright.core.progress import Progress
    from fusewright.dialects import program
    from fusewright.lowering.fusion_to_linalg.convert import ConvertFusionToLinalg
    from fusewright.lowering.loop_to_mlir.convert import ConvertLoopsToMlir

    is_c = args.emit == "c"
    with Progress() as progress:
        module = compiler.lower(args.model, options, flags.level_to_emit(args), progress)
    if export := {"mlir": ConvertLoopsToMlir, "linalg": ConvertFusionToLinalg}.get(args.emit):
        export().apply(program.new_context(), module)
    if args.output is None:
        sys.stdout.write(printer.print_module(module).text() if is_c else program.to_text(module))
    elif is_c:
        writer.write(module, args.output, args.name or _name(Path(args.model), args.output))
    else:
        program.save(module, args.output)
    return 0


def _write_onnx(source: str, options: Options, path: Path | None) -> None:
    from google.protobuf.message import EncodeError

    from fusewright import compiler
    from fusewright.backends.onnx_export import export
    from fusewright.core.cases import Case
    from fusewright.core.progress import Progress
    from fusewright.frontends import reading

    if path is None:
        raise Error("name the file to write with -o FILE.onnx")
    if options.precision != "f32":
        raise Error("--emit onnx keeps the model's own types; leave out --precision")
    with Progress() as progress:
        defaults = reading.optional_inputs(source)
        module = compiler.lower(source, options, "graph", progress, Case(tuple(defaults)))
        model = export(module, defaults)
    try:
        data = model.SerializeToString()
    except EncodeError as error:
        raise Error(f"cannot write {path}: an ONNX file holds at most 2 GB") from error
    files.write(path, data)


def _name(model: Path, folder: Path) -> str:
    """Most files are called model.onnx, which would give two models in one program one name."""
    return folder.resolve().name if model.stem == "model" else model.stem
