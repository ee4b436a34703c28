"""`sluice test nic` between two Soft-RoCE guests. Linux's rxe goes back N, and has no code for pauses or CNPs."""

import json
import subprocess

import pytest

import rig as soft_roce


@pytest.mark.short
def test_soft_roce_goes_back_n_and_ignores_pauses_and_marks(rig):
    words = ["timeout", "200", soft_roce.SLUICE, "test", "nic", soft_roce.EXAMPLE, "--json"]
    with subprocess.Popen(soft_roce.inside(rig.fabric, *words), stdout=subprocess.PIPE, text=True) as tester:
        try:
            rig.guests[0].run("for try in $(seq 30); do ping -qc1 -W1 10.0.0.2 && exit; done; exit 1")
            # 4.096 us x 2^16 is 268 ms.
            transfer = "ib_write_bw -F -x 1 --tclass=106 -u 16 -t 4 -D 150"
            rig.guests[1].run(f"{transfer} >/dev/null 2>&1 & echo $! >transfer; sleep 2")
            rig.guests[0].run(f"{transfer} 10.0.0.2 >/dev/null 2>&1 & echo $! >transfer")
            document = json.loads(tester.communicate()[0])
        finally:
            tester.terminate()
            for guest in rig.guests:
                guest.run("kill $(cat transfer) || true")
    tests = {test["name"]: test for test in document["tests"]}
    assert [name for name, test in tests.items() if test["verdict"] == "fail"] == ["pause", "cnp", "rate-cut"], tests
    assert "ignores pauses" in tests["pause"]["text"] and "ignores marks" in tests["cnp"]["text"]
    assert (tests["loss"]["figures"]["go_back_n_flag"], tests["connection"]["figures"]["mtu_bytes"]) == (1, 4096)
    assert tests["timeout"]["figures"]["timeout_us"] == pytest.approx(4.096 * 2**16, rel=0.2)
    assert (document["settings"]["nic.transport"], document["settings"]["nic.cc"]) == ("rc", "none")
