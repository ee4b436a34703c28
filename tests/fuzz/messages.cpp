// Lines into a switch's control socket, and into the rendezvous of `gen --meet`.
#include <sys/socket.h>

#include <thread>

#include "core/text_file.hpp"
#include "engine/rendezvous/hub.hpp"
#include "testbed/control/protocol.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"

namespace sluice::fuzz {
namespace {

void ask_switch(std::string_view input) {
  static const Experiment experiment =
      load_small(R"(topology = { kind = "leaf-spine", leaves = 2, spines = 2, hosts_per_leaf = 1 })")
          .experiments.front();
  Fabric fabric(experiment, {.on_real_ports = true});
  Mailbox mailbox(1);
  Controls controls(fabric, mailbox, [](LinkEnd) { return DropCounts{}; });
  const std::jthread lcore([&](const std::stop_token& stop) {
    const std::vector<NodeId> nodes = experiment.topology.switch_nodes();
    Departures none;
    for (Time now{}; !stop.stop_requested(); std::this_thread::yield()) {
      if (!mailbox.serve(0, nodes, now)) continue;
      for (const NodeId node : nodes) fabric.node(node).poll({}, {now, now + 1s}, none);
      now += 1s;
    }
  });
  for_each_line(input, "", [&](std::string_view line, std::size_t /*number*/) {
    require(answer_request(std::string(line), controls).ends_with("}\n"), "no answer");
  });
}

void visit_rendezvous(std::string_view input) {
  const std::filesystem::path path = scratch_folder() / "meeting";
  std::filesystem::remove(path);
  const Socket listener = Socket::listen_at_path(path);
  const RendezvousTerms terms{.own_hosts = {0}, .all_hosts = {0}, .scenario = "[a]\nb", .timeout = 1s};
  // The hub stays until its host has come and all have left.
  std::vector<Socket> guests;
  for (const std::string_view lines : {input, std::string_view("{\"hosts\":[0],\"scenario\":\"\"}\n")}) {
    guests.push_back(Socket::connect_to(path).value());
    guests.back().write(lines);
    shutdown(guests.back().descriptor(), SHUT_WR);
  }
  std::stop_source stopped;
  stopped.request_stop();
  serve_rendezvous(stopped.get_token(), listener, terms);
}

}  // namespace

void feed_control(std::string_view input) {
  ask_switch(input);
  visit_rendezvous(input);
}

}  // namespace sluice::fuzz
