#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "cc/registry.hpp"
#include "tests/support/random_scenario.hpp"

namespace sluice::test {

/// Writes a scenario from seeded draws. They are made one statement at a time, since the order of a call's
/// arguments is the compiler's choice.
class ScenarioWriter {
 protected:
  using Options = std::vector<std::string_view>;

  explicit ScenarioWriter(std::uint64_t seed, Operations operations = Operations::kWrite)
      : draws_(seed), text_(fmt::format("seed = {}\n", seed)), operations_(operations) {}

  std::uint32_t between(std::uint32_t least, std::uint32_t most) {
    return least + draws_.below(most - least + 1);
  }

  void line(std::string_view text) { text_ += fmt::format("{}\n", text); }

  std::string_view one_of(const Options& options) {
    return options[draws_.below(static_cast<std::uint32_t>(options.size()))];
  }

  std::string_view pick(std::string_view key, const Options& options) {
    const std::string_view value = one_of(options);
    line(fmt::format("{} = \"{}\"", key, value));
    return value;
  }

  std::uint32_t number(std::string_view key, std::uint32_t least, std::uint32_t most) {
    const std::uint32_t value = between(least, most);
    line(fmt::format("{} = {}", key, value));
    return value;
  }

  /// Starts a job, with its operation.
  void begin_job() {
    line("[[job]]");
    if (operations_ == Operations::kAny)
      operation_ = pick("operation", {"read", "read", "read", "send", "send", "write"});
  }

  /// A job's, of whatever is registered, in any combination that Sluice does not refuse.
  void algorithms(std::string_view balance) {
    const bool is_mrc =
        operation_ == "write" && pick("nic.transport", {"rc", "rc-ooo", "irn", "mrc"}) == "mrc";
    const bool has_acks = operation_ != "read";
    if (is_mrc) pick("nic.routing", {"hash", "srv6"});
    const auto choose = [this](std::string_view key, std::vector<std::string> names, auto is_refused) {
      std::erase_if(names, is_refused);
      return std::string(pick(key, {names.begin(), names.end()}));
    };
    const bool keeps_one_path = draws_.chance(0.4);
    const std::string paths = choose("nic.paths", path_algorithm_names(), [&](const std::string& name) {
      const PathNeeds needs = make_path_algorithm(name)->needs();
      return (needs.probes && !is_mrc) || (needs.sprays && keeps_one_path) || (needs.feedback && !has_acks);
    });
    const bool moves =
        make_path_algorithm(paths)->needs().sprays || (balance != "ecmp" && balance != "flowlet");
    choose("nic.cc", algorithm_names(), [&](const std::string& name) {
      const std::unique_ptr<Algorithm> algorithm = make_algorithm(name);
      const Needs needs = algorithm->needs();

      return (moves && needs.telemetry) || ((needs.feedback || needs.tags) && !has_acks) ||
             (flow_control_ == "credit" && algorithm->switch_part() != nullptr);
    });
  }

  RandomStream draws_;
  std::string text_;
  Operations operations_;
  std::string_view flow_control_ = "pfc";
  std::string_view operation_ = "write";  // of the job that is being written
};

}  // namespace sluice::test
