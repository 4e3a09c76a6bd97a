"""The `fusewright` command."""

from __future__ import annotations

import argparse
import errno
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module

import fusewright
from fusewright.cli import commands, process
from fusewright.extending import loading

# Shells add this to the number of the signal that ended a program.
_SIGNALLED = 128
_CANNOT_WRITE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fusewright", description="An operator-fusion compiler for neural networks."
    )
    version = f"fusewright {fusewright.__version__}"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(
            found.name.replace("_", "-"), help=summary, description=module.__doc__
        )
        module.add_arguments(subparser)
        subparser.set_defaults(command=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    def parse_and_run() -> int:
        words = list(sys.argv[1:] if arguments is None else arguments)
        args = build_parser().parse_args(words, argparse.Namespace(words=words))
        return _with_plugins(args.command, args)

    with process.tuned() if arguments is None else nullcontext():
        return _exit_status(parse_and_run)


def execute(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    """Run a command, and give its exit status. A user's mistake ends in a line on stderr."""
    return _exit_status(lambda: _with_plugins(command, args))


def _with_plugins(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    with loading.activated(getattr(args, "load", ())):
        return command(args)


@contextmanager
def _interruptible(caught: list[int]) -> Iterator[None]:
    """Meanwhile, a signal that asks for the end unwinds the stack, so that all is cleaned up."""

    def interrupt(number: int, frame: object) -> None:
        caught.append(number)
        if number != signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        raise KeyboardInterrupt

    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                with suppress(ValueError):  # Only the main thread may handle signals.
                    handlers.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


def _complain(cause: object) -> int:
    print(f"fusewright: error: {cause}", file=sys.stderr)
    return 1


def _exit_status(action: Callable[[], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be outside its encoding.
    caught: list[int] = []
    try:
        with _interruptible(caught):
            status = action()
            sys.stdout.flush()
        return status
    except (Exception, KeyboardInterrupt) as error:
        # An interrupt can come out of a library as another error, such as a failed import.
        if caught or isinstance(error, KeyboardInterrupt):
            return _SIGNALLED + (caught[0] if caught else signal.SIGINT)
        if isinstance(error, fusewright.Error):
            return _complain(error)
        if isinstance(error, MemoryError):
            return _complain("out of memory")
        if not isinstance(error, OSError) or error.errno not in _CANNOT_WRITE:
            raise
        # Python would report the failure again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        is_unread = error.errno == errno.EPIPE
        return 1 if is_unread else _complain(f"cannot write the output: {error.strerror}")
