// A workload of flows that each start at a fixed time, whatever has become of the others.
#pragma once

#include "traffic-gen/workload/workload.hpp"

namespace sluice {

struct Arrival {
  Time at;
  Bytes size;
  Rank from;
  Rank to;
};

class Arrivals final : public Workload {
 public:
  static constexpr std::size_t kMostFlows = 10'000'000;

  /// Makes each flow a request. Those between two ranks then share a queue pair.
  struct Response {
    Bytes size;
    Time service;
    Time target;  ///< from the request's start until the response is in
  };

  Arrivals(std::vector<Arrival> flows, std::size_t ranks, std::optional<Response> response = {});
  /// The flows are in time order, and each `fan_in` in a row are one incast.
  static std::shared_ptr<Arrivals> of_incasts(std::vector<Arrival> flows, std::size_t ranks,
                                              std::size_t fan_in);

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override;
  void for_each_pair(const PairVisitor& visit) const override;
  void for_each_send(const SendVisitor& visit) const override;
  [[nodiscard]] std::uint32_t channels() const override { return channels_; }
  [[nodiscard]] Bytes total_bytes() const override;
  [[nodiscard]] double generated_messages() const override {
    return response_ ? 2.0 * static_cast<double>(flows_.size()) : 0;
  }
  [[nodiscard]] Time ideal_time(const CostModel& cost_of) const override;
  [[nodiscard]] bool has_requests() const override { return response_.has_value(); }
  void for_each_flow(const FlowVisitor& visit) const override;
  [[nodiscard]] std::size_t incast_count() const override {
    return fan_in_ > 0 ? flows_.size() / fan_in_ : 0;
  }
  [[nodiscard]] Incast incast(std::size_t index) const override;

 private:
  [[nodiscard]] Step end_of(std::uint32_t index, Rank rank, bool is_response) const;

  std::vector<Arrival> flows_;  // in time order
  std::optional<Response> response_;
  std::vector<std::uint32_t> numbers_;  // by flow: its place among those between the same two ranks
  std::vector<std::vector<std::uint32_t>> flows_of_rank_;
  std::uint32_t channels_ = 1;
  std::size_t fan_in_ = 0;  // 0 unless it is of incasts
};

}  // namespace sluice
