#include "tests/support/random_scenario.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <vector>

#include "core/random.hpp"
#include "tests/support/scenario_writer.hpp"

namespace sluice::test {
namespace {

class Writer : ScenarioWriter {
 public:
  Writer(std::uint64_t seed, Operations operations) : ScenarioWriter(seed, operations) {}

  RandomScenario write() && {
    topology();
    fabric_switch();
    nic();
    events();
    for (std::uint32_t jobs = between(1, 3); jobs > 0; --jobs) job();
    return {text_, is_lossless_};
  }

 private:
  void rate(std::string_view key) {
    pick(key, {"10Gbps", "25Gbps", "37.3Gbps", "100Gbps", "100Gbps", "400Gbps"});
  }
  void delay() { pick("delay", {"50ns", "333ns", "1us", "1us", "7us"}); }

  void topology() {
    line("[topology]");
    kind_ = pick("kind", {"star", "dumbbell", "leaf-spine", "leaf-spine", "fat-tree", "custom"});
    rate("host_rate");
    if (kind_ != "star") rate("fabric_rate");
    delay();
    pick("reroute_delay", {"0us", "20us"});
    has_planes_ = draws_.chance(0.15);
    if (has_planes_) number("planes", 2, 4);
    if (draws_.chance(0.2)) {
      pick("loss", {"0.001", "0.005"});
      pick("link_retry", {"false", "true"});
      is_lossless_ = false;
    }
    if (kind_ == "leaf-spine") {
      hosts_ = number("leaves", 2, 4);
      hosts_ *= number("hosts_per_leaf", 1, 3);
      number("spines", 2, 3);
    } else if (kind_ == "fat-tree") {
      hosts_ = number("tiers", 2, 3) == 2 ? 8 : 16;
      hosts_ *= number("oversubscription", 1, 2);
    } else {
      hosts_ = number("hosts", 2, 9);
    }
    if (kind_ == "dumbbell") number("parallel", 1, 3);
    if (kind_ == "custom") random_tree();
  }

  /// A tree has no cycle for PFC to deadlock on.
  void random_tree() {
    line(R"(switches = ["s0", "s1", "s2", "s3"])");
    const auto link = [this](const std::string& lower, std::uint32_t upper) {
      line(fmt::format("[[topology.link]]\nbetween = [\"{}\", \"s{}\"]", lower, upper));
      rate("rate");
      delay();
    };
    for (std::uint32_t index = 1; index < 4; ++index) link(fmt::format("s{}", index), draws_.below(index));
    for (std::uint32_t host = 0; host < hosts_; ++host) link(fmt::format("host{}", host), draws_.below(4));
  }

  void fabric_switch() {
    line("[switch]\nlossless = [3, 4]\nweights = [1, 1, 1, 3, 2, 1, 1, 1]\nbuffer = \"20MB\"");
    flow_control_ = pick("flow_control", {"pfc", "pfc", "pfc", "credit", "none"});
    if (flow_control_ == "none") is_lossless_ = false;
    if (flow_control_ == "credit") {
      pick("lane_buffer", {"auto", "9400B", "60KB"});
      if (draws_.chance(0.5)) line("lanes = [0, 1, 2, 5, 2, 5, 6, 7]");
    }
    if (draws_.chance(0.2))
      line(R"(min_rates = [[4, "30%"]])"
           "\n"
           R"(max_rates = [[3, "60%"]])");
    if (draws_.chance(0.2))
      line("arbitration = { high = [[4, 64]], low = [[3, 128], [1, 10]], high_limit = 2 }");
    if (draws_.chance(0.2)) line(R"(watchdog = { action = "alert", detect = "10us", restore = "20us" })");
    pick("alpha", {"0.001", "0.004", "0.125"});
    pick("lossy_alpha", {"0.01", "1"});
    pick("reserved", {"0B", "4KiB"});
    pick("pause_quanta", {"300", "65535"});
    balance_ =
        pick("balance", {"ecmp", "ecmp", "ecmp", "spray", "spray-random", "flowlet", "adaptive", "drill",
                         "weighted", "conga", flow_control_ == "credit" ? "conga" : "conweave"});
    if (balance_ == "flowlet" || balance_ == "conga") pick("flowlet_gap", {"300ns", "100us"});
    pick("buffer_policy", {"dynamic", "dynamic", "abm"});
    pick("trim", {"true", "false"});
    pick("queue_limit", {"auto", "200KB"});
    pick("latency", {"0ns", "400ns"});
    pick("ecn.at", {"dequeue", "enqueue"});
    pick("ecn.kmin", {"0B", "20KB"});
    pick("ecn.kmax", {"20KB", "2MB"});
  }

