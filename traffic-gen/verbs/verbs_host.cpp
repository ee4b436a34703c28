#include "traffic-gen/verbs/verbs_host.hpp"

#include <fmt/format.h>

#include <bit>

#include "traffic-gen/verbs/connection_manager.hpp"
#include "traffic-gen/verbs/verbs_ends.hpp"

namespace sluice {

struct Directions {
  bool sends = false;
  bool receives = false;
};

namespace {

std::map<Rank, Directions> peers_of(const Job& job, Rank rank) {
  std::map<Rank, Directions> peers;
  job.for_each_pair([&](Rank from, Rank to) {
    if (from == rank) peers[to].sends = true;
    if (to == rank) peers[from].receives = true;
  });
  return peers;
}

void require_possible(const Job& job, Rank sender, const RdmaPort& port, bool is_managed) {
  const NicSettings& nic = job.nics[sender]->settings;
  const std::string who = fmt::format("in job {}", Value{job.name}.literal());
  if (!nic.transport->is_standard)
    throw InputError(who + ", a real NIC and its peers need nic.transport = " +
                     Registry<TransportKind>::quoted_names(&TransportKind::is_standard));
  if (nic.telemetry.exists() || job.nics[sender]->algorithm->receiver() != nullptr ||
      job.nics[sender]->paths->needs().sprays)
    throw InputError(
        who + ", a real NIC takes neither telemetry nor spraying, nor a controller's tags or receiver");
  if (job.settings.operation == RdmaOperation::kRead && nic.max_reads > port.most_reads())
    throw InputError(fmt::format("{}, nic.max_reads is {}, but {} takes at most {}", who, nic.max_reads,
                                 port.name(), port.most_reads()));
  if (port.is_iwarp()) return;  // TCP cuts its segments
  if (is_managed && nic.mtu < port.mtu())
    throw InputError(
        fmt::format("{}, nic.mtu is {}, but the connection manager takes that of {}, which is {}; set "
                    "nic.mtu to that, or "
                    "lower the interface's MTU",
                    who, nic.mtu, port.name(), port.mtu()));
  if (nic.mtu >= 256 && nic.mtu <= port.mtu() && std::has_single_bit(static_cast<unsigned>(nic.mtu))) return;
  throw InputError(fmt::format(
      "{}, nic.mtu is {}, but {} takes powers of two from 256 to {}{}", who, nic.mtu, port.name(), port.mtu(),
      port.mtu() < port.largest_mtu() ? "; for more, raise its interface's MTU to 4200" : ""));
}

/// Those of one channel's two directions that are in use. The first id is for the requester's.
std::vector<VerbsEnd::Config> ends_of(const Job& job, Rank rank, Rank peer, Directions data,
                                      const StagedChannel::Terms& terms, std::uint64_t first_id) {
  std::vector<VerbsEnd::Config> ends;
  // Credits go against the data.
  if (data.sends || terms.has_credits())
    ends.push_back({Role::kRequester, terms, job.nics[rank]->settings.max_reads, data.sends, first_id});
  if (data.receives || terms.has_credits())
    ends.push_back(
        {Role::kResponder, terms, job.nics[peer]->settings.max_reads, data.receives, first_id + 1});
  return ends;
}

}  // namespace

/// Both directions of one channel with one peer. Each direction in use has a queue pair and a buffer.
class VerbsHost::Channel {
 public:
  struct Place {
    const Job& job;
    Rank rank;
    Rank peer;
    std::uint32_t channel;
  };

  Channel(const VerbsDomain& domain, const Place& place, const std::vector<VerbsEnd::Config>& ends,
          RankRunner& runner, VerbsTotals& totals)
      : place_(place), runner_(runner) {
    const StagedChannel::Terms& terms = ends.front().terms;
    for (const VerbsEnd::Config& end : ends) {
      ends_[end.role] = VerbsEnd::make(domain, end, totals);
      if (!terms.is_managed) ends_[end.role]->open(nullptr);
    }
    const auto data_of = [&](Role role) {
      return ends_.contains(role) ? ends_.at(role)->data() : std::span<std::uint8_t>();
    };
    staged_.emplace(
        StagedChannel::Config{place.peer, place.channel, terms, data_of(Role::kRequester),
                              data_of(Role::kResponder)},
        runner, [this](const StagedPiece& piece, Time /*now*/) { ends_.at(Role::kRequester)->post(piece); });
  }

