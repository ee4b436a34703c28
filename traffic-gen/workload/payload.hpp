// Real data, for jobs with `verify`.
//
// A job's buffer is an array of 32-bit words. Word i of a rank's input is pattern(i) x weight(rank), modulo
// 2^32, so the sum over any set of ranks is pattern(i) x the sum of their weights. That gives each rank the
// right answer without its seeing the others' input, and no buffer need exist beyond the messages in flight.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

std::uint32_t input_weight(Rank rank);

/// One rank's data: it fills the sends, and reduces and checks the receives.
class RankPayload {
 public:
  explicit RankPayload(Rank rank, std::uint32_t stripes = 1)
      : weight_(input_weight(rank)), stripes_(stripes) {}

  void read(const Step& send, Bytes offset, std::span<std::uint8_t> piece) const;
  void finish_send(const Step& send);

  void start_receive(StepId id, const Step& receive);
  /// `offset` is within the stripe. Pieces that come before start_receive() wait for it.
  void write(MessageId message, Bytes offset, std::span<const std::uint8_t> piece, std::uint32_t stripe = 0);
  void finish_receive(MessageId message);

  /// Words with a wrong value, and one more for each message whose pieces did not cover it exactly once.
  [[nodiscard]] std::int64_t wrong() const { return wrong_; }

 private:
  struct Receive {
    StepId id;
    Bytes size;
    StepData data;
    std::vector<std::uint8_t> result;  // if it is forwarded
    std::uint64_t coverage = 0;
  };

  struct EarlyPiece {
    std::uint32_t stripe;
    Bytes offset;
    std::vector<std::uint8_t> bytes;
  };

  void apply(Receive& receive, std::uint32_t stripe, Bytes offset, std::span<const std::uint8_t> piece);

  std::uint32_t weight_;
  std::uint32_t stripes_;
  std::int64_t wrong_ = 0;
  std::map<MessageId, Receive> receives_;
  std::map<MessageId, std::vector<EarlyPiece>> early_;
  std::map<StepId, std::vector<std::uint8_t>> results_;
  std::vector<std::uint32_t> words_;  // scratch
};

}  // namespace sluice
