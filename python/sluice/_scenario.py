"""Python's values as the TOML that scenarios are written in."""

import json
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._hosting import Classes, register
from .algorithms import Balancer, Controller

Settings = Mapping[str, Any]
Scenario = str | os.PathLike[str] | Settings


def nested(table: Settings, prefix: str = "", tree: dict[str, Any] | None = None) -> dict[str, Any]:
    """A dot in a key leads into a table, as in TOML."""
    tree = {} if tree is None else tree
    for key, value in table.items():
        first, dot, rest = str(key).partition(".")
        inner = {rest: value} if dot else value
        if isinstance(inner, Mapping) and isinstance(tree.setdefault(first, {}), dict):
            nested(inner, f"{prefix}{first}.", tree[first])
        elif first in tree:
            raise _core.InputError(f"{prefix}{first}: this is given twice")
        else:
            tree[first] = value
    return tree


class Writer:
    """It keeps the classes that it has met, by their names."""

    def __init__(self) -> None:
        self.classes: Classes = {}

    def source(self, scenario: Scenario, settings: Settings | None, variant: str | Sequence[str]) -> _core.Source:
        variants = [variant] if isinstance(variant, str) else list(variant)
        assignments = self.assignments(settings)
        if isinstance(scenario, Mapping):
            return _core.Source("scenario", "\n".join(self._pairs(scenario, "")), assignments, variants)
        return _core.Source(os.fspath(scenario), None, assignments, variants)

    def assignments(self, settings: Settings | None) -> list[str]:
        if settings is None:
            return []
        if not isinstance(settings, Mapping):
            raise _core.InputError(f'expected a dict of settings, such as {{"nic.cc": "hpcc"}}, but found {settings!r}')
        return [f"{key}={self._literal(value, key)}" for key, value in settings.items()]

    def _pairs(self, table: Settings, prefix: str) -> list[str]:
        return [
            f"{self._literal(key, prefix)} = {self._literal(value, prefix + key)}"
            for key, value in nested(table, prefix).items()
        ]

    def _name_of(self, algorithm: type[Controller] | type[Balancer], where: str) -> str:
        key = "nic.cc" if issubclass(algorithm, Controller) else "switch.balance"
        if not f".{where}".endswith(f".{key}"):
            raise _core.InputError(f"{where}: the class {algorithm.__name__} can only be the value of {key}")
        name = register(algorithm)
        if self.classes.setdefault(name, algorithm) is not algorithm:
            raise _core.InputError(f'{where}: two classes are called "{name}"; give each its own `name`')
        return name

    def _literal(self, value: Any, where: str) -> str:
        if isinstance(value, type) and issubclass(value, (Controller, Balancer)):
            value = self._name_of(value, where)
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
            return "{" + ", ".join(self._pairs(value, f"{where}.")) + "}"
        if isinstance(value, (list, tuple, range)):
            return "[" + ", ".join(self._literal(each, where) for each in value) + "]"
        raise _core.InputError(f"{where}: a scenario cannot hold {value!r}")
