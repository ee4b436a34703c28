"""Input beyond the limits of docs/limits.md is refused within 1 GB of memory and 20 s of CPU time."""

import lzma
import resource

import pytest

MIB = 2**20
RUN = ["run", "in"]
SONIC = ["import", "sonic", "in"]
HTSIM = ["import", "htsim", "in", "in"]


def with_job(**keys):
    return ["run", "/dev/null", *(f"--set=job.j.{key}={value}" for key, value in keys.items())]


def trace(kind):
    return with_job(pattern="trace", format=kind, file="in")


def with_topology(**keys):
    return [*with_job(pattern="flows"), *(f"--set=topology.{key}={value}" for key, value in keys.items())]


# A number stands for a file of that size. The others are made only when they are needed.
CASES = {
    "scenario size": (RUN, 64 * MIB + 1, "at most 64 MiB"),
    "endless scenario": (["run", "/dev/zero"], 0, "at most 64 MiB"),
    "dotted key": (RUN, lambda: "a." * MIB + "a = 1", "at most 16 deep"),
    "quoted dotted key": (RUN, lambda: "[" + '"#,".' * MIB + "a]", "at most 16 deep"),
    "key after long text": (RUN, lambda: 'b = """x""""\n' + "a." * MIB + "a = 1", "at most 16 deep"),
    "key in a faulty line": (RUN, lambda: 'b = """\n' + "a." * MIB + "a = \\q", "not valid TOML|at most 16 deep"),
    "lists": (RUN, lambda: "a = " + "[" * MIB, "at most 16 deep"),
    "--set": (["run", "/dev/null", "--set", "a." * 50_000 + "a=1"], 0, "at most 16 deep"),
    "values": (RUN, lambda: "a = [" + "1," * 10_000_001 + "]", "at most 10000000 values"),
    "keys": (RUN, lambda: "".join(f"k{n} = 1\n" for n in range(100_001)), "at most 100000 keys"),
    "jobs": (RUN, lambda: "[[job]]\n" * 10_001, "at most 10000"),
    "variants": (RUN, lambda: "[[variant]]\n" * 1001, "at most 1000"),
    "hosts": (with_topology(kind="fat-tree", radix=1024), 0, "at most 1048576"),
    "memory": (with_topology(kind="fat-tree", radix=96), 0, "would take about"),
    "host list": (with_job(pattern="all-reduce", hosts="0-1000000," * 2000 + "1"), 0, "at most 1048576 hosts"),
    "arrivals": (with_job(pattern="poisson", size="1B", duration="1000s"), 0, "10000000|10 million"),
    "sweep": (["sweep", "in", "--out=o", "--vary=seed=1..999999999"], 0, "100000"),
    "json size": (SONIC, 64 * MIB + 1, "at most 64 MiB"),
    "json depth": (SONIC, lambda: '{"a":' * MIB, "more than 16 deep"),
    "import size": (HTSIM, 256 * MIB + 1, "at most 256 MiB"),
    "words": (HTSIM, lambda: ("1 " * 1000 + "\n") * 16_001, "at most 16000000 words"),
    "line": (trace("csv"), lambda: "1," * 9 * MIB, "a line can be at most 16 MiB"),
    "trace size": (trace("goal"), 2048 * MIB + 1, "at most 2048 MiB"),
    "trace ranks": (trace("goal"), lambda: "num_ranks 999999999\n", "rank"),
    "packed trace": (trace("chakra"), lambda: lzma.compress(bytes(16 * MIB), preset=0) * 200, "at most 2048 MiB"),
    "log size": (["busbw", "--compare", "in"], 1024 * MIB + 1, "at most 1024 MiB"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("case", CASES)
def test_beyond_a_limit(sluice, case):
    arguments, content, causes = CASES[case]
    content = content() if callable(content) else content
    with open(sluice.folder / "in", "wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
    result = sluice.call(*arguments, preexec_fn=cap)
    (sluice.folder / "in").unlink()
    assert result.returncode == 2 and any(cause in result.stderr for cause in causes.split("|")), result.stderr[:999]
