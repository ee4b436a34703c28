#include <spdlog/spdlog.h>

#include "scenario/check/inspection.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/load.hpp"

namespace sluice {

int check_command(const CheckArguments& arguments) {
  const Scenario scenario = load(read_document(arguments.scenario), arguments.assignments, arguments.variants,
                                 {.only_checks = true});
  for (const std::string& warning : scenario.warnings) spdlog::warn("{}", warning);
  std::vector<Inspection> inspections(scenario.experiments.size());
  std::ranges::transform(scenario.experiments, inspections.begin(), inspect);
  fmt::print("{}", arguments.json ? inspections_json(inspections, scenario.warnings)
                                  : inspections_text(inspections));
  const Safety worst = std::ranges::max(inspections, {}, &Inspection::safety).safety();
  return worst >= (arguments.strict ? Safety::kWarning : Safety::kUnsafe) ? kExitUnfinished : kExitFinished;
}

}  // namespace sluice
