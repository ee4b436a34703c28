// `sluice test` as a library: plan a suite for a scenario, and run it on a bench.
#pragma once

#include "testbed/tester/bench/bench.hpp"

namespace sluice::tester {

inline constexpr std::string_view kNicSuite = "nic";
inline constexpr auto kSuites =
    std::to_array<std::string_view>({"throughput", "latency", "burst", "buffer", "incast", "head-of-line",
                                     "pfc", "ecn", "watchdog", "all", kNicSuite});

/// Whose cables the suite takes: with `on_devices`, those with a device at the tester's end. Throws
/// SettingError, with a key from the scenario's top.
std::vector<HostId> hosts_to_test(const Experiment& experiment, std::string_view suite, bool on_devices);

struct TestRun {
  std::string suite;
  bool is_real = false;
  std::vector<HostId> hosts{};
  std::optional<Timestamps> timestamps{};
  std::vector<TestResult> results{};
  std::string failure{};  ///< of the bench; the tests from then on are skipped

  [[nodiscard]] const TestResult* find(std::string_view name) const {
    const auto found = std::ranges::find(results, name, &TestResult::name);
    return found != results.end() ? &*found : nullptr;
  }
  /// Nothing unless that test gave it.
  [[nodiscard]] std::optional<double> figure(std::string_view test, std::string_view name) const {
    const TestResult* const result = find(test);
    return result != nullptr ? result->figure(name) : std::nullopt;
  }
  [[nodiscard]] std::ptrdiff_t count(Verdict verdict) const {
    return std::ranges::count(results, verdict, &TestResult::verdict);
  }
};

/// For the suite `nic` on the virtual clock, the experiment's one job must be a long flow between the two
/// hosts.
class TestPlan {
 public:
  /// It opens no bench yet. Throws SettingError.
  TestPlan(const Experiment& experiment, const std::string& suite, bool on_devices, MakeBench make_bench,
           Observer& observer);
  TestPlan(const TestPlan&) = delete;
  TestPlan& operator=(const TestPlan&) = delete;
  ~TestPlan();

  [[nodiscard]] std::vector<std::string> names() const;

  /// `review` gets each result as it comes, and may change it. Throws InputError if a device cannot be
  /// opened.
  TestRun run(const std::function<void(TestResult&)>& review);

 private:
  struct Testers;

  TestResult run_one(const Test& test);

  TestRun run_;
  std::unique_ptr<Testers> testers_;
  std::vector<Test> tests_;
};

}  // namespace sluice::tester
