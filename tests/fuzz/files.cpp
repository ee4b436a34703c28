// Sluice's own scenarios, and captures.
#include "core/text_file.hpp"
#include "engine/packet/replay_engine.hpp"
#include "pcap/statistics_text.hpp"
#include "scenario/check/inspection.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice::fuzz {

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
