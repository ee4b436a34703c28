#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "testbed/cli/commands.hpp"
#include "testbed/control/protocol.hpp"
#include "wire/format/frame_view.hpp"
#include "wire/format/priority.hpp"

namespace sluice {
namespace {

std::int64_t sum_of(const PortReading& reading, std::string_view prefix, std::string_view suffix = "") {
  std::int64_t sum = 0;
  for (const auto& [name, value] : reading.counters)
    sum += name.starts_with(prefix) && name.ends_with(suffix) ? value : 0;
  return sum;
}

/// Two readings of a port.
struct PortInterval {
  const PortReading& before;
  const PortReading& after;

  [[nodiscard]] std::string name() const { return fmt::format("{} > {}", after.node, after.peer); }
  [[nodiscard]] bool is_up() const { return sum_of(after, "link_up") != 0; }
  [[nodiscard]] double kilobytes(std::string_view counter) const {
    return static_cast<double>(sum_of(after, counter)) / kKB;
  }

  /// For each second of the process's own clock, which the time that an answer takes does not disturb. If the
  /// counters were cleared meanwhile, it is for the time since then.
  [[nodiscard]] double rate(std::string_view prefix, std::string_view suffix = "") const {
    const auto cleared_at = [](const PortReading& each) {
      return sum_of(each, "uptime_us") - sum_of(each, "since_clear_us");
    };
    const auto growth = [&](std::string_view start, std::string_view end) {
      return static_cast<double>(sum_of(after, start, end) -
                                 (cleared_at(before) == cleared_at(after) ? sum_of(before, start, end) : 0));
    };
    return growth(prefix, suffix) * 1e6 / std::max(growth("since_clear_us", ""), 1.0);
  }

  [[nodiscard]] double gbps(std::string_view prefix) const {
    return (rate(prefix, "_bytes") + rate(prefix, "_packets") * kWireOverhead) * 8e-9;
  }
};

std::string port_row(const PortInterval& port) {
  // What is sent into a link that is down shows only as drops.
  return fmt::format("{:<24}{:>5}{:>9.3f}{:>8.3f}{:>10.1f}{:>12.1f}{:>12.0f}{:>9.0f}{:>9.0f}{:>10}\n",
                     port.name(), port.is_up() ? "up" : "down", port.is_up() ? port.gbps("tx_prio") : 0,
                     port.is_up() ? port.rate("tx_prio", "_packets") * 1e-6 : 0,
                     port.kilobytes("queue_bytes"), port.rate("rx_pause_duration_us") * 1e-4,
                     port.rate("tx_prio", "_pause"), port.rate("ecn_marked"), port.rate("drops_"),
                     sum_of(port.after, "drops_"));
}

std::string priority_rows(const PortInterval& port) {
  if (std::ranges::none_of(port.after.counters,
                           [](const auto& each) { return each.first == "queue0_bytes"; }))
    throw InputError("this is a generator; only a switch has --priorities");
  std::string text;
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    const std::string in = fmt::format("rx_prio{}_", priority);
    const std::string out = fmt::format("tx_prio{}_", priority);
    const std::string queue = fmt::format("queue{}_", priority);
    if (sum_of(port.after, in) + sum_of(port.after, out) + sum_of(port.after, queue) == 0) continue;
    text += fmt::format("{:<24}{:>5}{:>9.3f}{:>9.3f}{:>10.1f}{:>9.1f}{:>12.1f}{:>12.0f}{:>9.0f}{:>10}\n",
                        port.name(), priority, port.gbps(in), port.is_up() ? port.gbps(out) : 0,
                        port.kilobytes(queue + "bytes"), port.kilobytes(queue + "watermark_bytes"),
                        port.rate(in, "_pause_duration_us") * 1e-4, port.rate(out, "_pause"),
                        port.rate(out, "_marked"),
                        sum_of(port.after, in, "_discards") + sum_of(port.after, out, "_discards"));
  }
  return text;
}

std::string screen(const std::vector<PortReading>& before, const std::vector<PortReading>& after,
                   bool by_priority) {
  std::string text = by_priority ? fmt::format("{:<24}{:>5}{:>9}{:>9}{:>10}{:>9}{:>12}{:>12}{:>9}{:>10}\n",
                                               "port", "prio", "rx Gb/s", "tx Gb/s", "queue KB", "peak KB",
                                               "rx paused %", "tx pauses/s", "marks/s", "drops")
                                 : fmt::format("{:<24}{:>5}{:>9}{:>8}{:>10}{:>12}{:>12}{:>9}{:>9}{:>10}\n",
                                               "port", "link", "tx Gb/s", "tx Mpps", "queue KB",
                                               "rx paused %", "tx pauses/s", "marks/s", "drops/s", "drops");
  for (std::size_t index = 0; index < std::min(before.size(), after.size()); ++index) {
    const PortInterval port{before[index], after[index]};
    text += by_priority ? priority_rows(port) : port_row(port);
  }
  return text;
}

}  // namespace

int top_command(const TopArguments& arguments) {
  const bool redraws = isatty(STDOUT_FILENO) != 0 && !arguments.once;
  std::vector<PortReading> before = ask_for_counters(arguments.socket);

  do {
    std::this_thread::sleep_for(1s);
    std::vector<PortReading> after = ask_for_counters(arguments.socket);

    fmt::print("{}{}", redraws ? "\033[H\033[2J" : "", screen(before, after, arguments.by_priority));
    before = std::move(after);
  } while (std::fflush(stdout) == 0 && !arguments.once);
  return kExitFinished;
}

}  // namespace sluice
