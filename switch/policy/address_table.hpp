#pragma once

#include <array>

#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

/// Which host's cable each MAC address was last seen behind. Every switch learns for itself, from the frames
/// that pass it. The size is fixed: a new address pushes out the one in its bucket that has been silent
/// longest, so a flood of addresses costs some flooding and no memory.
class AddressTable {
 public:
  void learn(const MacAddress& mac, HostId behind, Time now) {
    const std::uint64_t key = key_of(mac);
    Bucket& bucket = buckets_[index_of(key)];
    Entry* chosen = bucket.data();
    for (Entry& entry : bucket) {
      if (entry.key == key) {
        chosen = &entry;
        break;
      }
      if (entry.seen_at < chosen->seen_at) chosen = &entry;
    }
    *chosen = {key, now, behind};
  }

  /// kNoHost if it is unknown.
  [[nodiscard]] HostId find(const MacAddress& mac, Time now) const {
    return seen_since(mac, now - kAgeingTime);
  }

  /// So that learning it again would tell nothing new.
  [[nodiscard]] bool has_just_learned(const MacAddress& mac, HostId behind, Time now) const {
    return seen_since(mac, now - kRefreshTime) == behind;
  }

 private:
  static constexpr unsigned kBucketBits = 12;
  static constexpr Time kAgeingTime = 300s;  // IEEE 802.1Q's default
  static constexpr Time kRefreshTime = 10ms;

  struct Entry {
    std::uint64_t key = ~std::uint64_t{0};
    Time seen_at{-1};
    HostId behind = kNoHost;
  };
  using Bucket = std::array<Entry, 4>;

  static std::uint64_t key_of(const MacAddress& mac) {
    return header_at<Le32>(mac.data(), 2) | std::uint64_t{header_at<Be16>(mac.data())} << 32U;
  }
  /// Knuth's multiplicative hash.
  static std::size_t index_of(std::uint64_t key) { return key * 0x9E3779B97F4A7C15ULL >> (64 - kBucketBits); }

  [[nodiscard]] HostId seen_since(const MacAddress& mac, Time since) const {
    const std::uint64_t key = key_of(mac);
    for (const Entry& entry : buckets_[index_of(key)]) {
      if (entry.key == key) return entry.seen_at > since ? entry.behind : kNoHost;
    }
    return kNoHost;
  }

  std::array<Bucket, std::size_t{1} << kBucketBits> buckets_{};
};

}  // namespace sluice
