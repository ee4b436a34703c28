"""MSCCL's XML algorithms."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

RING = (Path(__file__).resolve().parents[2] / "examples" / "import" / "ring.xml").read_text()
SAMPLES = Path(os.environ.get("SLUICE_TEST_DATA", "/nonexistent"), "samples", "msccl")


def import_text(sluice, text):
    return sluice.call("import", "trace", sluice.scenario(text, "algorithm.xml"))


def replay(sluice, text, size):
    scenario = sluice.scenario(import_text(sluice, text).stdout)
    return sluice.runs(scenario, job__trace__verify="true", job__trace__size=f"{size}B")[0]["jobs"][0]


@pytest.mark.parametrize("size", [12, 3_000_000, 15 * 2**20])
def test_a_ring_all_reduce_moves_its_bytes_and_passes_verify(sluice, size):
    job = replay(sluice, RING, size)
    assert (job["ranks"], job["bytes"], job["wrong"]) == (3, 4 * size, 0)
    assert "a right all-reduce" in job["notes"][-1]


def test_its_steps_wait_for_each_other(sluice):
    """Four chunks of 1 MB, one after another: each takes 81.6 us at 100G, two cables, and a frame in the switch."""
    assert replay(sluice, RING, 3_000_000)["time_us"] == pytest.approx(4 * (81.6 + 2.3) + 2, rel=0.01)


def test_an_unknown_attribute_is_named(sluice):
    result = import_text(sluice, RING.replace('chan="0"', 'chan="0" colour="red"'))
    assert '"colour" (3)' in result.stderr and "skipped nothing" not in result.stderr


@pytest.mark.parametrize(
    "right, wrong, message",
    [
        ('type="rrs"', 'type="rcs"', "the algorithm is wrong: chunk"),
        ('type="r" srcbuf="i" srcoff="2" dstbuf="i" dstoff="2"', 'type="r" dstbuf="i" dstoff="1"', "is wrong"),
        ('type="rrs"', 'type="rrx"', "algorithm.xml:5: expected a type"),
        ('type="r"', 'type="nop"', "no step receives what this one sends"),
        ('type="s"', 'type="s" depid="0" deps="4"', "a dependency cycle"),
        ('ngpus="3"', 'ngpus="4"', "ngpus is 4, and it lists 3"),
        ("</algo>", "", "not whole XML"),
    ],
)
def test_a_faulty_algorithm_is_refused_with_its_cause(sluice, right, wrong, message):
    result = import_text(sluice, RING.replace(right, wrong, 1))
    assert result.returncode == 2 and message in result.stderr


def test_a_custom_collective_runs_unchecked(sluice):
    text = RING.replace('type="rrs"', 'type="rcs"').replace("allreduce", "custom")
    assert "assumed that its result is right" in replay(sluice, text, 12)["notes"][-1]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs SLUICE_TEST_DATA")
def test_the_samples_pass_verify_and_move_the_chunks_that_their_steps_send(sluice):
    files = sorted(SAMPLES.glob("*.xml"))
    assert files
    for file in files:
        algo = ElementTree.parse(file).getroot()
        sent = sum(int(step.get("cnt")) for step in algo.iter("step") if step.get("type").endswith("s"))
        job = replay(sluice, file.read_text(), 4096 * int(algo.get("nchunksperloop")))
        assert (job["bytes"], job["wrong"]) == (4096 * sent, 0)
