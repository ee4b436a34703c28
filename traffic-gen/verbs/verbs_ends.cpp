#include "traffic-gen/verbs/verbs_ends.hpp"

namespace sluice {
namespace {

Bytes buffer_size_of(const VerbsEnd::Config& config) {
  if (!config.has_data) return 1;
  // A credit takes a receive too, and so a slot.
  if (config.role == Role::kResponder && config.terms.operation == RdmaOperation::kSend &&
      config.terms.carries_data)
    return config.shape().receives * config.terms.settings.piece;
  return config.terms.buffer_size();
}

unsigned access_of(const VerbsEnd::Config& config, const RdmaPort& port) {
  unsigned access = config.shape().access | (config.role == Role::kResponder ? IBV_ACCESS_LOCAL_WRITE : 0);
  // On iWARP, a READ's response is a tagged write (RFC 5040, section 5.2.2).
  if (config.role == Role::kResponder && config.terms.operation == RdmaOperation::kRead && port.is_iwarp())
    access |= IBV_ACCESS_REMOTE_WRITE;
  // Data is read only after its completion, which stays in order. A device without the feature ignores it.
  return access | (config.terms.settings.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0);
}

/// Of WRITEs or SENDs.
class PushingEnd final : public VerbsEnd {
 public:
  using VerbsEnd::VerbsEnd;

  void on_completion(const ibv_wc& /*completion*/, StagedChannel& channel, Time now) override {
    totals_.acknowledged += channel.on_piece_done(now);
  }
};

class ReceivingEnd final : public VerbsEnd {
 public:
  using VerbsEnd::VerbsEnd;

  void on_completion(const ibv_wc& completion, StagedChannel& channel, Time now) override {
    // Credits keep the peer from filling this receive again before the channel has read it.
    const int receive = take_receive();
    const PieceNotice notice = config_.terms.is_managed
                                   ? note<PieceNotice>(receive)
                                   : PieceNotice{be32toh(completion.imm_data), completion.byte_len};
    totals_.delivered += notice.size;
    channel.on_arrival(
        notice.immediate, notice.size, now,
        config_.terms.operation == RdmaOperation::kSend ? std::optional(place_of(receive)) : std::nullopt);
  }
};

class OfferingEnd final : public VerbsEnd {
 public:
  using VerbsEnd::VerbsEnd;

  void on_completion(const ibv_wc& completion, StagedChannel& channel, Time now) override {
    const bool is_release = completion.opcode == IBV_WC_RECV;
    if (is_release) take_receive();
    // A release can overtake the ACK of its offer, which until then keeps its place in the send queue.
    const bool is_second = is_release ? unreleased_-- > 0 : unreleased_++ < 0;
    if (is_second) totals_.acknowledged += channel.on_piece_done(now);
  }

 private:
  int unreleased_ = 0;  // offers that have completed, less releases
};

class ReadingEnd final : public VerbsEnd {
 public:
  using VerbsEnd::VerbsEnd;

  void on_completion(const ibv_wc& completion, StagedChannel& channel, Time now) override {
    if (completion.opcode == IBV_WC_RECV) {
      const ReadOffer offer = note<ReadOffer>(take_receive());
      if (offer.size > static_cast<std::uint64_t>(config_.terms.settings.piece))
        throw RunError("a peer offered more than verbs.piece to READ");
      offers_.push(offer);
    } else if (completion.opcode == IBV_WC_RDMA_READ) {
      --reading_;
      release(channel, now);
    }
    read_what_fits(channel, now);
  }

 private:
  /// It keeps to nic.max_reads itself, since Soft-RoCE rounds a queue pair's limit up to a power of two.
  void read_what_fits(StagedChannel& channel, Time now) {
    while (reading_ < offers_.size() && std::cmp_less(reading_, config_.max_reads)) {
      const ReadOffer offer = offers_[reading_];
      const auto size = static_cast<Bytes>(std::uint64_t{offer.size});
      if (size > 0) {
        const Bytes slot = config_.terms.slot_of(released_ + static_cast<std::int64_t>(reading_++));
        queue_pair().post_send({.opcode = IBV_WR_RDMA_READ,
                                .parts = {buffer_.part(slot, size)},
                                .address = offer.address,
                                .key = offer.key});
      } else if (reading_ == 0) {
        release(channel, now);  // Soft-iWARP takes no READ without a buffer
      } else {
        return;
      }
    }
  }

  void release(StagedChannel& channel, Time now) {
    const ReadOffer offer = offers_.pop();
    const auto size = static_cast<Bytes>(std::uint64_t{offer.size});
    ++released_;
    totals_.delivered += size;
    queue_pair().post_send({.opcode = IBV_WR_SEND, .parts = {stage(offer)}});
    channel.on_arrival(offer.tag, size, now);
  }

