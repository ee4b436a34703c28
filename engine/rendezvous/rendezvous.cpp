#include "engine/rendezvous/rendezvous.hpp"

#include <fmt/format.h>

#include <boost/asio/post.hpp>

#include "core/quantity.hpp"
#include "engine/rendezvous/hub.hpp"
#include "engine/rendezvous/line_link.hpp"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostAddress, mac, ipv4, ipv6)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Endpoint, qp, key, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerInfo, is_verbs, address, endpoints, is_iwarp, manager_port)

namespace {

using RendezvousJson = LineLink::Json;

std::string message_of(const char* key, const RendezvousJson& value) {
  return RendezvousJson{{key, value}}.dump(-1, ' ', false, RendezvousJson::error_handler_t::replace);
}

}  // namespace

struct Rendezvous::Network {
  asio::io_context for_hub;
  std::optional<Tcp::acceptor> listener;
  asio::io_context for_attendant;
  Tcp::endpoint hub;

  /// Null if nobody answers within a second.
  std::shared_ptr<LineLink> connect() {
    Tcp::socket socket(for_attendant);
    error_code outcome = asio::error::timed_out;
    socket.async_connect(hub, [&outcome](error_code error) { outcome = error; });
    for_attendant.restart();
    for_attendant.run_for(1s);
    if (!outcome) return LineLink::open(std::move(socket));
    socket = Tcp::socket(for_attendant);
    for_attendant.run();  // the handler must not outlive `outcome`
    return nullptr;
  }
};

Rendezvous::Rendezvous(RendezvousTerms terms, std::function<bool()> keep_waiting)
    : terms_(std::move(terms)),
      keep_waiting_(std::move(keep_waiting)),
      network_(std::make_unique<Network>()) {
  try {
    if (terms_.own_hosts.front() == terms_.all_hosts.front())
      network_->listener = listen_on_tcp(network_->for_hub, terms_.address);
    network_->hub = tcp_endpoint(network_->for_attendant, terms_.address);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--meet {}: {}", terms_.address, error.what()));
  }
  if (network_->listener)
    hub_ = std::jthread(serve_rendezvous, std::ref(network_->for_hub), std::ref(*network_->listener),
                        std::cref(terms_));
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

  std::shared_ptr<LineLink> link;
  for (const Clock::time_point start = Clock::now(); !link;) {
    if (!may_stay()) return;
    if (Clock::now() - start > terms_.timeout)
      return fail(fmt::format("{} did not answer within {}", hub, format_time(terms_.timeout)));
    link = network_->connect();
    if (!link) std::this_thread::sleep_for(100ms);
  }
  const std::unique_ptr<LineLink, void (*)(LineLink*)> closer(link.get(),
                                                              [](LineLink* open) { open->close(); });
  link->send({{"hosts", terms_.own_hosts}, {"scenario", terms_.scenario}});
  for (bool is_leaving = false; may_stay() && !(is_leaving && !link->has_unsent());) {
    run_briefly(network_->for_attendant);
    is_leaving = stop.stop_requested();
    {
      const std::scoped_lock guard(lock_);
      for (const std::string& message : std::exchange(to_say_, {}))
        link->send(RendezvousJson::parse(message));
    }
    for (const RendezvousJson& message : link->take_messages()) {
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
  asio::post(network_->for_attendant, [] {});  // wakes it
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
    if (!keep_waiting_()) throw RunError(Outcome::kBySignal);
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

std::vector<PooledJob> Rendezvous::pool_results(const std::vector<Job>& jobs,
                                                const std::vector<PooledJob>& own) {
  RendezvousJson part = RendezvousJson::object();
  for (std::size_t job = 0; job < jobs.size(); ++job)
    part[jobs[job].name] = {{"time", own[job].time.count()}, {"wrong", own[job].wrong}};
  say(message_of("part", part));
  wait_for(Round::kResults);

  const std::scoped_lock guard(lock_);
  std::vector<PooledJob> pooled(jobs.size());
  for (const RendezvousJson& theirs : RendezvousJson::parse(last_parts_)) {
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      const auto figures = theirs.find(jobs[job].name);
      if (figures == theirs.end()) continue;
      pooled[job].time = later(pooled[job].time, Time{figures->at("time").get<std::int64_t>()});
      pooled[job].wrong += figures->at("wrong").get<std::int64_t>();
    }
  }
  return pooled;
}

RunRecord run_with_rendezvous(const Experiment& experiment, const RendezvousTerms& terms, Observer& observer,
                              const std::function<RunRecord(Rendezvous&)>& run) {
  Rendezvous rendezvous(terms, [&] { return !observer.wants_to_stop(); });
  try {
    RunRecord record = run(rendezvous);
    if (rendezvous.is_past(Rendezvous::Round::kFinished)) {
      std::vector<PooledJob> own;
      for (const JobRanks& ranks : record.ranks_by_job(experiment))
        own.push_back({later(end_of(ranks) - start_of(ranks), {}), wrong_elements(ranks).value_or(0)});
      record.pooled = rendezvous.pool_results(experiment.jobs, own);
    } else if (rendezvous.has_failed() && !observer.wants_to_stop()) {
      record.outcome = {Status::kFailed, rendezvous.failure(), record.outcome.stopped_at};
    } else {
      rendezvous.abandon(record.outcome.reason);
    }
    return record;
  } catch (const std::exception& error) {
    rendezvous.abandon(error.what());
    throw;
  }
}

}  // namespace sluice
