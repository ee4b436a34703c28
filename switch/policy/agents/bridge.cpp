// What makes the fabric one subnet for other people's hosts: learned addresses, and flooding.
#include "core/random.hpp"
#include "switch/policy/switch_agent.hpp"

namespace sluice {
namespace {

/// Which host's cable each MAC address was last seen behind. Every switch learns for itself, from the frames
/// that pass it. The size is fixed: a new address pushes out the one in its bucket that has been silent
/// longest, so a flood of addresses costs some flooding and no memory.
class AddressTable {
 public:
  static constexpr std::uint32_t kBuckets = 4096;

  void learn(const MacAddress& mac, HostId behind, Time now) {
    const std::uint64_t key = as_number(mac);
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
    const std::uint64_t key = as_number(mac);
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

  static std::uint32_t index_of(std::uint64_t key) { return reduce_to(mix_bits(key), kBuckets); }

  std::vector<Bucket> buckets_{kBuckets};
};

/// 01:80:C2:00:00:0x, such as LLDP and spanning tree, which no bridge may pass on.
bool is_link_local(const MacAddress& mac) { return as_number(mac) >> 4U == 0x0180C200000; }

class Bridge final : public SwitchAgent {
 public:
  Verdict on_lookup_miss(Packet& packet, SwitchServices& services) override {
    const EthernetHeader& ethernet = ethernet_of(packet.frame.data());
    if (is_group_address(ethernet.source)) {
      services.counters(packet.ingress).count_drop(DropCause::kMalformed);
      return Verdict::kTaken;
    }
    const FabricTag tag = services.tag();
    addresses_.learn(ethernet.source, tag.origin, packet.now);
    if (is_link_local(ethernet.destination)) return Verdict::kTaken;

    HostId destination = host_with_mac(ethernet.destination);
    if (!services.is_host(destination)) destination = addresses_.find(ethernet.destination, packet.now);
    if (destination == kNoHost || tag.is_flooded) {
      flood(packet, tag, services);
      return Verdict::kTaken;
    }
    if (destination != tag.origin) packet.egress = services.port_towards(destination, packet);
    return Verdict::kPass;
  }

 private:
  /// A flood that starts here, in mid-fabric, must also go back the way that the frame came.
  static void flood(Packet packet, FabricTag tag, SwitchServices& services) {
    for (const PortId egress : services.flood_ports()) {
      if ((tag.is_flooded && egress == packet.ingress) || egress == services.port_of(tag.origin)) continue;
      packet.egress = egress;
      services.send(packet, {tag.origin, true});
    }
  }

  AddressTable addresses_;
};

}  // namespace

std::unique_ptr<SwitchAgent> make_bridge() { return std::make_unique<Bridge>(); }

}  // namespace sluice
