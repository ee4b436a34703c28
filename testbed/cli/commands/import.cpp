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
  if (format == "simai") return import_simai(files);
  if (format == "cabling") return import_cabling(files);
  if (format == "htsim") {
    if (files.empty() || files.size() > 2) throw InputError("expected sluice import htsim MATRIX [TOPOLOGY]");
    return import_htsim(files[0], files.size() == 2 ? std::optional(files[1]) : std::nullopt);
  }
  if (files.size() != 1) throw InputError(fmt::format("expected sluice import {} CONFIG", format));
  return format == "powertcp" ? import_powertcp(files[0]) : import_hpcc(files[0]);
}

}  // namespace

int import_command(const ImportArguments& arguments) {
  const std::string format =
      kind::Name{{"hpcc", "conweave", "powertcp", "simai", "htsim", "trace", "sonic", "cabling"}}.parse(
          {arguments.format});
  Import result = import_as(format, arguments.files);
  // A trace has had its dry run already.
  if (format != "trace") result.try_out();
  for (const std::string& note : result.notes) spdlog::info("{}", note);
  fmt::print("{}", result.scenario);
  return kExitFinished;
}

}  // namespace sluice
