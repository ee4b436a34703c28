// A strict stand-in for a physical NIC. docs/architecture.md lists its options.
#pragma once

#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#include <atomic>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "tests/ports/test_nic/profiles.hpp"

namespace sluice::test_nic {

using Options = std::map<std::string, std::string>;

/// One end of a cable, and the frames on their way to it. It lies in a file that both ends map.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
struct CableEnd {
  static constexpr std::uint64_t kSlots = 16384;

  struct Slot {
    std::int64_t due_ns;
    std::uint32_t size;
    std::array<std::uint8_t, 4340> bytes;
  };

  // The link is up while neither end has a reason against it.
  std::atomic<std::uint32_t> receive_ring;  ///< 0 unless it is started
  std::atomic<std::int64_t> down_until_ns;
  std::atomic<std::int64_t> flap_from_ns;
  std::atomic<std::int64_t> flap_until_ns;
  std::atomic<std::uint32_t> mbps;
  std::atomic<std::uint32_t> mbps_after_flap;

  std::atomic<std::uint64_t> missed;
  alignas(128) std::atomic<std::int64_t> ran_ns;  ///< when its program last polled any test NIC
  alignas(128) std::atomic<std::uint64_t> written;
  alignas(128) std::atomic<std::uint64_t> read;
  alignas(128) std::array<Slot, kSlots> slots;
};

/// Its calls are those of rte_ethdev.h. One that a real NIC would answer with a hang or with corruption ends
/// the process.
class Nic {
 public:
  Nic(std::string name, Options options);

  void describe(rte_eth_dev_info& info) const;
  int configure(const rte_eth_conf& configuration);
  void adjust_rings(std::uint16_t& receive, std::uint16_t& send) const;
  int set_up_receiving(std::uint16_t ring, rte_mempool* pool);
  int set_up_sending(std::uint16_t ring);
  int set_mtu(std::uint16_t mtu);
  int start();
  void stop();
  void close() const;
  void set_promiscuous(bool on) { is_promiscuous_ = on; }
  int get_flow_control(rte_eth_fc_conf& control) const;
  int set_flow_control(const rte_eth_fc_conf& control);

  int read_clock(std::uint64_t& ticks) const;
  [[nodiscard]] rte_eth_link link() const;
  [[nodiscard]] rte_eth_stats statistics() const;
  [[nodiscard]] std::map<std::string, std::uint64_t> extended_statistics() const;

  void note_that_its_program_runs() const;
  std::uint16_t receive(rte_mbuf** into, std::uint16_t most);
  std::uint16_t send(rte_mbuf** frames, std::uint16_t count);

 private:
  struct Descriptor {
    rte_mbuf* mbuf;
    std::int64_t done_ns;
  };

  void insist(bool holds, const char* rule) const;
  [[nodiscard]] std::int64_t number(const char* option, std::int64_t usual) const;
  [[nodiscard]] bool is_valid_ring(std::uint16_t ring, std::uint16_t most) const;
  /// When the link is next up, from then on.
  [[nodiscard]] std::int64_t next_up(std::int64_t ns) const;
  [[nodiscard]] std::uint32_t mbps_at(std::int64_t ns) const;
  bool passes_filters(const CableEnd::Slot& slot);
  void reclaim(std::int64_t now);
  void put_on_wire(rte_mbuf* frame, std::int64_t now);

  std::string name_;
  Options options_;
  const Profile& profile_;
  CableEnd* own_ = nullptr;
  CableEnd* far_ = nullptr;
  std::uint64_t damage_every_;
  std::uint64_t discard_every_;
  std::int64_t sends_until_fault_;
  bool takes_roce_;
  bool waits_out_stalls_;

  std::uint16_t mtu_ = 0;  // until it is configured
  std::uint16_t receive_ring_ = 0;
  std::uint16_t send_ring_ = 0;
  rte_mempool* pool_ = nullptr;
  bool is_started_ = false;
  bool is_promiscuous_ = false;
  rte_eth_fc_conf flow_control_{};
  int stamp_offset_ = 0;
  std::uint64_t stamp_flag_ = 0;  // unless it stamps frames

  std::vector<rte_mbuf*> posted_;  // to its receive ring
  std::deque<Descriptor> sending_;
  std::size_t done_ = 0;  // of those
  std::int64_t wire_free_ns_ = 0;
  std::uint64_t arrivals_ = 0;
  std::atomic<std::uint64_t> damaged_ = 0;
  std::atomic<std::uint64_t> oversize_ = 0;
  std::atomic<std::uint64_t> discarded_ = 0;
};

}  // namespace sluice::test_nic
