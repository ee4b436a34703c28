"""A run in steps, in the shape that reinforcement learning expects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._hosting import registered, using
from ._scenario import Scenario, Settings, Writer
from ._threads import under_way
from .results import Summary


class PortState(NamedTuple):
    """A switch's port. The queue is as the step ends, and the rest is over the step."""

    node: str
    port: int
    peer: str
    line_gbps: float
    queued_bytes: int
    sent_gbps: float  # on the wire
    marks: int
    pauses: int  # that it sent
    drops: int


class FlowState(NamedTuple):
    """A queue pair that has work as the step ends."""

    job: str
    source: int
    destination: int
    channel: int
    allowed_gbps: float  # by its controller
    window_bytes: int | None
    goodput_gbps: float  # acknowledged in the step


class Observation(NamedTuple):
    time_us: float
    ports: list[PortState]  # always in the same order
    flows: list[FlowState]
    goodput_gbps: float  # payload that all hosts received in the step
    cnps: int


Info = dict[str, Any]


class Environment:
    """`scenario`, `set` and `variant` are as for run(). A step lasts `interval` of fabric time.

    `reward` gives a step's reward from its observation. By default that is the goodput.
    """

    def __init__(
        self,
        scenario: Scenario,
        set: Settings | None = None,
        *,
        variant: str | None = None,
        interval: str = "100us",
        reward: Callable[[Observation], float] = lambda observation: observation.goodput_gbps,
    ) -> None:
        writer = Writer()
        self._source = writer.source(scenario, set, () if variant is None else variant)
        self._classes = self._classes_in_run = writer.classes
        self._interval = _core.picoseconds(str(interval))
        self._reward = reward
        self._steps: _core.Steps | None = None
        self._summary: Summary | None = None
        self._totals: dict[Any, float] = {}

    def reset(self, *, seed: int | None = None, options: Settings | None = None) -> tuple[Observation, Info]:
        """Starts a run. `seed` and `options`, which are more settings, hold for this one."""
        self.close()
        writer = Writer()
        own = writer.assignments(options) + writer.assignments(None if seed is None else {"seed": seed})
        self._classes_in_run = registered() | self._classes | writer.classes
        with using(self._classes_in_run):
            self._steps = _core.Steps(self._source, own)
        return self._observe(self._steps), {"status": "running", "reason": ""}

    def step(
        self, action: Settings | None = None, *, interval: str | None = None
    ) -> tuple[Observation, float, bool, bool, Info]:
        """Changes the settings in `action`, and runs on.

        Returns the observation, the reward, whether the run has ended, whether run.limit has cut it off, and its
        "status" and "reason".
        """
        steps = self._steps
        if steps is None or steps.outcome():
            raise _core.RunError("no run is under way; call reset()")
        length = self._interval if interval is None else _core.picoseconds(str(interval))
        if assignments := Writer().assignments(action):
            with using(self._classes_in_run):
                steps.set(assignments)
        # An exception leaves the fabric in mid-step.
        self._steps = None
        with under_way():
            steps.advance(length)
        self._steps = steps
        observation = self._observe(steps)
        status, reason = steps.outcome() or ("running", "")
        has_ended, is_cut_off = status not in ("running", "interrupted"), status == "interrupted"
        return observation, self._reward(observation), has_ended, is_cut_off, {"status": status, "reason": reason}

    def summary(self) -> Summary:
        """As run() gives it. It ends a run that is still under way."""
        if self._steps is not None:
            steps, self._steps = self._steps, None
            with using(self._classes_in_run):
                self._summary = Summary(steps.finish())
        if self._summary is None:
            raise _core.RunError("there is no run; call reset()")
        return self._summary

    def close(self) -> None:
        self._steps = self._summary = None
        self._totals = {}

    def _growth(self, key: Any, total: float) -> float:
        before = self._totals.get(key, 0)
        self._totals[key] = total
        return total - before

    def _observe(self, steps: _core.Steps) -> Observation:
        time_us, ports, flows, delivered, cnps = steps.read()
        elapsed_us = self._growth("time", time_us)

        def gbps(key: Any, total: int) -> float:
            return 8e-3 * self._growth(key, total) / elapsed_us if elapsed_us else 0.0

        def port_state(place: int, row: tuple[Any, ...]) -> PortState:
            counts = [int(self._growth((place, column), row[column])) for column in (6, 7, 8)]
            return PortState._make([*row[:5], gbps(place, row[5]), *counts])

        all_flows = [FlowState._make([*row[:6], gbps(row[:4], row[6])]) for row in flows]
        return Observation(
            time_us,
            [port_state(place, row) for place, row in enumerate(ports)],
            [flow for flow, (*_, has_work) in zip(all_flows, flows) if has_work],
            gbps("delivered", delivered),
            int(self._growth("cnps", cnps)),
        )