  void nic() {
    line("[nic]\nretry_limit = 50");

    if (draws_.chance(0.15)) line("receive_rate = \"20Gbps\"\nreceive_buffer = \"64KB\"");
    if (draws_.chance(0.15)) line(R"(max_rates = [[3, "70%"]])");
    pick("cnp_delay", {"0us", "5us"});
    pick("first_psn", {"0", "16777200"});
    line("[cc.dcqcn]");
    pick("flavour", {"nvidia", "paper", "ns3"});
  }

  void events() {
    if (draws_.chance(0.15)) line("[[event]]\nstorm = \"host1\"\nat = \"9us\"\nduration = \"150us\"");
    if (kind_ != "leaf-spine") return;
    const auto event = [this](std::string_view at) {
      line(fmt::format("[[event]]\nlink = [\"{0}leaf0\", \"{0}spine1\"]\nat = \"{1}\"",
                       has_planes_ ? "plane1-" : "", at));
    };
    if (draws_.chance(0.5)) {
      event("7us");
      rate("rate");
    }
    if (draws_.chance(0.3)) {
      event("15us");
      line("state = \"down\"");
      event("60us");
      line("state = \"up\"");
      is_lossless_ = false;
    }
  }

  void job() {
    begin_job();
    if (pick("pattern", {"flows", "all-reduce"}) == "flows") {
      const std::uint32_t last = number("to", 1, hosts_ - 1) - 1;
      line(fmt::format("from = \"0-{}\"\nsize = \"{}B\"", last, between(0, 600'000)));
    } else {
      line(fmt::format("size = \"{}B\"", 4 * between(1, 600'000 / hosts_)));
      pick("placement", {"packed", "scatter", "random"});
      pick("chunk", {"5KB", "512KiB"});
      number("pipeline", 1, 8);
    }
    pick("start", {"0us", "0us", "13us"});
    if (pick("priority", {"3", "3", "3", "4", "4", "1"}) == "1") is_lossless_ = false;
    pick("verify", {"true", "true", "false"});
    algorithms(balance_);
    pick("nic.mtu", {"512", "1000", "4096", "9000"});
    pick("nic.ip", {"ipv4", "ipv6"});
    pick("nic.ack_every", {"auto", "auto", "1", "16", "20"});
    if (draws_.chance(0.2)) number("nic.qps", 2, 5);
    if (draws_.chance(0.3)) number("nic.vlan", 1, 4094);
    if (draws_.chance(0.2)) pick("nic.window", {"8KB", "100KB"});
    if (operation_ == "read") pick("nic.max_reads", {"1", "3", "16"});
  }

  std::string_view kind_;
  std::string_view balance_;
  bool has_planes_ = false;
  std::uint32_t hosts_ = 0;
  bool is_lossless_ = true;
};

}  // namespace

std::uint64_t property_seeds() {
  const char* const wanted =
      std::getenv("SLUICE_PROPERTY_SEEDS");  // NOLINT(concurrency-mt-unsafe): one thread
  return wanted != nullptr ? std::stoull(wanted) : 150;
}

RandomScenario random_scenario(std::uint64_t seed, Operations operations) {
  return Writer(seed, operations).write();
}

}  // namespace sluice::test
