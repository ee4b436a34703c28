// The one form to which every workload compiles: per rank, sends, receives and compute steps with
// dependencies.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "traffic-gen/workload/messaging.hpp"
#include "traffic-gen/workload/weights.hpp"

namespace sluice {

/// A step's place in its schedule, from 0.
using StepId = std::uint64_t;

/// What a message holds when its job carries real data. See payload.hpp.
///
/// A send takes what its schedule's buffer holds at `position`, or the rank's own input if there is no
/// buffer.
struct StepData {
  enum class Use : std::uint8_t { kCheck, kAdd, kStore };

  Bytes position = 0;                 ///< a multiple of 4
  Use use = Use::kCheck;              ///< what a receive does with it
  std::uint32_t expected_weight = 0;  ///< for kCheck
  /// If it differs from the step's size: NCCL's flags make a message longer, and NVLS carries it in less.
  std::optional<Bytes> size{};
};

/// The ways in which a model is split over GPUs. Each has its own traffic.
enum class Parallelism : std::uint8_t { kTensor, kContext, kExpert, kData, kPipeline };
inline constexpr std::array kParallelismNames{"tensor", "context", "expert", "data", "pipeline"};
template <class Figure>
using ByParallelism = std::array<Figure, kParallelismNames.size()>;

class Schedule;

struct Step {
  /// A nested step is a whole schedule, such as one collective, and ends when all of that has.
  /// A condensed step stands for such a schedule, and is left to the Messenger as a whole.
  enum class Kind : std::uint8_t { kSend, kReceive, kCompute, kNested, kCondensed };

  Kind kind{};
  std::vector<StepId> after{};  ///< earlier steps that must finish first
  /// Counted from the job's start. Until then it does not start, and its schedule is read no further.
  Time not_before{};
  MessageId message{};
  Bytes size = 0;
  Time duration{};  ///< of a compute step; for a timed one, the time within which it should end
  StepData data{};
  std::shared_ptr<Schedule> inner{};
  std::optional<std::uint8_t> processor{};  ///< compute steps on the same one take turns
  bool is_signal = false;  ///< an empty message that only tells of an event, and is no flow in the results
  bool is_timed = false;   ///< an iteration or a request, whose time is a result
  bool needs_clearance = false;  ///< of a message, whatever the job's clear_to_send
  /// Of a step without a processor: before its duration, it takes a turn this long on the rank's proxy
  /// thread.
  Time on_proxy{};
  std::optional<Parallelism> exposes{};  ///< what the time that the GPU idles until it ends is booked to
  std::uint32_t op = 0;                  ///< of a condensed step: its place in its Program

  [[nodiscard]] Bytes payload_size() const { return data.size.value_or(size); }
  [[nodiscard]] Bytes carried_size() const { return std::max(size, payload_size()); }
};

/// One rank's steps, made on demand so that memory does not grow with the workload.
class Schedule {
 public:
  static constexpr std::size_t kAllAtOnce = std::numeric_limits<std::size_t>::max();

  virtual ~Schedule() = default;

  /// Nothing when there are no more.
  virtual std::optional<Step> next() = 0;

  /// How many unfinished steps the rank holds at once. It must cover all that should run side by side.
  [[nodiscard]] virtual std::size_t lookahead() const = 0;

  /// Gives it a buffer, which starts as the rank's input and which nested schedules share. When the schedule
  /// ends, the buffer must hold what this returns.
  std::function<std::vector<WeightRun>()> expected_result;
};

/// A schedule that is written a few steps at a time.
class StepWriter final : public Schedule {
 public:
  /// It is called for each of the units in turn, and adds that unit's steps.
  using Write = std::function<void(std::int64_t unit, StepWriter& steps)>;

  StepWriter(std::int64_t units, std::size_t lookahead, Write write)
      : units_(units), lookahead_(lookahead), write_(std::move(write)) {}

  std::optional<Step> next() override {
    while (taken_ == written_.size()) {
      if (next_unit_ == units_) return std::nullopt;
      written_.clear();
      taken_ = 0;
      write_(next_unit_++, *this);
    }
    return std::move(written_[taken_++]);
  }
  [[nodiscard]] std::size_t lookahead() const override { return lookahead_; }

  StepId add(Step step) {
    written_.push_back(std::move(step));
    return next_id_++;
  }
  void nest(std::shared_ptr<Schedule> inner) {
    add({.kind = Step::Kind::kNested, .inner = std::move(inner)});
  }

 private:
  std::int64_t units_;
  std::size_t lookahead_;
  Write write_;
  std::int64_t next_unit_ = 0;
  StepId next_id_ = 0;
  std::vector<Step> written_;
  std::size_t taken_ = 0;
};

inline std::unique_ptr<Schedule> write_steps(std::int64_t units, std::size_t lookahead,
                                             StepWriter::Write write) {
  return std::make_unique<StepWriter>(units, lookahead, std::move(write));
}

/// Tags wrap. They need only differ among the messages that are under way on one channel.
constexpr std::uint32_t wrap_tag(std::int64_t count) {
  return static_cast<std::uint32_t>(count) % (1U << kTagBits);
}

}  // namespace sluice
