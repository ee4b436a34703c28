// How jobs with `verify` hold real data in little memory.
//
// A buffer is an array of 32-bit words. Word i of a rank's input is pattern(i) x weight(rank), modulo 2^32,
// so the sum over any set of ranks is pattern(i) x the sum of their weights. pattern(i) is odd and so has an
// inverse: any word at all, even a corrupted one, has exactly one weight. A buffer is therefore kept, without
// loss, as runs of equal weight.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "traffic-gen/workload/messaging.hpp"

namespace sluice {

inline constexpr Bytes kElementSize = 4;

std::uint32_t input_weight(Rank rank);
/// Where in its sender's input a flow starts. It follows from `flow`, so that each flow's data is its own.
Bytes position_of_flow(std::uint64_t flow);

/// Words first .. end-1.
struct WeightRun {
  std::int64_t first;
  std::int64_t end;
  std::uint32_t weight;
};

/// Fills `piece` with the words from `first` on. `runs` are in order and cover them.
void write_words(std::span<const WeightRun> runs, std::int64_t first, std::span<std::uint8_t> piece);
/// Appends the runs that describe the whole words of `piece`.
void read_words(std::span<const std::uint8_t> piece, std::int64_t first, std::vector<WeightRun>& runs);

class WeightBuffer {
 public:
  explicit WeightBuffer(std::uint32_t weight) : weight_from_{{0, weight}} {}

  [[nodiscard]] std::vector<WeightRun> runs(std::int64_t first, std::int64_t end) const;
  void add(const WeightRun& run) { change(run, true); }
  void store(const WeightRun& run) { change(run, false); }

 private:
  void change(const WeightRun& run, bool adds);

  std::map<std::int64_t, std::uint32_t> weight_from_;
};

}  // namespace sluice
