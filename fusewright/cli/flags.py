"""The options of a compile, as the flags that every command takes."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

from fusewright.cli import debug_flags, pass_flags
from fusewright.core import files
from fusewright.core import text as texts
from fusewright.core.errors import OptionError
from fusewright.extending import loading
from fusewright.options import BACKENDS, LEVELS, PRECISIONS, TARGET_NAMES, Options, Usage


def _shape(text: str) -> tuple[str, list[int | str]]:
    name, equals, sizes = text.rpartition("=")
    # A name may hold an x, so sizes that have names are separated by commas.
    parts = sizes.split("x") if re.fullmatch(r"\d+(x\d+)*", sizes) else sizes.split(",")
    parts = parts if sizes else []
    if not equals or not all(re.fullmatch(r"[0-9]+|[^\W\d]\w*", part) for part in parts):
        raise argparse.ArgumentTypeError(
            f"expected NAME=1x3x224x224 or NAME=batch,3,224,224, found {text!r}"
        )
    return name, [int(part) if part.isdecimal() else part for part in parts]


def _state(text: str) -> tuple[str, str]:
    name, equals, output = text.partition("=")
    if not equals and text != "auto":
        raise argparse.ArgumentTypeError(f"expected INPUT=OUTPUT or auto, found {text!r}")
    return name, output


def add_compile_flags(
    parser: argparse.ArgumentParser,
    metavar: str = "MODEL",
    what: str = "a file, or hf:owner/repo/file.onnx",
) -> None:
    parser.add_argument("model", metavar=metavar, help=what)
    group = parser.add_argument_group("compiling")
    group.add_argument(
        "--shape",
        action="append",
        default=[],
        type=_shape,
        metavar="NAME=1x3x224x224",
        help="fix an input's shape; sizes left open stay symbolic",
    )
    group.add_argument(
        "--state",
        action="append",
        default=[],
        type=_state,
        metavar="INPUT=OUTPUT",
        help="keep an output for the next run's input; auto pairs past_key_values.* with present.*",
    )
    group.add_argument("--threads", type=int, help="default: the cores that this process may use")
    group.add_argument("--backend", choices=BACKENDS, default="c")
    group.add_argument(
        "--disable",
        action="extend",
        default=[],
        type=lambda text: text.split(","),
        metavar="PASS[,PASS]",
        help="leave passes out, by name or report name; fuse is all fusion",
    )
    group.add_argument(
        "--switch", type=Path, metavar="FILE", help="leave out what a fusion switch file turns off"
    )
    group.add_argument(
        "--groups", type=Path, metavar="FILE", help="fuse as a group listing says, and no further"
    )
    group.add_argument("--precision", choices=PRECISIONS, default="f32")
    group.add_argument("--target", choices=TARGET_NAMES, default="native")
    group.add_argument(
        "--tune",
        action="store_true",
        help="measure schedules for each kernel, keep the fastest, and write them to a file",
    )
    group.add_argument(
        "--tune-seconds", type=float, metavar="N", help="tune for about so long; default: 60"
    )
    group.add_argument(
        "--save-schedule", type=Path, metavar="FILE", help="default: a new MODEL.schedule, here"
    )
    group = pass_flags.add(parser)
    group.add_argument(
        "-p", "--pipeline", metavar="PASSES", help="run these in the place of the default passes"
    )
    group.add_argument(
        "--schedule",
        action="append",
        default=[],
        metavar="PASSES",
        help="passes that override the choices for some kernels",
    )
    group.add_argument(
        "--schedule-file",
        action="append",
        dest="schedule",
        type=Path,
        metavar="FILE",
        help="the same from a file, such as the one that --tune writes",
    )
    group.add_argument(
        "--print-pipeline",
        action="store_const",
        dest="command",
        const=_print_pipeline,
        help="print the passes that would run, and exit",
    )
    debug_flags.add(parser)


def level_to_emit(args: argparse.Namespace) -> str:
    """The level of IR that a command's result is made from."""
    form = getattr(args, "emit", "")
    return form if form in LEVELS else {"onnx": "graph", "linalg": "fusion"}.get(form, "loop")


def _print_pipeline(args: argparse.Namespace) -> int:
    from fusewright import compiler

    print(compiler.pipeline_of(args.model, tuned_options(args), level_to_emit(args)))
    return 0


def options_of(
    args: argparse.Namespace, model: str | Path | None = None, is_decoder: bool = False
) -> Options:
    """Turn the flags into the options for `model`, which by default is the command's."""
    if ("auto", "") in args.state and len(args.state) > 1:
        raise OptionError("--state auto finds all states; give it alone, or name each")
    options = Options(
        dict(args.shape),
        args.threads,
        args.backend,
        args.disable,
        args.precision,
        args.target,
        tune=args.tune_seconds or args.tune or bool(args.save_schedule),
        schedule="\n".join(texts.read(x) if isinstance(x, Path) else x for x in args.schedule),
        pipeline=args.pipeline,
        insertions=tuple(args.insertions),
        plugins=loading.located(args.load),
        debug=debug_flags.of(args),
        usage=Usage("auto" if args.state == [("auto", "")] else dict(args.state), is_decoder),
    )
    if getattr(args, "emit", "") == "linalg":
        from fusewright.lowering.fusion_to_linalg.convert import LEFT_OUT

        options = replace(options, disable=[*options.disable, *LEFT_OUT])
    if args.switch or args.groups:
        from fusewright.explaining import plans

        off = plans.switched_off(args.switch) if args.switch else []
        options = replace(options, disable=[*options.disable, *off])
        if args.groups:
            options = plans.with_groups(options, args.groups, model or args.model)
    return options


def tuned_options(args: argparse.Namespace) -> Options:
    """The options for the command's own model, after the search that --tune asks for."""
    return tuned(options_of(args), args.model, args.save_schedule)


def tuned(options: Options, model: str | Path, path: Path | None) -> Options:
    """With --tune, give options that have the fastest schedule in its place, and write that.

    Without `path`, the schedule replaces no file, since an older one may have edits.
    """
    if not options.tune:
        return options
    from fusewright import compiler

    options, stem = compiler.tuned(str(model), options), Path(model).stem
    names = (Path(f"{stem}{f'.{n}' * (n > 1)}.schedule") for n in count(1))
    path = path or next(x for x in names if not x.exists())
    files.write(path, options.schedule.encode())
    print(f"Wrote the schedule to {path}. Give it to --schedule-file next time.", file=sys.stderr)
    return options
