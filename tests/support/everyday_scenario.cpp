#include "tests/support/everyday_scenario.hpp"

#include "tests/support/scenario_writer.hpp"

namespace sluice::test {
namespace {

class EverydayWriter : ScenarioWriter {
 public:
  EverydayWriter(std::uint64_t seed, Operations operations) : ScenarioWriter(seed, operations) {}

  EverydayScenario write() && {
    topology();
    fabric_switch();
    for (std::uint32_t jobs = draws_.chance(0.6) ? 1 : between(2, 3); jobs > 0; --jobs) job();
    for (std::uint32_t events = draws_.chance(0.3) ? between(1, 3) : 0; events > 0; --events) {
      event(false);
      pick("at", {"0us", "10us", "60us"});
      has_faults_ = true;
    }
    EverydayScenario scenario{std::exchange(text_, ""), has_faults_, "", ""};
    event(true);
    scenario.event = std::exchange(text_, "");
    line(fmt::format("[[job]]\npattern = \"flows\"\nfrom = {}\nto = {}\nsize = \"300KB\"", hosts_,
                     hosts_ + 1));
    operation_ = "write";
    algorithms(balance_);
    scenario.bystander = text_;
    return scenario;
  }

 private:
  void topology() {
    line("[topology]");
    kind_ = pick("kind", {"star", "dumbbell", "leaf-spine", "leaf-spine", "fat-tree", "rail", "custom"});
    pick("host_rate", {"10Gbps", "25Gbps", "100Gbps", "100Gbps", "400Gbps"});
    if (kind_ != "star" && draws_.chance(0.3)) pick("fabric_rate", {"25Gbps", "100Gbps", "400Gbps"});
    pick("delay", {"300ns", "1us", "1us", "5us"});
    if (draws_.chance(0.25)) planes_ = number("planes", 2, 4);
    has_faults_ = draws_.chance(0.08);
    if (has_faults_) line("loss = 0.001");
    if (kind_ == "leaf-spine") {
      hosts_ = number("leaves", 2, 4);
      hosts_ *= number("hosts_per_leaf", 3, 6);
      number("spines", 2, 4);
    } else if (kind_ == "fat-tree") {
      hosts_ = number("tiers", 2, 3) == 2 ? 8 : 16;
      hosts_ *= number("oversubscription", 1, 2);
    } else if (kind_ == "rail") {
      line("gpus_per_server = 2\nhosts_per_leaf = 2");
      hosts_ = 2 * number("servers", 3, 6);
    } else {
      hosts_ = number("hosts", 6, 20);
    }
    hosts_ -= 2;
    if (kind_ == "custom") chain();
  }

  /// Each switch halves the share of those further away.
  void chain() {
    line(R"(switches = ["switch0", "switch1", "switch2", "switch3"])");
    const auto link = [this](const std::string& lower, std::uint32_t upper, bool is_plain = false) {
      line(fmt::format("[[topology.link]]\nbetween = [\"{}\", \"switch{}\"]", lower, upper));
      if (is_plain) return;
      if (draws_.chance(0.2)) pick("rate", {"10Gbps", "40Gbps", "200Gbps"});
      if (draws_.chance(0.1)) pick("delay", {"50ns", "30us"});
    };
    for (std::uint32_t index = 1; index < 4; ++index) link(fmt::format("switch{}", index), index - 1);
    for (std::uint32_t host = 0; host < hosts_ + 2; ++host)
      link(fmt::format("host{}", host), host == 0 || host >= hosts_ ? 0 : draws_.below(4), host >= hosts_);
  }

  void fabric_switch() {
    line("[switch]");
    balance_ =
        pick("balance", {"ecmp", "ecmp", "ecmp", "ecmp", "spray", "spray-random", "flowlet", "adaptive"});
    if (draws_.chance(0.25)) flow_control_ = pick("flow_control", {"pfc", "credit", "credit", "none"});
    if (kind_ != "custom" && draws_.chance(0.4)) line("buffer = \"12MB\"\nalpha = 0.008");
  }

  void job() {
    begin_job();
    const std::string_view pattern =
        pick("pattern", {"flows", "flows", "flows", "permutation", "all-reduce", "all-gather", "broadcast",
                         "all-to-all", "send-receive", "poisson", "inference", "training"});
    const std::uint32_t scale = 1U << between(2, 10);
    if (pattern == "flows" && draws_.chance(0.5)) {
      line(fmt::format("from = \"0-{}\"\nto = \"{}-{}\"", hosts_ / 2 - 1, hosts_ - hosts_ / 2, hosts_ - 1));
    } else if (pattern == "flows" || pattern == "inference") {
      line(fmt::format("from = \"{}-{}\"\nto = 0", between(1, hosts_ - 1), hosts_ - 1));
    } else {
      line(fmt::format("hosts = \"0-{}\"", between(2, hosts_ - 1)));
    }
    if (pattern == "poisson" || pattern == "inference") {
      line(pattern == "poisson" ? "duration = \"200us\"\nsize = \"10KB\""
                                : "duration = \"200us\"\ninterval = \"5us\"");
    } else {
      line(fmt::format("size = \"{}KB\"",
                       scale * between(1, pattern == "flows" || pattern == "permutation" ? 4 : 2)));
    }
    if (pattern == "all-reduce" || pattern == "all-gather")
      pick("placement", {"packed", "scatter", "random"});
    if (pattern == "training") line("forward = \"50us\"\nbackward = \"100us\"");
    if (pattern == "training" && draws_.chance(0.5)) line("stragglers = 1");
    if (draws_.chance(0.2)) pick("start", {"20us", "100us"});
    if (draws_.chance(0.6)) algorithms(balance_);
    if (draws_.chance(0.15)) number("nic.qps", 2, 4);
    if (draws_.chance(0.15)) line("nic.mtu = 1024");
    if (draws_.chance(0.05)) line("nic.window = \"16KB\"");
  }

  /// Unless it `may_last`, the fabric recovers, so that every job can end.
  void event(bool may_last) {
    const std::string plane = planes_ > 1 ? fmt::format("plane{}-", draws_.below(planes_)) : "";
    const bool has_spines = kind_ == "leaf-spine" || kind_ == "fat-tree" || kind_ == "rail";
    const std::string_view change = one_of(
        {"state = \"down\"", "rate = \"10Gbps\"", "rate = \"800Gbps\"", "loss = 0.1", "storm = \"host0\""});
    line(fmt::format("[[event]]\n{}", change));
    if (!may_last || draws_.chance(0.5)) pick("duration", {"20us", "300us"});
    if (change.starts_with("storm")) return;
    if (kind_ != "star" && draws_.chance(0.6)) {
      line(fmt::format(R"(link = ["{0}{1}", "{0}{2}"])", plane, has_spines ? "leaf0" : "switch0",
                       has_spines ? "spine0" : "switch1"));
    } else {
      line(fmt::format(R"(link = ["host0", "{}{}"])", plane, has_spines ? "leaf0" : "switch0"));
    }
  }

  std::string_view kind_;
  std::string_view balance_;
  std::uint32_t hosts_ = 0;  // without the last two
  std::uint32_t planes_ = 1;
  bool has_faults_ = false;
};

}  // namespace

EverydayScenario everyday_scenario(std::uint64_t seed, Operations operations) {
  return EverydayWriter(seed, operations).write();
}

}  // namespace sluice::test
