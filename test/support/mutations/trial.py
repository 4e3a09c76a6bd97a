"""Reading one damaged file, with bounds on time and memory."""

import io
import math
import random
import resource
import signal
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np

import fusewright
from fusewright.cli.main import main

# CPU-seconds, and bytes of address space beyond what the process has.
PATIENCE, ROOM = 20, 2 << 30
# A damaged size may make a valid model that takes hours to run.
_RUN_SECONDS, _RUN_ELEMENTS = 0.3, 1 << 16


class Overdue(BaseException):
    pass


@contextmanager
def _within(seconds):
    def stop(*_):
        raise Overdue(f"it took more than {seconds} CPU-seconds")

    handler = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


@contextmanager
def _capped():
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    old = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + ROOM, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, old)


def _compile_and_run(path):
    with _within(PATIENCE):
        model = fusewright.compile(path, backend="interpreter")
    shapes = [[n if isinstance(n, int) else 2 for n in x.shape] for x in model.inputs]
    if all(math.prod(shape) <= _RUN_ELEMENTS for shape in shapes):
        feeds = {x.name: np.ones(shape, x.dtype) for x, shape in zip(model.inputs, shapes)}
        with suppress(Overdue), _within(_RUN_SECONDS):
            model.run(feeds)


def refusal(sample, data, folder):
    """The message that `data` is refused with, or None. Anything that this raises is a fault."""
    (path := folder / "damaged").write_bytes(data)
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with _capped(), redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if sample.command:
            with _within(PATIENCE):
                status = main([word.format(path, folder=folder) for word in sample.command.split()])
            return err.getvalue() if status else None
        try:
            return _compile_and_run(path)
        except fusewright.Error as error:
            return str(error)


def damaged(samples, seed):
    """One of the samples, and a damaged copy of its data."""
    rng = random.Random(seed)
    sample = rng.choice(samples)
    return sample, sample.edit(sample.data, rng)
