"""`sluice switch` in a guest, on emulated PCI NICs that vfio-pci holds behind an emulated IOMMU."""

import json
import subprocess

import pytest

import rig as soft_roce

BIND = [
    "echo 256 >/proc/sys/vm/nr_hugepages && mkdir /dev/hugepages && mount -t hugetlbfs none /dev/hugepages",
    *(
        f"cd /sys/bus/pci/devices/{slot}; [ -e driver ] && echo {slot} >driver/unbind; echo vfio-pci >driver_override; "
        f"echo {slot} >/sys/bus/pci/drivers_probe; [ -e iommu_group ] && readlink driver | grep vfio-pci"
        for slot in ("0000:00:02.0", "0000:00:03.0")
    ),
]

# The hosts send at 40 Mb/s, and the switch's links carry 10 Mb/s, so it must pause them.
SCENARIO = """topology = { hosts = 2, host_rate = "40Mbps" }
nic = { mtu = 1024, cc = "none", timeout = "20s" }
switch = { buffer = "1MiB", ecn.enabled = false }
live.catch_up = "1s"
run.limit = "120s"
job.train = { pattern = "all-reduce", size = "4MiB", verify = true }
""" + "".join(
    f'''[[port]]
host = {n}
mtu = 1500
switch_device = "0000:00:0{n + 2}.0"
host_device = "net_af_packet{n},iface=tap{n}"
'''
    for n in range(2)
)
SLOW_EXITS = "".join(f'[[event]]\nlink = ["host{n}", "switch0"]\nrate = "10Mbps"\n' for n in range(2))


class VfioRig(soft_roce.Rig):
    def __init__(self, model):
        self.model = model
        super().__init__()

    def start_guests(self):
        machine = "-machine q35 -m 1280 -smp 2 -device intel-iommu,intremap=on".split()
        cards = [word for n in range(2) for word in soft_roce.card(n, f"{self.model},addr={n + 2}")]
        return [soft_roce.Guest(0, self.fabric, *machine, *cards)]


@pytest.fixture
def guest(request):
    try:
        with VfioRig(request.param) as rig:
            for command in BIND:
                rig.guests[0].run(command)
            yield rig.guests[0], rig.fabric
    except soft_roce.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize(
    "guest", ["e1000e", "virtio-net-pci,disable-legacy=on,iommu_platform=on"], ids=["e1000e", "virtio"], indirect=True
)
def test_a_verified_all_reduce_is_paused_and_loses_nothing(guest, tmp_path, runtime):
    guest, namespace = guest
    guest.write("s.toml", SCENARIO + SLOW_EXITS)
    guest.run(
        "sluice switch s.toml --json >out 2>log & echo $! >pid; "
        "for try in $(seq 90); do [ $(grep -c 'link is up' log) = 2 ] && exit; sleep 1; done; cat log; exit 1"
    )
    (tmp_path / "s.toml").write_text(SCENARIO)
    command = soft_roce.inside(namespace, soft_roce.SLUICE, "gen", tmp_path / "s.toml", "--json")
    generator = subprocess.run(command, capture_output=True, text=True, timeout=150)
    output = guest.run("kill $(cat pid); while [ ! -s out ]; do sleep 1; done; sleep 1; cat out log")
    assert generator.returncode == 0, generator.stderr + output
    sent, switched = (json.JSONDecoder().raw_decode(text)[0]["runs"][0] for text in (generator.stdout, output))
    assert (sent["jobs"][0]["wrong"], sent["totals"]["retransmits"], switched["totals"]["drops"]) == (0, 0, 0)
    assert switched["totals"]["pauses"] > 0 and switched["leaked_mbufs"] == 0
