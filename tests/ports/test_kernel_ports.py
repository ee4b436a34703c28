"""What af_packet, af_xdp and tap lose or hide is counted all the same."""

import signal
import time

import pytest

from benches import cables, counters, drops_of, send_raw, veth_cables, write_of

SMALL = 'topology = { hosts = 2, host_rate = "1Gbps" }\nnic.mtu = 1024\n'


def overflow(sluice, switch, until, send, leaked=0):
    """Sends 20,000 frames to a switch that is stopped. Each must be forwarded or counted."""
    switch.child.send_signal(signal.SIGSTOP)
    send(20_000)
    switch.child.send_signal(signal.SIGCONT)
    until(lambda: counters(sluice, "tx_prio3_packets")[1] + counters(sluice, "drops_device")[0] == 20_000)
    run = switch.stop()
    assert list(drops_of(run)) == ["device"] and run["leaked_mbufs"] == leaked


@pytest.mark.parametrize("driver", ["af_packet", "af_xdp"])
def test_a_sockets_overflow_is_counted(sluice, launch, network, until, driver):
    ends, ports = veth_cables(network, driver, mtu=1500)
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up", 2)
    leaked = None if driver == "af_xdp" else 0
    overflow(sluice, switch, until, lambda count: send_raw(network, ends, count, size=1000, interface="host0"), leaked)


def test_a_taps_overflow_is_counted(sluice, launch, network, until):
    ports = cables(*((f"net_tap{n},iface=tap{n}", None) for n in range(2)))
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up", 2)
    overflow(sluice, switch, until, lambda count: send_raw(network, network.switch, count, size=1000, interface="tap0"))


def test_af_xdp_goes_through_all_its_mbufs_and_leaves_the_mtu_as_it_was(sluice, launch, network):
    ends, ports = veth_cables(network, "af_xdp", mtu=1500)
    # The queue takes most of the pool, so that its last mbufs come into use too.
    deep = 'nic = { mtu = 1024, cc = "none" }\nswitch = { buffer = "8MB", alpha = 8 }'
    text = write_of("30MB", "400Mbps", deep) + '[[event]]\nlink = ["host1", "switch0"]\nrate = "150Mbps"\n'
    scenario = sluice.scenario(text + ports.replace("host =", "mtu = 2000\nhost ="))
    for n in range(2):
        network.run(ends, "ip", "link", "set", f"host{n}", "mtu", "2000")
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    assert launch("gen", scenario, within=ends).result()["totals"]["retransmits"] == 0
    run = switch.stop()
    assert (drops_of(run), run["leaked_mbufs"]) == ({}, None)
    assert "mtu 1500" in network.run(network.switch, "ip", "link", "show", "sw0")


@pytest.mark.parametrize("driver", ["af_packet", "af_xdp"])
def test_a_link_without_carrier_is_down(sluice, launch, network, until, driver):
    ends, ports = veth_cables(network, driver, mtu=1500)
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up", 2)
    network.run(ends, "ip", "link", "set", "host1", "down")
    # Some may go before the switch has looked.
    send_raw(network, ends, 100, gap=0.002, size=1000, interface="host0")
    switch.wait_for("host1's link is down")
    until(lambda: counters(sluice, "drops_link_down") == [0, 100])
    assert counters(sluice, "link_up") == [1, 0]
    network.run(ends, "ip", "link", "set", "host1", "up")
    switch.wait_for("host1's link is up", 2)
    send_raw(network, ends, 7, size=1000, interface="host0")
    time.sleep(0.3)
    run = switch.stop()
    assert (drops_of(run), run["totals"]["packet_hops"]) == ({"link_down": 100}, 7)
    assert network.run(ends, "cat", "/sys/class/net/host1/statistics/rx_packets").strip() == "7"


def test_frames_for_an_interface_that_is_taken_down_count_once(sluice, launch, network, until):
    ends, ports = veth_cables(network, mtu=1500)
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up", 2)
    # So that they are sent before it has seen the link go down.
    switch.child.send_signal(signal.SIGSTOP)
    send_raw(network, ends, 100, size=1000, interface="host0")
    network.run(network.switch, "ip", "link", "set", "sw1", "down")
    switch.child.send_signal(signal.SIGCONT)
    until(lambda: counters(sluice, "drops_link_down") == [0, 100])
    assert drops_of(switch.stop()) == {"link_down": 100}


def test_a_frame_that_only_a_vlan_tag_would_excuse_is_counted(sluice, launch, network, until):
    ends, ports = veth_cables(network, mtu=1500)
    network.run(network.switch, "ip", "link", "set", "sw0", "mtu", "1504")
    network.run(ends, "ip", "link", "set", "host0", "mtu", "1504")
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up", 2)
    for size in (1514, 1515):
        send_raw(network, ends, 5, size=size, interface="host0")
    until(lambda: counters(sluice, "drops_oversize") == [0, 5])
    assert drops_of(switch.stop()) == {"oversize": 5}
    assert network.run(ends, "cat", "/sys/class/net/host1/statistics/rx_packets").strip() == "5"


def test_a_tap_that_is_moved_away_says_why_it_is_down(sluice, launch, network):
    ports = cables(("net_tap0,iface=tap0", None))
    switch = launch("switch", sluice.scenario(SMALL + ports), "--socket=control", within=network.switch)
    switch.wait_for("link is up")
    network.run(network.switch, "ip", "link", "set", "tap0", "netns", network.add_namespace())
    switch.wait_for("its interface has left this network namespace").wait_for("use a veth pair")
    assert counters(sluice, "link_up")[0] == 0
