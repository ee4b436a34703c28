"""Files as people save them give the clean file's result, or a message that names the cause."""

import shutil

import pytest

CLEAN = """# Für die Übung
[topology]
hosts = 4
host_rate = "100Gbps"
delay = "1us"
[nic]
cc = "dcqcn"
mtu = 1000
[cc.dcqcn]
flavour = "paper"
[[job]]
name = "entraînement 训练"
pattern = "all-reduce"
size = "1.5MB"
keep_flows = 1000000
"""
ENCODINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
SAME = {
    "100Gbps": ["100G", "100 Gbit/s", "100gbps", "100 Gb/s", "100GbE", "1e11bps", "100\u00a0Gbps", "100 Gbits/sec"],
    "1.5MB": ["1.5 MB", "1.5mb", "1500kB", "1.5e6B", "1500000 bytes", "1.5 MBytes"],
    "1us": ["1\u00b5s", "1 \u03bcs", "1000ns", "1e-6s", "1 usec", "1 usecs"],
    '"dcqcn"': ['"DCQCN"'],
    "cc.dcqcn": ["cc.DCQCN"],
    "all-reduce": ["all_reduce", "allreduce", "AllReduce"],
    "1000000": ["1e6", '"1e6"', "1_000_000"],
}


def resolved(sluice, content, name="s.toml"):
    """Every setting, as Sluice understood it."""
    (sluice.folder / name).write_bytes(content)
    sluice.runs(name, "--out", "résultats 1")
    return (sluice.folder / "résultats 1" / "scenario.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_scenario_in_any_encoding(sluice, encode):
    assert resolved(sluice, encode(CLEAN), "mon scénario.toml") == resolved(sluice, CLEAN.encode())


@pytest.mark.parametrize("usual", SAME)
def test_other_spellings(sluice, usual):
    expected = resolved(sluice, CLEAN.encode())
    for spelling in SAME[usual]:
        assert resolved(sluice, CLEAN.replace(usual, spelling).encode()) == expected, spelling


@pytest.mark.parametrize(
    "usual, written, cause",
    [
        ("100Gbps", "100GB", "reads as bytes"),
        ("100Gbps", "12.5 GByte/s", "reads as bytes"),
        ("1.5MB", "12Mb", "reads as bits"),
        ("1.5MB", "64M", 'write "64MB" or "64MiB"'),
        ("1.5MB", "1,500 MB", "decimal mark or a separator"),
        ('"1.5MB"', "1e6", "has no unit"),
        ("mtu = 1000", "mtu = 1,500", "decimal mark or a separator"),
        ("mtu = 1000", 'mtu = "1,500"', "decimal mark or a separator"),
        ('"paper"', "\u201cpaper\u201d", "typographic quotes"),
        ("keep_flows = 1000000", 'file = "C:\\data\\x.goal"', "with / in place of"),
    ],
)
def test_what_is_ambiguous_is_named(sluice, usual, written, cause):
    result = sluice.call("run", sluice.scenario(CLEAN.replace(usual, written)))
    assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize(
    "content, cause",
    [(CLEAN.encode("cp1252", "ignore"), "s.toml:1: this is not UTF-8"), (CLEAN.encode("utf-16")[:-1], "truncated")],
    ids=["latin", "cut"],
)
def test_an_encoding_that_cannot_be_read_is_named(sluice, content, cause):
    (sluice.folder / "s.toml").write_bytes(content)
    result = sluice.call("run", "s.toml")
    assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_other_tools_files_in_any_encoding(sluice, encode):
    folder = shutil.copytree(sluice.root / "examples" / "import", sluice.folder / "données à lire")
    commands = [["hpcc", "config.txt"], ["htsim", "pairs.cm", "two-tiers.topo"], ["sonic", "config_db.json"]]
    commands = [["import", kind, *(folder / name for name in names)] for kind, *names in commands]
    clean = [sluice.call(*command).stdout for command in commands]
    for file in folder.iterdir():
        file.write_bytes(encode(file.read_text()))
    assert all(clean) and [sluice.call(*command).stdout for command in commands] == clean


def test_paths_count_from_the_scenario_and_a_trace_is_known_by_its_content(sluice):
    traces = sluice.folder / "mes essais" / "données"
    traces.mkdir(parents=True)
    goal = (sluice.root / "examples" / "import" / "ping-pong.goal").read_text()
    (traces / "aller retour.txt").write_text(goal, encoding="utf-16")
    scenario = sluice.scenario('job.t = { pattern = "trace", file = "données/aller retour.txt" }', "mes essais/s.toml")
    assert sluice.runs(scenario)[0]["jobs"][0]["bytes"] == 1_001_000
