// What makes the fabric one subnet for other people's hosts: learned addresses, and flooding.
#pragma once

#include <array>
#include <vector>

#include "core/random.hpp"
#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

/// Which host's cable each MAC address was last seen behind. Every switch learns for itself, from the frames
/// that pass it. The size is fixed: a new address pushes out the one in its bucket that has been silent
/// longest, so a flood of addresses costs some flooding and no memory.
class AddressTable {
 public:
  static constexpr std::uint32_t kBuckets = 4096;

  void learn(const std::uint8_t* mac, HostId behind, Time now) {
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
  [[nodiscard]] HostId find(const std::uint8_t* mac, Time now) const {
    const std::uint64_t key = key_of(mac);
    for (const Entry& entry : buckets_[index_of(key)]) {
      if (entry.key == key && now - entry.seen_at < kAgeingTime) return entry.behind;
    }
    return kNoHost;
  }

 private:
  static constexpr Time kAgeingTime = 300s;  // IEEE 802.1Q's default

  struct Entry {
    std::uint64_t key = ~std::uint64_t{0};
    Time seen_at{-1};
    HostId behind = kNoHost;
  };
  using Bucket = std::array<Entry, 4>;

  static std::uint64_t key_of(const std::uint8_t* mac) {
    return std::uint64_t{load_be16(mac)} << 32U | load_be32(mac + 2);
  }
  static std::uint32_t index_of(std::uint64_t key) { return reduce_to(mix_bits(key), kBuckets); }

  std::vector<Bucket> buckets_{kBuckets};
};

/// 01:80:C2:00:00:0x, such as LLDP and spanning tree, which no bridge may pass on.
inline bool is_link_local(const std::uint8_t* mac) {
  return load_be32(mac) == 0x0180C200 && load_be16(mac + 4) < 0x10;
}

}  // namespace sluice
