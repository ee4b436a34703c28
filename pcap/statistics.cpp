#include "pcap/statistics.hpp"

#include <cstring>

#include "core/random.hpp"
#include "wire/format/pfc.hpp"

namespace sluice {
namespace {

/// What an opcode is, by InfiniBand's table 38: a transport in the top three bits, and an operation below.
struct OpcodeKind {
  explicit OpcodeKind(Opcode opcode)
      : transport(static_cast<unsigned>(opcode) >> 5U),
        operation(static_cast<unsigned>(opcode) & 0x1FU),
        is_notice(opcode == Opcode::kNotice) {}

  [[nodiscard]] bool is_cnp() const { return transport == 4; }
  [[nodiscard]] bool is_datagram() const { return transport == 3; }
  [[nodiscard]] bool has_aeth() const {
    return !is_cnp() && operation >= 0x0D && operation <= 0x12 && operation != 0x0E;
  }
  [[nodiscard]] bool is_read() const { return operation == 0x0C; }
  [[nodiscard]] bool is_request() const {
    return !is_cnp() && !is_notice && (operation <= 0x0C || (operation >= 0x13 && operation <= 0x17));
  }
  /// Of a request: it is no First or Middle.
  [[nodiscard]] bool ends_message() const {
    return operation > 0x01 && operation != 0x06 && operation != 0x07;
  }

  unsigned transport;
  unsigned operation;
  bool is_notice;
};

void count_answer(RoceCounts& counts, const Bth& bth, std::span<const std::uint8_t> extension) {
  const OpcodeKind kind(bth.opcode);
  counts.cnps = kind.is_cnp() ? 1 : 0;
  counts.naks = bth.opcode == Opcode::kMrcNack ? 1 : 0;
  if (!kind.has_aeth() || extension.empty()) return;
  const std::uint8_t code = extension.front();  // a snap length may have cut the rest of the AETH
  counts.naks = code >> 5U == 3 ? 1 : 0;
  counts.rnr_naks = syndrome::is_not_ready(code) ? 1 : 0;
}

void count_verdict(RoceCounts& counts, PsnTracker::Verdict verdict) {
  using Verdict = PsnTracker::Verdict;
  counts.retransmissions = verdict == Verdict::kAgain ? 1 : 0;
  counts.gaps = verdict == Verdict::kAfterGap ? 1 : 0;
  counts.late = verdict == Verdict::kLate ? 1 : 0;
}

void count_response(RoceCounts& counts, const Bth& bth, PsnTracker& psns) {
  count_verdict(counts, psns.take(bth.psn()));
  // Between two READs, other requests may have taken PSNs.
  if (bth.opcode == Opcode::kReadResponseFirst || bth.opcode == Opcode::kReadResponseOnly) counts.gaps = 0;
}

void count_request(RoceCounts& counts, const Bth& bth, std::span<const std::uint8_t> extension,
                   PsnTracker* psns) {
  const OpcodeKind kind(bth.opcode);
  const Reth* const reth = extension.size() >= kRethSize ? &header_at<Reth>(extension.data()) : nullptr;
  // A datagram's PSN counts for all its sender's destinations.
  if (psns != nullptr && !kind.is_datagram())
    count_verdict(counts, kind.is_read() ? psns->take_read(bth.psn(), reth) : psns->take(bth.psn()));
  counts.messages = counts.retransmissions == 0 && kind.ends_message() ? 1 : 0;
}

}  // namespace

PsnTracker::Verdict PsnTracker::take_read(Psn psn, const Reth* reth) {
  constexpr Sequence kSmallestMtu = 256;
  if (reth == nullptr) return take(psn, kLow24Bits);
  // After a lost response, the rest of the newest READ is asked for under a PSN that has not been seen.
  if (next_ && psn.nearest_to(*next_) < *next_ + spare_ && reth->address > last_read_.address &&
      reth->address + reth->dma_length == last_read_.address + last_read_.dma_length)
    return Verdict::kAgain;
  const Verdict verdict = take(psn, reth->dma_length / kSmallestMtu);
  if (verdict == Verdict::kNext || verdict == Verdict::kAfterGap) last_read_ = *reth;
  return verdict;
}

PsnTracker::Verdict PsnTracker::take(Psn psn, Sequence spare) {
  constexpr std::size_t kMostHoles = 1024;
  // Starting a lap on keeps numbers from before the first above 0.
  const Sequence expected = next_.value_or(Sequence{psn.bits()} + kLow24Bits + 1);
  const Sequence sequence = psn.nearest_to(expected);
  if (sequence >= expected) {
    const bool leaves_hole = sequence > expected + std::exchange(spare_, spare);
    next_ = sequence + 1;
    if (leaves_hole) holes_.emplace(sequence, expected);
    if (holes_.size() > kMostHoles) holes_.erase(holes_.begin());
    return leaves_hole ? Verdict::kAfterGap : Verdict::kNext;
  }
  const auto hole = holes_.upper_bound(sequence);
  if (hole == holes_.end() || sequence < hole->second) return Verdict::kAgain;
  if (hole->second < sequence && holes_.size() < kMostHoles) holes_.emplace(sequence, hole->second);
  hole->second = sequence + 1;
  if (hole->second == hole->first) holes_.erase(hole);
  return Verdict::kLate;
}

std::optional<double> QueuePairStatistics::gbps() const {
  if (last <= first) return std::nullopt;
  return static_cast<double>(counts.bytes - first_size) * 8 / static_cast<double>((last - first).count());
}

std::size_t CaptureStatistics::KeyHash::operator()(const Key& key) const {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : key) hash = mix_bits(hash ^ word);
  return hash;
}

