#include "engine/rendezvous/rendezvous.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include "core/quantity.hpp"
#include "engine/rendezvous/line_link.hpp"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostAddress, mac, ipv4, ipv6)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Endpoint, qp, key, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerInfo, is_verbs, address, endpoints)

namespace {

using RendezvousJson = LineLink::Json;

std::string message_of(const char* key, const RendezvousJson& value) {
  return RendezvousJson{{key, value}}.dump(-1, ' ', false, RendezvousJson::error_handler_t::replace);
}

}  // namespace

Rendezvous::Rendezvous(RendezvousTerms terms, std::function<bool()> keep_waiting)
    : terms_(std::move(terms)), keep_waiting_(std::move(keep_waiting)), doorbell_(eventfd(0, EFD_NONBLOCK)) {
  try {
    if (terms_.own_hosts.front() == terms_.all_hosts.front())
      listener_.emplace(Socket::listen_on_tcp(terms_.address));
    Socket::check_address(terms_.address);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--meet {}: {}", terms_.address, error.what()));
  }
  if (listener_) hub_ = std::jthread(serve_rendezvous, std::cref(*listener_), std::cref(terms_));
  attendant_ = std::jthread([this](const std::stop_token& stop) {
    try {
      attend(stop);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  });
}

Rendezvous::~Rendezvous() = default;

void Rendezvous::attend(const std::stop_token& stop) {
  using Clock = LineLink::Clock;
  // It may have a reason to tell, so it keeps trying for a moment after it is asked to stop.
  Clock::time_point stop_at = Clock::time_point::max();
  const auto may_stay = [&] {
    if (stop.stop_requested()) stop_at = std::min(stop_at, Clock::now() + 2s);
    return Clock::now() < stop_at && !has_failed_;
  };
  const std::string hub = fmt::format("host{} at {}", terms_.all_hosts.front(), terms_.address);

  std::optional<LineLink> link;
  for (const Clock::time_point start = Clock::now(); !link;) {
    if (!may_stay()) return;
    if (Clock::now() - start > terms_.timeout)
      return fail(fmt::format("{} did not answer within {}", hub, format_time(terms_.timeout)));
    if (std::optional<Socket> socket = Socket::connect_over_tcp(terms_.address))
      link.emplace(std::move(*socket));
    if (!link) std::this_thread::sleep_for(100ms);
  }
  link->send({{"hosts", terms_.own_hosts}, {"scenario", terms_.scenario}});
  for (bool is_leaving = false; may_stay() && !(is_leaving && !link->has_unsent());) {
    std::array events{link->wanted_events(), pollfd{doorbell_.descriptor(), POLLIN, 0}};
    poll(events.data(), events.size(), 100);
    eventfd_t rings = 0;
    eventfd_read(doorbell_.descriptor(), &rings);
    is_leaving = stop.stop_requested();
    {
      const std::scoped_lock guard(lock_);
      for (const std::string& message : std::exchange(to_say_, {}))
        link->send(RendezvousJson::parse(message));
    }
    for (const RendezvousJson& message : link->exchange()) {
      if (message.contains("error")) return fail(message["error"].get<std::string>());
      hear(message.at("parts").dump());
    }
    if (!link->is_open()) return fail(hub + " ended before the jobs did");
    if (link->silence() > terms_.timeout)
      return fail(fmt::format("{} has been silent for {}", hub, format_time(terms_.timeout)));
  }
}

void Rendezvous::say(std::string message) {
  const std::scoped_lock guard(lock_);
  to_say_.push_back(std::move(message));
  eventfd_write(doorbell_.descriptor(), 1);
}

void Rendezvous::hear(const std::string& parts) {
  const std::scoped_lock guard(lock_);
  last_parts_ = parts;
  ++rounds_done_;
  changed_.notify_all();
}

void Rendezvous::fail(const std::string& reason) {
  const std::scoped_lock guard(lock_);
  failure_ = reason;
  has_failed_ = true;
  changed_.notify_all();
}

std::string Rendezvous::failure() const {
  const std::scoped_lock guard(lock_);
  return failure_;
}

void Rendezvous::abandon(const std::string& reason) { say(message_of("error", reason)); }

void Rendezvous::announce(Round round) {
  if (rounds_joined_ > static_cast<int>(round)) return;
  ++rounds_joined_;
  say(message_of("part", true));
}

void Rendezvous::wait_for(Round round) {
  std::unique_lock guard(lock_);
  while (!changed_.wait_for(guard, 100ms, [&] { return is_past(round) || has_failed_; })) {
    if (!keep_waiting_()) throw RunError("a signal ended the run");
  }
  if (!is_past(round)) throw RunError(failure_);
}

PeerInfos Rendezvous::exchange(const PeerInfos& own) {
  ++rounds_joined_;
  say(message_of("part", own));
  wait_for(Round::kPeerInfo);
  const std::scoped_lock guard(lock_);
  PeerInfos peer_infos;
  for (const RendezvousJson& part : RendezvousJson::parse(last_parts_))
    peer_infos.merge(part.get<PeerInfos>());
  return peer_infos;
}

void Rendezvous::pool_results(RunResult& result, const std::vector<Job>& jobs) {
  RendezvousJson own = RendezvousJson::object();
  for (const JobResult& job : result.jobs)
    own[job.name] = {{"time", job.time.value().count()}, {"wrong", job.wrong.value_or(0)}};
  say(message_of("part", own));
  wait_for(Round::kResults);
  const std::scoped_lock guard(lock_);
  const RendezvousJson parts = RendezvousJson::parse(last_parts_);
  for (const Job& job : jobs) {
    Time time{};
    std::int64_t wrong = 0;
    for (const RendezvousJson& part : parts) {
      if (!part.contains(job.name)) continue;
      time = std::max(time, Time{part[job.name].at("time").get<std::int64_t>()});
      wrong += part[job.name].at("wrong").get<std::int64_t>();
    }
    widen_job(result, job, time, job.settings.verify ? std::optional(wrong) : std::nullopt);
  }
}

}  // namespace sluice
