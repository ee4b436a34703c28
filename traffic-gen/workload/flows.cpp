// Pattern "flows": independent messages that all start with the job.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "traffic-gen/workload/pattern.hpp"
#include "traffic-gen/workload/payload.hpp"

namespace sluice {
namespace {

struct Flow {
  Rank from;
  Rank to;
  std::uint32_t channel;  // flows between the same two hosts run side by side
};

class FlowSchedule final : public Schedule {
 public:
  FlowSchedule(Rank rank, const std::vector<Flow>& flows, Bytes size)
      : rank_(rank), flows_(flows), size_(size) {}

  std::optional<Step> next() override {
    if (next_ == flows_.size()) return std::nullopt;
    const Flow& flow = flows_[next_++];
    // A position of its own makes each flow's data differ from every other's.
    const Bytes position =
        4 * static_cast<Bytes>(mix_bits(std::uint64_t{flow.to} << 32U | flow.channel) >> 33U);
    if (flow.from == rank_) {
      return Step{
          .kind = Step::Kind::kSend, .message = {flow.to, flow.channel}, .size = size_, .data = {position}};
    }
    return Step{.kind = Step::Kind::kReceive,
                .message = {flow.from, flow.channel},
                .size = size_,
                .data = {.position = position, .expected_weight = input_weight(flow.from)}};
  }

  [[nodiscard]] std::size_t lookahead() const override { return flows_.size(); }

 private:
  Rank rank_;
  const std::vector<Flow>& flows_;
  Bytes size_;
  std::size_t next_ = 0;
};

class Flows final : public Pattern {
 public:
  void declare(Settings& settings) override {
    settings.add_automatic("from", from_, kind::HostList{},
                           "The senders. auto is every host that is not in `to`.");
    settings.add("to", to_, kind::HostList{}, "One receiver for all, or one for each sender.");
    settings.add("size", size_, kind::Size{0, kLargestMessage}, "What each sender sends.");
  }

  std::vector<HostId> place(const Cluster& cluster) override {
    const std::vector<HostId> senders = checked_senders(cluster);
    std::vector<HostId> hosts = senders;
    hosts.insert(hosts.end(), to_.begin(), to_.end());
    std::ranges::sort(hosts);
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    const auto rank_of = [&](HostId host) {
      return static_cast<Rank>(std::ranges::lower_bound(hosts, host) - hosts.begin());
    };

    flows_of_rank_.resize(hosts.size());
    std::map<std::pair<Rank, Rank>, std::uint32_t> flows_between;
    for (std::size_t index = 0; index < senders.size(); ++index) {
      const Rank from = rank_of(senders[index]);
      const Rank to = rank_of(to_[to_.size() == 1 ? 0 : index]);
      if (from == to) {
        throw SettingError("from",
                           fmt::format("host {} would send to itself; take it out of `from`", hosts[from]));
      }
      const Flow flow{from, to, flows_between[{from, to}]++};
      channels_ = std::max(channels_, flow.channel + 1);
      flows_.push_back(flow);
      flows_of_rank_[from].push_back(flow);
      flows_of_rank_[to].push_back(flow);
    }
    return hosts;
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(Rank rank) const override {
    return std::make_unique<FlowSchedule>(rank, flows_of_rank_[rank], size_);
  }

  void for_each_pair(const std::function<void(Rank, Rank)>& visit) const override {
    for (const Flow& flow : flows_) visit(flow.from, flow.to);
  }

  [[nodiscard]] std::uint32_t channels() const override { return channels_; }
  [[nodiscard]] Bytes total_bytes() const override { return std::ssize(flows_) * size_; }

  /// The slowest flow alone, or else the busiest host's link and the shortest round trip.
  [[nodiscard]] Time ideal_time(const CostModel& cost_of) const override {
    std::vector<Time> sending(flows_of_rank_.size());
    std::vector<Time> receiving(flows_of_rank_.size());
    Time slowest{};
    Time busiest{};
    Time propagation = kNever;
    for (const Flow& flow : flows_) {
      const TransferCost cost = cost_of(flow.from, flow.to, size_);
      slowest = std::max(slowest, cost.delivery + cost.acknowledgement);
      propagation = std::min(propagation, cost.propagation);
      sending[flow.from] = std::min(sending[flow.from] + cost.at_sender, kNever);
      receiving[flow.to] = std::min(receiving[flow.to] + cost.at_receiver, kNever);
      busiest = std::max({busiest, sending[flow.from], receiving[flow.to]});
    }
    return std::max(slowest, busiest + propagation);
  }

 private:
  [[nodiscard]] std::vector<HostId> checked_senders(const Cluster& cluster) const {
    cluster.require(to_, "to");
    std::vector<HostId> senders = from_ ? *from_ : cluster.all_hosts();
    cluster.require(senders, "from");
    if (!from_) {
      std::vector<bool> receives(senders.size());
      for (const HostId host : to_) receives[host] = true;
      std::erase_if(senders, [&](HostId host) { return receives[host]; });
    }
    if (senders.empty()) throw SettingError("from", "no host is left to send; list the senders");
    if (to_.size() != 1 && to_.size() != senders.size()) {
      throw SettingError("to", fmt::format("{} receivers do not match {} senders; give one receiver, or {}",
                                           to_.size(), senders.size(), senders.size()));
    }
    return senders;
  }

  std::optional<std::vector<HostId>> from_;
  std::vector<HostId> to_{0};
  Bytes size_ = 10 * kMB;

  std::vector<Flow> flows_;
  std::vector<std::vector<Flow>> flows_of_rank_;
  std::uint32_t channels_ = 1;
};

}  // namespace

std::unique_ptr<Pattern> make_flows() { return std::make_unique<Flows>(); }

}  // namespace sluice
