#include "traffic-gen/host.hpp"

#include "traffic-gen/relay.hpp"
#include "traffic-gen/streams/host_streams.hpp"
#include "traffic-gen/verbs/emulated_end.hpp"

namespace sluice {
namespace {

enum HostSlot : std::uint32_t {
  kFirstLossSlot,
  kPortEventSlot,
  kLogSlot,
  kServerLinkSlot,
  kReceiveSlot,
  kWarmUpSlot,
  kStreamSlot,
  kFirstMemberSlot
};
/// A rank looks this often whether its peers have answered. It asks them ever less often, or a process that
/// is held up would find a backlog of probes, whose answers would then be in the job's way.
constexpr Time kCheckInterval = 500us;
constexpr Time kLongestProbeGap = 32ms;

}  // namespace

/// A rank, joined to the host's NIC and timers.
class Host::Member final : public Messenger {
 public:
  Member(Host& host, const Job& job, RankId id)
      : host_(host),
        job_(job),
        job_index_(id.job),
        rank_(id.rank),
        runner_(job.runner(rank_, *this,
                           host.start_ == HostConfig::Start::kAtOnce ? job.settings.start : kNever)),
        slot_(host.own_timers_.add_slot()),
        awaits_peers_(host.start_ == HostConfig::Start::kWhenPeersAnswer) {
    for (const Stream& stream : job.workload->streams()) {
      if (stream.from == rank_) shapes_[stream.to] = &stream.shape;
      if (stream.to == rank_) stream_senders_.push_back(stream.from);
    }
    for (const Rank peer : stream_senders_)
      host.open_streams().expect(job.qp_number(peer, 0, Role::kResponder));
    if (!shapes_.empty()) host.open_streams();
    if (job.nic_routes) {
      relay_.emplace(job, rank_,
                     Relay::Wiring{runner_, std::bind_front(&Member::post_on_nic, this),
                                   [&host](LinkMessage message, Time now) {
                                     host.server_link_->tell(std::move(message), now);
                                   }});
    }
    runner_.report_to(host.tally_, slot_ - kFirstMemberSlot);
    wake_at(awaits_peers_ ? Time{} : runner_.next_due());
  }

  void start(Time now) {
    runner_.start_at(now + job_.settings.start);
    wake_at(runner_.next_due());
  }

  void send(const OutgoingMessage& message, Time now) override {
    if (host_.servers_.joins(job_.hosts[rank_], job_.hosts[message.id.peer]))
      return post_inside(message.id.peer, message, std::nullopt, now);
    const auto [nics, channel] = job_.nics_of({rank_, message.id.peer}, message.id.channel);
    const std::uint32_t qp = job_.qp_number(nics.to, channel, Role::kRequester);
    if (!shapes_.empty()) return start_stream(qp, message, now);
    if (nics.from != rank_) return post_inside(nics.from, message, qp, now);
    post_on_nic(qp, message, now);
  }

  void wake_at(Time time) override { host_.own_timers_.set(slot_, time); }

  void on_due(Time now) {
    if (!awaits_peers_) return runner_.on_due(now);
    awaits_peers_ = false;
    // A peer that has just been heard from will answer at once.
    if (const std::size_t heard = host_.nic_.responder_count(); std::exchange(peers_heard_, heard) != heard)
      next_probe_ = probe_gap_ = {};
    const bool probes = now >= next_probe_;
    for (Rank peer = 0; peer < job_.hosts.size(); ++peer) {
      if (!is_silent(peer)) continue;
      awaits_peers_ = true;
      if (probes) host_.nic_.probe(job_.qp_number(peer, 0, Role::kRequester), now);
    }
    if (!awaits_peers_) return start(now);
    if (probes) {
      probe_gap_ = std::clamp(2 * probe_gap_, kCheckInterval, kLongestProbeGap);
      next_probe_ = now + probe_gap_;
    }
    wake_at(now + kCheckInterval);
  }

