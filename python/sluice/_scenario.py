"""Python's values as the TOML that scenarios are written in."""

import json
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _core
from ._hosting import register
from .algorithms import Balancer, Controller

Settings = Mapping[str, Any]
Scenario = str | os.PathLike[str] | Settings


def literal(value: Any, where: str) -> str:
    if isinstance(value, type) and issubclass(value, (Controller, Balancer)):
        value = register(value)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if isinstance(value, (str, bool)):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(pairs(value, f"{where}.")) + "}"
    if isinstance(value, (list, tuple, range)):
        return "[" + ", ".join(literal(each, where) for each in value) + "]"
    raise _core.InputError(f"{where}: a scenario cannot hold {value!r}")


def pairs(table: Settings, prefix: str = "") -> Iterable[str]:
    """A dot in a key leads into a table, as in TOML."""
    for key, value in table.items():
        path = ".".join(literal(part, prefix) for part in str(key).split("."))
        yield f"{path} = {literal(value, f'{prefix}{key}')}"


def assignments_of(settings: Settings | None) -> list[str]:
    return [f"{key}={literal(value, key)}" for key, value in (settings or {}).items()]


def source_of(scenario: Scenario, settings: Settings | None, variant: str | Sequence[str]) -> _core.Source:
    variants = [variant] if isinstance(variant, str) else list(variant)
    assignments = assignments_of(settings)
    if isinstance(scenario, Mapping):
        return _core.Source("scenario", "\n".join(pairs(scenario)), assignments, variants)
    return _core.Source(os.fspath(scenario), None, assignments, variants)
