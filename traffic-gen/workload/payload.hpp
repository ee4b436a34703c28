// Real data, for jobs with `verify`. weights.hpp says what it looks like.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

/// One rank's data: it fills the sends, and reduces and checks the receives. A buffer may be null.
class RankPayload {
 public:
  explicit RankPayload(Rank rank, std::uint32_t stripes = 1)
      : weight_(input_weight(rank)), stripes_(stripes) {}

  [[nodiscard]] WeightBuffer input() const { return WeightBuffer(weight_); }
  /// What the send carries if it starts now.
  [[nodiscard]] std::vector<WeightRun> content_of(const Step& send, const WeightBuffer* buffer) const;

  void start_receive(const Step& receive);
  /// `offset` is within the stripe. Pieces that come before start_receive() wait for it.
  void write(MessageId message, Bytes offset, std::span<const std::uint8_t> piece, std::uint32_t stripe = 0);
  void finish_receive(MessageId message, WeightBuffer* buffer);

  void check(const WeightBuffer& buffer, const std::vector<WeightRun>& expected);

  /// Words with a wrong value, and one more for each message whose pieces did not cover it exactly once.
  [[nodiscard]] std::int64_t wrong() const { return wrong_; }

 private:
  struct Receive {
    Bytes size;
    StepData data;
    std::vector<WeightRun> content{};
    std::uint64_t coverage = 0;
  };

  struct EarlyPiece {
    std::uint32_t stripe;
    Bytes offset;
    std::vector<std::uint8_t> bytes;
  };

  void apply(Receive& receive, std::uint32_t stripe, Bytes offset, std::span<const std::uint8_t> piece);
  void count_wrong(const std::vector<WeightRun>& runs, std::uint32_t expected_weight);

  std::uint32_t weight_;
  std::uint32_t stripes_;
  std::int64_t wrong_ = 0;
  std::map<MessageId, Receive> receives_;
  std::map<MessageId, std::vector<EarlyPiece>> early_;
};

}  // namespace sluice
