#include "testbed/tester/nic/nic_tester.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice::tester {

NicTester::NicTester(const Experiment& experiment, const std::vector<HostId>& hosts,
                     const MakeBench& make_bench, Observer& observer)
    : experiment_(experiment), observer_(observer) {
  const auto make_interposer = [this](std::span<const Cable> cables, FramePools& pools) {
    auto made = std::make_unique<Interposer>(cables, pools);
    interposer_ = made.get();
    return made;
  };
  bench_ = make_bench({experiment, hosts, Bench::Place::kSwitch, make_interposer, observer});
}

void NicTester::connect() {
  const Time patience =
      bench_->is_real() ? experiment_.run.stall_timeout.value_or(RunSettings::kPatienceOnPorts) : 1s;
  if (bench_->is_real())
    observer_.inform(
        "the NICs are joined; now start a long RDMA WRITE between them, such as ib_write_bw -D 120 "
        "--tclass=106");
  if (!bench_->run_until([this] { return interposer_->has_connection(); }, patience))
    throw BenchFailure(fmt::format("no RC connection sent WRITEs or SENDs of over 256 B within {}",
                                   approximate_time(patience)));
  if (interposer_->connections_seen() > 1)
    observer_.warn(
        fmt::format("{} queue pairs send, and the tester follows one; its rates and times are those of a "
                    "share of the link",
                    interposer_->connections_seen()));
}

Time NicTester::cable_time(const Cable& cable, Bytes size) const {
  const Time bytes = cable.port.rate.time_for(wire_bytes(size) + wire_bytes(kSmallestFrame));
  if (cable.is_real) return cable.own_rate ? bytes : Time{};
  return bytes + experiment_.round_trip({cable.host, 0});
}

bool NicTester::run(Interposer::Script script, const std::function<bool()>& done, Time longest) {
  const auto stop = [](Interposer* interposer) { interposer->follow(nullptr); };
  const std::unique_ptr<Interposer, decltype(stop)> following(interposer_, stop);
  interposer_->follow(std::move(script));
  const bool is_done = bench_->run_until(done, longest);
  if (const std::int64_t lost = bench_->take_own_losses(); lost > 0)
    throw Disturbed(fmt::format(
        "the tester's own ports lost {} frames; give it a core of its own, or slow the traffic", lost));
  return is_done;
}

std::vector<NicTester::Packet> NicTester::settle(std::size_t packets) {
  std::vector<Packet> seen;
  std::int64_t all = 0;
  Sequence acknowledged = -1;
  const auto collect = [&](const Packet& packet) {
    if (packet.kind == Kind::kNak || packet.is_resent) seen.clear();
    if (packet.kind == Kind::kData && !packet.is_resent) seen.push_back(packet);
    if (packet.kind == Kind::kAck) acknowledged = packet.sequence;
    all += packet.kind == Kind::kData ? 1 : 0;
    return Action::kPass;
  };
  (void)bench_->take_own_losses();
  const auto is_settled = [&] { return seen.size() >= packets && acknowledged >= seen.front().sequence; };
  if (run(collect, is_settled, 2 * settings().longest_wait)) return seen;
  if (all >= 2 * std::ssize(seen) + 2) throw Skipped("the connection keeps resending by itself");
  throw BenchFailure("the traffic between the NICs has stopped; let it run for longer");
}

}  // namespace sluice::tester
