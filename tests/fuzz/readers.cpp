// A target for each reader of another tool's files. In those with several files, a line "====" parts them.
#include <fmt/format.h>

#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/check/inspection.hpp"
#include "scenario/export/exporters.hpp"
#include "scenario/import/cabling/cabling.hpp"
#include "scenario/import/nccl_tests_log.hpp"
#include "scenario/import/perftest_log.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"
#include "traffic-gen/workload/traces/size_distribution.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice::fuzz {
namespace {

/// Loading and running take a thousand times as long as reading, so a fuzzer does them for few inputs.
bool goes_all_the_way([[maybe_unused]] std::string_view input) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return std::hash<std::string_view>{}(input) % 1024 == 0;
#else
  return true;
#endif
}

/// A few letters can rightly ask for a million hosts. The numbers after `key` must be few, or beyond the
/// limit.
bool asks_for_many(std::string_view input, std::string_view key) {
  const std::string text = lower_case(input);
  for (std::size_t at = 0; (at = text.find(key, at)) < text.size();
       at += std::max<std::size_t>(key.size(), 1)) {
    const double number = std::strtod(&text[at + key.size()], nullptr);
    if (number > 40 && number < 2 * kMostHosts) return true;
  }
  return false;
}

/// Likewise, for lists such as a[1-9]b[1,2], whose brackets multiply.
bool lists_many(std::string_view input) {
  std::vector<std::string_view> lists;
  split_words(input, " ", lists);
  double all = 0;
  for (const std::string_view list : lists) {
    double names = 1;
    for (std::size_t at = 0; (at = list.find('[', at)) < list.size(); ++at) {
      const std::string ranges(list.substr(at, list.find(']', at) - at));
      double count = 1 + static_cast<double>(std::ranges::count(ranges, ','));
      for (std::size_t dash = 0; (dash = ranges.find('-', dash)) < ranges.size();) {
        const double last = std::abs(std::strtod(&ranges[++dash], nullptr));
        if (last < 2 * kMostHosts) count += last;
      }
      names *= count;
    }
    all += names - 1;
  }
  return all > 60;
}

/// They are called 0, 1 and 2, between `prefix` and `suffix`.
std::vector<std::string> write_parts(std::string_view input, const char* prefix = "",
                                     const char* suffix = "") {
  constexpr std::string_view kDivider = "\n====\n";
  std::vector<std::string> paths;
  for (int part = 0; part < 3; ++part) {
    const std::string name = fmt::format("{}{}{}", prefix, part, suffix);
    if (part > 0 && input.empty()) {
      std::filesystem::remove(scratch_folder() / name);
      continue;
    }
    const std::string_view content = input.substr(0, input.find(kDivider));
    paths.push_back(scratch_file(name, content));
    input.remove_prefix(std::min(content.size() + kDivider.size(), input.size()));
  }
  return paths;
}

void feed_importer(std::string_view input, const std::function<Import()>& import) {
  unless_refused([&] {
    const std::string text = import().scenario;
    if (!goes_all_the_way(input)) return;
    try {
      (void)parse_document(text, "imported");
    } catch (const InputError& error) {
      throw std::logic_error(error.what());
    }
    const Scenario scenario = load_small(text);
    require(!inspect(scenario.experiments.front()).remarks.empty(), "no inspection");
    for (const std::string& kind : export_kinds())
      require(!export_as(kind, {scenario.experiments.front(), {}, {}}).text.empty(), "no export");
  });
}

template <auto kRead>
void feed_cabling(std::string_view input) {
  feed_importer(input, [&] {
    ScenarioDraft draft;
    Cabling cabling(draft);
    kRead({"leaf.json", std::string(input)}, cabling);
    set_cabled_topology(std::move(cabling), draft);
    return draft.finish("cabling");
  });
}

void read_lldpctls(const CablingFile& both, Cabling& cabling) {
  const std::size_t cut = both.text.find("\n====\n");
  std::vector<CablingFile> files{{both.path, both.text.substr(0, cut)}};
  if (cut != std::string::npos) files.push_back({"lldp_spine.json", both.text.substr(cut)});
  read_lldpctl(files, cabling);
}