  [[nodiscard]] HostId peer_host() const { return place_.job.hosts[place_.peer]; }

  void describe_in(PeerInfo& info) const {
    for (const auto& [role, end] : ends_) info.endpoints[own_number(role)] = end->endpoint();
  }

  /// Unless the peer uses the connection manager, for which it adds to `wishes`.
  void connect(const PeerInfo& info, const Config& config, std::vector<ConnectionManager::Wish>& wishes) {
    for (const auto& [role, end] : ends_) {
      Connection connection = place_.job.connection(place_.rank, own_number(role), runner_);
      const Endpoint remote = info.endpoint(connection.remote_qp);
      end->set_remote(remote);
      connection.remote = info.address;
      connection.timeout = std::max(connection.timeout, config.shortest_timeout);
      if (info.manager_port != 0) {
        wishes.push_back({connection, info.manager_port, std::bind_front(&VerbsEnd::open, end.get())});
        continue;
      }
      connection.remote_qp = remote.qp;
      end->queue_pair().connect(connection, config.gid);
    }
  }

  void on_completion(Role role, const ibv_wc& completion, Time now) {
    if (completion.status != IBV_WC_SUCCESS) return on_failure(completion.status);
    ends_.at(role)->on_completion(completion, staged(), now);
  }

  StagedChannel& staged() { return staged_.value(); }

 private:
  void on_failure(ibv_wc_status status) {
    // A peer that has seen all ranks finish closes its connections, which on iWARP flushes this end's.
    if (status == IBV_WC_WR_FLUSH_ERR && runner_.record().finished_at) return;
    if (status == IBV_WC_RETRY_EXC_ERR) return runner_.on_connection_failed(place_.peer, Failure::kNoAnswer);
    if (status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR)
      return runner_.on_connection_failed(place_.peer, Failure::kRefused);
    if (runner_.record().unreachable_peer) return;  // what was queued behind the failure
    throw RunError(
        fmt::format("a queue pair with host{} failed: {}", peer_host(),
                    status == IBV_WC_WR_FLUSH_ERR ? "the connection was closed" : ibv_wc_status_str(status)));
  }

  [[nodiscard]] std::uint32_t own_number(Role role) const {
    return place_.job.qp_number(place_.peer, place_.channel, role);
  }

  Place place_;
  RankRunner& runner_;
  std::map<Role, std::unique_ptr<VerbsEnd>> ends_;
  std::optional<StagedChannel> staged_;
};

class VerbsHost::Member final : public Messenger {
 public:
  Member(const Job& its_job, Rank its_rank)
      : job(its_job),
        rank(its_rank),
        peers(peers_of(job, rank)),
        runner(job.runner(rank, *this, job.settings.start)) {}

  void send(const OutgoingMessage& message, Time now) override {
    channels.at({message.id.peer, message.id.channel})->staged().send(message, now);
  }
  void wake_at(Time /*time*/) override {}  // every poll asks the runner

