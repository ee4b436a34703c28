#include "testbed/control/running_capture.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

namespace sluice {
namespace {

void create_new_file(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno == EEXIST)
    throw InputError(fmt::format("{} exists; remove it, or name another file", path.string()));
  if (descriptor < 0)
    throw InputError(
        fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  close(descriptor);
}

}  // namespace

std::string RunningCapture::Result::text() const {
  return fmt::format("{} has {} frames; {} were missed, and {} came after --capture-limit", file, frames,
                     missed, over_limit);
}

void RunningCapture::start(const CaptureSettings& settings) {
  if (capture_) throw InputError(fmt::format("a capture to {} is running; stop it first", file_.string()));
  const Experiment& experiment = running_.fabric.experiment();
  if (std::ranges::none_of(settings.ends_in(experiment.topology),
                           [this](LinkEnd end) { return running_.fabric.runs(end.node); }))
    throw InputError("none of those links ends in this process");
  create_new_file(settings.file);
  file_ = settings.file;

  Time started_at{};
  running_.mailbox.send([&](NodeId node, Time now) {
    started_at = now;
    earlier_taps_.try_emplace(&running_.loop_of(node), running_.loop_of(node).tap());
  });
  capture_ = std::make_unique<LinkCapture>(experiment, settings, LinkCapture::Clock::kWall, started_at);
  std::map<WindowLoop*, Tap> taps;
  for (const auto& entry : earlier_taps_) taps[entry.first] = capture_->taps()();
  // An lcore's first node takes its tap, and leaves an empty one for the others.
  running_.mailbox.send([&](NodeId node, Time /*now*/) {
    WindowLoop& loop = running_.loop_of(node);
    loop.add_tap(std::exchange(taps.at(&loop), nullptr));
  });
  running_.observer.inform("capturing to " + file_.string());
}

RunningCapture::Result RunningCapture::stop() {
  if (!capture_) throw InputError("no capture that ctl started is running");
  running_.mailbox.send([this](NodeId node, Time /*now*/) {
    WindowLoop& loop = running_.loop_of(node);
    loop.set_tap(earlier_taps_.at(&loop));
  });
  return finish();
}

void RunningCapture::finish_any() {
  try {
    if (capture_) finish();
  } catch (const RunError& error) {
    running_.observer.warn(error.what());
  }
}

RunningCapture::Result RunningCapture::finish() {
  const std::unique_ptr<LinkCapture> capture = std::move(capture_);
  earlier_taps_.clear();
  try {
    Result result{capture->finish(), file_};
    running_.observer.inform(result.text());
    return result;
  } catch (const RunError& error) {
    throw RunError(fmt::format("cannot write {}: {}", file_.string(), error.what()));
  }
}

}  // namespace sluice
