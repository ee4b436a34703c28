// Runs ranks' schedules over a Network, message by message. It takes the place of the hosts and their NICs.
#pragma once

#include <queue>

#include "engine/flow/rates/network.hpp"
#include "engine/flow/slab.hpp"
#include "traffic-gen/records/host_record.hpp"

namespace sluice::flow {

class Carrier {
 public:
  /// Hears of what is more than a message.
  class Delegate {
   public:
    virtual ~Delegate() = default;
    virtual void carry_out(RankId /*rank*/, const Step& /*step*/, std::uint64_t /*cookie*/, Time /*now*/) {}
    // Each gets the token that was given with it.
    virtual void on_work_done(std::uint32_t /*token*/, Time /*now*/) {}
    virtual void on_timer(std::uint32_t /*token*/, Time /*now*/) {}
    /// A message has arrived. Returns the sender and the receiver that it counts for.
    virtual std::pair<Rank, Rank> deliver(Rank from, const OutgoingMessage& message, Time /*now*/) {
      return {from, message.id.peer};
    }
    /// A GPU sends or receives over its server's link from that time. Says how long that takes beside other
    /// traffic.
    virtual Time take_link(std::uint32_t /*job*/, HostId /*gpu*/, Time /*from*/, Time alone) { return alone; }
  };

  /// The first three must outlive it. Each message takes as much of its links as `copies` of it would.
  Carrier(const Experiment& experiment, Network& network, Delegate& delegate, std::int64_t copies = 1);
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  ~Carrier();

  void add_rank(RankId id, std::unique_ptr<Schedule> schedule, Time start);
  [[nodiscard]] RankRunner& runner(RankId id) const;
  [[nodiscard]] bool has_finished() const { return tally_.ends.size() == members_.size(); }
  [[nodiscard]] Bytes bytes_delivered() const { return bytes_delivered_; }

  // For the delegate.
  void post(Transfer& transfer, Work work, std::uint32_t token, Time now);
  void set_timer(Time at, std::uint32_t token) { plan(at, Event::Kind::kOfDelegate, token); }

  [[nodiscard]] Time next_due() const;
  /// The network has yet to settle afterwards.
  void run_due(Time now);

 private:
  class Member;

  struct Message {
    OutgoingMessage sent;
    RankId from;
    QueuePair between_nics{};
    bool is_inside = false;
    Time leaves_queues{};  // no sooner
  };

  struct Event {
    enum class Kind : std::uint8_t { kReachesGpu, kReachesNic, kDelivered, kAcknowledged, kOfDelegate };

    Time at;
    std::uint64_t number;
    std::uint32_t token;
    Kind kind;

    bool operator>(const Event& other) const {
      return std::tie(at, number) > std::tie(other.at, other.number);
    }
  };

  /// A GPU sends, and takes in, one message after another inside its server.
  struct GpuLink {
    Time can_send_at{};
    Time can_take_at{};
  };

  void plan(Time at, Event::Kind kind, std::uint32_t token) {
    events_.push({at, events_planned_++, token, kind});
  }
  void send(RankId from, const OutgoingMessage& sent, Time now);
  [[nodiscard]] Time time_inside(const OutgoingMessage& sent) const;
  void post_on_nic(std::uint32_t token, Time now);
  void on_last_bit(const Transfer& transfer, std::uint32_t token, Time now);
  void handle(const Event& event);

  const Experiment& experiment_;
  const Servers& servers_;
  Network& network_;
  Delegate& delegate_;
  std::int64_t copies_;
  std::vector<std::unique_ptr<Member>> members_;
  std::vector<std::vector<Member*>> by_rank_;  // by job first
  RankTally tally_;
  DeadlineTree wake_ups_;  // as members_
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::uint64_t events_planned_ = 0;
  Slab<Message> messages_;
  std::vector<GpuLink> gpu_links_;  // by host
  Bytes bytes_delivered_ = 0;
};

}  // namespace sluice::flow
