"""Algorithms for the switch as plugins, built against the installed headers alone."""

import subprocess

import pytest

ACROSS = """topology = { kind = "leaf-spine", leaves = 2, spines = 4, hosts_per_leaf = 4 }
job.f = { pattern = "flows", from = "0-3", to = "4-7", size = "4MB" }
"""
INCAST = 'topology.hosts = 5\nnic.cc = "none"\njob.f = { pattern = "flows", size = "1MB" }\n'

# One algorithm under several names. Its setting `does` picks what it does.
TRICKS = """
#include <stdexcept>
#include "cc/switch_algorithm.hpp"
using namespace sluice;
struct Logic final : SwitchLogic {
  Logic(SwitchAccess& access, std::string does) : access(access), does(does) {}
  PortId choose(SwitchPacket& packet, std::span<const PortId> ports) override {
    static unsigned shared = 0;
    if (does == "share") return ports[mix_bits(++shared) % ports.size()];
    return does == "stray" ? 99 : does == "host" ? 0 : packet.ecmp_port(ports);
  }
  Bytes drop_threshold(const SwitchPacket&, Bytes, Bytes) override { return 100'000; }
  Bytes pause_threshold(QueueId, Bytes, Bytes) override { return 20'000; }
  bool marks(QueueId, Bytes) override { return ++asked % 10 == 0 && asked <= 70; }
  std::optional<std::uint64_t> on_packet(SwitchPacket& packet) override {
    if (does == "hoard") return 1;
    if (does == "throw") throw std::out_of_range("no such thing");
    if (does == "toss") throw 3;
    if (does == "weigh") (void)access.route(1).paths();
    if (does == "nap" && access.edge() == 0 && packet.is_data) {
      if (asked++ == 0) access.wake_at(packet.now + 1900us);
      return 1;
    }
    if (does == "peek") (void)access.queued({500, 3});
    if (does == "past") access.wake_at(packet.now - 1ns);
    if (does == "spin" || does == "flood") access.wake_at(packet.now);
    while (does == "loop") access.send_notice(1, {});
    if (does == "count" && packet.is_data) {
      packet.tag = Tag(packet.tag.as<int>() + 1);
      if (packet.destination_edge == access.edge() && packet.tag.as<int>() != 3) throw std::logic_error("not 3 hops");
    }
    if (does != "ask" || access.edge() != 0 || has_answer) return std::nullopt;
    access.send_notice(1, Tag(packet.flow));
    return packet.flow;
  }
  void on_notice(EdgeId from, const Tag& content) override {
    if (does != "ask") return;
    has_answer = access.edge() == 0;
    if (has_answer) access.release(content.as<std::uint64_t>());
    else access.send_notice(from, content);
  }
  void on_timer() override {
    if (does == "nap") return asked = 0, access.release(1);
    if (does == "flood") access.send_notice(access.edge() == 1 ? 0 : 1, {});
    access.wake_at(access.now() + (does == "flood" ? 1ns : 0ns));
  }
  SwitchAccess& access;
  std::string does;
  int asked = 0;
  bool has_answer = false;
};
template <bool kBalances, bool kBuffers, bool kMarks, bool kTalks>
struct Tricks final : SwitchAlgorithm {
  SwitchTraits traits() const override {
    return {.balances = kBalances, .sets_thresholds = kBuffers, .marks = kMarks, .tags = kTalks,
            .sends_notices = kTalks, .longest_hold = 2ms};
  }
  void declare(Settings& settings) override { settings.add("does", does, kind::Text{}, ""); }
  std::unique_ptr<SwitchLogic> start_switch(SwitchAccess& access) const override {
    return std::make_unique<Logic>(access, does);
  }
  std::string does = kBalances ? "share" : "nothing";
};
const bool kAll = register_algorithm<Tricks<true, false, false, true>>("ports") &&
                  register_algorithm<Tricks<false, true, true, false>>("fixed") &&
                  register_algorithm<Tricks<false, false, true, false>>("seven") &&
                  register_algorithm<Tricks<false, false, false, true>>("talker");
"""

