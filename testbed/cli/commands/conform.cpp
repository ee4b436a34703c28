// `sluice conform`: what every algorithm should manage, with its default settings.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "cc/registry.hpp"
#include "switch/policy/algorithm_choice.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/load.hpp"
#include "testbed/run.hpp"

namespace sluice {
namespace {

struct Verdict {
  bool passes;
  std::string figures;
};

struct Trial {
  const char* name;
  const char* scenario;  ///< its job f has flows, which go to host 0 unless it says otherwise
  Verdict (*judge)(const RunResult& run);
};

Verdict judge_alone(const RunResult& run) {
  const double share = run.jobs[0].share_of_ideal.value();
  return {share >= 0.9, fmt::format("{:.1f}% of the ideal rate (at least 90)", 100 * share)};
}

Verdict judge_sharing(const RunResult& run) {
  const double share = run.jobs[0].share_of_ideal.value();
  const double fairness = run.jobs[0].fairness.value();
  return {share >= 0.5 && fairness >= 0.9 && run.totals.drops == 0,
          fmt::format("{:.1f}% of the ideal rate (at least 50), Jain's index {:.3f} (at least 0.9), {} drops",
                      100 * share, fairness, run.totals.drops)};
}

Verdict judge_loss(const RunResult& run) {
  return {run.totals.drops > 0, fmt::format("all data right after {} drops", run.totals.drops)};
}

/// The NIC has refused any rate or window that is not above 0.
Verdict judge_bounds(const RunResult& run) {
  std::size_t samples = 0;
  std::size_t faulty = 0;
  for (const FlowTrace& trace : run.dynamics.value().traces) {
    for (const FlowSample& sample : trace.samples) {
      ++samples;
      const bool is_finite =
          std::ranges::all_of(sample.controller, [](double value) { return std::isfinite(value); });
      faulty += is_finite && sample.controller.size() == trace.controller_variables.size() ? 0 : 1;
    }
  }
  return {faulty == 0,
          fmt::format("rates and windows above 0; variables missing or not finite in {} of {} samples",
                      faulty, samples)};
}

Verdict judge_spreading(const RunResult& run) {
  // Four flows on one of four uplinks would get a quarter.
  const double share = run.jobs[0].share_of_ideal.value();
  return {share >= 0.3 && run.totals.drops == 0,
          fmt::format("{:.1f}% of the ideal rate (at least 30), {} drops", 100 * share, run.totals.drops)};
}

Verdict judge_lossless(const RunResult& run) {
  return {run.totals.drops == 0, fmt::format("{} drops", run.totals.drops)};
}

Verdict judge_signalling(const RunResult& run) {
  return {run.totals.nics.cnps > 0,
          fmt::format("{} CNPs for {} marks", run.totals.nics.cnps, run.totals.ecn_marks)};
}

Verdict judge_moving(const RunResult& run) {
  const auto used = std::ranges::count_if(run.ports, [](const PortResult& port) {
    return port.node == "leaf1" && port.peer.starts_with("spine") && port.counters.busy > 50us;
  });
  return {used > 1, fmt::format("{} of 4 uplinks used (at least 2)", used)};
}

constexpr std::array<Trial, 6> kControllerTrials{{
    {"fills an idle link", "job.f = { from = 1, size = '50MB' }", judge_alone},
    {"fills a slow, long link",
     "topology = { host_rate = '1Gbps', delay = '200us' }\njob.f = { from = 1, size = '20MB' }", judge_alone},
    {"shares a bottleneck", "job.f = { from = '1-4', size = '100MB' }", judge_sharing},
    {"survives loss", "topology.loss = 0.005\njob.f = { from = '1-2', size = '4MB', verify = true }",
     judge_loss},
    {"survives loss under MRC",
     "topology.loss = 0.005\nnic = { transport = 'mrc', paths = 'single' }\njob.f = { size = '1MB', verify = "
     "true }",
     judge_loss},
    {"stays within bounds",
     "topology.hosts = 65\nrun.sample = '20us'\njob.f.size = '500KB'\n"
     "event = [{ at = '300us', link = ['host0', 'switch0'], rate = '10Gbps', duration = '1ms' }, { at = "
     "'400us', link = ['host1', 'switch0'], rate = '1Gbps' }]",
     judge_bounds},
}};

/// On two leaves with four hosts each, and four spines.
constexpr std::array<Trial, 5> kFabricTrials{{
    {"fills an idle path", "job.f = { from = 4, size = '20MB' }", judge_alone},
    {"uses several paths",
     "job.f = { from = '0-7', to = [4, 5, 6, 7, 0, 1, 2, 3], size = '8MB' }\nnic.qps = 4", judge_spreading},
    {"keeps an incast lossless",
     "job.f = { from = '1-7', size = '4MB', verify = true }\nswitch = { buffer = '2MB', flow_control = "
     "'pfc', trim "
     "= false }\nnic.cc = 'none'",
     judge_lossless},
    {"survives loss across the fabric",
     "topology.loss = 0.002\njob.f = { from = '4-7', size = '2MB', verify = true }", judge_loss},
    {"survives a link that fails",
     "job.f = { from = '0-3', to = '4-7', size = '8MB', verify = true }\nnic.qps = 8\n"
     "event = [{ at = '100us', link = ['leaf1', 'spine0'], state = 'down', duration = '3ms' }]",
     judge_loss},
}};

constexpr std::array<Trial, 1> kReceiverTrials{
    {{"signals congestion", "job.f = { from = '1-4', size = '10MB' }", judge_signalling}}};

/// For a NIC that sprays, since a hash spreads several flows whatever their entropy.
constexpr std::array<Trial, 1> kSprayingTrials{
    {{"moves a congested flow", "topology.fabric_rate = '25Gbps'\njob.f = { from = 4, size = '10MB' }",
      judge_moving}}};

struct Entrant {
  std::string name;
  std::span<const Trial> trials;
  std::vector<std::string> settings;
};

std::vector<Entrant> all_entrants() {
  std::vector<Entrant> all;
  const auto choice = [](const std::string& key, const std::string& name) {
    return key + "=" + Value{name}.literal();
  };
  const auto add_for_fabric = [&](const std::string& key, const std::string& name,
                                  const std::string& transport, bool sprays) {
    all.push_back({name,
                   kFabricTrials,
                   {choice(key, name), choice("nic.transport", transport), "topology.kind=leaf-spine",
                    "topology.leaves=2", "topology.spines=4", "topology.hosts_per_leaf=4"}});
    if (sprays) all.push_back({name, kSprayingTrials, std::vector(all.back().settings)});
  };
  for (const std::string& name : algorithm_names()) {
    all.push_back({name, kControllerTrials, {choice("nic.cc", name)}});
    if (make_algorithm(name)->needs().picks_paths) add_for_fabric("nic.cc", name, "rc-ooo", true);
  }
  for (const std::string& name : receiver_algorithm_names()) {
    const std::vector<std::string> settings{choice("nic.receiver", name), choice("nic.cc", "dcqcn")};
    all.push_back({name, kControllerTrials, settings});
    all.push_back({name, kReceiverTrials, settings});
  }
  for (const std::string& name : path_algorithm_names()) {
    const PathNeeds needs = make_path_algorithm(name)->needs();
    add_for_fabric("nic.paths", name, needs.probes ? "mrc" : "rc-ooo", needs.sprays);
  }
  for (const AlgorithmKey& key : kAlgorithmKeys) {
    for (const std::string& name : algorithms_under(key))
      add_for_fabric(std::string("switch.") + key.name, name, "rc-ooo", false);
  }
  return all;
}

/// It runs twice, which shows an algorithm that has a state outside its objects.
Verdict run_trial(const Trial& trial, std::vector<std::string> settings) {
  settings.insert(settings.end(), {"job.f.pattern=flows", "run.limit=20s"});
  const Scenario scenario = load(parse_document(trial.scenario, trial.name), settings);
  const RunResult result = run(scenario.experiments[0]);
  if (result.status != Status::kCompleted) return {false, result.reason};
  const RunResult again = run(scenario.experiments[0]);
  if (again.jobs[0].share_of_ideal != result.jobs[0].share_of_ideal ||
      again.totals.drops != result.totals.drops)
    return {false, "a second run with the same seed gave another result"};
  return trial.judge(result);
}

}  // namespace

int conform_command(const std::vector<std::string>& names) {
  std::vector<Entrant> entrants = all_entrants();
  kind::Name known;
  for (const Entrant& each : entrants) {
    if (std::ranges::count(known.names, each.name) == 0) known.names.push_back(each.name);
  }
  std::set<std::string> wanted;
  for (const std::string& name : names) wanted.insert(known.parse({name}));
  std::erase_if(entrants,
                [&](const Entrant& each) { return !wanted.empty() && !wanted.contains(each.name); });

  bool all_pass = true;
  for (const Entrant& entrant : entrants) {
    for (const Trial& trial : entrant.trials) {
      const Verdict verdict = run_trial(trial, entrant.settings);
      fmt::print("{}  {} {}: {}\n", verdict.passes ? "ok  " : "FAIL", entrant.name, trial.name,
                 verdict.figures);
      all_pass &= verdict.passes;
    }
  }
  return all_pass ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice
