// The live clock makes up for a stall by running late, which suits a model. A tester must know when its
// frames really left, so this loop keeps to the wall clock, and polls on the calling thread.
#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "core/quantity.hpp"
#include "engine/live/ports/port_set.hpp"
#include "testbed/tester/bench/bench.hpp"

namespace sluice::tester {
namespace {

/// A link's coming and going is for the tests to tell.
class OnlyWarnings final : public Observer {
 public:
  explicit OnlyWarnings(Observer& outer) : outer_(outer) {}
  void warn(const std::string& text) override { outer_.warn(text); }
  bool wants_to_stop() override { return outer_.wants_to_stop(); }

 private:
  Observer& outer_;
};

class DeviceBench final : public Bench {
 public:
  DeviceBench(const Plan& plan, std::vector<std::string> eal_arguments)
      : observer_(plan.observer),
        ports_(plan.experiment,
               {plan.place == Place::kHosts ? Side::kGenerator : Side::kSwitch, sorted(plan.hosts), 1,
                std::move(eal_arguments), true},
               observer_),
        pools_(plan.experiment.largest_frame) {
    wait_for_links(plan);
    const std::map<HostId, MacAddress> gateways = ports_.prepare().devices.gateways;
    std::vector<Cable> cables;
    for (const HostId host : plan.hosts) {
      Cable& cable =
          cables.emplace_back(cable_of(plan, host, plan.place == Place::kHosts ? 0 : cables.size()));
      if (gateways.contains(host)) cable.gateway = gateways.at(host);
      if (plan.place == Place::kHosts || cables.size() == plan.hosts.size())
        add_node(plan, std::exchange(cables, {}));
    }
    now_ = device_time();
    (void)read_losses();
  }
  DeviceBench(const DeviceBench&) = delete;
  DeviceBench& operator=(const DeviceBench&) = delete;
  ~DeviceBench() override {
    for (const Attached& each : nodes_) {
      for (const End& end : each.ends) free_frames(end.unsent);
    }
  }

  [[nodiscard]] bool is_real() const override { return true; }
  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] Time time_away() const override {
    timespec running{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running);
    return device_time() - std::chrono::seconds(running.tv_sec) - std::chrono::nanoseconds(running.tv_nsec);
  }
  std::int64_t take_own_losses() override { return read_losses(); }

 private:
  /// After a stall, a node makes up for no more than this, so that its bursts stay short.
  static constexpr Time kCatchUp = 50us;
  /// With so many waiting to leave, a node that passes frames on takes no more.
  static constexpr std::size_t kMostUnsent = 2048;

  struct End {
    HostId host;
    DevicePort& port;
    std::vector<TimedFrame> unsent{};
    bool is_blocked = false;
  };

  struct Attached {
    std::unique_ptr<Node> node;
    std::vector<End> ends;  // by its ports
  };

  static std::vector<HostId> sorted(std::vector<HostId> hosts) {
    std::ranges::sort(hosts);
    return hosts;
  }

  void wait_for_links(const Plan& plan) {
    const Time patience = patience_at_start(plan.experiment);
    const auto is_down = [this](HostId host) { return !ports_.device_of(host).is_up(); };
    for (Time waited{}; true; waited += 100ms) {
      ports_.tend_devices();
      const auto down = std::ranges::find_if(plan.hosts, is_down);
      if (down == plan.hosts.end()) return;
      if (observer_.wants_to_stop()) throw BenchFailure("interrupted");
      if (waited >= patience)
        throw BenchFailure(fmt::format("host{}'s link on {} did not come up within {}", *down,
                                       ports_.device_of(*down).spec().name(), approximate_time(patience)));
      std::this_thread::sleep_for(100ms);
    }
  }

