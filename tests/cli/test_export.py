"""`sluice export`. The expected lines have the forms and the figures of the makers' own examples."""

import json
import random
import subprocess
import tomllib

import pytest
import yaml

KINDS = ["sonic", "cumulus", "eos", "nxos", "junos", "nvidia-nic", "dcb", "nccl", "ansible"]
STAR = 'topology = { hosts = 2, host_rate = "25Gbps", delay = "505ns" }\n'


def export(sluice, kind, text="", *options):
    result = sluice.call("export", kind, sluice.scenario(text if "topology" in text else STAR + text), *options)
    assert result.returncode == 0, result.stderr
    return result


def marking(kmin, kmax, pmax):
    return f'switch.ecn = {{ kmin = "{kmin}", kmax = "{kmax}", pmax = {pmax} }}\n'


@pytest.mark.parametrize(
    "kind, text, lines",
    [
        (
            "cumulus",
            marking("150KB", "1500KB", 1) + "switch.alpha = 0.125",
            [
                "nv set qos roce mode lossless",
                "nv set qos mapping default-global trust l3",
                "nv set qos congestion-control sluice traffic-class 3 min-threshold 150000",
                "nv set qos congestion-control sluice traffic-class 3 max-threshold 1500000",
                "nv set qos congestion-control sluice traffic-class 3 probability 100",
                "nv set qos pfc sluice switch-priority 3",
                "nv set qos pfc sluice cable-length 100",
                "nv set qos advance-buffer-config default-global ingress-lossless-buffer shared-alpha alpha_1_8",
                "nv config apply",
            ],
        ),
        (
            "eos",
            marking("256KB", "512KB", 0.9) + 'switch.watchdog = { action = "drop", detect = "50ms", restore = "1.1s" }',
            [
                "qos map dscp 24 25 26 27 28 29 30 31 to traffic-class 3",
                "priority-flow-control pause watchdog default timeout 0.05",
                "priority-flow-control pause watchdog default recovery-time 1.10",
                "priority-flow-control priority 3 no-drop",
                "random-detect ecn minimum-threshold 256000 bytes maximum-threshold 512000 bytes "
                "max-mark-probability 90 weight 0",
                "interface Ethernet2",
            ],
        ),
        (
            "nxos",
            marking("150KiB", "3000KiB", 0.07) + "switch.strict = [7]",
            [
                "set qos-group 3",
                "class type network-qos c-8q-nq3",
                "pause pfc-cos 3",
                "priority level 1",
                "class type queuing c-out-8q-q3",
                "random-detect minimum-threshold 150 kbytes maximum-threshold 3000 kbytes drop-probability 7 "
                "weight 0 ecn",
                "priority-flow-control mode on",
            ],
        ),
        (
            "junos",
            "",
            [
                "set class-of-service forwarding-classes class sluice-3 queue-num 3 no-loss pfc-priority 3",
                "set class-of-service classifiers dscp sluice forwarding-class sluice-3 loss-priority low "
                "code-points 011010",
                "set class-of-service congestion-notification-profile sluice input dscp code-point 011010 pfc",
                "set class-of-service congestion-notification-profile sluice output ieee-802.1 code-point 011 "
                "flow-control-queue 3",
                "set class-of-service schedulers sluice-3 explicit-congestion-notification",
            ],
        ),
        (
            "nvidia-nic",
            'nic.max_rates = [[3, "10Gbps"]]',
            [
                'mlnx_qos -i "$IF" --dscp2prio set,26,3',
                'mlnx_qos -i "$IF" --pfc 0,0,0,1,0,0,0,0',
                'mlnx_qos -i "$IF" --ratelimit 0,0,0,10,0,0,0,0',
                'cma_roce_tos -d "$DEV" -t 106',
                'echo 1 > "/sys/class/net/$IF/ecn/roce_rp/enable/3"',
            ],
        ),
        (
            "dcb",
            'nic.max_rates = [[3, "10Gbps"]]',
            [
                'dcb pfc set dev "$IF" prio-pfc all:off 3:on',
                'dcb app replace dev "$IF" dscp-prio 26:3 48:6',
                'dcb maxrate set dev "$IF" tc-maxrate 3:10000Mbit',
            ],
        ),
        (
            "nccl",
            f'nic = {{ qps = 4, timeout = "{4096 * 2**20}ns" }}',
            ["export NCCL_IB_QPS_PER_CONNECTION=4", "export NCCL_IB_TC=106", "export NCCL_IB_TIMEOUT=20"],
        ),
    ],
    ids=lambda value: value if value in KINDS else "",
)
def test_a_syntax_has_its_makers_lines_in_order(sluice, kind, text, lines):
    printed = [line.strip() for line in export(sluice, kind, text).stdout.splitlines()]
    assert [line for line in dict.fromkeys(printed) if line in lines] == lines


