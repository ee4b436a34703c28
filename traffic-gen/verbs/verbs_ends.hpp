// How a StagedChannel's pieces cross one queue pair of a real NIC, under each operation.
//
// iWARP has no immediate data. Over the connection manager, a PieceNotice in a SEND stands for it: behind a
// WRITE, or ahead of a SEND's own data.
#pragma once

#include "traffic-gen/verbs/queue_pairs.hpp"
#include "traffic-gen/verbs/staged_channel.hpp"

namespace sluice {

struct PieceNotice {
  Be32 immediate;
  Be32 size;
  Be64 unused = 0;  ///< Wireshark takes a SEND of under 16 B for a malformed RPC
};
static_assert(sizeof(PieceNotice) == 16);

/// Payload, each byte once.
struct VerbsTotals {
  Bytes delivered = 0;
  Bytes acknowledged = 0;
};

class VerbsEnd {
 public:
  struct Config {
    Role role;
    StagedChannel::Terms terms;
    int max_reads;
    bool has_data;     ///< or else only credits go this way
    std::uint64_t id;  ///< of its completions

    [[nodiscard]] VerbsQueuePair::Shape shape() const;
  };

  /// It makes its buffers. The domain and the totals must outlive it.
  static std::unique_ptr<VerbsEnd> make(const VerbsDomain& domain, const Config& config, VerbsTotals& totals);

  VerbsEnd(const VerbsDomain& domain, const Config& config, VerbsTotals& totals);
  VerbsEnd(const VerbsEnd&) = delete;
  VerbsEnd& operator=(const VerbsEnd&) = delete;
  virtual ~VerbsEnd() = default;

  /// Makes its queue pair, on `managed` unless that is null, and posts its receives.
  void open(rdma_cm_id* managed);
  [[nodiscard]] VerbsQueuePair& queue_pair() { return queue_pair_.value(); }
  [[nodiscard]] Endpoint endpoint() const;
  void set_remote(const Endpoint& remote) { remote_ = remote; }
  /// Empty unless it has data.
  [[nodiscard]] std::span<std::uint8_t> data() {
    return config_.has_data ? buffer_.bytes() : std::span<std::uint8_t>();
  }

  /// For a requester's end.
  void post(const StagedPiece& piece);
  /// One that succeeded.
  virtual void on_completion(const ibv_wc& completion, StagedChannel& channel, Time now) = 0;

 protected:
  /// The receives are used in turn, and each is posted again as soon as it completes. Returns its number.
  int take_receive();
  /// Where that receive puts a SEND's data.
  [[nodiscard]] Bytes place_of(int receive) const;
  /// The offer, release or notice that a receive got. Those of the send queue follow the receives'.
  template <class Note>
  Note& note(int number) {
    return header_at<Note>(notes_.value().bytes().data(), static_cast<std::size_t>(number) * kNoteSize);
  }
  /// Puts it in registered memory, where it stays until its SEND has completed.
  template <class Note>
  ibv_sge stage(const Note& outgoing) {
    const int number = shape_.receives + std::exchange(next_note_, (next_note_ + 1) % shape_.sends);
    note<Note>(number) = outgoing;
    return note_part(number, sizeof outgoing);
  }

  Config config_;
  VerbsTotals& totals_;
  RegisteredBuffer buffer_;

 private:
  static constexpr std::size_t kNoteSize = std::max(sizeof(ReadOffer), sizeof(PieceNotice));

  void post_receive(int number);
  [[nodiscard]] ibv_sge note_part(int number, std::size_t size) const {
    return notes_.value().part(number * Bytes{kNoteSize}, static_cast<Bytes>(size));
  }

  const VerbsDomain& domain_;
  VerbsQueuePair::Shape shape_;
  std::optional<RegisteredBuffer> notes_;
  std::optional<VerbsQueuePair> queue_pair_;
  Endpoint remote_;
  int next_receive_ = 0;
  int next_note_ = 0;
};

}  // namespace sluice
