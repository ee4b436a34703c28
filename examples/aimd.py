"""The controller of aimd.cpp, in Python. It gives the same result. docs/python.md walks through it."""

from pathlib import Path

import sluice


class Aimd(sluice.Controller):
    """A window that grows by a step each round trip, and shrinks on a mark."""

    name = "py-aimd"
    settings = {"keep": 0.7, "step": 4096}
    variables = ("cuts",)
    heeds_marks = True

    def __init__(self, flow: sluice.Flow) -> None:
        self.window_bytes = self.largest = 8 * flow.bdp_bytes
        self.round_ends_after = 0
        self.saw_mark = False
        self.cuts = 0

    def on_ack(self, now_us: float, ack: sluice.Ack) -> None:
        self.saw_mark |= ack.marked
        if ack.total_acknowledged <= self.round_ends_after:
            return
        if self.saw_mark:
            self.window_bytes = max(self.window_bytes * self.settings["keep"], self.flow.mtu)
            self.cuts += 1
        else:
            self.window_bytes = min(self.window_bytes + self.settings["step"], self.largest)
        self.saw_mark = False
        self.round_ends_after = ack.total_sent

    def on_loss(self, now_us: float, loss: sluice.Loss) -> None:
        self.saw_mark = True


if __name__ == "__main__":
    for keep in (0.5, 0.7, 0.9):
        settings = {"nic.cc": Aimd, "cc.py-aimd.keep": keep}
        (run,) = sluice.run(Path(__file__).with_name("incast.toml"), settings, variant="pfc+dcqcn")["runs"]
        print(f"keep {keep}: {run['jobs'][0]['time_us']:.1f} us, p99 queue {run['totals']['queue_p99_bytes']} B")
