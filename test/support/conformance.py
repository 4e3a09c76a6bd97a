"""Runs the onnx package's backend node tests, and sorts each into an outcome.

From the folder `test`: `python -m support.conformance [REGEX...]`.
"""

import argparse
import enum
import pickle
import random
import re
import sys
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import fusewright
from fusewright import onnx_backend
from fusewright.core.errors import ModelError
from fusewright.measure.feeds import as_arrays

EXPECTED_FAILURES = Path(__file__).parents[1] / "conformance" / "expected_failures.txt"
# These expect the draws of NumPy's generator, so only shapes and types are compared.
ONE_RANDOM_DRAW = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")
# These expect an f32 FFT's rounding error, 1.9e-7, where the transform is 0, and allow 1e-7.
# They must match the transform in f64 instead, and are not counted as passes.
NOISY = ("test_dft_inverse", "test_dft_inverse_opset19")


class Outcome(enum.Enum):
    PASS = "pass"
    NOISY = "exact, unlike the expected value"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASH = "crash"


@cache
def cases():
    """By name. onnx builds them all at once, which takes several seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in load_model_tests(kind="node")}


def expected_failures():
    lines = EXPECTED_FAILURES.read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def _plain(values):
    return [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def run(case, backend="c"):
    """The outcome, and what went wrong. Only a compile may refuse: every input is valid."""
    try:
        try:
            prepared = onnx_backend.prepare(case.model, backend=backend, threads=1)
        except ModelError as error:
            return Outcome.REFUSED, str(error)
        runs = [(prepared.run(_plain(feeds)), _plain(right)) for feeds, right in case.data_sets]
    except fusewright.Error as error:
        return Outcome.CRASH, f"{type(error).__name__}: {error}"
    except Exception:
        return Outcome.CRASH, traceback.format_exc(limit=-4)
    for found, right in runs:
        if ONE_RANDOM_DRAW.fullmatch(case.name):
            found, right = ([np.zeros_like(x) for x in side] for side in (found, right))
        if case.name in NOISY:
            right = [_exact_inverse_dft(case.data_sets[0][0][0])]
        # The runner loses the shapes of a sequence's items, and cannot compare optionals.
        found, right = (
            as_arrays({str(n): x for n, x in enumerate(side)}) for side in (found, right)
        )
        if [*found] != [*right]:
            return Outcome.WRONG, f"expected the arrays {[*right]}, found {[*found]}"
        try:
            Runner.assert_similar_outputs(
                [*right.values()], [*found.values()], case.rtol, case.atol
            )
        except AssertionError as error:
            return Outcome.WRONG, str(error)
    return Outcome.NOISY if case.name in NOISY else Outcome.PASS, ""


def _exact_inverse_dft(x):
    signal = np.fft.ifft(x.astype(np.float64) @ [1, 1j], axis=1)
    return np.stack([signal.real, signal.imag], -1).astype(x.dtype)


def expected_outcome(name, listed):
    return Outcome.REFUSED if name in listed else Outcome.NOISY if name in NOISY else Outcome.PASS


def _kept_cases(path):
    if not path.exists():
        path.write_bytes(pickle.dumps(list(cases().values())))
    return pickle.loads(path.read_bytes())


def _arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="REGEX", help="run the cases that match one")
    parser.add_argument("--backend", default="c", choices=["c", "interpreter"])
    parser.add_argument("--jobs", type=int, help="processes; by default, one for each core")
    parser.add_argument("--sample", type=int, help="run this many, in a seeded order")
    parser.add_argument("--keep", type=Path, help="a file to keep the built cases in")
    parser.add_argument("--verbose", action="store_true", help="print whole messages")
    parser.add_argument(
        "--shrink", action="store_true", help="take what passes off the expected failures"
    )
    return parser.parse_args(argv)


def main(argv=None):
    """It fails unless each listed case is refused and each other case passes."""
    args = _arguments(argv)
    every = _kept_cases(args.keep) if args.keep else cases().values()
    chosen = [case for case in every if re.search("|".join(args.names), case.name)]
    if args.sample:
        chosen = random.Random(0).sample(chosen, min(args.sample, len(chosen)))
    listed, counts, surprises = expected_failures(), Counter(), {}
    with ProcessPoolExecutor(args.jobs) as pool:
        results = (map if args.jobs == 1 else pool.map)(partial(run, backend=args.backend), chosen)
        for case, (outcome, detail) in zip(chosen, results):
            counts[outcome] += 1
            if outcome != expected_outcome(case.name, listed):
                surprises[case.name] = outcome
                brief = " ".join(detail.split())[-200:] or "it is listed as an expected failure"
                print(outcome.value, case.name, detail if args.verbose else brief, flush=True)
    if args.shrink:
        gone = {name for name, outcome in surprises.items() if outcome == Outcome.PASS}
        lines = EXPECTED_FAILURES.read_text().splitlines()
        EXPECTED_FAILURES.write_text("".join(f"{line}\n" for line in lines if line not in gone))
        surprises = {name: outcome for name, outcome in surprises.items() if name not in gone}
    print(f"{len(chosen)} cases:", "; ".join(f"{counts[kind]} {kind.value}" for kind in Outcome))
    return int(bool(surprises) or not chosen)


if __name__ == "__main__":
    sys.exit(main())
