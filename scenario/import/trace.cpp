#include "traffic-gen/workload/traces/trace.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "scenario/import/importers.hpp"

namespace sluice {

Import import_trace(const std::vector<std::string>& paths) {
  if (paths.empty()) throw InputError("expected sluice import trace FILE...");
  Value::List files;
  for (const std::string& path : paths) files.push_back({std::filesystem::absolute(path).string()});
  const std::unique_ptr<Pattern> pattern = Chosen<PatternKind>("trace")->make();
  Settings settings;
  pattern->declare(settings);
  std::ranges::find(settings.all(), "file", &Setting::key)->read({files});
  const PlacedWorkload placed = pattern->place({std::vector<std::uint32_t>(kMostHosts), {}});

  const HostId hosts = std::max<HostId>(std::ranges::max(placed.hosts) + 1, 2);
  const std::string servers =
      placed.ranks_in_server > 1 ? fmt::format("gpus_per_server = {}\n", placed.ranks_in_server) : "";
  return {paths.front(),
          fmt::format("[topology]\nkind = \"star\"\nhosts = {}\n{}\n[[job]]\nname = \"trace\"\npattern = "
                      "\"trace\"\nfile = {}\n",
                      hosts, servers, (files.size() == 1 ? files.front() : Value{files}).literal()),
          placed.notes};
}

}  // namespace sluice
