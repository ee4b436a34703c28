#include "traffic-gen/workload/arrivals.hpp"

#include <unordered_map>

namespace sluice {

Arrivals::Arrivals(std::vector<Arrival> flows, std::size_t ranks, std::optional<Response> response)
    : flows_(std::move(flows)), response_(response), flows_of_rank_(ranks) {
  std::ranges::stable_sort(flows_, {}, &Arrival::at);
  std::unordered_map<std::uint64_t, std::uint32_t> flows_between;
  numbers_.reserve(flows_.size());
  for (const Arrival& flow : flows_) {
    for (const Rank end : {flow.from, flow.to})
      flows_of_rank_[end].push_back(static_cast<std::uint32_t>(numbers_.size()));
    numbers_.push_back(flows_between[std::uint64_t{flow.from} << 32U | flow.to]++);
    if (!response_) channels_ = std::max(channels_, numbers_.back() + 1);
  }
}

std::shared_ptr<Arrivals> Arrivals::of_incasts(std::vector<Arrival> flows, std::size_t ranks,
                                               std::size_t fan_in) {
  auto arrivals = std::make_shared<Arrivals>(std::move(flows), ranks);
  arrivals->fan_in_ = fan_in;
  return arrivals;
}

Step Arrivals::end_of(std::uint32_t index, Rank rank, bool is_response) const {
  const Arrival& flow = flows_[index];
  const std::uint32_t number = numbers_[index];
  const Rank peer = flow.from == rank ? flow.to : flow.from;
  const Bytes position = position_of_flow(std::uint64_t{flow.to} << 32U | number);
  return {.kind = (flow.from == rank) != is_response ? Step::Kind::kSend : Step::Kind::kReceive,
          .not_before = flow.at,
          .message = response_
                         ? MessageId{peer, 0, wrap_tag(2 * std::int64_t{number} + (is_response ? 1 : 0))}
                         : MessageId{peer, number},
          .size = is_response ? response_.value().size : flow.size,
          .data = {.position = position, .expected_weight = input_weight(peer)}};
}

std::unique_ptr<Schedule> Arrivals::schedule(Rank rank) const {
  return write_steps(
      std::ssize(flows_of_rank_[rank]), Schedule::kAllAtOnce,
      [this, rank](std::int64_t unit, StepWriter& steps) {
        const std::uint32_t index = flows_of_rank_[rank][static_cast<std::size_t>(unit)];
        const StepId first = steps.add(end_of(index, rank, false));
        if (!response_) return;
        Step response = end_of(index, rank, true);
        if (response.kind == Step::Kind::kSend) {
          response.after = {
              steps.add({.kind = Step::Kind::kCompute, .after = {first}, .duration = response_->service})};
        } else {
          response.is_timed = true;
          response.duration = response_->target;
        }
        steps.add(std::move(response));
      });
}

void Arrivals::for_each_pair(const PairVisitor& visit) const {
  for (std::size_t index = 0; index < flows_.size(); ++index) {
    if (numbers_[index] > 0) continue;
    visit(flows_[index].from, flows_[index].to);
    if (response_) visit(flows_[index].to, flows_[index].from);
  }
}

void Arrivals::for_each_send(const SendVisitor& visit) const {
  for (const Arrival& flow : flows_) {
    visit(flow.from, flow.to, static_cast<double>(flow.size));
    if (response_) visit(flow.to, flow.from, static_cast<double>(response_->size));
  }
}

void Arrivals::for_each_flow(const FlowVisitor& visit) const {
  if (response_) return;
  for (const Arrival& flow : flows_) visit({flow.from, flow.size, flow.at});
}

Incast Arrivals::incast(std::size_t index) const {
  const std::size_t first = index * fan_in_;
  Incast incast{flows_[first].at, flows_[first].to, {}};
  for (std::size_t each = first; each < first + fan_in_; ++each)
    incast.flows.push_back({flows_[each].from, numbers_[each], flows_[each].size});
  return incast;
}

Bytes Arrivals::total_bytes() const {
  Bytes total = 0;
  for (const Arrival& flow : flows_)
    total = std::min(total + flow.size + (response_ ? response_->size : 0),
                     std::numeric_limits<Bytes>::max() / 4);
  return total;
}

/// The last flow to end if each were alone, or else the busiest host's link and the shortest round trip.
Time Arrivals::ideal_time(const CostModel& cost_of) const {
  LinkLoads loads(flows_of_rank_.size());
  Time last{};
  for (const Arrival& flow : flows_) {
    const TransferCost cost = cost_of(flow.from, flow.to, flow.size);
    loads.add(flow.from, flow.to, cost, 1, flow.at);
    last = later(last, flow.at + cost.delivery + cost.acknowledgement);
    if (!response_) continue;
    const TransferCost back = cost_of(flow.to, flow.from, response_->size);
    loads.add(flow.to, flow.from, back, 1, flow.at);
    last = later(last, flow.at + cost.delivery + response_->service + back.delivery + back.acknowledgement);
  }
  return later(last, loads.bound());
}

}  // namespace sluice
