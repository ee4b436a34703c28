#include "scenario/import/cabling/cabling.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

auto reader_for(const std::string& text, const std::string& path) {
  const std::string lower = lower_case(text);
  if (contains(lower, "switchname=") || contains(lower, "blockname=") || contains(lower, "ringname="))
    return read_slurm;
  const bool has_records = contains(lower, "switch") && contains(lower, "\"[");
  if (has_records || contains(lower, "guid=") || contains(text, "' - '")) return read_ibnetdiscover;
  if (contains(lower, "graph") && contains(lower, "{")) return read_dot;
  throw InputError(
      path +
      ": this is none of ibnetdiscover's output, a topology.dot, lldpctl's JSON and Slurm's topology.conf");
}

}  // namespace

std::size_t Cabling::device(const std::string& key) {
  const auto [entry, is_new] = device_with_key_.try_emplace(key, devices.size());
  if (is_new && devices.size() == kMostHosts)
    throw InputError(fmt::format("at most {} devices are possible", kMostHosts));
  if (is_new) devices.push_back({key});
  return entry->second;
}

void Cabling::connect(End one, End other, std::optional<Rate> rate, const ImportReport::Place& place) {
  if (one.device == other.device) return report.skipped("cables from a device to itself", place);
  for (const End& end : {one, other}) {
    const auto known = cable_at_.find({end.device, end.port});
    if (known == cable_at_.end()) continue;
    Cable& cable = cables[known->second];
    const auto is_on_it = [&cable](const End& own) {
      return std::ranges::any_of(cable.ends, [&](const End& each) {
        return each.device == own.device && (each.port == own.port || each.port.empty() || own.port.empty());
      });
    };
    if (!is_on_it(one) || !is_on_it(other))
      return report.skipped("cables at a port that has another already", place);
    if (rate && cable.rate && *rate != *cable.rate)
      report.skipped("rates that differ from that at the cable's other end", place);
    if (!cable.rate) cable.rate = rate;
    ++cable.sightings;
    return;
  }
  if (cables.size() == Topology::kMostLinks)
    throw InputError(fmt::format("at most {} cables are possible", Topology::kMostLinks));
  for (const End& end : {one, other}) {
    if (!end.port.empty()) cable_at_[{end.device, end.port}] = cables.size();
  }
  cables.push_back({{std::move(one), std::move(other)}, rate});
}

Import import_cabling(const std::vector<std::string>& paths) {
  if (paths.empty()) throw InputError("expected sluice import cabling FILE...");
  ScenarioDraft draft;
  Cabling cabling(draft);
  std::vector<CablingFile> of_lldp;
  for (const std::string& path : paths) {
    CablingFile file{path, read_plain_text(path, 256 * kMiB)};
    contains(file.text, "\"lldp\"") ? of_lldp.push_back(std::move(file))
                                    : reader_for(file.text, path)(file, cabling);
  }
  read_lldpctl(of_lldp, cabling);
  std::string source =
      file_name_of(paths.front()) + (paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "");
  placing_errors([&] { return source; }, [&] { set_cabled_topology(std::move(cabling), draft); });
  return draft.finish(source);
}

}  // namespace sluice
