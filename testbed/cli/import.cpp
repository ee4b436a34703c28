#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "core/error.hpp"
#include "core/setting_kinds.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/import/importers.hpp"

namespace sluice {

int import_command(const ImportArguments& arguments) {
  const std::string format = kind::Name{{"hpcc", "htsim", "trace", "sonic"}}.parse({arguments.format});
  if (format == "trace" || format == "sonic") {
    const Import result = (format == "trace" ? import_trace : import_sonic)(arguments.files);
    for (const std::string& note : result.notes) spdlog::info("{}", note);
    fmt::print("{}", result.scenario);
    return kExitFinished;
  }
  const bool is_htsim = format == "htsim";
  const std::vector<std::string>& files = arguments.files;
  if (files.size() != (is_htsim ? 2 : 1))
    throw InputError(is_htsim ? "expected sluice import htsim MATRIX TOPOLOGY"
                              : "expected sluice import hpcc CONFIG");
  const Import result = is_htsim ? import_htsim(files[0], files[1]) : import_hpcc(files[0]);
  for (const std::string& note : result.notes) spdlog::info("not carried over: {}", note);
  fmt::print("{}", result.scenario);
  return kExitFinished;
}

}  // namespace sluice