  PlacedRank take_record(Time now) {
    SenderRecord sender = stalls_.record(now, host_.ports(), job_.lane());
    sender.acknowledged_in_warm_up = acknowledged_in_warm_up_;
    PlacedRank record{runner_.take_record(), {job_index_, rank_}, sender};
    for (Rank peer = 0; awaits_peers_ && peer < job_.hosts.size(); ++peer) {
      if (is_silent(peer)) record.silent_hosts.push_back(job_.hosts[peer]);
    }
    for (const auto& entry : shapes_)
      record.streams_to[entry.first] = host_.streams_->sent(job_.qp_number(entry.first, 0, Role::kRequester));
    for (const Rank peer : stream_senders_)
      record.streams_from[peer] = host_.streams_->arrivals(job_.qp_number(peer, 0, Role::kResponder));
    return record;
  }

  void end_warm_up() { acknowledged_in_warm_up_ = stalls_.acknowledged(); }
  [[nodiscard]] const RankRunner& runner() const { return runner_; }
  [[nodiscard]] MessageClient& client() { return runner_; }
  [[nodiscard]] Relay& relay() { return relay_.value(); }

  [[nodiscard]] Rank rank() const { return rank_; }
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] std::optional<Connection> connection(std::uint32_t local_qp) {
    Connection connection = job_.connection(rank_, local_qp, runner_, host_.fabric_loses_);
    connection.stalls = &stalls_;
    if (relay_ && !relay_->is_ranks_own(connection)) connection.client = &*relay_;
    const PeerInfo* const info = verbs_peer(connection.peer);
    if (info == nullptr) return connection;
    if (!info->endpoints.contains(connection.remote_qp)) return std::nullopt;
    const Endpoint remote = info->endpoint(connection.remote_qp);
    connection.remote_qp = remote.qp;
    connection.region = {connection.role == Role::kRequester ? remote.key : local_qp,
                         staging().buffer_size()};
    connection.client = end_towards(connection.peer, connection.channel);
    return connection;
  }

 private:
  [[gnu::noinline]] void post_inside(Rank to, OutgoingMessage message, std::optional<std::uint32_t> onward_qp,
                                     Time now) {
    message.id.peer = rank_;
    host_.server_link_->post(
        {LinkMessage::Kind::kPieceStarts, job_.hosts[to], job_.first_qp, message, onward_qp},
        job_.settings.verify, now);
    host_.own_timers_.bring_forward(kServerLinkSlot, host_.server_link_->next_due());
  }

  void post_on_nic(std::uint32_t qp, const OutgoingMessage& message, Time now) {
    host_.own_timers_.bring_forward(kLogSlot, host_.log_.next_after(now));
    if (EmulatedEnd* const end = end_towards(message.id.peer, message.id.channel))
      return end->send(message, now);
    host_.nic_.post(qp, message, now);
  }

  [[gnu::noinline]] void start_stream(std::uint32_t qp, const OutgoingMessage& message, Time now) {
    RoceRoute route = host_.connection_of(qp).value().route();
    route.encapsulation = {route.encapsulation.ipv6, route.encapsulation.vlan};
    host_.streams_->start(qp, *shapes_.at(message.id.peer), route, now,
                          [this, cookie = message.cookie](Time end) { runner_.on_sent(cookie, end); });
  }

  bool is_silent(Rank peer) {
    return peer != rank_ && !host_.nic_.has_been_answered(job_.qp_number(peer, 0, Role::kRequester));
  }

  [[nodiscard]] StagedChannel::Terms staging() const {
    return {host_.verbs_, job_.settings.verify, job_.settings.operation};
  }

  /// Null unless the peer has a real NIC.
  [[nodiscard]] const PeerInfo* verbs_peer(Rank peer) const {
    if (host_.peer_infos_ == nullptr) return nullptr;
    const PeerInfo& info = host_.peer_infos_->at(job_.hosts[peer]);
    return info.is_verbs ? &info : nullptr;
  }