def test_the_default_dcqcn_is_the_firmwares(sluice):
    expected = {"rpg_time_reset": 300, "rpg_byte_reset": 32767, "rpg_threshold": 1, "rpg_ai_rate": 5}
    expected |= {"rpg_min_rate": 1, "rate_to_set_on_first_cnp": 0, "dce_tcp_g": 1019, "initial_alpha_value": 1023}
    expected |= {"dce_tcp_rtt": 1, "rate_reduce_monitor_period": 4, "clamp_tgt_rate": 0, "rpg_hai_rate": 50}
    expected |= {"min_time_between_cnps": 4, "cnp_dscp": 48, "cnp_802p_prio": 6}
    assert yaml.safe_load(export(sluice, "ansible").stdout)["sluice_nic"]["dcqcn"] == expected
    script = export(sluice, "nvidia-nic").stdout
    assert 'echo 1019 > "/sys/class/net/$IF/ecn/roce_rp/dce_tcp_g"' in script
    assert 'echo 4 > "/sys/class/net/$IF/ecn/roce_np/min_time_between_cnps"' in script


@pytest.mark.parametrize(
    "shares, curve",
    [((0.55, 0.9), "[ 55 90 ] drop-probability [ 0 100 ]"), ((0.5, 2.5), "[ 50 100 ] drop-probability [ 0 25 ]")],
)
def test_junos_counts_in_percent_of_a_queues_buffer(sluice, shares, curve):
    buffer = int(export(sluice, "junos").stdout.split("taken to be ")[1].split()[0])
    text = marking(*(f"{share * buffer:.0f}B" for share in shares), 1)
    assert f"drop-profiles sluice interpolate fill-level {curve}\n" in export(sluice, "junos", text).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_it_says_that_it_is_untried_and_what_it_left_out(sluice, kind):
    result = export(sluice, kind, 'switch.balance = "spray"\nnic.transport = "rc-ooo"\n')
    assert "has not been tried on a device" in (result.stderr if kind == "sonic" else result.stdout)
    assert "left out: switch.balance = spray" in result.stderr or "left out: nic.transport = rc-ooo" in result.stderr


@pytest.mark.parametrize("kind", ["nvidia-nic", "dcb", "nccl", "ansible"])
@pytest.mark.parametrize(
    "setting", ["mtu=1024", "acks_with_cnps=true", "vlan=10", "qps=4", "timeout=1ms", "cnp_dscp=40", "ack_every=3"]
)
def test_a_setting_of_the_nic_is_written_or_named(sluice, kind, setting):
    assert export(sluice, kind, "", f"--set=nic.{setting}").stdout != export(sluice, kind).stdout


def test_nodes_with_other_settings_are_named(sluice):
    text = 'topology.kind = "leaf-spine"\nnode.leaf1.switch.alpha = 2\nnode.host5.nic.qps = 2'
    notes = export(sluice, "ansible", text).stderr
    assert "with --node: leaf1\n" in notes and "with --node: host5\n" in notes


def test_an_idle_host_has_the_jobs_priority(sluice):
    text = 'topology.hosts = 4\nswitch.lossless = [5]\njob.a = { hosts = "0-1", priority = 5 }'
    assert "export NCCL_IB_SL=5" in export(sluice, "nccl", text, "--node=host3").stdout


def test_it_says_what_it_rounded(sluice):
    result = export(sluice, "sonic", marking("100KB", "400KB", 0.123) + "switch.alpha = 0.3")
    assert "rounded switch.ecn.pmax from 12.3 to 12 %" in result.stderr
    assert "rounded switch.alpha from 0.3 to 0.25" in result.stderr
    tables = json.loads(result.stdout)
    assert tables["WRED_PROFILE"]["sluice"]["green_drop_probability"] == "12"
    assert tables["BUFFER_PROFILE"]["sluice"]["dynamic_th"] == "-2"


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_stays_text(sluice, kind):
    def named(name):
        ends = [{"between": [host, name]} for host in ("host0", "host1")]
        text = f'topology = {as_toml({"kind": "custom", "hosts": 2, "switches": [name], "link": ends})}\n'
        return export(sluice, kind, text + f"job = {as_toml([{'name': name + digit} for digit in '12'])}").stdout

    assert named("a\"$(b);`c`'{{d}}'!e") == named("a___b___c____d____e")


