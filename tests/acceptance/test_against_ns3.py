"""DCQCN's ns3 flavour against the HPCC ns-3 simulator (alibaba-edu/High-Precision-Congestion-Control, 9f4be2a)."""

from statistics import mean

import pytest

STAR = """
topology.hosts = 17
nic = { mtu = 1000, ack_every = 1 }
cc.dcqcn.flavour = "ns3"
job = [{ name = "f", pattern = "flows" }]
"""


# The simulator's mean and last completion times in microseconds, each averaged over ten seeds.
@pytest.mark.parametrize(
    "senders, size, buffer, their_mean, their_last",
    [(2, "20MB", "32MiB", 3864, 3925), (16, "2MB", "32MiB", 3236, 3441), (16, "2MB", "4MiB", 3374, 3683)],
)
def test_incast_is_within_ten_percent(sluice, senders, size, buffer, their_mean, their_last):
    scenario = sluice.scenario(STAR)
    settings = {"job__f__from": f"1-{senders}", "job__f__size": size, "switch__buffer": buffer}
    times = [sluice.runs(scenario, seed=seed, **settings)[0]["jobs"][0]["fct_us"] for seed in range(1, 11)]
    ours = mean(each["mean"] for each in times), mean(each["max"] for each in times)
    print(f"{senders}-to-1, {buffer}: mean {ours[0]:.0f} us, last {ours[1]:.0f} us")
    assert ours == pytest.approx((their_mean, their_last), rel=0.1)
