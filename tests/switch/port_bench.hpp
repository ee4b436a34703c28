#pragma once

#include "engine/packet/fabric.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/runs.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {

/// The one switch of a scenario as `sluice switch` builds it, fed by hand. Host n is on port n.
class PortBench {
 public:
  struct Sent {
    Time at;
    PortId port;
    ByteVector bytes;
  };

  explicit PortBench(const std::string& scenario, bool takes_short_cuts = true)
      : experiment_(experiment_of(scenario)),
        fabric_(experiment_,
                {.nodes = {.part = {.on_real_ports = true}, .takes_short_cuts = takes_short_cuts}}) {}
  PortBench(const PortBench&) = delete;
  PortBench& operator=(const PortBench&) = delete;
  ~PortBench() { free_frames(arrivals_); }

  [[nodiscard]] Switch& device() const { return fabric_.switch_at(experiment_.topology.host_count()); }
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] std::int64_t dropped(PortId port, DropCause cause) const {
    return device().ports()[port].counters().dropped(cause);
  }

  /// A whole WRITE Middle.
  ByteVector roce(const RoceRoute& route, Bytes payload, Sequence psn = 0) {
    return whole_bytes(data_frame(fabric_.pools(), route, payload, psn));
  }

  void arrive(PortId port, const ByteVector& bytes, Time after = {}) {
    Frame frame = fabric_.pools().copy_of(bytes);
    frame.set_tag({port, false});
    arrivals_.emplace_back(now_ + after, std::move(frame), port);
  }

  std::vector<Sent> run_for(Time time) {
    std::ranges::stable_sort(arrivals_, {}, &TimedFrame::at);
    Departures departures;
    device().poll(std::exchange(arrivals_, {}), {now_, now_ + time}, departures);
    now_ += time;
    std::vector<Sent> sent;
    for (const TimedFrame& each : departures)
      sent.push_back({each.at(), each.port(), whole_bytes(each.claim())});
    return sent;
  }

 private:
  Experiment experiment_;
  Fabric fabric_;
  std::vector<TimedFrame> arrivals_;
  Time now_{};
};

}  // namespace sluice::test
