#include <spdlog/spdlog.h>

#include "scenario/export/exporters.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/load.hpp"

namespace sluice {

int export_command(const ExportArguments& arguments) {
  const std::string syntax = kind::Name{export_kinds()}.parse({arguments.kind});
  const Scenario scenario =
      load(read_document(arguments.scenario), arguments.assignments, arguments.variants);
  if (scenario.experiments.size() > 1)
    throw InputError(fmt::format("{}: export one variant at a time; pick one, as with --variant {}",
                                 arguments.scenario, scenario.experiments.front().variant));
  for (const std::string& warning : scenario.warnings) spdlog::warn("{}", warning);
  const Export result = export_as(syntax, {scenario.experiments.front(), arguments.node, arguments.ports});
  for (const std::string& note : result.notes) spdlog::info("{}", note);
  fmt::print("{}", result.text);
  return kExitFinished;
}

}  // namespace sluice
