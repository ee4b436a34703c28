// What the port benchmarks need and testpmd lacks.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sluice::bench {

/// Runs a switch between net_null0 and net_null1 until it has sent so many frames, and prints how many. Its
/// clock is made up, so the instructions do not depend on the machine's speed.
void step_switch(const std::string& host_rate, std::int64_t frames);

/// Sends one frame at a time out of the first device, and times it until it comes in by the second. It prints
/// JSON.
void time_round_trips(std::span<const std::string> devices);

/// Counts what comes in by a device, and acknowledges any RoCE packet that asks for it. For each
/// line on standard input, it prints its counts as testpmd does.
void count_and_acknowledge(std::span<const std::string> devices);

}  // namespace sluice::bench
