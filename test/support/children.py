"""A forked child, for what may crash, hang or get a signal."""

import faulthandler
import multiprocessing
import warnings

# Seconds. It only bounds a failure, and is no measure of speed.
_PATIENCE = 300


def exit_code(action):
    """What `action` exits with, 0 if it returns, or minus the signal that ended it."""

    def in_child():
        faulthandler.disable()
        action()

    child = multiprocessing.get_context("fork").Process(target=in_child)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        child.start()
    try:
        child.join(_PATIENCE)
        return child.exitcode
    finally:
        child.kill()
