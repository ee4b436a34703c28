"""Joins the user's classes to a run. python/algorithms.cpp has the other half of each call."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from . import _core
from ._threads import under_way
from .algorithms import Ack, Algorithm, Balancer, Controller, Flow, Loss, Packet, Port

Decision = tuple[float, float, float]
Classes = dict[str, type[Algorithm]]

_classes: Classes = {}
_given: ContextVar[Classes] = ContextVar("given", default={})


def registered() -> Classes:
    return dict(_classes)


@contextmanager
def using(given: Classes) -> Iterator[None]:
    """A run keeps the classes that it was given, whatever has taken their names since."""
    token = _given.set(given)
    try:
        for name, algorithm in registered().items():
            if issubclass(algorithm, Balancer):
                _core.review_balancer(name)
        with under_way():
            yield
    finally:
        _given.reset(token)


def _check(algorithm: type[Algorithm], name: str) -> None:
    for key, default in algorithm.settings.items():
        if not re.fullmatch(r"\w+", key, re.ASCII) or type(default) not in (bool, int, float, str):
            raise _core.InputError(f"{name}: the setting {key!r} needs a plain name, and a bool, int, float or str")
    variables: object = algorithm.variables
    if isinstance(variables, str) or not isinstance(variables, Sequence):
        raise _core.InputError(f'{name}: `variables` must be a list of names, such as ["cuts"], and is {variables!r}')
    base = Controller if issubclass(algorithm, Controller) else Balancer
    known = [each for each in vars(base) if each.startswith("on_")] or ["choose"]
    for method in dir(algorithm):
        if re.match("on[_A-Z]", method) and method not in known and callable(getattr(algorithm, method)):
            nearest = difflib.get_close_matches(method.lower(), known, n=1, cutoff=0.7)
            hint = f"did you mean {nearest[0]}()?" if nearest else f"there are only {', '.join(known)}"
            raise _core.InputError(f"{name}: nothing would call {method}(); {hint}")


def register(algorithm: type[Controller] | type[Balancer]) -> str:
    """Lets scenarios name the class, and returns that name. A later class of the same name replaces it."""
    if not (isinstance(algorithm, type) and issubclass(algorithm, (Controller, Balancer))):
        raise TypeError(f"expected a subclass of Controller or Balancer, but found {algorithm!r}")
    name: str = vars(algorithm).get("name") or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", algorithm.__name__).lower()
    _check(algorithm, name)
    balances = issubclass(algorithm, Balancer)
    if name not in _classes:
        (_core.add_balancer if balances else _core.add_controller)(name)
    elif issubclass(_classes[name], Balancer) != balances:
        raise _core.InputError(f'there is already an algorithm of another kind called "{name}"')
    _classes[name] = algorithm
    if balances:
        _core.review_balancer(name)
    return name


class Hosted:
    """A class with one set of settings."""

    def __init__(self, name: str) -> None:
        self.algorithm: Any = _given.get().get(name, _classes[name])
        self.settings = dict(self.algorithm.settings)
        self.variables = [str(each) for each in self.algorithm.variables]

    def says(self, trait: str) -> bool:
        """For an event: whether the class has a method of its own."""
        own = getattr(self.algorithm, trait)
        return own is not getattr(Controller, trait) if callable(own) else bool(own)

    def _blank(self, seed: int) -> Any:
        made = self.algorithm.__new__(self.algorithm)
        made.settings, made._seed = self.settings, seed
        return made

    def start_flow(self, *fields: Any) -> "FlowDriver":
        controller = self._blank(fields[-1])
        controller.flow = Flow(*fields[:-1])
        controller.rate_bps = getattr(controller, "rate_bps", controller.flow.line_rate_bps)
        controller.__init__(controller.flow)
        return FlowDriver(controller)

    def start_switch(self, seed: int) -> "SwitchDriver":
        balancer = self._blank(seed)
        balancer.__init__()
        return SwitchDriver(balancer)


def _values(owner: Algorithm) -> list[float]:
    return [float(getattr(owner, name)) for name in owner.variables]


class FlowDriver:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.wake_at_us = math.inf

    def decision(self, now_us: float) -> Decision:
        own = self.controller
        try:
            limits = float(own.rate_bps), float(own.window_bytes)
            wake_at_us = math.inf if own.wake_at_us is None else float(own.wake_at_us)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{type(own).__name__}: rate_bps, window_bytes and wake_at_us must be numbers") from error
        if wake_at_us != self.wake_at_us and not wake_at_us >= now_us:
            raise ValueError(f"{type(own).__name__}: wake_at_us is a time, and {wake_at_us} is not from {now_us} on")
        self.wake_at_us = wake_at_us
        return *limits, wake_at_us

    def follow_link(self, line_rate_bps: float) -> None:
        flow = self.controller.flow
        bdp_bytes = line_rate_bps / 8 * (flow.base_rtt_us / 1e6)
        self.controller.flow = flow._replace(line_rate_bps=line_rate_bps, bdp_bytes=bdp_bytes)
        if self.controller.rate_bps == flow.line_rate_bps:
            self.controller.rate_bps = line_rate_bps

    def ack(self, now_us: float, *fields: Any) -> Decision:
        self.controller.on_ack(now_us, Ack(*fields))
        return self.decision(now_us)

    def cnp(self, now_us: float) -> Decision:
        self.controller.on_cnp(now_us)
        return self.decision(now_us)

    def loss(self, now_us: float, signal: int, size: int, in_flight: int) -> Decision:
        self.controller.on_loss(now_us, Loss(("reported", "timeout", "trimmed")[signal], size, in_flight))
        return self.decision(now_us)

    def message(self, now_us: float, size: int) -> Decision:
        self.controller.on_message(now_us, size)
        return self.decision(now_us)

    def timer(self, now_us: float) -> Decision:
        self.wake_at_us = self.controller.wake_at_us = math.inf
        self.controller.on_timer(now_us)
        return self.decision(now_us)

    def trace(self) -> list[float]:
        return _values(self.controller)


class SwitchDriver:
    def __init__(self, balancer: Balancer) -> None:
        self.balancer = balancer

    def choose(self, offered: list[tuple[int, float, int]], now_us: float, *fields: Any) -> int:
        ports = [Port(*each) for each in offered]
        chosen = self.balancer.choose(now_us, Packet(*fields), tuple(ports))
        if chosen not in ports:
            raise ValueError(f"{type(self.balancer).__name__}.choose() returned {chosen!r}, which is not in {ports}")
        return ports[ports.index(chosen)].number

    def trace(self) -> list[float]:
        return _values(self.balancer)
