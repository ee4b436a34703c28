#pragma once

#include "traffic-gen/host.hpp"
#include "wire/inbox.hpp"

namespace sluice {

/// Several GPUs, each a Host with its NIC, and the fast link between them. Its ports are those of the first
/// GPU, then those of the second, and so on.
class Server final : public Node {
 public:
  /// In the order of their numbers. On real ports, some of a server's GPUs may be in other processes.
  Server(std::vector<std::unique_ptr<Host>> gpus, Time link_delay);

  Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) override;
  void prefetch(Turn turn) const override;
  void block_port(PortId port, bool blocked, Time now) override;
  void skip(Window skipped) override;
  void call_off_events(Time from) override;
  /// Within the delay of their link, the GPUs cannot affect each other.
  [[nodiscard]] Time longest_window() const override { return link_delay_; }
  [[nodiscard]] bool sorts_arrivals() const override { return true; }

 private:
  struct Gpu {
    std::unique_ptr<Host> host;
    Time next_arrival = kNever;
    Time next_work{};
    PortId first_port = 0;
    Inbox inbox;
  };

  void poll_gpu(Gpu& gpu, Window window, Departures& departures);
  void pass_messages(ServerLink& from);

  std::vector<Gpu> gpus_;
  std::vector<Gpu*> gpu_of_port_;
  Time link_delay_;
  bool has_planes_;
  Inbox::Scratch scratch_;
};

}  // namespace sluice