void CaptureStatistics::add(CapturedFrame frame, const CaptureInterface& interface) {
  ++frames;
  const Dissection parts =
      Dissection::of(frame.bytes, interface.link_type, Dissection::Unwrap::kMirrorsAndOverlays);
  if (parts.wrapping > 0) ++tunnelled_frames;
  frame.bytes = frame.bytes.subspan(parts.wrapping);
  frame.size = std::max(frame.size - static_cast<Bytes>(parts.wrapping), Bytes{0});
  // It comes whether or not there is traffic, and must not stretch that traffic's time. What a snap length
  // has cut would read as a sender that says less.
  if (parts.first_type == kEtherTypeLldp)
    return add_lldp(frame.interface, parts.after_link.first(
                                         std::ssize(frame.bytes) < frame.size ? 0 : parts.after_link.size()));
  first = std::min(first, frame.at);
  last = std::max(last, frame.at);
  if (parts.is_congested) ++ecn_ce;
  if (!parts.mac_control.empty()) add_pause(frame, interface, parts.mac_control);
  if (parts.layout.bth != 0) add_roce(frame, parts);
}

void CaptureStatistics::add_lldp(std::uint32_t interface, std::span<const std::uint8_t> tlvs) {
  ++lldp_frames;
  const std::optional<Lldpdu> said = parse_lldp(tlvs);
  if (!said) return;
  const auto known = std::ranges::find_if(lldp_senders, [&](const LldpSender& each) {
    return each.interface == interface && each.said.has_same_sender(*said);
  });
  if (known != lldp_senders.end()) {
    ++known->frames;
    if (said->time_to_live > Time{}) known->said = *said;
  } else if (lldp_senders.size() < kMostLldpSenders) {
    lldp_senders.push_back({interface, 1, *said});
  }
}