  const Job& job;
  Rank rank;
  std::map<Rank, Directions> peers;
  RankRunner runner;
  std::map<std::pair<Rank, std::uint32_t>, Channel*> channels;
};

VerbsHost::VerbsHost(const RdmaPort& port, const std::vector<Job>& jobs, Config config)
    : config_(std::move(config)), is_iwarp_(port.is_iwarp()), totals_(std::make_unique<VerbsTotals>()) {
  if (!port.is_active()) throw InputError(port.name() + " is down; check its cable and `ip link`");
  const bool is_managed = config_.settings.connection_manager.value_or(is_iwarp_);
  if (is_iwarp_ && !is_managed)
    throw InputError(port.name() + " is an iWARP device, which needs verbs.connection_manager");

  struct Planned {
    Member& member;
    Channel::Place place;
    std::vector<VerbsEnd::Config> ends;
  };
  std::vector<Planned> planned;
  std::size_t completions = 1;
  for (const Job& job : jobs) {
    const auto place = std::ranges::find(job.hosts, config_.host);
    if (place == job.hosts.end()) continue;
    Member& member =
        *members_.emplace_back(std::make_unique<Member>(job, static_cast<Rank>(place - job.hosts.begin())));
    require_possible(job, member.rank, port, is_managed);
    const StagedChannel::Terms terms{config_.settings, job.settings.verify, job.settings.operation,
                                     is_managed};
    for (const auto& [peer, data] : member.peers) {
      require_possible(job, peer, port, is_managed);
      for (std::uint32_t channel = 0; channel < job.channels(); ++channel) {
        planned.push_back({member,
                           {job, member.rank, peer, channel},
                           ends_of(job, member.rank, peer, data, terms, 2 * planned.size())});
        for (const VerbsEnd::Config& end : planned.back().ends)
          completions += static_cast<std::size_t>(end.shape().sends + end.shape().receives);
      }
    }
  }

  if (is_managed) {
    const Member& first = *members_.at(0);
    manager_ = std::make_unique<ConnectionManager>(
        port, config_.gid,
        traffic_class_of(first.job.nics[first.rank]->settings, first.job.settings.priority));
  }
  domain_ = std::make_unique<VerbsDomain>(port, manager_ ? manager_->context() : port.context(), completions);
  for (const auto& [member, place, ends] : planned) {
    channels_.push_back(std::make_unique<Channel>(*domain_, place, ends, member.runner, *totals_));
    member.channels[{place.peer, place.channel}] = channels_.back().get();
  }
}

VerbsHost::~VerbsHost() = default;

Bytes VerbsHost::bytes_delivered() const { return totals_->delivered; }
Bytes VerbsHost::bytes_acknowledged() const { return totals_->acknowledged; }

PeerInfo VerbsHost::info() const {
  PeerInfo info{
      true, RdmaPort::address_of(config_.gid), {}, is_iwarp_, manager_ ? manager_->port() : std::uint16_t{0}};
  for (const auto& channel : channels_) channel->describe_in(info);
  return info;
}

void VerbsHost::connect(const PeerInfos& peer_infos, const std::function<void()>& while_waiting) {
  std::vector<ConnectionManager::Wish> wishes;
  for (const auto& channel : channels_) {
    const HostId peer = channel->peer_host();
    const PeerInfo& info = peer_infos.at(peer);
    if (info.is_iwarp != is_iwarp_)
      throw InputError(fmt::format("host{} speaks iWARP and host{} RoCE, so they cannot be in one job",
                                   is_iwarp_ ? config_.host : peer, is_iwarp_ ? peer : config_.host));
    if (manager_ && !info.is_verbs)
      throw InputError(
          fmt::format("host{} has Sluice's own NIC, which does not answer the connection manager; turn "
                      "verbs.connection_manager off",
                      peer));
    channel->connect(info, config_, wishes);
  }
  if (manager_) manager_->connect(wishes, config_.settings.meeting_timeout, while_waiting);
}

bool VerbsHost::poll(Time now) {
  bool worked = false;
  for (const auto& member : members_) {
    if (member->runner.next_due() > now) continue;
    member->runner.on_due(now);
    worked = true;
  }
  std::array<ibv_wc, 32> space;
  for (const ibv_wc& completion : domain_->poll(space)) {
    worked = true;
    channels_.at(completion.wr_id / 2)
        ->on_completion(completion.wr_id % 2 == 0 ? Role::kRequester : Role::kResponder, completion, now);
  }
  return worked;
}

void VerbsHost::sleep(Time now, Time longest) {
  // Every other call only arms the queue, so that a poll comes between that and the sleep.
  is_armed_ = !is_armed_;
  if (is_armed_) return domain_->arm();
  constexpr Time kWakingUp = 200us;
  for (const auto& member : members_)
    longest = std::min(longest, member->runner.next_due() - now - kWakingUp);
  if (longest > Time{}) domain_->sleep(longest);
}

void VerbsHost::for_each_rank(const std::function<void(const Job&, Rank, RankRunner&)>& visit) {
  for (const auto& member : members_) visit(member->job, member->rank, member->runner);
}

}  // namespace sluice
