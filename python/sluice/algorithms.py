"""What a controller or a balancer in Python derives from, and what it is told."""

import math
from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any, ClassVar, Literal, NamedTuple


class Flow(NamedTuple):
    """One queue pair."""

    source: int  # a host's number
    destination: int
    queue_pair: int
    line_rate_bps: float
    base_rtt_us: float  # on an idle fabric
    bdp_bytes: float  # what the line rate sends in that time
    mtu: int  # payload in a full packet


class Ack(NamedTuple):
    """Sizes are bytes of payload."""

    newly_acknowledged: int
    total_acknowledged: int
    total_sent: int  # each byte once
    in_flight: int
    unsent: int
    rtt_us: float | None  # None if a resend makes it ambiguous
    marked: bool  # the packet that drew it had an ECN mark


class Loss(NamedTuple):
    """`signal` is "reported", "timeout" or "trimmed". `size` is the payload that is known to be lost."""

    signal: Literal["reported", "timeout", "trimmed"]
    size: int
    in_flight: int


class Packet(NamedTuple):
    """What a balancer sees of one. Edges number the switches that have hosts."""

    size: int
    priority: int
    source_edge: int  # the number of its first switch, among those that have hosts
    destination_edge: int
    flow: int  # a hash of its addresses and UDP ports, the same in every switch
    hash: int  # likewise, but this switch's own
    queue_pair: int  # a hash that all of one's packets share, even if their NIC sprays them
    psn: int
    is_data: bool  # and no ACK or CNP


class Port(NamedTuple):
    number: int
    rate_bps: float
    queued_bytes: int


class Algorithm:
    name: ClassVar[str]  # in scenarios. By default, MyAimd is "my-aimd"
    settings: dict[str, Any] = {}  # the class has the defaults, and an object the run's values
    variables: ClassVar[Sequence[str]] = ()  # attributes that the report plots
    _seed: int

    @cached_property
    def random(self) -> Random:
        """This object's own, which follows from the scenario's seed."""
        return Random(self._seed)


class Controller(Algorithm):
    """The sender's side of one queue pair. It has methods for the events that it needs, and sets its limits."""

    heeds_marks: ClassVar[bool] = False  # it slows down for Ack.marked, so checks and findings see to ECN

    flow: Flow
    rate_bps: float  # on the wire; it starts as the line rate
    window_bytes: float = math.inf
    wake_at_us: float | None = math.inf  # when to call on_timer(), once

    def __init__(self, flow: Flow) -> None:
        """`flow`, `settings` and the limits are set already."""

    def on_message(self, now_us: float, size: int) -> None:
        """The flow has been given so much more to send."""

    def on_ack(self, now_us: float, ack: Ack) -> None:
        """With this method, every packet is acknowledged."""

    def on_cnp(self, now_us: float) -> None:
        """With this method, the receiver answers marks with CNPs."""

    def on_loss(self, now_us: float, loss: Loss) -> None:
        pass

    def on_timer(self, now_us: float) -> None:
        pass


class Balancer(Algorithm):
    """Chooses among equal paths, in one switch."""

    sprays: ClassVar[bool] = False  # it moves a flow from port to port, packet by packet

    def choose(self, now_us: float, packet: Packet, ports: Sequence[Port]) -> Port:
        """One of `ports`, which are at least two."""
        raise NotImplementedError(f"{type(self).__name__} needs a method choose()")
