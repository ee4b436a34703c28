#include "engine/packet/run_fabric.hpp"

#include "core/error.hpp"

namespace sluice {

RunRecord run_fabric(const Experiment& experiment, FabricOptions options, const Recording& recording,
                     LinkCapture::Clock clock, const std::function<Outcome(Fabric&)>& drive) {
  std::optional<LinkCapture> capture;
  if (!recording.capture.links.empty())
    options.make_tap = capture.emplace(experiment, recording.capture, clock).taps();
  options.nodes.keeps_history = recording.keeps_history;

  Fabric fabric(experiment, std::move(options));
  RunRecord record = fabric.take_record(drive(fabric));
  if (const std::size_t leaked = fabric.pools().frames_in_use(); leaked > 0 || !record.is_whole)
    record.leaked_mbufs = leaked;
  try {
    if (capture) record.capture = capture->finish();
  } catch (const RunError& error) {
    record.capture_failure = error.what();
  }
  return record;
}

}  // namespace sluice
