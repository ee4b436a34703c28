"""`sluice gen --verbs` in Soft-RoCE guests, alone and with an emulated rank."""

import pytest

MIB = 2**20
OPCODES = {"write": 0x07, "send": 0x01, "read": 0x0E}  # of a packet in the middle of the data


def drops(*links):
    """Two data packets and an ACK of each flow, early and late."""
    rules = ["packet = 3", "packet = 70", "packet = 2\ncontrol = true"]
    return "".join(f'[[fault]]\nlink = ["{host}", "switch0"]\n{rule}\n' for host in links for rule in rules)


@pytest.mark.parametrize(
    "settings, loses",
    [((), False), (("nic.ip=ipv6", "nic.qps=3"), False), (("nic.vlan=7", "nic.mtu=1024"), False), ((), True)],
    ids=["plain", "ipv6-three-qps", "vlan", "loss"],
)
def test_all_reduce_between_verbs_ranks(lab, settings, loses):
    with lab.switch(*settings, extra=drops("host0", "host1") if loses else ""), lab.capture("tap0"):
        for number in (1, 0):
            lab.start_rank(number)
        runs = [lab.rank_result(number) for number in (0, 1)]
    for run in runs:
        assert (run["clock"], run["status"], run["jobs"][0]["wrong"]) == ("verbs", "completed", 0)
        assert run["totals"]["bytes_delivered"] == run["totals"]["bytes_acknowledged"] == 4 * MIB
        assert run["totals"]["pauses"] is None and run["verbs"]["hardware_counters"]["sent_pkts"] >= 1024
        assert not loses or run["verbs"]["hardware_counters"]["rcvd_seq_err"] > 0
    assert runs[0]["jobs"][0]["time_us"] == runs[1]["jobs"][0]["time_us"]
    classes = lab.fields("infiniband.bth.opcode == 7", "ip.dsfield", "ipv6.tclass", "infiniband.bth.destqp")
    assert {int(v4 or v6, 16) | 1 for v4, v6, _ in classes} == {26 << 2 | 3}
    assert len({qp for *_, qp in classes}) >= (3 if "nic.qps=3" in settings else 1)


@pytest.mark.parametrize(
    "hosts, settings, loses",
    [
        ("0,2", (), False),
        ("0,2", ("nic.ip=ipv6", "nic.qps=2"), False),
        ("0,2", ("verbs.piece=4KiB", "verbs.depth=512", "nic.window=1MiB"), False),
        ("0,2", ("topology.loss=0.005", "nic.retry_limit=7"), False),
        pytest.param("0-2", (), True, marks=pytest.mark.short),
    ],
    ids=["plain", "ipv6-two-qps", "small-pieces", "random-loss", "three-ranks-with-loss"],
)
def test_all_reduce_between_verbs_ranks_and_an_emulated_one(lab, hosts, settings, loses):
    guests = [0, 1] if hosts == "0-2" else [0]
    size = f"job.train.size={len(guests) + 1}MiB"
    with lab.switch(f"job.train.hosts={hosts}", size, *settings, extra=drops("host1", "host2") if loses else ""):
        for number in guests:
            lab.start_rank(number)
        runs = [lab.run_emulated_rank(), *map(lab.rank_result, guests)]
    for run in runs:
        assert (run["status"], run["jobs"][0]["wrong"]) == ("completed", 0)
        assert run["totals"]["bytes_delivered"] == 2 * len(guests) * MIB
    if loses:
        assert runs[0]["totals"]["naks"] > 0 and runs[0]["totals"]["retransmits"] > 0


@pytest.mark.parametrize("sender, receiver", [(0, 2), (2, 0)])
def test_a_flow_without_data_goes_either_way(lab, sender, receiver):
    job = f'[[job]]\nname = "flow"\npattern = "flows"\nfrom = "{sender}"\nto = "{receiver}"\nsize = "1000001B"\n'
    with lab.switch("job.train.hosts=0,2", "job.train.size=8B", extra=job):
        lab.start_rank(0)
        runs = {2: lab.run_emulated_rank(), 0: lab.rank_result(0)}
    assert runs[sender]["totals"]["bytes_acknowledged"] == runs[receiver]["totals"]["bytes_delivered"] == 1000001 + 8


def more_jobs(hosts):
    """READs and SENDs beside the example's WRITEs: with data, and one way without, some of it in empty pieces."""
    first, *_, last = hosts
    sums = [f'name = "{each}"\noperation = "{each}"\nsize = "{len(hosts) * 256}KiB"' for each in ("read", "send")]
    flows = [
        f'pattern = "flows"\noperation = "{each}"\nfrom = {source}\nto = {sink}\nsize = "{size}B"\nnic.qps = 2'
        for each in OPCODES
        for source, sink, size in ((first, last, 300_001), (last, first, 5))
    ]
    sums = [f"{job}\nhosts = {hosts}\nverify = true" for job in sums]
    return "".join(f"[[job]]\n{job}\n" for job in sums + flows)


