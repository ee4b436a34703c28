#include "traffic-gen/verbs/verbs_host.hpp"

#include <fmt/format.h>

#include <bit>

#include "traffic-gen/verbs/queue_pairs.hpp"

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

void require_possible(const Job& job, Rank sender, const RdmaPort& port) {
  const NicSettings& nic = job.nics[sender]->settings;
  const std::string who = fmt::format("in job {}", Value{job.name}.literal());
  if (!nic.transport->is_standard)
    throw InputError(who + ", a real NIC and its peers need nic.transport = " +
                     Registry<TransportKind>::quoted_names(&TransportKind::is_standard));
  if (nic.carries_telemetry || job.nics[sender]->paths->needs().sprays)
    throw InputError(who + ", a real NIC takes neither telemetry nor spraying");
  if (nic.mtu >= 256 && nic.mtu <= port.mtu() && std::has_single_bit(static_cast<unsigned>(nic.mtu))) return;
  throw InputError(fmt::format(
      "{}, nic.mtu is {}, but {} takes powers of two from 256 to {}{}", who, nic.mtu, port.name(), port.mtu(),
      port.mtu() < port.largest_mtu() ? "; for more, raise its interface's MTU to 4200" : ""));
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

  Channel(const VerbsDomain& domain, const VerbsSettings& settings, const Place& place, Directions data,
          RankRunner& runner, std::uint64_t id)
      : place_(place), runner_(runner) {
    const bool verifies = place.job.settings.verify;
    for (const auto& [role, has_data] :
         {std::pair(Role::kRequester, data.sends), std::pair(Role::kResponder, data.receives)}) {
      if (!has_data && !verifies) continue;  // credits go against the data
      const Bytes size = has_data ? StagedChannel::buffer_size(settings, verifies) : 1;
      ends_.try_emplace(role, domain, role, size, settings, id);
    }
    const auto bytes_of = [&](Role role) {
      return (role == Role::kRequester ? data.sends : data.receives) ? ends_.at(role).buffer.bytes()
                                                                     : std::span<std::uint8_t>();
    };
    staged_.emplace(StagedChannel::Config{place.peer, place.channel, settings, verifies,
                                          bytes_of(Role::kRequester), bytes_of(Role::kResponder)},
                    runner, [this](const StagedWrite& write, Time /*now*/) {
                      End& end = ends_.at(Role::kRequester);
                      end.queue_pair.post_write(write, end.buffer, end.remote);
                    });
  }

  void describe_in(PeerInfo& info) const {
    for (const auto& [role, end] : ends_) {
      const ibv_mr& region = end.buffer.region();
      info.endpoints[own_number(role)] = {end.queue_pair.number(), region.rkey,
                                          reinterpret_cast<std::uintptr_t>(region.addr)};
    }
  }

  void connect(const PeerInfos& peer_infos, const Config& config) {
    const PeerInfo& info = peer_infos.at(place_.job.hosts[place_.peer]);
    for (auto& [role, end] : ends_) {
      Connection connection = place_.job.connection(place_.rank, own_number(role), runner_);
      end.remote = info.endpoint(connection.remote_qp);
      connection.remote_qp = end.remote.qp;
      connection.remote = info.address;
      connection.timeout = std::max(connection.timeout, config.shortest_timeout);
      end.queue_pair.connect(connection, config.gid);
    }
  }

  void on_failure(ibv_wc_status status) {
    if (status == IBV_WC_RETRY_EXC_ERR) return runner_.on_connection_failed(place_.peer, Failure::kNoAnswer);
    if (status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR)
      return runner_.on_connection_failed(place_.peer, Failure::kRefused);
    if (runner_.record().unreachable_peer) return;  // what was queued behind the failure
    throw RunError(fmt::format("a queue pair with host{} failed: {}", place_.job.hosts[place_.peer],
                               ibv_wc_status_str(status)));
  }

  StagedChannel& staged() { return staged_.value(); }
  void replace_receive() { ends_.at(Role::kResponder).queue_pair.post_receive(); }

 private:
  struct End {
    End(const VerbsDomain& domain, Role role, Bytes size, const VerbsSettings& settings, std::uint64_t id)
        : buffer(domain, size, role == Role::kResponder, settings.relaxed_ordering),
          queue_pair(domain, role, StagedChannel::most_writes(settings), id) {}
    RegisteredBuffer buffer;
    VerbsQueuePair queue_pair;
    Endpoint remote;
  };

  [[nodiscard]] std::uint32_t own_number(Role role) const {
    return place_.job.qp_number(place_.peer, place_.channel, role);
  }

  Place place_;
  RankRunner& runner_;
  std::map<Role, End> ends_;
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
    : config_(std::move(config)) {
  if (!port.is_active()) throw InputError(port.name() + " is down; check its cable and `ip link`");
  std::size_t channels = 0;
  for (const Job& job : jobs) {
    const auto place = std::ranges::find(job.hosts, config_.host);
    if (place == job.hosts.end()) continue;
    const Member& member =
        *members_.emplace_back(std::make_unique<Member>(job, static_cast<Rank>(place - job.hosts.begin())));
    require_possible(job, member.rank, port);
    for (const auto& entry : member.peers) require_possible(job, entry.first, port);
    channels += member.peers.size() * job.channels();
  }
  domain_ = std::make_unique<VerbsDomain>(
      port, 1 + channels * static_cast<std::size_t>(VerbsQueuePair::kReceives +
                                                    StagedChannel::most_writes(config_.settings)));
  for (const auto& member : members_) {
    for (const auto& [peer, data] : member->peers) {
      for (std::uint32_t channel = 0; channel < member->job.channels(); ++channel) {
        channels_.push_back(std::make_unique<Channel>(
            *domain_, config_.settings, Channel::Place{member->job, member->rank, peer, channel}, data,
            member->runner, channels_.size()));
        member->channels[{peer, channel}] = channels_.back().get();
      }
    }
  }
}

VerbsHost::~VerbsHost() = default;

PeerInfo VerbsHost::info() const {
  PeerInfo info{true, RdmaPort::address_of(config_.gid)};
  for (const auto& channel : channels_) channel->describe_in(info);
  return info;
}

void VerbsHost::connect(const PeerInfos& peer_infos) {
  for (const auto& channel : channels_) channel->connect(peer_infos, config_);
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
    Channel& channel = *channels_.at(completion.wr_id);
    if (completion.status != IBV_WC_SUCCESS) {
      channel.on_failure(completion.status);
    } else if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
      channel.replace_receive();
      bytes_delivered_ += completion.byte_len;
      channel.staged().on_immediate(be32toh(completion.imm_data), completion.byte_len, now);
    } else {
      bytes_acknowledged_ += channel.staged().on_write_done(now);
    }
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
