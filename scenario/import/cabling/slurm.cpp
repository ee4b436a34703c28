// Slurm's topology.conf, and what `scontrol show topology` prints: SwitchName=leaf0 Nodes=gpu[0-3,8], or
// SwitchName=spine0 Switches=leaf[0-1]. It has no cables, so the tree gets as many as leave it without a
// bottleneck.
#include <fmt/format.h>

#include "core/error.hpp"
#include "core/fifo.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/cabling/cabling.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

/// Names such as gpu[01-03,8]-ib[0-1],login. There is a limit for all the lists of a file together.
class HostLists {
 public:
  std::vector<std::string> expand(std::string_view list) {
    std::vector<std::string> all;
    std::vector<std::string> names{""};
    for (std::size_t at = 0; at <= list.size(); ++at) {
      if (at == list.size() || list[at] == ',') {
        if (!names.front().empty()) std::ranges::move(names, std::back_inserter(all));
        names = {""};
        continue;
      }
      const std::size_t end =
          list[at] == '[' ? list.find(']', at) : std::min(list.find_first_of("[,", at), list.size()) - 1;
      if (end == std::string_view::npos)
        throw InputError(fmt::format("a bracket in {} is never closed", excerpt(list)));
      const std::string_view part = list.substr(at, end + 1 - at);
      names = joined(names, list[at] == '[' ? numbers_in(part.substr(1, part.size() - 2))
                                            : std::vector{std::string(part)});
      at = end;
    }
    return all;
  }

 private:
  void spend(std::size_t names) {
    if ((spent_ += names) > 8 * std::size_t{kMostHosts})
      throw InputError(fmt::format("the lists can name at most {} nodes", kMostHosts));
  }

  std::vector<std::string> joined(const std::vector<std::string>& starts,
                                  const std::vector<std::string>& ends) {
    constexpr std::size_t kMostLetters = 255;
    spend(starts.size() * ends.size());
    std::vector<std::string> names;
    for (const std::string& start : starts) {
      for (const std::string& end : ends) {
        if (names.emplace_back(start + end).size() > kMostLetters)
          throw InputError("a name can have at most 255 letters");
      }
    }
    return names;
  }

  std::vector<std::string> numbers_in(std::string_view ranges) {
    std::vector<std::string_view> parts;
    split_words(ranges, ",", parts);
    if (parts.empty()) throw InputError("there is nothing between two brackets");
    std::vector<std::string> numbers;
    for (const std::string_view part : parts) {
      const std::string_view lowest = part.substr(0, part.find('-'));
      const std::int64_t first = integer_in(lowest).value_or(-1);
      const std::int64_t last = integer_in(part.substr(part.find('-') + 1)).value_or(-1);
      if (first < 0 || last < first || last - first >= kMostHosts || lowest.size() > 18)
        throw InputError(
            fmt::format("expected a number or a range such as 01-16, of at most {}, but found {}", kMostHosts,
                        excerpt(part)));
      spend(static_cast<std::size_t>(last - first));
      for (std::int64_t step = 0; step <= last - first; ++step)
        numbers.push_back(fmt::format("{:0{}}", first + step, lowest.size()));
    }
    return numbers;
  }

  std::size_t spent_ = 0;
};

class SlurmReader {
 public:
  SlurmReader(const std::string& path, Cabling& cabling) : path_(path), cabling_(cabling) {}

  void read_line(std::string_view line, std::size_t number) {
    line_ = number;
    line = trim(line.substr(0, line.find('#')));
    record_ += line.substr(0, line.size() - (line.ends_with('\\') ? 1 : 0));
    if (!line.ends_with('\\')) read_record(std::exchange(record_, ""));
  }

  void finish() {
    if (!record_.empty()) throw InputError(path_ + ": its last line goes on; is the file truncated?");
    if (switches_.empty())
      throw InputError(path_ + ": it has no SwitchName; blocks and rings describe no switches");
    Fifo<SlurmSwitch*> ready;
    for (auto& [name, own] : switches_) {
      for (const std::string& child : own.children) {
        if (!switches_.contains(child))
          throw InputError(fmt::format("{}:{}: the switch {} has no line of its own; is the file truncated?",
                                       path_, own.line, excerpt(child)));
        switches_.at(child).parents.push_back(&own);
      }
      own.unsettled = own.children.size();
      if (own.children.empty()) ready.push(&own);
    }
    std::vector<SlurmSwitch*> settled;
    while (!ready.empty()) {
      const SlurmSwitch& own = *settled.emplace_back(ready.pop());
      for (SlurmSwitch* const parent : own.parents) {
        parent->level = std::max(parent->level, own.level + 1);
        parent->load += own.load / static_cast<double>(own.parents.size());
        if (--parent->unsettled == 0) ready.push(parent);
      }
    }
    if (settled.size() < switches_.size()) throw InputError(path_ + ": some switches are below themselves");
    add_uplinks(settled);
  }