  Cable cable_of(const Plan& plan, HostId host, std::size_t port) {
    const DevicePort& end = ports_.port_of(host);
    const DriverTraits& traits = ports_.device_of(host).traits();
    const Rate rate =
        std::min(plan.experiment.top_rate({host, 0}), end.cable().rate().value_or(kFastestLink));
    const auto unless = [&](bool passes) {
      return passes || end.tunnels_pauses() ? "" : std::string(traits.name);
    };
    return {.host = host,
            .port = {static_cast<PortId>(port), rate, 0, RandomStream(0)},
            .address = plan.experiment.ports.at(host).address(),
            .is_real = true,
            .own_rate = end.cable().rate(),
            .pushes_back = end.cable().pushes_back,
            .loses_pauses_out = unless(traits.sends_pauses),
            .loses_pauses_in = unless(traits.receives_pauses)};
  }

  void add_node(const Plan& plan, const std::vector<Cable>& cables) {
    Attached& added = nodes_.emplace_back(Attached{plan.make_node(cables, pools_), {}});
    for (const Cable& cable : cables) added.ends.push_back({cable.host, ports_.port_of(cable.host)});
  }

  void step(Time /*end*/) override {
    const Time wall = device_time();
    const Window window{later(now_, wall - kCatchUp), later(wall, now_ + Time{1})};
    for (Attached& each : nodes_) poll(each, window);
    now_ = window.until;
    if (now_ >= next_tending_) check_links();
  }

  void poll(Attached& attached, Window window) {
    std::array<TimedFrame, 128> burst;
    departures_.clear();
    const bool is_full =
        std::ranges::any_of(attached.ends, [](const End& end) { return end.unsent.size() > kMostUnsent; });
    for (std::size_t port = 0; port < attached.ends.size() && !is_full; ++port) {
      // Receiving goes first, so that a tester that is too slow sends less, and loses nothing.
      for (std::size_t turn = 0, count = 1; turn < 16 && count > 0; ++turn) {
        count = attached.ends[port].port.receive(burst);
        for (TimedFrame& frame : std::span(burst).first(count))
          frame = frame.moved_to(window.from, static_cast<PortId>(port));
        if (count > 0)
          attached.node->poll(std::span(burst).first(count), {window.from, window.from}, departures_);
      }
    }
    attached.node->poll({}, window, departures_);
    for (const TimedFrame& frame : departures_) attached.ends[frame.port()].unsent.push_back(frame);
    for (std::size_t port = 0; port < attached.ends.size(); ++port) {
      End& end = attached.ends[port];
      if (end.unsent.empty()) continue;
      end.unsent.erase(end.unsent.begin(),
                       end.unsent.begin() + static_cast<std::ptrdiff_t>(end.port.send(end.unsent)));
      if (std::exchange(end.is_blocked, !end.unsent.empty()) != end.is_blocked)
        attached.node->block_port(static_cast<PortId>(port), end.is_blocked, window.until);
    }
  }

  void check_links() {
    next_tending_ = now_ + 100ms;
    if (observer_.wants_to_stop()) throw BenchFailure("interrupted");
    ports_.tend_devices();
    for (const Attached& each : nodes_) {
      for (const End& end : each.ends) {
        if (!ports_.device_of(end.host).is_up())
          throw BenchFailure(fmt::format("host{}'s link went down", end.host));
      }
    }
  }

  std::int64_t read_losses() {
    check_links();
    std::int64_t lost = 0;
    for (const Attached& each : nodes_) {
      for (const End& end : each.ends) {
        const DropCounts drops = ports_.report_on_cable(end.host).drops;
        // A frame with a wrong CRC was lost by the device or its cable.
        lost +=
            std::reduce(drops.begin(), drops.end()) - drops[static_cast<std::size_t>(DropCause::kDamaged)];
      }
    }
    return lost - std::exchange(lost_, lost);
  }

  OnlyWarnings observer_;
  PortSet ports_;
  FramePools pools_;
  std::vector<Attached> nodes_;
  Departures departures_;
  Time now_{};
  Time next_tending_{};
  std::int64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<Bench> make_device_bench(const Bench::Plan& plan, std::vector<std::string> eal_arguments) {
  return std::make_unique<DeviceBench>(plan, std::move(eal_arguments));
}

}  // namespace sluice::tester