def expect_all_jobs_done(runs):
    ranks = len(runs)
    for run in runs:
        assert (run["status"], [job["wrong"] for job in run["jobs"][:3]]) == ("completed", [0, 0, 0])
    for total in ("bytes_delivered", "bytes_acknowledged"):
        assert sum(run["totals"][total] for run in runs) == 3 * 2 * (ranks - 1) * ranks * 256 * 1024 + 3 * 300_006


@pytest.mark.parametrize(
    "manager, settings, loses",
    [
        pytest.param(True, (), False, marks=pytest.mark.short),
        (True, ("nic.ip=ipv6", "verbs.depth=1"), True),
        (True, ("nic.vlan=7", "nic.max_reads=3"), False),
        (False, ("nic.max_reads=3",), True),
    ],
    ids=["manager", "manager-ipv6-loss", "manager-vlan", "direct-loss"],
)
def test_every_operation_between_verbs_ranks(lab, manager, settings, loses):
    extra = more_jobs([0, 1]) + (drops("host0", "host1") if loses else "")
    settings = (f"verbs.connection_manager={str(manager).lower()}", "verbs.piece=16KiB", *settings)
    with lab.switch("job.train.size=512KiB", *settings, extra=extra), lab.capture("tap0"):
        for number in (1, 0):
            lab.start_rank(number)
        runs = [lab.rank_result(number) for number in (0, 1)]
    expect_all_jobs_done(runs)
    frames = lab.fields("infiniband.bth", "infiniband.bth.opcode", "ip.dsfield", "ipv6.tclass")
    opcodes = {int(opcode) for opcode, *_ in frames}
    assert opcodes >= set(OPCODES.values())
    assert {int(v4 or v6, 16) | 1 for opcode, v4, v6 in frames if int(opcode) in OPCODES.values()} == {26 << 2 | 3}
    # The manager's messages are datagrams, and what goes over it must do on iWARP, without immediate data.
    assert (0x64 in opcodes, opcodes.isdisjoint({0x03, 0x05, 0x09, 0x0B})) == (manager, manager)


@pytest.mark.parametrize("loses", [False, pytest.param(True, marks=pytest.mark.short)], ids=["plain", "loss"])
def test_every_operation_between_a_verbs_rank_and_an_emulated_one(lab, loses):
    extra = more_jobs([0, 2]) + (drops("host0", "host2") if loses else "")
    settings = ("job.train.hosts=0,2", "job.train.size=512KiB", "verbs.piece=32KiB", "nic.max_reads=3")
    with lab.switch(*settings, extra=extra):
        lab.start_rank(0)
        runs = [lab.run_emulated_rank(), lab.rank_result(0)]
    expect_all_jobs_done(runs)
    assert not loses or runs[0]["totals"]["retransmits"] > 0


def test_the_connection_manager_refuses_an_emulated_rank(lab):
    with lab.switch("job.train.hosts=0,2", "verbs.connection_manager=true"):
        lab.start_rank(0)
        run = lab.run_emulated_rank(status=1)
        log = lab.rank_result(0, status=2)
    assert "host2 has Sluice's own NIC, which does not answer the connection manager" in log
    assert "host0 gave up: host2 has Sluice's own NIC" in run["reason"]


@pytest.mark.short
def test_doctor_lists_the_device(rig):
    report = rig.guests[0].run("sluice doctor")
    assert "RDMA rxe0:1: active, MTU 4096 of at most 4096" in report
    assert "GID 1 is 10.0.0.1 (RoCEv2, eth0)" in report and "GID 3 is 10.0.7.1 (RoCEv2, vlan7, VLAN 7)" in report


@pytest.mark.parametrize(
    "options, before, message",
    [
        (["--gid=2"], "", "there is no RoCEv2 GID for IPv4 at index 2"),
        ([], "ulimit -l 64; /bin/setpriv --bounding-set=-ipc_lock env", "The limit on locked memory is 64KiB"),
    ],
    ids=["no-gid", "locked-memory"],
)
def test_a_rank_that_cannot_use_its_nic_tells_the_other(lab, options, before, message):
    with lab.switch():
        lab.start_rank(0)
        lab.rig.guests[1].run("sleep 3")
        lab.start_rank(1, *options, before=before)
        assert message in lab.rank_result(1, status=2)
        log = lab.rank_result(0, status=1)
        assert "host1 gave up: " in log and message in log


@pytest.mark.parametrize(
    "settings", [(), ("job.train.operation=read", "verbs.connection_manager=true")], ids=["write", "managed-read"]
)
def test_a_rank_that_dies_ends_the_other(lab, settings):
    with lab.switch("job.train.size=1GiB", *settings):
        lab.start_rank(0)
        lab.start_rank(1, before="(sleep 10; killall -9 sluice) &")
        run = lab.rank_result(0, status=1)
    assert run["status"] == "failed" and "host1" in run["reason"] and run["totals"]["bytes_delivered"] > 0
