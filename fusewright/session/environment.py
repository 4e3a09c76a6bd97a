"""ONNX Runtime's functions that concern the whole process."""

from __future__ import annotations

import fusewright

CPU = "CPUExecutionProvider"
# The release whose interface this follows. Libraries compare it with what they need.
VERSION = "1.32.0"


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"fusewright {fusewright.__version__}, in the place of ONNX Runtime {VERSION}"


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger "fusewright": from 0, verbose, to 4, fatal errors only."""
    import logging

    logging.getLogger("fusewright").setLevel(10 * (severity + 1))


def set_default_logger_verbosity(verbosity: int) -> None:
    """The logger has no levels below verbose."""


def disable_telemetry_events() -> None:
    """There is no telemetry."""


def enable_telemetry_events() -> None:
    """There is no telemetry."""


def preload_dlls(*arguments: object, **named: object) -> None:
    """It loads the libraries of GPUs, and none is used."""
