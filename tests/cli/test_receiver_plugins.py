"""Receivers, and controllers with parts in other nodes, as plugins built against the installed headers alone."""

import csv
import subprocess

import pytest

INCAST = 'topology.hosts = 5\njob.f = { pattern = "flows", size = "1MB" }\n'
ACROSS = """topology = { kind = "leaf-spine", leaves = 2, spines = 4, hosts_per_leaf = 1 }
job.f = { pattern = "flows", from = 1, to = 0, size = "4MB" }
nic = { transport = "rc-ooo", cc = "scout" }
run.sample = "10us"
"""

SOURCE = """
#include "cc/switch_algorithm.hpp"
using namespace sluice;

// A CNP for every 100th packet, unless `does` names a fault.
struct Hundredth final : Receiver {
  Hundredth(ReceiverAccess& access, std::string does) : access(access), does(does) {}
  void on_packet(FlowId flow, const ReceivedPacket& packet) override {
    bytes += static_cast<double>(packet.payload);
    if (++packets % 100 == 0) access.send_cnp(flow);
    if (does == "stray") access.send_cnp(flow + 9);
    if (does == "past") access.wake_at(access.now() - 1ns);
    if (does == "spin") access.wake_at(access.now());
    if (does == "throw") throw std::out_of_range("no such thing");
    while (does == "flood") access.send_notice(flow, {});
  }
  void on_timer() override { access.wake_at(access.now()); }
  std::vector<double> trace(Time) const override { return {bytes}; }
  ReceiverAccess& access;
  std::string does;
  int packets = 0;
  double bytes = 0;
};
struct Hundredths final : ReceiverAlgorithm {
  void declare(Settings& settings) override { settings.add("does", does, kind::Text{}, ""); }
  std::vector<Variable> variables() const override { return {{"bytes", ""}}; }
  std::unique_ptr<Receiver> start_receiver(ReceiverAccess& access) const override {
    return std::make_unique<Hundredth>(access, does);
  }
  std::string does = "nothing";
};

// One object picks paths, and keeps those that are quick. Switches count themselves in its tags.
struct Scout final : Controller {
  Scout(const FlowContext& flow, bool floods) : Controller(flow), flow(flow), floods(floods) {}
  Entropy choose_path(Time, PortId) override {
    return quick.size() > 8 ? quick[flow.draws.below(8)] : static_cast<Entropy>(flow.draws.below(1024));
  }
  void on_path_feedback(Time, PortId, const PathFeedback& feedback) override {
    if (feedback.rtt && *feedback.rtt < flow.own_base_rtt - 20us) quick.push_back(*feedback.entropy);
  }
  void on_send(Time now, SentPacket& packet) override {
    packet.tag = Tag(0);
    while (floods) flow.access->send_notice(now, {});
  }
  void on_ack(Time, const Ack& ack) override { hops = ack.tag->as<int>(); }
  std::vector<double> trace(Time) const override {
    const Backlog backlog = flow.access->backlog();
    return {double(hops), double(backlog.size), double(backlog.unsent), double(flow.identity.source)};
  }
  FlowContext flow;
  bool floods;
  std::vector<Entropy> quick;
  int hops = 0;
};
struct Counter final : SwitchLogic {
  std::optional<std::uint64_t> on_packet(SwitchPacket& packet) override {
    if (packet.senders_tag) packet.senders_tag = Tag(packet.senders_tag->as<int>() + 1);
    return std::nullopt;
  }
};
struct Counters final : SwitchAlgorithm {
  SwitchTraits traits() const override { return {}; }
  std::unique_ptr<SwitchLogic> start_switch(SwitchAccess&) const override { return std::make_unique<Counter>(); }
};
struct Scouts final : Algorithm {
  void declare(Settings& settings) override { settings.add("floods", floods, kind::Flag{}, ""); }
  Needs needs() const override { return {.feedback = true, .tags = true, .picks_paths = true}; }
  const SwitchAlgorithm* switch_part() const override { return &counters; }
  std::vector<Variable> variables() const override {
    return {{"hops", ""}, {"size", ""}, {"unsent", ""}, {"source", ""}};
  }
  std::unique_ptr<Controller> start_flow(const FlowContext& flow) const override {
    return std::make_unique<Scout>(flow, floods);
  }
  Counters counters;
  bool floods = false;
};
const bool kBoth = register_algorithm<Hundredths>("hundredth") && register_algorithm<Scouts>("scout");
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory, plugin_compiler):
    path = tmp_path_factory.mktemp("receiver-plugins") / "both.so"
    subprocess.run([*plugin_compiler, "-xc++", "-", "-o", path], input=SOURCE, text=True, check=True)
    return f"--plugin={path}"


def values_in(path, variable):
    with open(path) as table:
        return [float(row["value"]) for row in csv.DictReader(table) if row["variable"] == variable]


@pytest.mark.parametrize("clock", [[], ["--dilate=100"]])
def test_a_receiver_hears_of_every_packet_and_traces_its_variables(sluice, plugin, clock):
    (run,) = sluice.runs(sluice.scenario('nic.receiver = "hundredth"\n' + INCAST), plugin, "--out=o", *clock)
    assert run["totals"]["cnps"] == run["totals"]["cnps_handled"] == 4 * 245 // 100
    received = values_in(sluice.folder / "o" / "node-traces.csv", "hundredth.bytes")
    assert received == sorted(received) and received[-1] == pytest.approx(4e6, rel=0.02)
    assert "hundredth.bytes" in (sluice.folder / "o" / "report.html").read_text()


@pytest.mark.parametrize(
    "does, cause",
    [
        ("stray", "named flow 9"),
        ("past", "set its timer in the past"),
        ("spin", "did not move its timer on"),
        ("throw", "threw an exception: no such thing"),
        ("flood", "floods its link"),
    ],
)
def test_a_faulty_receiver_ends_the_run_with_its_name(sluice, plugin, does, cause):
    scenario = sluice.scenario(f'nic.receiver = "hundredth"\nreceiver.hundredth.does = "{does}"\n' + INCAST)
    (run,) = sluice.runs(scenario, plugin, status=1)
    assert run["status"] == "failed" and f'the receiver "hundredth" {cause}' in run["reason"]


def test_a_controller_sees_its_flow_and_its_switch_part(sluice, plugin):
    sluice.runs(sluice.scenario(ACROSS), plugin, "--out=o")
    hops, size, unsent, source = (
        values_in(sluice.folder / "o" / "traces.csv", f"cc.{name}") for name in ("hops", "size", "unsent", "source")
    )
    assert (hops[-1], size[-1], source[-1]) == (3, 4e6, 1)
    # In 10 us, 100G sends 29.6 packets of 4,218 B.
    assert unsent[5] - unsent[15] == pytest.approx(296 * 4096, abs=4096)
    (run,) = sluice.runs(sluice.scenario(ACROSS), plugin, status=1, cc__scout__floods="true")
    assert 'the controller "scout" floods its link' in run["reason"]


@pytest.mark.parametrize("transport", ["rc-ooo", "mrc"])
def test_a_controller_picks_paths_by_each_packets_delay(sluice, plugin, transport):
    links = [f'{{ between = ["host{n}", "leaf{n}"] }}' for n in (0, 1)]
    links += [f'{{ between = ["leaf{n}", "near"] }}' for n in (0, 1)]
    links += [f'{{ between = ["leaf{n}", "far"], delay = "20us" }}' for n in (0, 1)]
    topology = f'kind = "custom", hosts = 2, switches = ["leaf0", "leaf1", "near", "far"], link = [{", ".join(links)}]'
    scenario = sluice.scenario(f"topology = {{ {topology} }}\n" + ACROSS.split("\n", 1)[1])
    sluice.runs(scenario, plugin, "--out=o", nic__transport=transport, job__f__size="40MB")
    with open(sluice.folder / "o" / "ports.csv") as table:
        sent = {row["peer"]: int(row["frames_sent"]) for row in csv.DictReader(table) if row["node"] == "leaf1"}
    assert sent["far"] < 0.1 * sent["near"]


def test_both_kinds_have_their_trials(sluice, plugin):
    printed = sluice.call("conform", "hundredth", "scout", plugin).stdout
    assert "hundredth shares a bottleneck" in printed and "ok    hundredth signals congestion" in printed
    assert "ok    scout moves a congested flow" in printed
    assert "ok    scout fills an idle link" in printed and "scout uses several paths" in printed


def test_a_capture_does_not_take_notices_for_requests(sluice):
    (run,) = sluice.runs(sluice.scenario(INCAST), "--capture=host1", "--out=o", nic__cc="rccc")
    assert run["totals"]["retransmits"] == 0
    assert "retransmissions   0\n" in sluice.call("pcap", "stats", "o/capture.pcapng").stdout
