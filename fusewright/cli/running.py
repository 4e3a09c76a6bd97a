"""What the commands that run a model share: its inputs, and the terms of a check."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusewright.core import text as texts
from fusewright.core.errors import InputError, ModelError, OptionError

if TYPE_CHECKING:
    from fusewright.core.dtypes import Array
    from fusewright.core.signature import Signature
    from fusewright.measure.agreement import Tolerance
    from fusewright.measure.peers import Job
    from fusewright.runtime.model import Model


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above 0, found {text!r}")
    return number


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help="an input's value; also NAME=16000, NAME=[1,2], or FILE.npz for several. Inputs "
        "that are left out get seeded values",
    )
    parser.add_argument(
        "--tolerance",
        type=positive,
        metavar="1e-4",
        help="the largest difference that a check allows, over an output's largest magnitude",
    )


def _load(path: str) -> Any:
    """An array from a .npy file, or a dict of them from a .npz file."""
    import numpy as np

    try:
        with Path(path).expanduser().open("rb") as file:
            found = np.load(file, allow_pickle=False)
            return found if isinstance(found, np.ndarray) else dict(found)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # NumPy passes on whatever zipfile, zlib and tokenize raise.
        raise InputError(
            f"{path} is not a whole .npy or .npz file of plain arrays. Write it with numpy.save."
        ) from error


def _read_input(text: str, names: Sequence[str]) -> dict[str, Any]:
    # A name may hold a "=", and so may a path.
    name = max((n for n in names if text.startswith(f"{n}=")), key=len, default=None)
    if name is None and "=" in text and not text.endswith(".npz"):
        name = text.partition("=")[0]
    if name is None:
        if isinstance(found := _load(text), dict):
            return found
        if len(names) != 1:
            raise InputError(f"write --input NAME={text}, where NAME is one of {list(names)}")
        return {names[0]: found}
    value = text[len(name) + 1 :]
    try:
        return {name: json.loads(value)}
    except (ValueError, RecursionError):
        found = _load(value)
    if isinstance(found, dict) and name not in found:
        raise InputError(f"{value} has no array {name!r}; it has {list(found)}")
    return {name: found[name] if isinstance(found, dict) else found}


def given_inputs(texts: Sequence[str], signature: Signature) -> dict[str, Array]:
    """The arrays that some `--input` flags give."""
    import numpy as np

    from fusewright.runtime import inputs

    ports = {port.name: port for port in signature.named(signature.inputs + signature.optional)}
    given: dict[str, Any] = {}
    for text in texts:
        found = _read_input(text, list(ports))
        if twice := given.keys() & found:
            raise InputError(f"the input {min(twice)!r} is given twice")
        given |= found

    def read(name: str, value: Any) -> Any:
        container = signature.form_of(name).container
        dtype = inputs.describe(ports[name], signature).dtype
        if container == "map":
            return value
        if dtype.kind == "O":
            array = np.asarray(value, object)
        elif dtype.kind == "V" and getattr(value, "dtype", None) == np.float32:
            array = value.astype(dtype)  # A .npy file cannot hold bfloat16, or narrower types.
        else:
            array = inputs.as_input(value, ports[name]._replace(dtype=dtype))
        return [*np.atleast_1d(array)] if container else array

    inputs.require_names([*given, *(port.name for port in signature.inputs)], signature)
    return {name: read(name, value) for name, value in given.items()}


def feeds_of(args: argparse.Namespace, model: Model) -> dict[str, Array]:
    """Give the inputs on the command line, and seeded ones for the rest, which it announces."""
    from fusewright.measure import feeds

    given = given_inputs(args.input, model._signature)
    arrays = feeds.complete(model, given)
    if made := {name: x for name, x in arrays.items() if name not in given}:
        print(f"fusewright: using seeded inputs: {feeds.spell_all(made)}", file=sys.stderr)
    return arrays


def file_for_peers(source: str) -> Path:
    """Give the model's local file, or refuse it if no other engine can read it."""
    from fusewright.frontends import hub
    from fusewright.frontends.onnx import loading
    from fusewright.frontends.torch.sources import is_archive

    path: Path = hub.locate(source)
    if is_archive(path):
        return path
    data = texts.contents(path)
    try:
        loading.parse(data, str(path))
    except ModelError as error:
        raise OptionError(
            f"{source} is not a whole ONNX model, so no other engine can run it. Give the ONNX "
            "file, or leave out --check and --against."
        ) from error
    return path


def job_of(args: argparse.Namespace, path: Path, model: Model, feeds: Mapping[str, Array]) -> Job:
    from fusewright.measure import race
    from fusewright.measure.peers import Job
    from fusewright.options import thread_count

    fixed = race.fixed_inputs(model) if args.shape else []
    return Job(path, feeds, fixed, thread_count(args.threads), args.precision)


def tolerance_of(args: argparse.Namespace, model: Model) -> Tolerance:
    from fusewright.measure.agreement import tolerance_for

    return tolerance_for(model, args.precision).overridden(args.tolerance)