 private:
  struct SlurmSwitch {
    std::size_t device;
    std::size_t line;
    std::vector<std::string> children{};
    std::vector<SlurmSwitch*> parents{};
    std::size_t unsettled = 0;  ///< of its children
    std::size_t level = 0;
    double load = 0;  ///< the hosts below it, each shared among its ways up
  };

  [[nodiscard]] ImportReport::Place here() const {
    return [this] { return fmt::format("{}:{}", path_, line_); };
  }

  void read_record(const std::string& record) {
    const std::size_t start = lower_case(record).find("switchname=");
    if (start == std::string::npos)
      return cabling_.report.skipped("lines without a SwitchName", here(), record.empty() ? 0 : 1);
    std::vector<std::string_view> words;
    split_words(std::string_view(record).substr(start), " \t", words);
    std::map<std::string, std::string> values;
    for (const std::string_view word : words) {
      const std::string key = lower_case(word.substr(0, word.find('=')));
      std::string& value = values[key] = word.substr(std::min(key.size() + 1, word.size()));
      std::erase(value, '"');
      if (!is_among(key, {"switchname", "nodes", "switches", "level"}))
        cabling_.report.unused("keys", word.substr(0, key.size()), here());
    }
    const std::string& name = values["switchname"];
    const auto [entry, is_new] =
        switches_.try_emplace(name, SlurmSwitch{device("switch", name, Cabling::Role::kSwitch), line_});
    if (!is_new)
      throw InputError(fmt::format("line {} has a switch called {} too", entry->second.line, excerpt(name)));
    SlurmSwitch& own = entry->second;
    own.children = lists_.expand(values["switches"]);
    // scontrol also lists all the nodes further below.
    if (!own.children.empty() && values.contains("level")) return;
    for (const std::string& node : lists_.expand(values["nodes"])) {
      cabling_.connect({device("node", node, Cabling::Role::kHost), ""}, {own.device, ""}, std::nullopt,
                       here());
      ++own.load;
    }
  }

  /// A node and a switch may have the same name.
  std::size_t device(std::string_view kind, const std::string& name, Cabling::Role role) {
    const std::size_t index = cabling_.device(fmt::format("{} {}", kind, name));
    cabling_.devices[index] = {name, role};
    return index;
  }

  /// The switches of a level all get as many as the fullest needs, as they would be built.
  void add_uplinks(const std::vector<SlurmSwitch*>& switches) {
    constexpr std::size_t kMostDownlinks = Topology::kMostPorts / 2;
    std::map<std::size_t, std::size_t> uplinks;  // by level
    for (const SlurmSwitch* const own : switches)
      uplinks[own->level] = std::max(uplinks[own->level], static_cast<std::size_t>(own->load + 0.99));
    for (const SlurmSwitch* const own : switches) {
      for (const SlurmSwitch* const parent : own->parents) {
        const std::size_t wanted = (uplinks[own->level] + own->parents.size() - 1) / own->parents.size();
        const std::size_t cables =
            std::max<std::size_t>(std::min(wanted, kMostDownlinks / parent->children.size()), 1);
        if (cables < wanted)
          cabling_.report.not_carried_over(
              fmt::format("all the capacity of a switch with over {} ports", kMostDownlinks));
        for (std::size_t cable = 0; cable < cables; ++cable)
          cabling_.connect({own->device, ""}, {parent->device, ""}, std::nullopt, {});
        cabling_.report.assume(
            "no switch is oversubscribed: Slurm lists no cables, so each has as many uplinks as the fullest "
            "of its level has hosts below it");
      }
    }
  }

  const std::string& path_;
  Cabling& cabling_;
  HostLists lists_;
  std::size_t line_ = 0;
  std::string record_;  // so far, if it goes on in the next line
  std::map<std::string, SlurmSwitch> switches_;
};

}  // namespace

void read_slurm(const CablingFile& file, Cabling& cabling) {
  SlurmReader reader(file.path, cabling);
  for_each_line(file.text, file.path,
                [&](std::string_view line, std::size_t number) { reader.read_line(line, number); });
  reader.finish();
}

}  // namespace sluice