LETFLOW = """
// LetFlow (Vanini et al., NSDI 2017): after a gap, a flow draws a new port at random.
#include <algorithm>
#include <vector>

#include "cc/switch_algorithm.hpp"

namespace {
using namespace sluice;

class LetFlowSwitch final : public SwitchLogic {
 public:
  LetFlowSwitch(SwitchAccess& access, std::uint32_t entries) : access_(access), table_(entries) {}

  PortId choose(SwitchPacket& packet, std::span<const PortId> ports) override {
    Entry& entry = table_[packet.hash % table_.size()];
    if (packet.now - entry.last_seen >= access_.flowlet_gap() || std::ranges::count(ports, entry.port) == 0)
      entry.port = ports[access_.draws().below(static_cast<std::uint32_t>(ports.size()))];
    entry.last_seen = packet.now;
    return entry.port;
  }

 private:
  struct Entry {
    PortId port = kNoPort;
    Time last_seen{};
  };
  SwitchAccess& access_;
  std::vector<Entry> table_;
};

class LetFlow final : public SwitchAlgorithm {
 public:
  std::string summary() const override { return "After a gap, a flow draws a new port at random."; }
  SwitchTraits traits() const override { return {.balances = true, .moves_flowlets = true}; }
  void declare(Settings& settings) override {
    settings.add("entries", entries_, kind::Integer{1, 1 << 20}, "The size of the flowlet table.");
  }
  std::unique_ptr<SwitchLogic> start_switch(SwitchAccess& access) const override {
    return std::make_unique<LetFlowSwitch>(access, entries_);
  }

 private:
  std::uint32_t entries_ = 4096;
};

const bool kLetFlow = register_algorithm<LetFlow>("letflow");
}  // namespace
"""


@pytest.fixture(scope="module")
def plugins(request, tmp_path_factory, plugin_compiler):
    example = (request.config.rootpath / "examples" / "fewest_flows.cpp").read_text()
    assert len(example.splitlines()) < 80
    sources = {"example": example, "tricks": TRICKS, "namesake": example.replace('("fewest-flows")', '("spray")')}
    sources["letflow"] = LETFLOW
    folder = tmp_path_factory.mktemp("switch-plugins")
    for name, source in sources.items():
        subprocess.run([*plugin_compiler, "-xc++", "-", "-o", folder / name], input=source, text=True, check=True)
    return {name: f"--plugin={folder / name}" for name in sources}


def test_the_example_gives_each_flow_an_uplink_and_conforms(sluice, plugins):
    assert "[balance.fewest-flows]  A new flow" in sluice.call("list", plugins["example"]).stdout
    scenario = sluice.scenario('switch.balance = "fewest-flows"\n' + ACROSS)
    # Time that the live clock skipped would count against the job.
    for clock in ([], ["--dilate=100", "--set=live.catch_up=1s"]):
        assert sluice.runs(scenario, plugins["example"], *clock)[0]["jobs"][0]["share_of_ideal"] > 0.6
    assert sluice.call("conform", "fewest-flows", plugins["example"]).returncode == 0
    assert "needs --plugin" in sluice.call("run", scenario).stderr
    assert 'already an algorithm called "spray"' in sluice.call("list", plugins["namesake"]).stderr


def test_letflow_as_a_plugin_matches_the_built_in_flowlets(sluice, plugins):
    scenario = sluice.scenario(ACROSS + 'switch.flowlet_gap = "2us"\nnic = { transport = "rc-ooo", window = "40KB" }')

    def mean_time(balance):
        options = (scenario, plugins["letflow"], "--no-try")
        runs = [sluice.runs(*options, switch__balance=balance, seed=n) for n in range(30)]
        return sum(run["jobs"][0]["fct_us"]["mean"] for (run,) in runs) / 30

    assert mean_time("letflow") == pytest.approx(mean_time("flowlet"), rel=0.03)


def test_one_setting_brings_all_of_an_algorithms_parts(sluice, plugins):
    scenario = sluice.scenario('switch.buffer_policy = "fixed"\n' + INCAST)
    (run,) = sluice.runs(scenario, plugins["tricks"])
    # The usual threshold is over the 1 MB that each sender has.
    assert run["totals"]["pauses"] > 0 and (run["totals"]["drops"], run["totals"]["ecn_marks"]) == (0, 7)
    (lossy,) = sluice.runs(scenario, plugins["tricks"], switch__flow_control="none", switch__ecn__enabled="false")
    assert lossy["totals"]["drops_by_cause"]["queue_limit"] > 0 and lossy["totals"]["ecn_marks"] == 0
    (marked,) = sluice.runs(sluice.scenario('switch.marking = "seven"\n' + INCAST), plugins["tricks"])
    assert (marked["totals"]["pauses"], marked["totals"]["ecn_marks"]) == (0, 7)


