"""The comparisons of docs/validation.md. The largest cases take fewer seeds here."""

import os
from pathlib import Path

import pytest

import peers


@pytest.fixture
def reference():
    folder = Path(os.environ.get("SLUICE_TEST_DATA", "/nonexistent")) / "reference"
    if not folder.is_dir():
        pytest.skip("SLUICE_TEST_DATA does not lead to the other simulators' inputs and results")
    return folder


def check(comparisons):
    assert comparisons
    assert all(abs(each.difference) <= each.tolerance for each in comparisons), [each.row() for each in comparisons]


@pytest.mark.parametrize("case", peers.STARS)
def test_ns3_star(reference, case):
    check(peers.star(reference, case))


@pytest.mark.parametrize("case", peers.FAT_TREES)
def test_ns3_fat_tree(reference, case):
    check(peers.fat_tree(reference, case, peers.SEEDS[:4]))


@pytest.mark.parametrize("case", peers.HTSIM)
def test_htsim(reference, case):
    check(peers.htsim(reference, case, peers.SEEDS if case.startswith("perm128") else peers.SEEDS[:2]))
