// What a capture says of RoCE, in memory that does not grow with its length.
#pragma once

#include <tsl/robin_map.h>

#include <map>

#include "pcap/dissection.hpp"
#include "wire/format/lldp.hpp"
#include "wire/format/roce.hpp"

namespace sluice {

struct RoceCounts {
  std::int64_t frames = 0;
  Bytes bytes = 0;            ///< of whole frames, without an FCS that was not captured
  std::int64_t messages = 0;  ///< last packets of requests, each once
  std::int64_t ecn_ce = 0;
  std::int64_t cnps = 0;
  std::int64_t naks = 0;
  std::int64_t rnr_naks = 0;
  std::int64_t retransmissions = 0;  ///< requests and READ responses whose PSN has been seen
  std::int64_t gaps = 0;             ///< jumps ahead in their PSNs
  std::int64_t late = 0;             ///< those that fill a gap
  std::int64_t trimmed = 0;
};

struct RoceCountField {
  std::string_view name;
  std::int64_t RoceCounts::*member;
};

inline constexpr std::array<RoceCountField, 11> kRoceCountFields{{
    {"frames", &RoceCounts::frames},
    {"bytes", &RoceCounts::bytes},
    {"messages", &RoceCounts::messages},
    {"ecn_ce", &RoceCounts::ecn_ce},
    {"cnps", &RoceCounts::cnps},
    {"naks", &RoceCounts::naks},
    {"rnr_naks", &RoceCounts::rnr_naks},
    {"retransmissions", &RoceCounts::retransmissions},
    {"gaps", &RoceCounts::gaps},
    {"late", &RoceCounts::late},
    {"trimmed", &RoceCounts::trimmed},
}};

/// Follows the PSNs of one requester, or of the responses to its READs.
class PsnTracker {
 public:
  enum class Verdict { kNext, kAfterGap, kLate, kAgain };

  Verdict take(Psn psn) { return take(psn, 0); }
  /// `reth` is null if a snap length has cut it off.
  Verdict take_read(Psn psn, const Reth* reth);

 private:
  /// A READ takes up to `spare` further numbers, depending on an MTU that the capture does not tell.
  Verdict take(Psn psn, Sequence spare);

  Reth last_read_{};
  std::optional<Sequence> next_;
  Sequence spare_ = 0;
  std::map<Sequence, Sequence> holes_;  // the first of each, by its end; the oldest are forgotten
};

/// All that goes to one QP from one address, on one interface.
struct QueuePairStatistics {
  std::uint32_t interface;
  std::vector<std::uint8_t> source;
  std::vector<std::uint8_t> destination;
  std::uint32_t qp;
  std::chrono::nanoseconds first;
  std::chrono::nanoseconds last{};
  Bytes first_size = 0;
  RoceCounts counts{};
  PsnTracker psns{};
  PsnTracker response_psns{};  ///< they count in the other direction's sequence

  /// From its first frame to its last; nothing if no time passed.
  [[nodiscard]] std::optional<double> gbps() const;
};

class CaptureStatistics {
 public:
  static constexpr std::size_t kMostQueuePairs = 200'000;

  struct Pauses {
    std::int64_t frames = 0;  ///< with a time above 0
    double microseconds = 0;  ///< summed over those who sent them
  };

  static constexpr std::size_t kMostLldpSenders = 1024;

  struct LldpSender {
    std::uint32_t interface;
    std::int64_t frames;
    Lldpdu said;  ///< last, before it left
  };

  /// `rate` is for interfaces that do not tell theirs.
  explicit CaptureStatistics(Rate rate) : rate_(rate) {}
  void add(CapturedFrame frame, const CaptureInterface& interface);

  std::int64_t frames = 0;
  std::int64_t tunnelled_frames = 0;  ///< all else counts the frames within them
  std::int64_t ecn_ce = 0;            ///< RoCE or not
  std::int64_t pause_frames = 0;
  std::int64_t pauses = 0;  ///< of those, the ones that stop some priority
  bool has_assumed_rate = false;
  PerPriority<Pauses> priorities{};
  std::array<std::int64_t, 3> icrcs{};  ///< by Dissection::Icrc
  std::int64_t lldp_frames = 0;
  std::vector<LldpSender> lldp_senders;
  RoceCounts roce;
  std::int64_t untracked_frames = 0;  ///< of queue pairs beyond the most
  std::vector<QueuePairStatistics> queue_pairs;
  std::chrono::nanoseconds first = std::chrono::nanoseconds::max();
  std::chrono::nanoseconds last{};

 private:
  using Key = std::array<std::uint64_t, 6>;
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  void add_pause(const CapturedFrame& frame, const CaptureInterface& interface,
                 std::span<const std::uint8_t> control);
  void add_lldp(std::uint32_t interface, std::span<const std::uint8_t> tlvs);
  void add_roce(const CapturedFrame& frame, const Dissection& parts);
  QueuePairStatistics* queue_pair_of(const CapturedFrame& frame, const Dissection& parts);

  Rate rate_;
  tsl::robin_map<Key, std::uint32_t, KeyHash> index_of_;
  std::optional<std::chrono::nanoseconds> epoch_;
  // By interface and sender, in microseconds from the epoch.
  std::map<std::pair<std::uint32_t, std::uint64_t>, PerPriority<double>> pauses_end_;
};

}  // namespace sluice