void feed_trace(std::string_view input, const std::vector<std::string>& files,
                PlacedWorkload (*read)(const TraceRequest&), const char* format) {
  static const Cluster cluster{std::vector<std::uint32_t>(8), std::vector(8, Rate::gbps(100))};
  static const std::shared_ptr<const Lowering> lowering = TextbookLowering::usual();
  unless_refused([&] {
    require(read({files, cluster, {}, lowering, {}, {}}).workload->total_bytes() >= 0, "negative bytes");
    if (!goes_all_the_way(input)) return;
    Value::List names;
    for (const std::string& file : files) names.push_back({file});
    run_briefly(load_small(fmt::format(R"(job = [{{ pattern = "trace", format = "{}", file = {} }}])", format,
                                       Value{names}.literal()))
                    .experiments.front());
  });
}

void feed_text_trace(std::string_view input, PlacedWorkload (*read)(const TraceRequest&),
                     const char* format) {
  feed_trace(input, {scratch_file("trace", input)}, read, format);
}

void feed_ns3(std::string_view input) {
  if (asks_for_many(input, "\n====\n")) return;
  feed_importer(input, [&] {
    return (input.size() % 2 == 0 ? import_hpcc : import_powertcp)(write_parts(input).front());
  });
}

void feed_simai(std::string_view input) {
  if (asks_for_many("\n====\n" + std::string(input), "\n====\n")) return;
  feed_importer(input, [&] { return import_simai(write_parts(input)); });
}

void feed_htsim(std::string_view input) {
  if (asks_for_many(input, "nodes") || asks_for_many(input, "radix_up")) return;
  const std::vector<std::string> files = write_parts(input);
  feed_importer(input, [&] {
    return import_htsim(files.front(), files.size() > 1 ? std::optional(files[1]) : std::nullopt);
  });
}

void feed_sizes(std::string_view input) {
  unless_refused([&] {
    const SizeDistribution sizes = SizeDistribution::read(scratch_file("sizes", input));
    require(sizes.at(0) >= 1 && sizes.at(0) <= sizes.at(0.999) && sizes.mean() <= 1.01 * kTiB,
            "sizes out of order");
  });
}

}  // namespace

Targets reader_targets() {
  return {{"aicb", [](std::string_view input) { feed_text_trace(input, read_aicb, "aicb"); }},
          {"chakra",
           [](std::string_view input) {
             feed_trace(input, write_parts(input, "trace.", ".et"), read_chakra, "chakra");
           }},
          {"flow-list", [](std::string_view input) { feed_text_trace(input, read_flow_table, "csv"); }},
          {"goal", [](std::string_view input) { feed_text_trace(input, read_goal, "goal"); }},
          {"msccl", [](std::string_view input) { feed_text_trace(input, read_msccl, "msccl"); }},
          {"nccl-log", [](std::string_view input) { feed_text_trace(input, read_nccl_log, "nccl"); }},
          {"sizes", feed_sizes},
          {"ns3", feed_ns3},
          {"simai", feed_simai},
          {"htsim", feed_htsim},
          {"sonic",
           [](std::string_view input) {
             feed_importer(input, [&] { return import_sonic(write_parts(input)); });
           }},
          {"dot", feed_cabling<read_dot>},
          {"ibnetdiscover", feed_cabling<read_ibnetdiscover>},
          {"lldpctl", feed_cabling<read_lldpctls>},
          {"slurm",
           [](std::string_view input) {
             if (!lists_many(input)) feed_cabling<read_slurm>(input);
           }},
          {"nccl-tests",
           [](std::string_view input) {
             unless_refused([&] { (void)NcclTestsLog::read(input, "log", 1 + input.size() % 2); });
           }},
          {"perftest", [](std::string_view input) {
             unless_refused([&] { (void)PerftestLog::read(input, "log", 1 + input.size() % 2); });
           }}};
}

}  // namespace sluice::fuzz
