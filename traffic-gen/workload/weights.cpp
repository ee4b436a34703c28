#include "traffic-gen/workload/weights.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/random.hpp"

namespace sluice {
namespace {

static_assert(std::endian::native == std::endian::little,
              "words go on the wire least significant byte first");

/// It repeats only every 8 GiB.
std::uint32_t pattern(std::int64_t index) {
  return (2 * static_cast<std::uint32_t>(index) + 1) * 0x9E3779B1U;
}

/// Newton's method: an odd number is its own inverse in three bits, and each step doubles those.
std::uint32_t inverse_of(std::uint32_t odd) {
  std::uint32_t inverse = odd;
  for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

std::uint32_t input_weight(Rank rank) { return static_cast<std::uint32_t>(mix_bits(rank + 1)) | 1U; }

Bytes position_of_flow(std::uint64_t flow) {
  return kElementSize * static_cast<Bytes>(mix_bits(flow) >> 33U);
}

void write_words(std::span<const WeightRun> runs, std::int64_t first, std::span<std::uint8_t> piece) {
  const std::int64_t end = first + std::ssize(piece) / kElementSize;
  const std::size_t tail = piece.size() % kElementSize;
  std::uint8_t* const bytes = piece.data();
  for (auto run = std::ranges::upper_bound(runs, first, {}, &WeightRun::end);
       run != runs.end() && run->first <= end; ++run) {
    const std::uint32_t weight = run->weight;
    const std::int64_t last = std::min(run->end, end);
    for (std::int64_t index = std::max(run->first, first); index < last; ++index) {
      const std::uint32_t word = pattern(index) * weight;
      std::memcpy(bytes + (index - first) * kElementSize, &word, kElementSize);
    }
    if (tail == 0 || run->end <= end) continue;
    const std::uint32_t word = pattern(end) * weight;
    std::memcpy(bytes + piece.size() - tail, &word, tail);
  }
}

void read_words(std::span<const std::uint8_t> piece, std::int64_t first, std::vector<WeightRun>& runs) {
  const std::int64_t end = first + std::ssize(piece) / kElementSize;
  const auto word_at = [bytes = piece.data(), first](std::int64_t index) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes + (index - first) * kElementSize, kElementSize);
    return word;
  };
  const auto append = [&runs](const WeightRun& run) {
    if (!runs.empty() && runs.back().end == run.first && runs.back().weight == run.weight) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  };
  if (first == end) return;
  // Nearly every piece is one run, and a loop without an exit finds that fastest.
  const std::uint32_t usual = word_at(first) * inverse_of(pattern(first));
  std::uint32_t differences = 0;
  for (std::int64_t index = first; index < end; ++index)
    differences |= word_at(index) ^ pattern(index) * usual;
  if (differences == 0) return append({first, end, usual});
  for (std::int64_t index = first; index < end; ++index)
    append({index, index + 1, word_at(index) * inverse_of(pattern(index))});
}

std::vector<WeightRun> WeightBuffer::runs(std::int64_t first, std::int64_t end) const {
  std::vector<WeightRun> found;
  for (auto run = std::prev(weight_from_.upper_bound(first)); run != weight_from_.end() && run->first < end;
       ++run) {
    if (!found.empty()) found.back().end = run->first;
    found.push_back({std::max(run->first, first), end, run->second});
  }
  return found;
}

void WeightBuffer::change(const WeightRun& run, bool adds) {
  const auto cut_at = [this](std::int64_t index) {
    return weight_from_.try_emplace(index, std::prev(weight_from_.upper_bound(index))->second).first;
  };
  const auto end = cut_at(run.end);
  auto each = cut_at(run.first);
  for (auto inside = each; inside != end; ++inside) inside->second = run.weight + (adds ? inside->second : 0);
  for (const auto beyond = std::next(end); each != beyond;) {
    const bool repeats = each != weight_from_.begin() && std::prev(each)->second == each->second;
    each = repeats ? weight_from_.erase(each) : std::next(each);
  }
}

}  // namespace sluice
