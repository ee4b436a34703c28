"""`sluice import sonic`."""

import copy
import json
import os
import tomllib
from pathlib import Path

import pytest

SAMPLES = Path(os.environ.get("SLUICE_TEST_DATA", "/nonexistent"), "samples", "sonic")
PORTS = ["Ethernet0", "Ethernet4", "Ethernet8"]
ALL = ",".join(PORTS)
# With the references and port lists of older releases.
CONFIG = {
    "PORT": {port: {"speed": "25000"} for port in PORTS},
    "CABLE_LENGTH": {"AZURE": {port: "99m" for port in PORTS}},
    "PORT_QOS_MAP": {ALL: {"pfc_enable": "2,5", "dscp_to_tc_map": "[DSCP_TO_TC_MAP|m]", "tc_to_queue_map": "q"}},
    "DSCP_TO_TC_MAP": {"m": {"10": "1", "48": "7"}},
    "TC_TO_QUEUE_MAP": {"q": {"1": "2"}},
    "BUFFER_POOL": {"pool": {"size": "1000000"}},
    "BUFFER_PROFILE": {"p": {"pool": "[BUFFER_POOL|pool]", "size": "50001", "xoff": "30000", "dynamic_th": "-2"}},
    "BUFFER_PG": {f"{ALL}|2-5": {"profile": "[BUFFER_PROFILE|p]"}},
    "QUEUE": {f"{ALL}|2": {"scheduler": "w", "wred_profile": "e"}, f"{ALL}|7": {"scheduler": "s"}},
    "SCHEDULER": {"w": {"type": "DWRR", "weight": 9, "cir": "125000000"}, "s": {"type": "STRICT", "pir": "250000000"}},
    "WRED_PROFILE": {
        "e": {"ecn": "ecn_all", "wred_green_enable": "true", "green_min_threshold": 1001, "green_max_threshold": "2001"}
    },
    "PFC_WD": {port: {"action": "forward", "detection_time": "300", "restoration_time": "400"} for port in PORTS},
}


def imported(sluice, *configs):
    files = [
        each if isinstance(each, Path) else sluice.scenario(json.dumps(each), f"{index}.json")
        for index, each in enumerate(configs)
    ]
    result = sluice.call("import", "sonic", *files)
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout), result


def test_buffers_thresholds_maps_and_schedulers_are_carried_over(sluice):
    scenario, result = imported(sluice, CONFIG)
    switch = scenario["switch"]
    assert scenario["topology"] == {"kind": "star", "hosts": 3, "host_rate": "25Gbps", "delay": "500ns"}
    assert [pair for pair in switch.pop("dscp_map") if pair[1] != 0] == [[10, 2], [48, 7]]
    assert switch == {
        "lossless": [2, 5],
        "headroom": "30KB",
        "reserved": "20001B",
        "alpha": 0.25,
        "buffer": f"{1_000_000 + 3 * 2 * 50_001}B",
        "ecn": {"kmin": "1001B", "kmax": "2001B", "pmax": "100%"},
        "strict": [7],
        "weights": [1, 1, 9, 1, 1, 1, 1, 1],
        "min_rates": [[2, "1Gbps"]],
        "max_rates": [[7, "2Gbps"]],
        "watchdog": {"action": "forward", "detect": "300ms", "restore": "400ms"},
    }
    assert scenario["nic"] == {"dscp": 10, "cnp_priority": 7}
    assert sluice.runs(sluice.scenario(result.stdout), job__incast__size="1MB")[0]["totals"]["drops"] == 0


@pytest.mark.parametrize("table", CONFIG)
def test_a_missing_table_is_named_with_what_was_assumed(sluice, table):
    _, result = imported(sluice, {name: each for name, each in CONFIG.items() if name != table})
    assert table in result.stderr and ", so " in result.stderr


def test_a_port_that_differs_is_named_and_a_group_without_headroom_counts(sluice):
    bare = {"BUFFER_PROFILE": {"bare": {"size": "0", "dynamic_th": "1"}}}
    scenario, result = imported(sluice, CONFIG, bare, {"BUFFER_PG": {"Ethernet0|5": {"profile": "bare"}}})
    assert "1 port such as Ethernet0 (PFC on 2,5, 25000 Mb/s, 99m, xoff 0)" in result.stderr
    assert scenario["switch"]["headroom"] == "30KB"
    scenario, _ = imported(sluice, CONFIG, bare, {"BUFFER_PG": {f"{ALL}|5": {"profile": "bare"}}})
    assert scenario["switch"]["headroom"] == "0B"


def test_a_dangling_reference_is_named_and_a_later_file_can_mend_it(sluice):
    broken = copy.deepcopy(CONFIG)
    broken["BUFFER_PROFILE"] = {"other": {}}
    scenario, result = imported(sluice, broken)
    assert 'refers to "[BUFFER_PROFILE|p]", which is not in BUFFER_PROFILE' in result.stderr
    assert "headroom, reserve and alpha are Sluice's defaults" in result.stderr and "headroom" not in scenario["switch"]
    assert imported(sluice, broken, {"BUFFER_PROFILE": CONFIG["BUFFER_PROFILE"]})[0] == imported(sluice, CONFIG)[0]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ('{"PORT": {', "not valid JSON"),
        ("[1]", "expected SONiC's tables"),
        ('{"VLAN": {}}', "neither a PORT"),
        ("[" * 100_000, "nests more than"),
        ('{"PORT": {"e": {"speed": "fast"}}}', '"speed" is "fast"'),
        ('{"PORT_QOS_MAP": {"e": {"pfc_enable": "9"}}}', "priorities are 0 to 7"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_name(sluice, text, message):
    result = sluice.call("import", "sonic", sluice.scenario(text, "bad.json"))
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr and "bad.json" in result.stderr


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs SLUICE_TEST_DATA")
def test_production_switches_are_imported_and_lossless(sluice):
    dell, result = imported(sluice, SAMPLES / "s6000_config_db_qos.json")
    assert (dell["switch"]["headroom"], dell["switch"]["alpha"], dell["nic"]["dscp"]) == ("55120B", 1 / 8, 3)
    name = sluice.scenario(result.stdout)
    assert "leaves 12766208 B to share" in sluice.call("check", name).stdout
    assert [sluice.call("check", name, f"--set=nic.dscp={dscp}").returncode for dscp in (3, 26)] == [0, 1]
    assert sluice.runs(name, job__incast__size="2MB")[0]["totals"]["drops"] == 0

    ports = {"PORT": {"Ethernet0": {"speed": "100000"}}, "CABLE_LENGTH": {"x": {"Ethernet0": "300m"}}}
    qos = {"PORT_QOS_MAP": {"Ethernet0": {"pfc_enable": "3"}}}
    assert imported(sluice, ports, qos, SAMPLES / "msn2700_pg_profile_lookup.ini")[0]["switch"]["headroom"] == "102KiB"
    arista, result = imported(sluice, SAMPLES / "qos-arista7060x6.json")
    assert arista["switch"]["ecn"] == {"kmin": "128KiB", "kmax": "256KiB", "pmax": "5%"}
    assert "there is no table BUFFER_POOL" in result.stderr
