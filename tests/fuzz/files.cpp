// Each input is tried as every format of its target. In those with several files, a line "====" parts them.
#include <fmt/format.h>

#include "core/text_file.hpp"
#include "engine/packet/replay_engine.hpp"
#include "pcap/statistics_text.hpp"
#include "scenario/check/inspection.hpp"
#include "scenario/import/importers.hpp"
#include "scenario/import/nccl_tests_log.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice::fuzz {
namespace {

/// They are called 0, 1 and 2, between `prefix` and `suffix`.
std::vector<std::string> write_parts(std::string_view input, const char* prefix = "",
                                     const char* suffix = "") {
  constexpr std::string_view kDivider = "\n====\n";
  std::vector<std::string> paths;
  for (int part = 0; part < 3; ++part) {
    const std::string name = fmt::format("{}{}{}", prefix, part, suffix);
    std::filesystem::remove(scratch_folder() / name);
    if (part > 0 && input.empty()) continue;
    const std::string_view content = input.substr(0, input.find(kDivider));
    paths.push_back(scratch_file(name, content));
    input.remove_prefix(std::min(content.size() + kDivider.size(), input.size()));
  }
  return paths;
}

void load_import(const std::function<Import()>& import) {
  unless_refused([&] {
    const std::string scenario = import().scenario;
    try {
      (void)parse_document(scenario, "imported");
    } catch (const InputError& error) {
      throw std::logic_error(error.what());
    }
    (void)load_small(scenario);
  });
}

}  // namespace

void feed_scenarios(std::string_view input) {
  std::optional<Scenario> scenario;
  unless_refused([&] { scenario = load_small(read_plain_text(scratch_file("s.toml", input), kMiB)); });
  if (!scenario) return;
  require(load_small(scenario->resolved).experiments.size() == scenario->experiments.size(),
          "a variant is lost");
  const Inspection inspection = inspect(scenario->experiments.front());
  require(!inspections_json({&inspection, 1}, scenario->warnings).empty(), "no inspection");
  run_briefly(scenario->experiments.back());
}

void feed_importers(std::string_view input) {
  const std::vector<std::string> files = write_parts(input);
  load_import([&] { return import_hpcc(files.front()); });
  load_import([&] { return import_htsim(files.front(), files.back()); });
  load_import([&] { return import_sonic(files); });
  unless_refused([&] { (void)NcclTestsLog::read(files.front()); });
}

void feed_traces(std::string_view input) {
  const std::string file = Value{write_parts(input, "trace.", ".et").front()}.literal();
  for (const char* const job :
       {R"(pattern = "trace", format = "chakra")", R"(pattern = "trace", format = "goal")",
        R"(pattern = "trace", format = "nccl")", R"(pattern = "trace", format = "csv")",
        R"(pattern = "poisson")"}) {
    std::optional<Scenario> scenario;
    unless_refused([&] { scenario = load_small(fmt::format("job = [{{ {}, file = {} }}]", job, file)); });
    if (scenario) run_briefly(scenario->experiments.front());
  }
}

void feed_captures(std::string_view input) {
  const std::string file = scratch_file("capture", input);
  unless_refused([&] {
    CaptureReader reader(file);
    CaptureStatistics statistics(kFastestLink);
    while (std::optional<CapturedFrame> frame = reader.next()) {
      // In the reader's buffer, ASan would not see where a frame ends.
      const std::vector<std::uint8_t> bytes(frame->bytes.begin(), frame->bytes.end());
      frame->bytes = bytes;
      statistics.add(*frame, reader.interfaces()[frame->interface]);
    }
    (void)statistics_json(statistics, reader.interfaces(), reader.warnings());
    (void)statistics_table(statistics, reader.interfaces());
  });
  unless_refused([&] {
    static const Experiment experiment = load_small("topology.hosts = 4").experiments.front();
    CaptureReader reader(file);

    const auto next = [&]() -> FrameSource::result_type {
      std::optional<CapturedFrame> frame = reader.next();
      if (!frame) return std::nullopt;
      frame->at = {};
      return std::pair(*frame, reader.interfaces()[frame->interface].link_type);
    };
    Observer nobody;
    (void)ReplayEngine(next).run(experiment, {}, nobody);
  });
}

}  // namespace sluice::fuzz
