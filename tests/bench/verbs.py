"""A two-rank flow over `sluice gen --verbs` beside ib_write_bw, in Soft-RoCE guests. Run scripts/soft-roce bench."""

import json
import re
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import report
from rig import EXAMPLE, Rig

MESSAGE, MESSAGES = 2**18, 256
FLOW = f'topology.hosts = 2\n[[job]]\npattern = "flows"\nfrom = "0"\nto = "1"\nsize = "{MESSAGE * MESSAGES}B"'


def perftest_mbps(rig: Rig) -> float:
    """With the same sizes and depth as Sluice's, and a timeout that a slow guest does not reach."""
    command = f"ib_write_bw -F -x 1 --tclass=106 -u 15 -t 8 -Q 1 -s {MESSAGE} -n {MESSAGES}"
    output = rig.both(command, command + " 10.0.0.2")[0]
    (mebibytes_a_second,) = re.findall(r"^ *\d+ +\d+ +[\d.]+ +([\d.]+)", output, re.M)
    return float(mebibytes_a_second) * 2**20 * 8e-6


def sluice_mbps(rig: Rig) -> float:
    command = "sluice gen flow.toml --json --verbs rxe0 --meet 10.0.0.1:7471 --rank"
    rig.guests[1].start(f"{command} 1")
    run = json.loads(rig.guests[0].run(f"{command} 0 2>/dev/null"))["runs"][0]
    return float(run["jobs"][0]["goodput_gbps"]) * 1000


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, Rig() as rig:
        with rig.switch(EXAMPLE, "--set=topology.host_rate=10Gbps", f"--socket={Path(scratch) / 'control'}"):
            for guest in rig.guests:
                guest.write("flow.toml", FLOW)
            pairs = [(sluice_mbps(rig), perftest_mbps(rig)) for _ in range(5)]
    ours, theirs = map(median, zip(*pairs))
    ratios = sorted(one / other for one, other in pairs)
    text = f"{ours:.0f} Mb/s, ib_write_bw {theirs:.0f}; "
    text += f"ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}) (target: 0.9)"
    return 0 if report(text, median(ratios) >= 0.9) else 1


if __name__ == "__main__":
    sys.exit(main())
