"""Sluice, a lossless RoCEv2 fabric in software, on its virtual clock. docs/python.md is the manual."""

import ctypes
import os
from collections.abc import Sequence

from . import _core
from ._core import InputError, RunError
from ._hosting import register, using
from ._scenario import Scenario, Settings, Writer
from .algorithms import Ack, Balancer, Controller, Flow, Loss, Packet, Port
from .environment import Environment, FlowState, Observation, PortState
from .results import Summary

__version__ = _core.version
__all__ = [
    "Ack",
    "Balancer",
    "Controller",
    "Environment",
    "Flow",
    "FlowState",
    "InputError",
    "Loss",
    "Observation",
    "Packet",
    "Port",
    "PortState",
    "RunError",
    "Summary",
    "load_plugin",
    "register",
    "run",
]

# So that pickle, and with it multiprocessing, finds them.
InputError.__module__ = RunError.__module__ = __name__


def run(
    scenario: Scenario,
    set: Settings | None = None,
    *,
    variant: str | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    try_advice: bool | None = None,
    engine: str | None = None,
) -> Summary:
    """Runs a scenario, which is a file or a dict, and returns what `sluice run --json` prints.

    `set`, `variant`, `out` and `engine` are that command's options, and `try_advice` is its --try or --no-try.
    Bad input raises InputError, and so does a scenario of which the flow engine refuses every variant.
    A run that fails or stalls raises nothing, and says so in its "status".
    """
    folder = None if out is None else os.fspath(out)
    writer = Writer()
    source = writer.source(scenario, set if engine is None else {**(set or {}), "run.engine": engine}, variant)
    with using(writer.classes):
        summary = Summary(_core.run(source, folder, try_advice))
    if all(each["status"] == "refused" for each in summary["runs"]):
        raise InputError(summary["runs"][0]["reason"])
    return summary


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Adds the algorithms of a C++ plugin, as --plugin does."""
    # Python loads a module privately, and a plugin calls into this one.
    ctypes.CDLL(_core.__file__, os.RTLD_GLOBAL)
    _core.load_plugin(os.fspath(path))