@pytest.mark.parametrize("options", [[], ["--cores=2"], ["--dilate=100"]])
def test_a_tag_starts_empty_and_follows_its_packet(sluice, plugins, options):
    scenario = sluice.scenario('switch.logic = "talker"\nlogic.talker.does = "count"\n' + ACROSS)
    assert sluice.runs(scenario, plugins["tricks"], *options)[0]["status"] == "completed"


def test_a_packet_is_held_while_a_notice_goes_there_and_back(sluice, plugins):
    scenario = sluice.scenario('switch.logic = "talker"\n' + ACROSS.replace('"0-3", to = "4-7"', "0, to = 4"))
    free, held = (
        sluice.runs(scenario, plugins["tricks"], job__f__size="1KB", logic__talker__does=does)[0]
        for does in ("nothing", "ask")
    )
    # Four links of 1 us, and 94 B at 100G on each.
    assert held["jobs"][0]["time_us"] - free["jobs"][0]["time_us"] == pytest.approx(4 * (1 + 94 * 8e-5))
    assert held["totals"]["packet_hops"] - free["totals"]["packet_hops"] == 4


@pytest.mark.parametrize(
    "does, cause",
    [
        ("stray", "chose port 99, which is not among the ports 4, 5, 6, 7"),
        ("host", "chose port 0,"),
        ("hoard", "held a packet for longer than its longest_hold of 2ms"),
        ("flood", "more notices than its link can carry"),
        ("loop", "more notices than they can carry"),
        ("throw", "threw an exception: no such thing"),
        ("toss", "threw an exception (in leaf0, at "),
        ("weigh", "need the trait weighs_routes"),
        ("peek", "asked about port 500"),
        ("past", "its timer in the past"),
        ("spin", "did not move its timer on"),
    ],
)
def test_a_fault_ends_the_run_with_the_name_and_the_cause(sluice, plugins, does, cause):
    text = f'switch = {{ balance = "ports", buffer = "1MB" }}\nbalance.ports.does = "{does}"\n' + ACROSS
    (run,) = sluice.runs(sluice.scenario(text), plugins["tricks"], status=1)
    assert (run["status"], run["leaked_mbufs"]) == ("failed", None)
    assert run["reason"].startswith('the switch algorithm "ports"') and cause in run["reason"]


def test_state_that_outlives_a_run_fails_the_suite(sluice, plugins):
    result = sluice.call("conform", "ports", plugins["tricks"])
    assert result.returncode == 1 and "the same seed gave another result" in result.stdout


@pytest.mark.parametrize(
    "settings, message",
    [
        ('switch = { balance = "conga", logic = "talker" }', "a switch has room for one"),
        ('node.leaf1.switch.balance = "conga"', "every switch must run it, and leaf0 does not"),
        ('switch = { balance = "conweave", flow_control = "credit" }', "no credit"),
        ("balance.drill.samples = 0", "balance.drill.samples"),
        ('switch.marking = "fixed"', "is not a choice"),
    ],
)
def test_what_cannot_work_is_refused(sluice, plugins, settings, message):
    result = sluice.call("run", sluice.scenario(f"{settings}\n{ACROSS}"), plugins["tricks"])
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize("transport", ["rc", "rc-ooo", "mrc"])
def test_a_held_packet_does_not_time_out(sluice, plugins, transport):
    text = 'switch = { logic = "talker", buffer = "1MB" }\nlogic.talker.does = "nap"\n' + ACROSS
    (run,) = sluice.runs(sluice.scenario(text), plugins["tricks"], job__f__size="8KB", nic__transport=transport)
    assert run["jobs"][0]["time_us"] > 1900 and run["totals"]["retransmits"] == 0


def test_check_does_not_quote_thresholds_that_an_algorithm_has_replaced(sluice, plugins):
    scenario = sluice.scenario('switch = { marking = "seven", balance = "conweave" }\n' + ACROSS)
    report = sluice.call("check", scenario, plugins["tricks"]).stdout
    assert "marks begin at" not in report and '"conweave" holds packets' in report


def test_abm_knows_a_queue_pair_that_sprays(sluice):
    (run,) = sluice.runs(sluice.root / "examples" / "abm.toml", "--variant=abm", nic__paths="spray")
    assert run["totals"]["retransmits"] == 0
