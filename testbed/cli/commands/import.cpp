#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "core/error.hpp"
#include "core/setting_kinds.hpp"
#include "scenario/import/importers.hpp"
#include "testbed/cli/commands.hpp"

namespace sluice {

namespace {

Import import_as(const std::string& format, const std::vector<std::string>& files) {
  if (format == "trace") return import_trace(files);
  if (format == "sonic") return import_sonic(files);
  if (format == "hpcc" && files.size() == 1) return import_hpcc(files[0]);
  if (format == "htsim" && files.size() == 2) return import_htsim(files[0], files[1]);
  throw InputError(
      fmt::format("expected sluice import {} {}", format, format == "hpcc" ? "CONFIG" : "MATRIX TOPOLOGY"));
}

}  // namespace

int import_command(const ImportArguments& arguments) {
  const std::string format = kind::Name{{"hpcc", "htsim", "trace", "sonic"}}.parse({arguments.format});
  const Import result = import_as(format, arguments.files);
  const bool is_simulator = format == "hpcc" || format == "htsim";
  for (const std::string& note : result.notes)
    spdlog::info("{}{}", is_simulator ? "not carried over: " : "", note);
  fmt::print("{}", result.scenario);
  return kExitFinished;
}

}  // namespace sluice
