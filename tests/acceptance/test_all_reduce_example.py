"""The claims that the README makes for examples/all-reduce.toml, at full size."""

from pathlib import Path
from statistics import mean

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "all-reduce.toml"


def test_spraying_nears_line_rate_and_reordering_ruins_plain_rc(sluice):
    runs = {run["variant"]: run for run in sluice.runs(EXAMPLE, job__train__verify="true")}
    assert runs["spray"]["jobs"][0]["busbw_gbps"] >= 94
    assert runs["spray"]["totals"]["retransmits"] == 0
    assert runs["spray-random-rc"]["jobs"][0]["busbw_gbps"] < 25
    assert runs["spray-random-rc"]["totals"]["drops"] == 0
    assert [run["jobs"][0]["wrong"] for run in runs.values()] == [0, 0, 0]


def test_ecmp_averages_under_60_gbps(sluice):
    runs = [sluice.runs(EXAMPLE, "--variant", "ecmp", seed=seed)[0] for seed in range(1, 6)]
    assert mean(run["jobs"][0]["busbw_gbps"] for run in runs) < 60


@pytest.mark.parametrize("variant", ["ecmp", "spray", "spray-random-rc"])
def test_the_sum_is_right_with_loss(sluice, variant):
    (run,) = sluice.runs(EXAMPLE, "--variant", variant, job__train__verify="true", topology__loss=0.001)
    assert run["jobs"][0]["wrong"] == 0
    assert run["totals"]["drops"] == pytest.approx(0.001 * run["totals"]["packet_hops"], rel=0.1)
