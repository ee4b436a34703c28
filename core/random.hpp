// Random numbers that are the same on every machine, which <random>'s distributions are not.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace sluice {

/// The SplitMix64 finaliser (Steele, Lea and Flood, 2014): a bijection in which every bit affects every
/// other.
constexpr std::uint64_t mix_bits(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBULL;
  return value ^ (value >> 31U);
}

/// For hash tables that go by a key's low bits.
struct MixedHash {
  constexpr std::size_t operator()(std::uint64_t key) const { return mix_bits(key); }
};

/// Maps a well-mixed word onto 0 .. bound-1 without a division.
constexpr std::uint32_t reduce_to(std::uint64_t word, std::uint32_t bound) {
  return static_cast<std::uint32_t>(((word >> 32U) * bound) >> 32U);
}

/// Every owner and purpose forks a stream of its own, so that a draw in one place never shifts those in
/// another.
class RandomStream {
 public:
  explicit constexpr RandomStream(std::uint64_t seed) : state_(mix_bits(seed + kStep)) {}

  [[nodiscard]] constexpr RandomStream fork(std::uint64_t index) const {
    return RandomStream(state_ ^ mix_bits(index + kStep));
  }

  [[nodiscard]] constexpr RandomStream fork(std::string_view name) const {
    RandomStream stream = fork(name.size());
    for (const char letter : name) stream = stream.fork(static_cast<unsigned char>(letter));
    return stream;
  }

  constexpr std::uint64_t next() { return mix_bits(state_ += kStep); }

  /// 0 .. bound-1.
  constexpr std::uint32_t below(std::uint32_t bound) { return reduce_to(next(), bound); }

  /// From 0, and below 1.
  constexpr double fraction() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// True with the given probability.
  constexpr bool chance(double probability) { return fraction() < probability; }

  template <class Items>
  constexpr void shuffle(Items& items) {
    for (auto left = static_cast<std::uint32_t>(items.size()); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15ULL;
  std::uint64_t state_;
};

}  // namespace sluice
