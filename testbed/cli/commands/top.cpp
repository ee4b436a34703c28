#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "testbed/cli/commands.hpp"
#include "testbed/control/protocol.hpp"

namespace sluice {
namespace {

std::int64_t sum_of(const PortReading& reading, std::string_view prefix, std::string_view suffix = "") {
  std::int64_t sum = 0;
  for (const auto& [name, value] : reading.counters)
    sum += name.starts_with(prefix) && name.ends_with(suffix) ? value : 0;
  return sum;
}

std::string screen(const std::vector<PortReading>& before, const std::vector<PortReading>& after) {
  std::string text =
      fmt::format("{:<24}{:>5}{:>9}{:>8}{:>10}{:>12}{:>12}{:>9}{:>9}{:>10}\n", "port", "link", "tx Gb/s",
                  "tx Mpps", "queue KB", "rx paused %", "tx pauses/s", "marks/s", "drops/s", "drops");
  for (std::size_t index = 0; index < std::min(before.size(), after.size()); ++index) {
    const PortReading& port = after[index];
    // By the process's own clock, which the time that an answer takes does not disturb.
    const double seconds =
        static_cast<double>(sum_of(port, "uptime_us") - sum_of(before[index], "uptime_us")) * 1e-6;
    const auto rate = [&](std::string_view prefix, std::string_view suffix = "") {
      return static_cast<double>(sum_of(port, prefix, suffix) - sum_of(before[index], prefix, suffix)) /
             seconds;
    };
    // What is sent into a link that is down shows only as drops.
    const bool is_up = sum_of(port, "link_up") != 0;
    const double frames = is_up ? rate("tx_prio", "_packets") : 0;
    const double bytes = is_up ? rate("tx_prio", "_bytes") : 0;
    text += fmt::format("{:<24}{:>5}{:>9.3f}{:>8.3f}{:>10.1f}{:>12.1f}{:>12.0f}{:>9.0f}{:>9.0f}{:>10}\n",
                        fmt::format("{} > {}", port.node, port.peer), is_up ? "up" : "down",
                        (bytes + frames * kWireOverhead) * 8e-9, frames * 1e-6,
                        static_cast<double>(sum_of(port, "queue_bytes")) / kKB,
                        rate("rx_pause_duration_us") * 1e-4, rate("tx_prio", "_pause"), rate("ecn_marked"),
                        rate("drops_"), sum_of(port, "drops_"));
  }
  return text;
}

}  // namespace

int top_command(const TopArguments& arguments) {
  const bool redraws = isatty(STDOUT_FILENO) != 0 && !arguments.once;
  std::vector<PortReading> before = ask(arguments.socket, {"counters"});

  do {
    std::this_thread::sleep_for(1s);
    std::vector<PortReading> after = ask(arguments.socket, {"counters"});

    fmt::print("{}{}", redraws ? "\033[H\033[2J" : "", screen(before, after));
    before = std::move(after);
  } while (std::fflush(stdout) == 0 && !arguments.once);
  return kExitFinished;
}

}  // namespace sluice
