"""Each mistake gets exit status 2 and a message with the file, the line, the key and what would be right."""

import pytest

JOB = '[[job]]\nname = "f"\npattern = "flows"\nsize = "100KB"\n'
TWO_ISLANDS = """[topology]
kind = "custom"
hosts = 2
switches = ["a", "b"]
link = [{ between = ["host0", "a"] }, { between = ["host1", "b"] }]
"""

IN_A_FILE = [
    ('[switch]\nbufer = "4MiB"\n' + JOB, 's.toml:2: switch.bufer: unknown key; did you mean "buffer"?'),
    ('[swich]\nbuffer = "4MiB"\n' + JOB, 's.toml:1: swich: unknown key; did you mean "switch"?'),
    ("[switch]\nmtu = 1024\n" + JOB, "s.toml:2: switch.mtu: unknown key; it belongs in [nic]"),
    ('[switch]\nkmin = "1KB"\n' + JOB, 'did you mean "ecn.kmin"?'),
    ("[switch]\necn = false\n" + JOB, "s.toml:2: switch.ecn: this is a table; its keys are ecn.enabled"),
    ("[topology]\nhost_rate = 100\n" + JOB, 's.toml:2: topology.host_rate: 100 has no unit; did you mean "100Gbps"?'),
    ("[topology]\ndelay = 1us\n" + JOB, 'did you mean delay = "1us"?'),
    ('[topology]\ndelay = "0us"\n' + JOB, 's.toml:2: topology.delay: "0us" is not allowed; expected a time from 1ns'),
    ('[topology]\nkind = "leafspin"\n' + JOB, 's.toml:2: topology.kind: "leafspin" is not a choice; did you mean'),
    ('[topology]\nkind = "fat-tree"\nradix = 5\n' + JOB, "s.toml:3: topology.radix: 5 is odd"),
    ('[topology]\nkind = "fat-tree"\nradix = 1024\n' + JOB, "at most 1048576 are possible"),
    ("[switch.ecn]\npmax = 20\n" + JOB, "s.toml:2: switch.ecn.pmax: 20 is not allowed; expected a number from 0 to 1"),
    ('[switch.ecn]\nkmin = "2MB"\n' + JOB, "s.toml:2: switch.ecn.kmin: in switch0, on a 100Gbps port kmin (2MB) is"),
    ("[switch]\npause_quanta = 10\n" + JOB, "s.toml:2: switch.pause_quanta: in switch0, 10 quanta could run out"),
    ("[nic]\nmtu = 1501\n" + JOB, "s.toml:2: nic.mtu: 1501 is not a multiple of 4; did you mean 1500?"),
    ("[cc.dcqnc]\ng = 0.1\n" + JOB, 's.toml:1: cc.dcqnc: unknown key; did you mean "dcqcn"?'),
    (JOB + "to = 8\n", "s.toml:5: job.f.to: there is no host 8; the topology has hosts 0-7"),
    (JOB + 'from = "0-3"\n', "s.toml:5: job.f.from: host 0 would send to itself"),
    (JOB + 'from = "3-1"\n', 'did you mean "1-3"?'),
    (JOB + 'from = "1-3"\nto = "4-5"\n', "s.toml:6: job.f.to: 2 receivers do not match 3 senders"),
    (JOB + JOB, 's.toml:6: job.name: "f" is used twice'),
    ('[job]\npattern = "flows"\n', "write [[job]]"),
    ("[topology]\nhosts = 4\n", "s.toml: job: there is nothing to run"),
    ("format = 2\n" + JOB, "s.toml:1: format: format 2 needs a newer Sluice"),
    (TWO_ISLANDS + JOB + "to = 0\n", "s.toml:10: job.f.to: host0 is unreachable from host1: no links lead from b to a"),
    (TWO_ISLANDS.replace("hosts = 2", "hosts = 3") + JOB, "s.toml:3: topology.hosts: host2 is unreachable"),
    (JOB + '[[event]]\nlink = ["host0", "swich0"]\nloss = 1\n', 's.toml:6: event.0.link: there is no "swich0"; did'),
    (JOB + '[[event]]\nlink = ["host0", "switch0"]\n', "the event changes nothing"),
    (JOB + '[node.host1]\nswitch.buffer = "1MB"\n', "s.toml:6: node.host1.switch: unknown key"),
    (JOB + '[[variant]]\nname = "v"\njob.g.size = "1MB"\n', "s.toml:7: job.g: there is no such job"),
    ('[nic]\nmut = 1\n' + JOB + '[[variant]]\n', 'did you mean "mtu"?\n'),
    (JOB + '[[variant]]\n[[variant]]\nname = "v"\nnic.cc = "dctpc"\n', '(in variant "v")'),
]

ON_THE_COMMAND_LINE = [
    (["--set", "switch.bufer=1MB"], '--set switch.bufer=1MB: switch.bufer: unknown key; did you mean "buffer"?'),
    (["--set", "job.f.size=5"], '--set job.f.size=5: job.f.size: 5 has no unit'),
    (["--set", "job.ff.size=5MB"], 'there is no such job; did you mean "f"?'),
    (["--set", "switch.buffer=32MiB", "--set", "topology.delay=2ms"], "switch.buffer: in switch0"),
    (["--set", "seed"], "expected KEY=VALUE"),
    (["--variant", "x"], "there is no such variant"),
    (["--dilate", "0"], "--dilate: \"0\" is not allowed; expected a number from 1"),
    (["--jsno"], "did you mean --json?"),
    (["--out", "s.toml/x"], "cannot make the folder"),
]


def assert_refused(result, message):
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("text, message", IN_A_FILE, ids=[message for _, message in IN_A_FILE])
def test_mistake_in_a_scenario(sluice, text, message):
    assert_refused(sluice.call("run", sluice.scenario(text)), message)


@pytest.mark.parametrize("arguments, message", ON_THE_COMMAND_LINE, ids=[message for _, message in ON_THE_COMMAND_LINE])
def test_mistake_on_the_command_line(sluice, arguments, message):
    assert_refused(sluice.call("run", sluice.scenario(JOB), *arguments), message)


def test_a_file_that_cannot_be_read(sluice):
    assert_refused(sluice.call("run", "missing.toml"), "missing.toml: cannot read it: No such file")
    assert_refused(sluice.call("run", "."), "Is a directory")


def test_a_buffer_too_small_for_its_headroom_is_refused_with_the_arithmetic(sluice):
    # 2 us at 100G, three full frames of 4198 B on the wire, and a PFC frame.
    headroom = 25_000 + 3 * 4198 + 84
    least = 8 * (headroom + 4096) + 4174
    scenario = sluice.scenario(f'[switch]\nbuffer = "{least - 1}B"\n' + JOB)
    result = sluice.call("run", scenario)
    assert_refused(result, "s.toml:2: switch.buffer")
    assert f"8 ports x 1 lossless priority x ({headroom} B" in result.stderr
    assert f"at least {least} B" in result.stderr
    assert sluice.runs(scenario, switch__buffer=f"{least}B")[0]["totals"]["drops"] == 0


@pytest.mark.parametrize(
    "assignment, warning",
    [
        ("switch.headroom=0", "0B is less than the 37678 B that can arrive after a pause"),
        ("switch.trust=pcp", "switch0 puts it in priority 0"),
        ("topology.spines=2", "topology.spines: this has no effect unless kind is leaf-spine"),
    ],
)
def test_a_doubtful_setting_runs_with_a_warning(sluice, assignment, warning):
    result = sluice.call("run", sluice.scenario(JOB), "--set", assignment)
    assert result.returncode == 0
    assert warning in result.stderr
