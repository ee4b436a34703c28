// Frames into the switch and the NIC. Three hosts work through one switch, and the input alters the frames on
// their way, which reaches states that made-up frames would not.
#include <fmt/format.h>
#include <sanitizer/asan_interface.h>

#include "engine/packet/fabric.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/bytes.hpp"
#include "wire/format/fabric_tag.hpp"
#include "wire/icrc.hpp"

namespace sluice::fuzz {
namespace {

const Experiment& exchange_number(std::size_t number) {
  static const std::vector<Experiment> all = load_small(R"(
    topology = { hosts = 3, host_rate = "10Gbps" }
    nic.mtu = 256
    switch.ecn = { kmin = "300B", kmax = "2KB" }
    job = [{ name = "flows", pattern = "flows", size = "3MB" },
           { name = "sum", pattern = "all-reduce", size = "3KB", iterations = 1000, verify = true }]
    variant = [
      {},
      { nic = { transport = "rc-ooo", cc = "hpcc", ip = "ipv6" } },
      { nic = { transport = "mrc", cc = "nscc", paths = "reps" }, switch.queue_limit = "1KB" },
      { nic = { transport = "mrc", paths = "mrc", routing = "srv6", ip = "ipv6" } },
      { nic = { cc = "swift", vlan = 7, receive_rate = "5Gbps" }, switch.watchdog.action = "drop" },
      { switch.flow_control = "credit", partition = [{ name = "p", hosts = "0-2" }] },
      { job.flows.operation = "read", job.sum.operation = "read", nic.window = "4KB" },
      { job.flows.operation = "send", job.sum.operation = "send" }])")
                                                 .experiments;
  return all[number % all.size()];
}

/// Reads the input as a list of changes to frames. Each starts with a byte of Flags.
class Tamperer {
 public:
  explicit Tamperer(std::string_view input) : input_(input) {}

  [[nodiscard]] bool is_done() const { return input_.empty(); }

  std::uint8_t next_byte() {
    const std::string_view first = next_bytes(1);
    return first.empty() ? 0 : static_cast<std::uint8_t>(first[0]);
  }

  /// Empty for a frame that is lost.
  std::vector<std::uint8_t> change(std::vector<std::uint8_t> frame) {
    const std::uint8_t flags = next_byte();
    if ((flags & kReplace) != 0) {
      const std::string_view bytes = next_bytes(next_byte());
      frame.assign(bytes.begin(), bytes.end());
    }
    if ((flags & kResize) != 0) frame.resize(next_byte() * std::size_t{(flags & kLarger) != 0 ? 5U : 1U});
    for (unsigned flips = flags & kFlips; flips > 0 && !frame.empty(); --flips) {
      const std::size_t place = next_byte() % frame.size();
      frame[place] ^= next_byte();
    }
    if ((flags & kKeepIcrc) == 0) mend_icrc(frame);
    return frame;
  }

 private:
  enum Flags : std::uint8_t { kFlips = 7, kReplace = 8, kResize = 16, kLarger = 32, kKeepIcrc = 64 };

  std::string_view next_bytes(std::size_t count) {
    const std::string_view bytes = input_.substr(0, count);
    input_.remove_prefix(bytes.size());
    return bytes;
  }

  static void mend_icrc(std::span<std::uint8_t> frame) {
    const Layout layout = parse_layout(frame);
    if (layout.bth == 0) return;
    const std::size_t end = layout.network == Network::kIpv4
                                ? std::size_t{layout.ip} + load_big_u16(&frame[layout.ip + 2U])
                                : std::size_t{layout.ip} + kIpv6Size + load_big_u16(&frame[layout.ip + 4U]);
    if (end <= frame.size() && end >= std::size_t{layout.bth} + kBthSize + kIcrcSize)
      write_icrc(frame, layout);
  }

  std::string_view input_;
};

/// ASan is told where the frame ends within its mbuf.
Frame tight_copy(FramePools& pools, std::span<const std::uint8_t> bytes) {
  Frame frame = pools.copy_of(bytes);
  ASAN_POISON_MEMORY_REGION(frame.data() + bytes.size(), frame.mbuf()->buf_len - bytes.size());
  return frame;
}

void require_no_leak(Fabric& fabric) {
  fabric.take_record({});
  require(fabric.pools().frames_in_use() == 0, "frames have leaked");
}

void run_tampered(std::string_view input, bool towards_switch) {
  Tamperer tamperer(input);
  const std::uint8_t choice = tamperer.next_byte();
  const Experiment& experiment = exchange_number(choice / 2);
  const Topology& topology = experiment.topology;
  Fabric fabric(experiment);
  std::optional<Fabric> bridge;
  if (towards_switch && choice % 2 == 1)
    bridge.emplace(experiment, FabricOptions{.nodes = {.part = {.on_real_ports = true}}});

  std::vector<std::vector<std::pair<PortId, std::vector<std::uint8_t>>>> inboxes(topology.node_count());
  Departures departures;
  for (Time now{}; now < 300us && !tamperer.is_done(); now += 1us) {
    for (const NodeId node : topology.all_nodes()) {
      const bool is_host = topology.is_host(node);
      Fabric& owner = bridge && !is_host ? *bridge : fabric;
      std::vector<TimedFrame> burst;
      std::ranges::stable_sort(inboxes[node], {}, [](const auto& arrival) { return arrival.first; });
      for (auto& [port, bytes] : std::exchange(inboxes[node], {})) {
        if (is_host != towards_switch) bytes = tamperer.change(std::move(bytes));
        bytes.resize(std::min(bytes.size(), static_cast<std::size_t>(experiment.largest_frame)));
        if (bytes.empty()) continue;
        Frame frame = tight_copy(owner.pools(), bytes);
        frame.set_tag({port, false});
        burst.emplace_back(now, std::move(frame), port);
      }
      owner.placement_of(node).node->poll(burst, {now, now + 1us}, departures);
      for (const TimedFrame& departure : std::exchange(departures, {})) {
        const LinkEnd to = topology.peer_of({node, departure.port()});
        inboxes[to.node].emplace_back(to.port, whole_bytes(departure.claim()));
      }
    }
  }
  require_no_leak(fabric);
  if (bridge) require_no_leak(*bridge);
}

}  // namespace

void feed_switch(std::string_view input) { run_tampered(input, true); }
void feed_nic(std::string_view input) { run_tampered(input, false); }

}  // namespace sluice::fuzz
