// The one form to which every workload compiles: per rank, sends, receives and compute steps with
// dependencies.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "traffic-gen/messaging.hpp"

namespace sluice {

/// A step's place in its rank's schedule, from 0.
using StepId = std::uint64_t;

/// What a message holds when its job carries real data. See payload.hpp.
struct StepData {
  Bytes position = 0;  ///< of the message within the job's buffer; a multiple of 4

  /// A send forwards the result of this earlier receive, which it must come after. Otherwise it sends the
  /// rank's own input.
  std::optional<StepId> source{};

  // A receive's result is the message, plus the rank's own input if it reduces.
  bool reduces = false;
  bool is_forwarded = false;                       ///< by exactly one send
  std::optional<std::uint32_t> expected_weight{};  ///< the result is final, and is checked against this
};

struct Step {
  enum class Kind { kSend, kReceive, kCompute };

  Kind kind{};
  std::vector<StepId> after{};  ///< earlier steps that must finish first
  MessageId message{};
  Bytes size = 0;
  Time duration{};  ///< of a compute step
  StepData data{};
  bool is_signal = false;  ///< an empty message that only tells of an event, and is no flow in the results
};

/// One rank's steps, made on demand so that memory does not grow with the workload.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// Nothing when there are no more.
  virtual std::optional<Step> next() = 0;

  /// How many unfinished steps the rank holds at once. It must cover all that should run side by side.
  [[nodiscard]] virtual std::size_t lookahead() const = 0;
};

}  // namespace sluice
