#include "testbed/tester/switch/switch_tester.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"
#include "model/topology_settings.hpp"

namespace sluice::tester {
namespace {

constexpr Bytes kStandardFrame = 1514;

Encapsulation encapsulation_of(const NicSettings& nic) { return {nic.ip == IpVersion::kV6, nic.vlan}; }

}  // namespace

SwitchTester::SwitchTester(const Experiment& experiment, const std::vector<HostId>& hosts,
                           const MakeBench& make_bench, Observer& observer)
    : experiment_(experiment),
      observer_(observer),
      nic_(experiment.nics[hosts.front()]->settings),
      ports_(hosts.size()),
      small_frame_(encapsulation_of(nic_).frame_size(Opcode::kWriteOnly, 0)),
      full_frame_(std::min(experiment.largest_frame, nic_.largest_frame())) {
  const auto make_port = [&](std::span<const Cable> cables, FramePools& pools) {
    auto made = std::make_unique<TesterPort>(cables.front(), flows_, pools);
    ports_[static_cast<std::size_t>(std::ranges::find(hosts, cables.front().host) - hosts.begin())] =
        made.get();
    return made;
  };
  bench_ = make_bench({experiment, hosts, Bench::Place::kHosts, make_port, observer});
}

std::string SwitchTester::name(std::size_t place) const {
  return fmt::format("host{}", port(place).cable().host);
}
std::string SwitchTester::name(Path path) const {
  return fmt::format("{} to {}", name(path.from), name(path.to));
}

int SwitchTester::switch_ports(std::size_t place) const {
  return experiment_.topology.port_count(experiment_.topology.peer_of({port(place).cable().host, 0}).node);
}

bool SwitchTester::is_one_switch(Path path) const {
  const auto switch_at = [this](std::size_t place) {
    return experiment_.topology.peer_of({port(place).cable().host, 0}).node;
  };
  return switch_at(path.from) == switch_at(path.to);
}

std::optional<unsigned> SwitchTester::odd_dscp() const {
  const unsigned dscp = nic_.dscp_for(settings().priority);
  return dscp / 8 != settings().priority ? std::optional(dscp) : std::nullopt;
}

Time SwitchTester::cable_delay(std::size_t place) const {
  const Time delay = experiment_.topology.link_at({port(place).cable().host, 0}).delay;
  // The default stands for 200 m, and says nothing of a real cable.
  return bench_->is_real() && delay == TopologySettings{}.delay ? Time{} : delay;
}

Time SwitchTester::duration(Rate rate, Bytes size) const {
  const Time frame = rate.time_for(wire_bytes(size));
  return later(settings().duration.value_or(bench_->is_real() ? 1s : 20'000 * frame), 256 * frame);
}

void SwitchTester::connect() {
  const Time patience = patience_at_start(experiment_);
  for (std::size_t place = 1; place < ports_.size(); ++place) {
    for (const Path path : {Path{0, place}, Path{place, 0}}) {
      if (!passes(path, settings().priority, small_frame_, patience))
        throw BenchFailure(
            fmt::format("no frame got from {} within {}", name(path), approximate_time(patience)));
    }
  }
  for (std::size_t place = 1; place < ports_.size(); ++place) {
    if (is_one_switch({0, place})) continue;
    observer_.warn(
        fmt::format("host{} and {} are on different switches, so a figure may be that of several in a row. "
                    "To model one switch, name only its hosts in test.hosts",
                    port(0).cable().host, name(place)));
    break;
  }
  const Bytes wanted = full_frame_;
  for (std::size_t place = 1; place < ports_.size() && full_frame_ > kStandardFrame; ++place) {
    for (const Path path : {Path{0, place}, Path{place, 0}}) {
      if (full_frame_ == wanted && !passes(path, settings().priority, wanted, 1s)) {
        observer_.warn(
            fmt::format("frames of {} B do not get from {}, so the tests use {} B; raise the switch's MTU",
                        wanted + kFcsSize, name(path), kStandardFrame + kFcsSize));
        full_frame_ = kStandardFrame;
      }
    }
  }
  for (const Flow& flow : flows_.all()) {
    if (flow.received() > 0 && timestamps_ != Timestamps::kSoftware)
      timestamps_ = flow.sink.arrivals().timestamps;
  }
  flows_.clear();
  for (TesterPort* const each : ports_) each->reset(bench_->now());
}

RoceRoute SwitchTester::route_of(Path path, Priority priority) const {
  const Cable& from = port(path.from).cable();
  const Cable& to = port(path.to).cable();
  // One source port keeps all flows, and their fences, on one way through a fabric.
  RoceRoute route{.source = from.address,
                  .destination = to.address,
                  .encapsulation = encapsulation_of(nic_),
                  .dscp = (priority == settings().priority ? nic_ : NicSettings{}).dscp_for(priority),
                  .pcp = priority,
                  .source_port = kFirstDynamicPort,
                  .destination_qp = flows_.next_qp()};
  if (from.gateway && experiment_.ports.at(from.host).gateway != experiment_.ports.at(to.host).gateway)
    route.destination.mac = *from.gateway;
  return route;
}

Flow& SwitchTester::send(Path path, Priority priority, StreamShape shape, std::int64_t log_every) {
  Flow& flow =
      flows_.add({path, priority, {std::move(shape), route_of(path, priority), bench_->now()}, log_every});
  port(path.from).send(flow);
  return flow;
}

/// A full queue may drop one, so more follow at growing intervals. Patience runs only while nothing arrives.
bool SwitchTester::passes(Path path, Priority priority, Bytes size, Time patience) {
  std::vector<Flow*> fences;
  const auto has_arrived = [&] {
    return std::ranges::any_of(fences, [](const Flow* each) { return each->received() > 0; });
  };
  Time interval = 1ms;
  for (Time silent{}; silent < patience; interval = earlier(2 * interval, 100ms)) {
    if (fences.empty() || fences.back()->is_sent())
      fences.push_back(
          &send(path, priority,
                {.rate = port(path.from).rate(), .sizes = {size}, .count = 1, .ecn = Ecn::kNotEct}));
    const std::int64_t before = port(path.to).frames_received();
    if (bench_->run_until(has_arrived, interval)) return true;
    silent = port(path.to).frames_received() == before ? silent + interval : Time{};
  }
  fences.back()->source.stop();
  return false;
}

void SwitchTester::fence(Path path, Priority priority) {
  if (passes(path, priority, small_frame_, settings().longest_wait)) return;
  (void)bench_->take_own_losses();  // a link that is down is the better reason
  throw BenchFailure(fmt::format("no frame of priority {} has got from {} for {}", priority, name(path),
                                 approximate_time(settings().longest_wait)));
}

void SwitchTester::wait_until_sent(Flow& flow) {
  for (std::int64_t sent = -1; std::exchange(sent, flow.sent()) != flow.sent();) {
    if (bench_->run_until([&] { return flow.is_sent(); }, settings().longest_wait)) return;
  }
  throw BenchFailure(fmt::format("the switch has taken no frame from {} for {}", name(flow.path.from),
                                 approximate_time(settings().longest_wait)));
}

void SwitchTester::drain(std::span<Flow* const> flows) {
  for (Flow* const flow : flows) flow->source.stop();
  const auto is_whole = [](const Flow* flow) { return flow->lost() == 0; };
  for (Flow* const flow : flows) {
    if (is_whole(flow)) continue;
    fence(flow->path, flow->priority);
    // On another way, some may be slower than the fence.
    if (flow->sink.arrivals().reordered > 0)
      bench_->run_until([&] { return is_whole(flow); }, later(flow->sink.arrivals().latencies.most(), 1ms));
  }
  if (std::ranges::all_of(flows, is_whole)) return;
  if (const std::int64_t lost = bench_->take_own_losses(); lost > 0)
    throw Disturbed(fmt::format("the tester's own ports lost {} frames; give it a core of its own", lost));
}

void SwitchTester::reset() {
  std::set<std::pair<Path, Priority>> unsettled;
  for (const Flow& flow : flows_.all()) {
    if (flow.lost() > 0 && flow.source.shape().count != 1) unsettled.emplace(flow.path, flow.priority);
  }
  const auto forget = [this] {
    for (TesterPort* const each : ports_) each->reset(bench_->now());
    flows_.clear();
  };
  forget();
  const auto has_lifted_pauses = [](TesterPort* each) { return each->storm().due() == kNever; };
  bench_->run_until([&] { return std::ranges::all_of(ports_, has_lifted_pauses); }, settings().longest_wait);
  for (const auto& [path, priority] : unsettled) fence(path, priority);
  // RFC 2544's learning frames: a switch forgets a port that only receives.
  if (bench_->is_real() && bench_->now() > learn_at_) {
    learn_at_ = bench_->now() + 10s;
    for (std::size_t place = 0; place < ports_.size(); ++place)
      fence({place, (place + 1) % ports_.size()}, settings().lossy_priority);
  }
  forget();
}

void SwitchTester::fence_all() {
  learn_at_ = -kNever;
  reset();
}

}  // namespace sluice::tester
