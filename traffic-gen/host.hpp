#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/deadline_tree.hpp"
#include "traffic-gen/flow_log.hpp"
#include "traffic-gen/nic/nic.hpp"
#include "traffic-gen/records/host_record.hpp"
#include "traffic-gen/setup/job.hpp"
#include "traffic-gen/setup/peer_info.hpp"
#include "traffic-gen/workload/rank_runner.hpp"
#include "traffic-gen/workload/server_link.hpp"
#include "wire/node.hpp"
#include "wire/port/event_queue.hpp"

namespace sluice {

struct HostConfig {
  Nic::Config nic;
  std::vector<PortEvent> port_events;
  Time shortest_timeout{};  ///< the live clock's floor under retransmission timeouts

  /// On real ports, another rank may be in a process that has yet to start. A job's clock then starts when
  /// all have answered a probe, or after a set-up exchange, with start_jobs().
  enum class Start { kAtOnce, kWhenPeersAnswer, kWhenTold } start = Start::kAtOnce;
  const PeerInfos* peer_infos = nullptr;  ///< after a set-up exchange; they must outlive the host
  VerbsSettings verbs{};
  FlowLog log{kNever, 0};
  HostId id = 0;
  Servers servers{};
  Time warm_up = kNever;  ///< when to note how far each rank has come
  /// Changes the addresses in a connection with that host, where they are not the usual ones.
  std::function<void(Connection&, HostId peer)> readdress{};
  Time loses_from{};  ///< until then, nothing drops a frame of a lossless priority
};

/// One GPU with its NIC: a node that runs one rank of each job that it is part of.
class Host final : public Node, private ConnectionDirectory, private ServerLink::Owner {
 public:
  Host(HostConfig config, FramePools& pools);
  ~Host() override;

  /// Before the first poll, in the order of the jobs' QP numbers. The job must outlive the host.
  void add_rank(const Job& job, RankId id);

  void start_jobs(Time now);
  /// The host needs a poll afterwards.
  void inject(Frame frame, Priority priority, Time now) { nic_.inject(std::move(frame), priority, now); }

  Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) override;
  void prefetch(Turn turn) const override { nic_.prefetch(turn); }
  void block_port(PortId port, bool blocked, Time now) override;
  void skip(Window skipped) override;
  void call_off_events(Time from) override;

  [[nodiscard]] HostId id() const { return id_; }
  [[nodiscard]] const MacAddress& mac() const { return nic_.mac(); }
  [[nodiscard]] Time next_due() const { return earlier(nic_.next_due(), own_timers_.earliest()); }
  [[nodiscard]] std::span<const EgressPort> ports() const { return nic_.ports(); }
  [[nodiscard]] EgressPort& port(PortId port) { return nic_.port(port); }

  // These two are for its Server.
  [[nodiscard]] ServerLink& server_link() const { return *server_link_; }
  void accept(LinkMessage message);

  /// Over the fabric and inside its server.
  [[nodiscard]] Bytes bytes_delivered() const {
    return counters().bytes_delivered + (server_link_ ? server_link_->bytes_delivered() : 0);
  }

  /// Null unless it has some.
  [[nodiscard]] const HostStreams* streams() const { return streams_.get(); }

  [[nodiscard]] const NicCounters& counters() const { return nic_.counters(); }
  [[nodiscard]] std::span<const std::unique_ptr<Requester>> requesters() const { return nic_.requesters(); }
  void follow_settings(Time now) { nic_.follow_settings(now); }

  /// Its ranks have places, in the order in which they were added.
  [[nodiscard]] const RankTally& tally() const { return tally_; }
  [[nodiscard]] const RankRunner& runner_at(std::size_t place) const;

  /// Once the run has stopped. The host is of no further use.
  HostRecord take_record(Time now);

 private:
  class Member;
  Time poll_buffered(std::span<const TimedFrame> burst, Window window, Departures& departures);

  HostStreams& open_streams();
  void run_timers(Window window, Departures& departures);
  void run_own_timer(Time now);
  /// Null if it is none of this host's.
  [[nodiscard]] Member* member_with(std::uint32_t local_qp) const;
  Timers slowed_timers(std::uint32_t local_qp, Time now) override;

  std::optional<Connection> connection_of(std::uint32_t local_qp) override;
  MessageClient& rank_in(std::uint32_t job) override;
  void pass_on(const LinkMessage& piece, Time now) override;

  DeadlineTree own_timers_;  // its own, and then each member's
  Nic nic_;
  FramePools& pools_;
  std::unique_ptr<HostStreams> streams_;
  EventQueue<PortEvent> port_events_;
  HostId id_;
  bool fabric_loses_;
  Time shortest_timeout_;
  HostConfig::Start start_;
  const PeerInfos* peer_infos_;
  VerbsSettings verbs_;
  FlowLog log_;
  Servers servers_;
  std::unique_ptr<ServerLink> server_link_;
  std::function<void(Connection&, HostId)> readdress_;
  RankTally tally_;
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace sluice