@pytest.mark.parametrize("kind", ["nvidia-nic", "dcb", "nccl"])
def test_a_hosts_commands_are_a_shell_script(sluice, kind):
    assert subprocess.run(["sh", "-n"], input=export(sluice, kind).stdout, text=True).returncode == 0


def test_a_node_and_its_ports_can_be_chosen(sluice):
    text = 'topology = { kind = "leaf-spine", leaves = 2 }\nnode.spine1.switch.ecn = { kmin = "7KB", kmax = "9KB" }'
    tables = json.loads(export(sluice, "sonic", text, "--node=spine1", "--ports=Ethernet8,Ethernet64").stdout)
    assert set(tables["PORT"]) == {"Ethernet8", "Ethernet64"}
    assert tables["WRED_PROFILE"]["sluice"]["green_min_threshold"] == "7000"


@pytest.mark.parametrize(
    "arguments, text, message",
    [
        (["ios"], STAR, 'did you mean "eos"'),
        (["eos", "--node=nowhere"], STAR, "--node"),
        (["eos", "--ports=a"], STAR, "the switch has 2 ports, and these are 1"),
        (["eos", "--ports=a,b;reload"], STAR, "is no port's name"),
        (["dcb", "--ports=a,b"], STAR, "--ports is for a switch"),
        (["dcb", "--node=spine0"], 'topology.kind = "leaf-spine"', "that switch has none"),
        (["eos"], 'preset = "infiniband"', "InfiniBand's credits"),
        (["eos"], "variant = [{}, {}]", "one variant at a time"),
    ],
)
def test_what_cannot_be_exported_is_refused(sluice, arguments, text, message):
    result = sluice.call("export", arguments[0], sluice.scenario(text), *arguments[1:])
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def random_switch(draw):
    """Sizes are odd, so that they have one spelling."""

    def size(least, most):
        return f"{draw.randrange(least, most) // 2 * 2 + 1}B"

    lossless = sorted(draw.sample(range(6), draw.randint(1, 3)))
    strict = sorted(draw.sample(range(8), draw.randint(0, 2)))
    queues = [dscp % 8 if dscp < 8 else draw.randrange(8) for dscp in range(64)]
    switch = {
        "lossless": lossless,
        "dscp_map": [list(pair) for pair in enumerate(queues)],
        "headroom": size(100_000, 300_000),
        "reserved": size(0, 9000),
        "xon_offset": size(5000, 20_000),
        "alpha": 2.0 ** draw.randint(-6, 3),
        "lossy_alpha": 2.0 ** draw.randint(-6, 3),
        "buffer": size(16_000_000, 64_000_000),
        "strict": strict,
        "weights": [1 if queue in strict else draw.randint(1, 100) for queue in range(8)],
        "ecn": {"kmin": size(5000, 200_000), "kmax": size(200_002, 2_000_000), "pmax": f"{draw.randint(1, 100)}%"},
    }
    if draw.random() < 0.2:
        switch["ecn"] = {"enabled": False}
    if draw.random() < 0.5:
        switch["min_rates"] = [[draw.randrange(8), f"{draw.randint(1, 4)}Gbps"]]
        switch["max_rates"] = [[draw.randrange(8), f"{draw.randint(5, 20)}Gbps"]]
    if draw.random() < 0.5:
        times = {key: f"{draw.randint(100, 999)}ms" for key in ("detect", "restore")}
        switch["watchdog"] = {"action": draw.choice(["drop", "forward", "alert"]), **times}
    return switch


def as_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {as_toml(each)}" for key, each in value.items()) + " }"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_switch_comes_back_from_sonic_unchanged(sluice, seed):
    draw = random.Random(seed)
    switch = random_switch(draw)
    topology = {"kind": "star", "hosts": draw.randint(2, 12), "host_rate": f"{draw.choice([25, 100, 400])}Gbps"}
    topology["delay"] = f"{round(draw.randint(1, 190) / 0.198)}ns"
    mtu = draw.choice([256, 1024, 2048, 4096])
    result = export(sluice, "sonic", f"switch = {as_toml(switch)}\ntopology = {as_toml(topology)}\nnic.mtu = {mtu}")
    assert "rounded" not in result.stderr
    back = tomllib.loads(sluice.call("import", "sonic", sluice.scenario(result.stdout, "config_db.json")).stdout)
    assert (back["switch"], back["topology"], back["nic"].get("mtu", 4096)) == (switch, topology, mtu)
