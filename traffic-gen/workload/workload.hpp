#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "traffic-gen/workload/costs.hpp"
#include "traffic-gen/workload/schedule.hpp"
#include "traffic-gen/workload/stream_shape.hpp"

namespace sluice {

using PairVisitor = std::function<void(Rank from, Rank to)>;

using SendVisitor = std::function<void(Rank from, Rank to, double bytes)>;

struct PlannedFlow {
  Rank from;
  Bytes size;
  std::optional<Time> start;  ///< from the job's; nothing if it waits for other flows
};

using FlowVisitor = std::function<void(const PlannedFlow&)>;

/// Messages to one rank that start together.
struct Incast {
  struct Flow {
    Rank from;
    std::uint32_t channel;  ///< it carries nothing else
    Bytes size;
  };

  Time at;  ///< from the job's start
  Rank to;
  std::vector<Flow> flows;
};

/// What the ranks of a job do. It does not change during a run.
class Workload {
 public:
  virtual ~Workload() = default;

  /// The schedule may refer to this workload.
  [[nodiscard]] virtual std::unique_ptr<Schedule> schedule(Rank rank) const = 0;

  /// Visits each pair of ranks between which data flows, at least once.
  virtual void for_each_pair(const PairVisitor& visit) const = 0;
  /// Those of its messages that belong to no collective, with their bytes over all iterations.
  virtual void for_each_send(const SendVisitor& visit) const = 0;
  /// About so many messages of that size.
  using LoadVisitor = std::function<void(Rank from, Rank to, Bytes size, double count)>;
  virtual void for_each_load(const LoadVisitor& visit) const {
    for_each_send([&](Rank from, Rank to, double bytes) {
      const double count = std::max(bytes / static_cast<double>(kLargestMessage), 1.0);
      visit(from, to, static_cast<Bytes>(bytes / count), count);
    });
  }
  [[nodiscard]] virtual std::uint32_t channels() const = 0;

  /// The payload of all its messages.
  [[nodiscard]] virtual Bytes total_bytes() const = 0;
  /// How many messages it makes up, as opposed to those that its input lists one by one.
  [[nodiscard]] virtual double generated_messages() const { return 0; }

  /// No run is shorter: it is alone, and its messages meet nowhere but at its hosts' own links.
  [[nodiscard]] virtual Time ideal_time(const CostModel& cost) const = 0;

  /// For a collective, what nccl-tests divides by the time to get bus bandwidth.
  [[nodiscard]] virtual std::optional<double> bus_bytes() const { return std::nullopt; }

  /// Whether its timed steps are requests, and not iterations.
  [[nodiscard]] virtual bool has_requests() const { return false; }

  /// Visits all of its messages if each is a flow of its own, whose record is always kept; or else none.
  virtual void for_each_flow(const FlowVisitor& /*visit*/) const {}

  /// Those whose completion times are a result, in time order.
  [[nodiscard]] virtual std::size_t incast_count() const { return 0; }
  [[nodiscard]] virtual Incast incast(std::size_t /*index*/) const { return {}; }

  /// If it has any, each send in its schedules stands for the stream to that peer.
  [[nodiscard]] virtual std::span<const Stream> streams() const { return {}; }

  struct Computation {
    std::int64_t iterations;
    Time each;  ///< if communication took no time
  };
  /// Nothing unless it computes.
  [[nodiscard]] virtual std::optional<Computation> computation() const { return std::nullopt; }
};

}  // namespace sluice