void CaptureStatistics::add_pause(const CapturedFrame& frame, const CaptureInterface& interface,
                                  std::span<const std::uint8_t> control) {
  std::array<std::uint8_t, kSmallestFrame> plain{};
  header_at<EthernetHeader>(plain.data()).type = kEtherTypeMacControl;
  std::ranges::copy(control.first(std::min(control.size(), plain.size() - kEthernetSize)),
                    &plain[kEthernetSize]);
  const std::optional<Pfc> pfc = parse_pfc(plain);
  if (!pfc) return;
  ++pause_frames;
  has_assumed_rate |= !interface.speed;

  const bool has_sender =
      interface.link_type == LinkType::kEthernet || interface.link_type == LinkType::kCooked;
  if (pauses_end_.size() >= kMostQueuePairs) pauses_end_.clear();
  PerPriority<double>& ends =
      pauses_end_[{frame.interface, has_sender ? as_number(ethernet_of(frame.bytes.data()).source) : 0}];
  if (!epoch_) epoch_ = frame.at;
  const double now = static_cast<double>((frame.at - *epoch_).count()) / 1e3;
  bool stops = false;
  for_each_priority(pfc->enabled, [&](Priority priority) {
    // Each frame replaces what was left of the one before.
    const double end = now + to_us(pause_duration(pfc->quanta[priority], interface.speed.value_or(rate_)));
    priorities[priority].microseconds += end - std::max(std::exchange(ends[priority], end), now);
    priorities[priority].frames += pfc->quanta[priority] != 0 ? 1 : 0;
    stops |= pfc->quanta[priority] != 0;
  });
  if (stops) ++pauses;
}

QueuePairStatistics* CaptureStatistics::queue_pair_of(const CapturedFrame& frame, const Dissection& parts) {
  const std::uint32_t qp = bth_of(parts.packet.data(), parts.layout).destination_qp();
  const std::span<const std::uint8_t> source = parts.source();
  Key key{std::uint64_t{frame.interface} << 32U | source.size() << 24U | qp, parts.segment};
  std::memcpy(&key[2], source.data(), 2 * source.size());
  if (const auto known = index_of_.find(key); known != index_of_.end()) return &queue_pairs[known->second];
  if (queue_pairs.size() == kMostQueuePairs) return nullptr;
  index_of_.emplace(key, static_cast<std::uint32_t>(queue_pairs.size()));
  const std::span<const std::uint8_t> destination = parts.destination();
  return &queue_pairs.emplace_back(QueuePairStatistics{frame.interface,
                                                       {source.begin(), source.end()},
                                                       {destination.begin(), destination.end()},
                                                       qp,
                                                       frame.at,
                                                       frame.at,
                                                       frame.size});
}

void CaptureStatistics::add_roce(const CapturedFrame& frame, const Dissection& parts) {
  ++icrcs[static_cast<std::size_t>(parts.check_icrc())];
  QueuePairStatistics* const queue_pair = queue_pair_of(frame, parts);
  const Bth& bth = bth_of(parts.packet.data(), parts.layout);
  const std::span<const std::uint8_t> extension = parts.packet.subspan(parts.layout.bth + kBthSize);
  RoceCounts counts{.frames = 1,
                    .bytes = frame.size,
                    .ecn_ce = parts.is_congested ? 1 : 0,
                    .trimmed = parts.is_trimmed() ? 1 : 0};
  if (!OpcodeKind(bth.opcode).is_request()) {
    count_answer(counts, bth, extension);
    if (is_read_response(bth.opcode) && queue_pair != nullptr)
      count_response(counts, bth, queue_pair->response_psns);
  } else if (counts.trimmed == 0) {
    count_request(counts, bth, extension, queue_pair != nullptr ? &queue_pair->psns : nullptr);
  }
  for (const RoceCountField& field : kRoceCountFields) {
    roce.*field.member += counts.*field.member;
    if (queue_pair != nullptr) queue_pair->counts.*field.member += counts.*field.member;
  }
  if (queue_pair == nullptr) {
    ++untracked_frames;
  } else {
    queue_pair->last = std::max(queue_pair->last, frame.at);
  }
}

}  // namespace sluice