  /// Likewise.
  [[gnu::noinline]] EmulatedEnd* end_towards(Rank peer, std::uint32_t channel) {
    const PeerInfo* const info = verbs_peer(peer);
    if (info == nullptr) return nullptr;
    const std::uint32_t requester = job_.qp_number(peer, channel, Role::kRequester);
    // If nothing goes that way, the peer has no responder for it.
    const auto responder = info->endpoints.find(job_.qp_number(rank_, channel, Role::kResponder));
    return &ends_
                .try_emplace(requester, StagedChannel::Config{peer, channel, staging(), {}, {}}, runner_,
                             host_.nic_, requester,
                             responder != info->endpoints.end() ? responder->second.address : 0)
                .first->second;
  }

  Host& host_;
  const Job& job_;
  std::uint32_t job_index_;
  Rank rank_;
  RankRunner runner_;
  std::optional<Relay> relay_;
  StallCounters stalls_;
  std::uint32_t slot_;
  bool awaits_peers_;
  std::size_t peers_heard_ = 0;
  Time probe_gap_{};
  Time next_probe_{};
  Bytes acknowledged_in_warm_up_ = 0;
  std::map<std::uint32_t, EmulatedEnd> ends_;  // by requester
  std::map<Rank, const StreamShape*> shapes_;  // by receiver
  std::vector<Rank> stream_senders_;
};

Host::Host(HostConfig config, FramePools& pools)
    : own_timers_(kFirstMemberSlot),
      nic_(config.nic, *this, pools),
      pools_(pools),
      port_events_(std::move(config.port_events)),
      id_(config.id),
      fabric_loses_(config.loses_from == Time{}),
      shortest_timeout_(config.shortest_timeout),
      start_(config.start),
      peer_infos_(config.peer_infos),
      verbs_(config.verbs),
      log_(std::move(config.log)),
      servers_(config.servers),
      readdress_(std::move(config.readdress)) {
  if (servers_.gpus > 1)
    server_link_ = std::make_unique<ServerLink>(config.id, servers_, static_cast<ServerLink::Owner&>(*this));
  own_timers_.set(kPortEventSlot, port_events_.next_due());
  own_timers_.set(kWarmUpSlot, config.warm_up);
  if (!fabric_loses_) own_timers_.set(kFirstLossSlot, config.loses_from);
}

Host::~Host() = default;

void Host::add_rank(const Job& job, RankId id) {
  members_.push_back(std::make_unique<Member>(*this, job, id));
}

HostStreams& Host::open_streams() {
  if (streams_) return *streams_;
  streams_ = std::make_unique<HostStreams>(
      HostStreams::Config{pools_, start_ != HostConfig::Start::kAtOnce, std::bind_front(&Nic::inject, &nic_),
                          [this](Time time) { own_timers_.set(kStreamSlot, time); }});
  nic_.attach(*streams_);
  return *streams_;
}

void Host::start_jobs(Time now) {
  for (const auto& member : members_) member->start(now);
}

const RankRunner& Host::runner_at(std::size_t place) const { return members_[place]->runner(); }

HostRecord Host::take_record(Time now) {
  HostRecord record{nic_.counters(),     {}, nic_.flow_records(now), log_.period(), log_.take_samples(),
                    nic_.receiver_logs()};
  for (const auto& member : members_) record.ranks.push_back(member->take_record(now));
  return record;
}

void Host::accept(LinkMessage message) {
  own_timers_.bring_forward(kServerLinkSlot, message.at);
  server_link_->accept(std::move(message));
}

// Flattened, since the calls would cost as much as the work in them.
[[gnu::flatten]] Time Host::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  if (nic_.has_receive_buffer()) [[unlikely]] {
    return poll_buffered(burst, window, departures);
  }
  nic_.prefetch_for(burst);
  // Most data changes nothing that a timer or a departure depends on, so those can wait and run together.
  while (!(burst = burst.subspan(nic_.absorb(burst))).empty()) {
    const TimedFrame& arrival = burst.front();
    const Frame frame = arrival.claim();
    const Time now = later(arrival.at(), window.from);
    run_timers({window.from, now}, departures);
    nic_.on_arrival(now, arrival.port(), frame);
    burst = burst.subspan(1);
  }
  run_timers(window, departures);
  return next_due();
}

