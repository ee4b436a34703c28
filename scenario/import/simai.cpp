// SimAI takes three files on its command line, and its SimAI.conf names neither of the others.
#include <fmt/format.h>

#include <filesystem>

#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/hpcc.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

struct SimAiFiles {
  std::optional<std::string> topology;
  std::optional<std::string> config;
  std::optional<std::string> workload;

  void add(const std::string& path) {
    const std::string text = lower_case(read_plain_text(path, kLargestTrace));
    std::optional<std::string>* own = looks_like_aicb(text) ? &workload : &topology;
    if (contains(text, "cc_mode") || contains(text, "kmin_map")) own = &config;
    if (*own)
      throw InputError(fmt::format(
          "{} and {} seem to be of one kind; expected a topology, a workload and a SimAI.conf", **own, path));
    *own = path;
  }
};

}  // namespace

Import import_simai(const std::vector<std::string>& paths) {
  SimAiFiles files;
  for (const std::string& path : paths) files.add(path);
  if (!files.topology)
    throw InputError(
        "expected sluice import simai TOPOLOGY [WORKLOAD] [SIMAI_CONF]; a workload alone is a trace");
  ScenarioDraft draft;
  std::optional<HpccConfig> config;
  if (files.config) config.emplace(*files.config, draft);
  const HpccNetwork network =
      HpccNetwork::read(*files.topology, config ? config->number("ERROR_RATE_PER_LINK", 0) : 0, draft);
  if (config) {
    set_from_ns3(*config, Ns3Dialect::kHpcc, network, {}, draft);
  } else {
    draft.assume("the NICs and switches have Sluice's defaults, since there is no SimAI.conf");
  }
  draft.set_topology(network.topology);
  if (files.workload) {
    draft.add_job(
        "workload", "trace",
        fmt::format("file = {}\n", Value{std::filesystem::absolute(*files.workload).string()}.literal()));
  } else {
    draft.note("there is no workload, so add a [[job]]");
  }
  return draft.finish(file_name_of(*files.topology));
}

}  // namespace sluice
