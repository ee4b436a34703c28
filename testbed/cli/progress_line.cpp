#include "testbed/cli/progress_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "core/quantity.hpp"
#include "engine/flow/outlook.hpp"

namespace sluice {
namespace {

constexpr const char* kClearLine = "\r\033[K";

std::string roughly(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.0f} hours", seconds / 3600);
}

/// Empty for a run that is short.
std::string describe(const Outlook& outlook, EngineKind engine) {
  const double own = engine == EngineKind::kFlow ? outlook.in_flows.value_or(0) : outlook.in_packets;
  if (own < Outlook::kLong) return "";
  std::string text = fmt::format("Expect about {} on one core.", roughly(own));
  if (outlook.in_flows && *outlook.in_flows < own / 10)
    text += fmt::format(" --engine flow, which is approximate, would take about {}.",
                        roughly(std::ceil(*outlook.in_flows)));
  return text;
}

std::string estimate(double elapsed_s, double share_done) {
  if (share_done <= 0) return "no estimate yet";
  return fmt::format("about {} left", roughly(elapsed_s * (1 - share_done) / share_done));
}

void show(const std::string& text) { (void)std::fputs(text.c_str(), stderr); }

}  // namespace

ProgressLine::ProgressLine(const Experiment& experiment, bool is_virtual)
    : variant_(experiment.variant), is_terminal_(isatty(STDERR_FILENO) != 0) {
  for (const Job& job : experiment.jobs) total_bytes_ += job.workload->total_bytes();
  constexpr double kManyPackets = 1e6;
  const auto outlasts_limit = [&](const Job& job) {
    return job.ideal > experiment.run.limit.value_or(kNever);
  };
  const Outlook outlook = outlook_for(experiment);
  const std::string wall_time = is_virtual ? describe(outlook, experiment.run.engine) : "";
  if (outlook.packets < kManyPackets || std::ranges::any_of(experiment.jobs, outlasts_limit)) {
    if (!wall_time.empty())
      show(fmt::format("sluice: {}: 0% of {}. {}\n", variant_, approximate_size(total_bytes_), wall_time));
    return;
  }
  show(fmt::format(
      "sluice: {}: 0% of {}, with about {:.0f} million packets left; at best they take {} of fabric time{}\n",
      variant_, approximate_size(total_bytes_), outlook.packets / 1e6,
      approximate_time(std::ranges::max_element(experiment.jobs, {}, &Job::ideal)->ideal),
      wall_time.empty() ? "" : ". " + wall_time));
}

ProgressLine::~ProgressLine() {
  if (is_showing_) show(kClearLine);
}

void ProgressLine::update(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (now < next_report_) return;
  // A terminal's line is rewritten; a log keeps every one.
  next_report_ = now + (is_terminal_ ? 500ms : 10s);
  const std::string line =
      fmt::format("sluice: {}: {:.0f}% of {} after {} of fabric time; {}", variant_,
                  100 * progress.share_done, approximate_size(total_bytes_), approximate_time(progress.now),
                  estimate(std::chrono::duration<double>(now - started_).count(), progress.share_done));
  show(is_terminal_ ? kClearLine + line : line + "\n");
  is_showing_ = is_terminal_;
}

}  // namespace sluice