[[gnu::noinline]] Time Host::poll_buffered(std::span<const TimedFrame> burst, Window window,
                                           Departures& departures) {
  for (const TimedFrame& arrival : burst) {
    const Time now = later(arrival.at(), window.from);
    run_timers({window.from, now}, departures);
    nic_.on_buffered_arrival(now, arrival.port(), arrival.claim());
    own_timers_.set(kReceiveSlot, nic_.next_buffered());
  }
  run_timers(window, departures);
  return next_due();
}

void Host::block_port(PortId port, bool blocked, Time now) { nic_.block_port(port, blocked, now); }

void Host::skip(Window skipped) { nic_.extend_pauses(skipped.from, skipped.until); }

void Host::run_timers(Window window, Departures& departures) {
  for (Time now; (now = later(next_due(), window.from)) < window.until;) {
    if (own_timers_.earliest() <= now) [[unlikely]] {
      run_own_timer(now);
    } else {
      nic_.on_due(now, earlier(window.until, own_timers_.earliest()), departures);
    }
  }
}

[[gnu::noinline]] void Host::run_own_timer(Time now) {
  const std::uint32_t slot = own_timers_.earliest_slot();
  if (slot >= kFirstMemberSlot) return members_[slot - kFirstMemberSlot]->on_due(now);
  if (slot == kStreamSlot) return streams_->on_due(now);
  if (slot == kLogSlot) return own_timers_.set(kLogSlot, log_.take(nic_, now));
  if (slot == kServerLinkSlot) {
    server_link_->on_due(now);
    return own_timers_.set(kServerLinkSlot, server_link_->next_due());
  }
  if (slot == kReceiveSlot) {
    nic_.take_buffered(now);
    return own_timers_.set(kReceiveSlot, nic_.next_buffered());
  }
  if (slot == kWarmUpSlot) {
    for (const auto& member : members_) member->end_warm_up();
    return own_timers_.set(kWarmUpSlot, kNever);
  }
  if (slot == kFirstLossSlot) {
    fabric_loses_ = true;
    nic_.retime(now);
    return own_timers_.set(kFirstLossSlot, kNever);
  }
  const PortEvent event = port_events_.take();
  nic_.change_link(event.port, event.change, now);
  own_timers_.set(kPortEventSlot, port_events_.next_due());
}

void Host::call_off_events(Time from) {
  port_events_.call_off_from(from);
  own_timers_.set(kPortEventSlot, port_events_.next_due());
}

Host::Member* Host::member_with(std::uint32_t local_qp) const {
  const auto after =
      std::ranges::upper_bound(members_, local_qp, {}, [](const auto& each) { return each->job().first_qp; });
  if (after == members_.begin()) return nullptr;
  Member& member = **(after - 1);
  return local_qp - member.job().first_qp < member.job().qp_count() ? &member : nullptr;
}

MessageClient& Host::rank_in(std::uint32_t job) { return member_with(job)->client(); }

void Host::pass_on(const LinkMessage& piece, Time now) {
  member_with(piece.job)->relay().pass_on(piece, now);
}

Timers Host::slowed_timers(std::uint32_t local_qp, Time now) {
  const Member& member = *member_with(local_qp);
  return member.job().slowed_timers(member.rank(), local_qp, fabric_loses_, now);
}

std::optional<Connection> Host::connection_of(std::uint32_t local_qp) {
  Member* const member = member_with(local_qp);
  std::optional<Connection> connection = member != nullptr ? member->connection(local_qp) : std::nullopt;
  if (!connection) return std::nullopt;
  connection->timeout = std::max(connection->timeout, shortest_timeout_);
  if (readdress_) readdress_(*connection, member->job().hosts[connection->peer]);
  return connection;
}

}  // namespace sluice
