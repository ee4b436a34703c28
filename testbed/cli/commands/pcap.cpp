#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "engine/live/ports/port_replay.hpp"
#include "pcap/statistics_text.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {
namespace {

/// The frames of the chosen interfaces, timed from the first.
FrameSource frames_of(CaptureReader& reader, const ReplayArguments& arguments) {
  const double speed = parse_option("--speed", kind::Number{0, 1e9}, arguments.speed);
  return [&reader, &arguments, speed,
          first = std::optional<std::chrono::nanoseconds>()]() mutable -> FrameSource::result_type {
    while (std::optional<CapturedFrame> frame = reader.next()) {
      const CaptureInterface& interface = reader.interfaces()[frame->interface];
      const auto is_this = [&](const std::string& name) {
        return name == interface.name || name == std::to_string(frame->interface);
      };
      if (!arguments.interfaces.empty() && std::ranges::none_of(arguments.interfaces, is_this)) continue;
      if (!first) first = frame->at;
      const double since = speed > 0 ? static_cast<double>((frame->at - *first).count()) / speed : 0;
      frame->at = std::chrono::nanoseconds(static_cast<std::int64_t>(std::clamp(since, 0.0, 1e18)));
      return std::pair(*frame, interface.link_type);
    }
    if (!first && !arguments.interfaces.empty())
      throw InputError(
          "--interface: the capture has no frame from there; `sluice pcap stats` lists its interfaces");
    return std::nullopt;
  };
}

std::vector<std::string> describe_replay(const ReplayCounts& counts, const CaptureReader& reader) {
  for (const std::string& warning : reader.warnings()) spdlog::warn("{}", warning);
  std::vector<std::string> lines;
  if (counts.padded > 0)
    lines.push_back(
        fmt::format("{} frames had been cut short, and were filled up with zeros", counts.padded));
  for (const auto& [reason, count] : counts.skipped)
    lines.push_back(fmt::format("skipped {} frames: {}", count, reason));
  return lines;
}

int replay_to_port(const ReplayArguments& arguments, CaptureReader& reader) {
  catch_interrupts();
  const ReplayCounts counts = replay_out_of(arguments.port.value(), arguments.eal_arguments,
                                            arguments.mtu + kEthernetSize + kVlanTagSize,
                                            frames_of(reader, arguments), [] { return !was_interrupted(); });
  fmt::print("sent {} frames\n", counts.sent);
  for (const std::string& line : describe_replay(counts, reader)) fmt::print("{}\n", line);
  return was_interrupted() ? kExitUnfinished : kExitFinished;
}

void replay_once(ScenarioCommand& command, Experiment experiment, const ReplayArguments& arguments) {
  experiment.jobs.clear();
  experiment.run.sample.reset();
  // The usual allowance for IPv6 and every extension header.
  for (const HostId host : experiment.topology.host_nodes())
    experiment.largest_frame = std::max(
        experiment.largest_frame, experiment.nics[host]->settings.mtu + 104 + kEthernetSize + kVlanTagSize);
  CaptureReader reader(arguments.file);
  ReplayEngine engine(frames_of(reader, arguments));
  const ReplayCounts& counts = command.run(experiment, {.engine = &engine}).replay.value();
  constexpr std::size_t kMostNamed = 16;
  if (!counts.hosts.empty())
    spdlog::info("{}",
                 fmt::join(std::span(counts.hosts).first(std::min(counts.hosts.size(), kMostNamed)), ", "));
  for (const std::string& line : describe_replay(counts, reader)) spdlog::info("{}", line);
}

}  // namespace

int pcap_stats_command(const StatsArguments& arguments) {
  CaptureStatistics statistics(arguments.rate ? parse_option("--rate", kind::BitRate{}, *arguments.rate)
                                              : Rate::gbps(100));
  CaptureReader reader(arguments.file);
  while (const std::optional<CapturedFrame> frame = reader.next())
    statistics.add(*frame, reader.interfaces()[frame->interface]);
  std::vector<std::string> warnings = reader.warnings();
  if (statistics.has_assumed_rate && !arguments.rate)
    warnings.emplace_back(
        "the capture does not tell its link's rate, so pause times are for 100Gbps; see --rate");
  if (statistics.untracked_frames > 0) {
    warnings.push_back(
        fmt::format("only the first {} queue pairs are followed; the {} frames of others count in the "
                    "totals, but not as resent or after a gap",
                    CaptureStatistics::kMostQueuePairs, statistics.untracked_frames));
  }
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  fmt::print("{}", arguments.json ? statistics_json(statistics, reader.interfaces(), warnings)
                                  : statistics_table(statistics, reader.interfaces()));
  return kExitFinished;
}

int pcap_replay_command(const ReplayArguments& arguments) {
  if (arguments.port.has_value() != arguments.scenario.empty())
    throw InputError("expected either a SCENARIO or --port DEVICE");
  if (arguments.port) {
    CaptureReader reader(arguments.file);
    return replay_to_port(arguments, reader);
  }
  ScenarioCommand command(arguments, std::vector{arguments.file});
  if (arguments.file == "-" && command.experiments().size() > 1)
    throw InputError("a pipe can be read only once; pick one variant with --variant");

  for (const Experiment& experiment : command.experiments()) {
    if (!was_interrupted()) replay_once(command, experiment, arguments);
  }
  return command.report();
}

}  // namespace sluice
