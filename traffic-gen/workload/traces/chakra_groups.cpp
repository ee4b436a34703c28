#include "traffic-gen/workload/traces/chakra_groups.hpp"

#include <fmt/format.h>

#include "core/shallow_json.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

/// Older releases of PyTorch map each global rank to its place in the group.
std::vector<Rank> ranks_in(const nlohmann::json& listed) {
  std::vector<Rank> ranks;
  for (const auto& item : listed.items()) {
    const std::int64_t rank = integer_in(listed.is_object() ? item.key() : item.value().dump()).value_or(-1);
    if (rank < 0 || rank >= kMostHosts) throw InputError("a process group lists something that is no rank");
    ranks.push_back(static_cast<Rank>(rank));
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Rank stride_of(const std::vector<Rank>& ranks) {
  const Rank stride = ranks.size() > 1 ? ranks[1] - ranks[0] : 1;
  const auto is_uneven = [stride](Rank one, Rank next) { return next - one != stride; };
  return std::ranges::adjacent_find(ranks, is_uneven) == ranks.end() ? stride : 0;
}

nlohmann::json groups_in(std::string_view text) {
  const std::size_t first = text.find("[{");
  const std::size_t last = text.rfind("}]");
  if (first == std::string_view::npos || last == std::string_view::npos || last < first)
    throw InputError("its process_group:init node lists no groups");
  return parse_shallow_json(text.substr(first, last + 2 - first));
}

}  // namespace

ProcessGroups::ProcessGroups(const ChakraFile& file, ImportReport& report) {
  if (file.process_groups.empty()) return;
  nlohmann::json listed;
  try {
    listed = groups_in(file.process_groups);
  } catch (const InputError&) {
    report.skipped("lists of process groups that are not whole JSON", [&] { return file.path; });
    return;
  }
  std::map<std::vector<Rank>, int> seen;
  for (const nlohmann::json& each : listed) {
    const auto name = each.find(each.contains("pg_name") ? "pg_name" : "pg_id");
    if (name == each.end() || !each.contains("ranks")) {
      report.skipped("process groups without a name or ranks", [&] { return file.path; });
      continue;
    }
    std::vector<Rank> ranks =
        placing_errors([&] { return file.path; }, [&] { return ranks_in(each["ranks"]); });
    const std::int64_t size =
        each.contains("group_size") ? integer_in(each["group_size"].dump()).value_or(0) : 0;
    rank_count_ = std::max<std::size_t>(
        rank_count_, ranks.empty() ? static_cast<std::size_t>(std::clamp<std::int64_t>(size, 0, kMostHosts))
                                   : ranks.back() + 1);
    groups_[name->is_string() ? name->get<std::string>() : name->dump()] = {ranks, seen[ranks]++,
                                                                            stride_of(ranks)};
    report.imported("process groups");
  }
}

std::optional<ProcessGroups::Members> ProcessGroups::members(const std::string& name, Rank rank,
                                                             Rank ranks) const {
  const auto found = groups_.find(name);
  if (found == groups_.end()) return std::nullopt;
  const Group& group = found->second;
  const std::size_t count = group.ranks.empty() ? ranks : group.ranks.size();
  if (count == ranks) return Members{"all " + name, count};
  const bool is_inside = std::ranges::binary_search(group.ranks, rank);
  if (group.stride == 0)
    return Members{is_inside ? fmt::format("{} #{}", fmt::join(group.ranks, ","), group.twins) : "", count};
  const std::size_t span = group.stride * count;
  const bool tiles = ranks % span == 0 && group.ranks.front() % span < group.stride;
  if (!is_inside && !tiles) return Members{"", count};
  const std::size_t first = is_inside ? group.ranks.front() : rank / span * span + rank % group.stride;
  return Members{fmt::format("{} by {} from {} #{}", count, group.stride, first, group.twins), count};
}

Dimensions::Dimensions(const TraceSettings& settings, std::size_t count, Rank ranks, ImportReport& report) {
  const auto product_of = [](const std::vector<Rank>& sizes) {
    std::uint64_t product = 1;
    for (const Rank size : sizes) product = std::min<std::uint64_t>(product * size, 2 * kMostHosts);
    return product;
  };
  if (settings.dimensions) {
    sizes_.assign(settings.dimensions->begin(), settings.dimensions->end());
    if (product_of(sizes_) == ranks) return;
    throw SettingError("dimensions",
                       fmt::format("{} does not make the trace's {} ranks", fmt::join(sizes_, " x "), ranks));
  }
  if (count == 0) return;
  // As equal as they can be, and the innermost largest.
  for (Rank left = ranks; sizes_.size() < count; left /= sizes_.back()) {
    Rank size = 1;
    while (left % size != 0 || product_of(std::vector(count - sizes_.size(), size)) < left) ++size;
    sizes_.push_back(size);
  }
  report.assume(
      fmt::format("the dimensions that involved_dim refers to have {} ranks, since the trace does not say; "
                  "the job's `dimensions` sets them",
                  fmt::join(sizes_, " x ")));
}

std::string Dimensions::key(const std::string& involved, Rank rank) const {
  std::string key;
  for (std::size_t index = 0; index < sizes_.size() && !involved.empty(); rank /= sizes_[index++]) {
    if (sizes_[index] > 1 && (index >= involved.size() || involved[index] == '0'))
      key += fmt::format(" {}:{}", index, rank % sizes_[index]);
  }
  return key;
}

}  // namespace sluice
