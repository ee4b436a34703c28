// Lines into a switch's control socket, and into the rendezvous of `gen --meet`.
#include <boost/asio/write.hpp>
#include <thread>

#include "core/shallow_json.hpp"
#include "core/text_file.hpp"
#include "engine/rendezvous/hub.hpp"
#include "testbed/control/controls.hpp"
#include "testbed/control/protocol.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice::fuzz {
namespace {

/// That would make a file wherever the input says.
bool asks_for_capture(std::string_view line) {
  bool asks = false;
  unless_refused(
      [&] { asks = parse_shallow_json(std::string(line)).dump().find("capture") != std::string::npos; });
  return asks;
}

void ask_switch(std::string_view input) {
  static const Experiment experiment =
      load_small(R"(topology = { kind = "leaf-spine", leaves = 2, spines = 2, hosts_per_leaf = 1 })")
          .experiments.front();
  Fabric fabric(experiment, {.nodes = {.part = {.on_real_ports = true}}});
  Mailbox mailbox(1);
  Observer silent;
  Controls controls(
      {fabric, mailbox, [](LinkEnd) { return DeviceReport{}; }, [](const Change&) {}, {}, silent});
  const std::jthread lcore([&](const std::stop_token& stop) {
    const std::vector<NodeId> nodes = experiment.topology.switch_nodes();
    Departures pauses;
    for (Time now{}; !stop.stop_requested(); std::this_thread::yield()) {
      if (!mailbox.serve(0, nodes, now)) continue;
      for (const NodeId node : nodes) fabric.switch_at(node).poll({}, {now, now + 10ms}, pauses);
      free_frames(std::exchange(pauses, {}));
      now += 10ms;
    }
  });
  for_each_line(input, "", [&](std::string_view line, std::size_t /*number*/) {
    if (!asks_for_capture(line))
      require(answer_request(std::string(line), controls).ends_with("}\n"), "no answer");
  });
}

void visit_rendezvous(std::string_view input) {
  asio::io_context io;
  Tcp::acceptor listener(io, {asio::ip::address_v4::loopback(), 0});
  const RendezvousTerms terms{.own_hosts = {0}, .all_hosts = {0}, .scenario = "[a]\nb", .timeout = 1s};
  // The hub stays until its host has come and all have left.
  std::vector<Tcp::socket> guests;
  for (const std::string_view lines : {input, std::string_view("{\"hosts\":[0],\"scenario\":\"\"}\n")}) {
    Tcp::socket& guest = guests.emplace_back(io);
    guest.connect(listener.local_endpoint());
    asio::write(guest, asio::buffer(lines));
    guest.shutdown(Tcp::socket::shutdown_send);
  }
  std::stop_source stopped;
  stopped.request_stop();
  serve_rendezvous(stopped.get_token(), io, listener, terms);
}

}  // namespace

void feed_control(std::string_view input) {
  ask_switch(input);
  visit_rendezvous(input);
}

}  // namespace sluice::fuzz