  Fifo<ReadOffer> offers_;
  std::size_t reading_ = 0;  // so many from their front
  std::int64_t released_ = 0;
};

}  // namespace

VerbsQueuePair::Shape VerbsEnd::Config::shape() const {
  const int depth = terms.settings.depth;
  const bool sends = role == Role::kRequester;
  if (terms.operation == RdmaOperation::kRead) {
    // Behind the READs of one window of pieces, the releases of the last may not have completed.
    return {.sends = sends ? depth : 2 * depth,
            .receives = depth,
            .reads = max_reads,
            .access = sends ? unsigned{IBV_ACCESS_REMOTE_READ} : 0U};
  }
  const bool is_write = terms.operation == RdmaOperation::kWrite;
  const int parts = terms.is_managed && !is_write ? 2 : 1;
  if (sends) return {.sends = terms.most_posted() * (terms.is_managed && is_write ? 2 : 1), .parts = parts};
  // With credits, `depth` pieces and as many credits can be on their way. Without, a sender that finds no
  // receive is told to wait.
  constexpr int kUsualReceives = 128;
  const bool is_exact = terms.is_managed || (!is_write && terms.carries_data);
  return {.receives = is_exact ? 2 * depth : kUsualReceives,
          .parts = parts,
          .access = is_write ? unsigned{IBV_ACCESS_REMOTE_WRITE} : 0U};
}

std::unique_ptr<VerbsEnd> VerbsEnd::make(const VerbsDomain& domain, const Config& config,
                                         VerbsTotals& totals) {
  const bool sends = config.role == Role::kRequester;
  if (config.terms.operation == RdmaOperation::kRead) {
    if (sends) return std::make_unique<OfferingEnd>(domain, config, totals);
    return std::make_unique<ReadingEnd>(domain, config, totals);
  }
  if (sends) return std::make_unique<PushingEnd>(domain, config, totals);
  return std::make_unique<ReceivingEnd>(domain, config, totals);
}

VerbsEnd::VerbsEnd(const VerbsDomain& domain, const Config& config, VerbsTotals& totals)
    : config_(config),
      totals_(totals),
      buffer_(domain, buffer_size_of(config), access_of(config, domain.port())),
      domain_(domain),
      shape_(config.shape()) {
  if (!config.terms.is_managed && config.terms.operation != RdmaOperation::kRead) return;
  notes_.emplace(domain, (shape_.receives + shape_.sends) * Bytes{kNoteSize}, IBV_ACCESS_LOCAL_WRITE);
}

void VerbsEnd::open(rdma_cm_id* managed) {
  queue_pair_.emplace(domain_, shape_, config_.id, managed);
  for (int number = 0; number < shape_.receives; ++number) post_receive(number);
}

Endpoint VerbsEnd::endpoint() const {
  const ibv_mr& region = buffer_.region();
  return {queue_pair_ ? queue_pair_->number() : 0, region.rkey,
          reinterpret_cast<std::uintptr_t>(region.addr)};
}

void VerbsEnd::post(const StagedPiece& piece) {
  const RdmaOperation operation = config_.terms.operation;
  const auto offset = static_cast<std::uint64_t>(piece.offset);
  VerbsQueuePair::Request data{
      .opcode = operation == RdmaOperation::kWrite ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM,
      .parts = {buffer_.part(piece.offset, piece.size)},
      .immediate = piece.immediate,
      .address = remote_.address + offset,
      .key = remote_.key};
  if (!notes_) return queue_pair().post_send(data);

  if (operation == RdmaOperation::kRead) {
    const Endpoint own = endpoint();
    const ReadOffer offer{own.address + offset, static_cast<std::uint64_t>(piece.size), own.key,
                          piece.immediate};
    return queue_pair().post_send({.opcode = IBV_WR_SEND, .parts = {stage(offer)}});
  }
  VerbsQueuePair::Request notice{
      .opcode = IBV_WR_SEND,
      .parts = {stage(PieceNotice{piece.immediate, static_cast<std::uint32_t>(piece.size)})}};
  if (operation == RdmaOperation::kSend) {
    notice.parts[1] = data.parts[0];
  } else if (piece.size > 0) {
    data.opcode = IBV_WR_RDMA_WRITE;
    data.is_signalled = false;  // the notice's completion speaks for both
    queue_pair().post_send(data);
  }
  queue_pair().post_send(notice);
}

int VerbsEnd::take_receive() {
  const int number = std::exchange(next_receive_, (next_receive_ + 1) % shape_.receives);
  post_receive(number);
  return number;
}

Bytes VerbsEnd::place_of(int receive) const {
  return config_.terms.carries_data ? receive * config_.terms.settings.piece : 0;
}

void VerbsEnd::post_receive(int number) {
  const RdmaOperation operation = config_.terms.operation;
  VerbsQueuePair::Parts parts{};
  if (notes_)
    parts[0] = note_part(number, operation == RdmaOperation::kRead ? sizeof(ReadOffer) : sizeof(PieceNotice));
  if (operation == RdmaOperation::kSend && config_.has_data)
    parts[notes_ ? 1 : 0] = buffer_.part(place_of(number), config_.terms.settings.piece);
  queue_pair().post_receive(parts);
}

}  // namespace sluice
