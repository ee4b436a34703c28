// What the port benchmarks need and testpmd lacks.
#pragma once

#include <span>
#include <string>

namespace sluice::bench {

/// One switch lcore, fed minimum-size RoCE frames from memory. It prints JSON, as does the next.
void forward_from_memory();

/// Sends one frame at a time out of the first device, and times it until it comes in by the second.
void time_round_trips(std::span<const std::string> devices);

/// Counts what comes in by a device, and acknowledges any RoCE packet that asks for it. For each
/// line on standard input, it prints its counts as testpmd does.
void count_and_acknowledge(std::span<const std::string> devices);

}  // namespace sluice::bench
