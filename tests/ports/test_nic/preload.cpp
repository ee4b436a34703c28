// Puts a test NIC in place of each vdev named net_null_nic*, in a program that is run with LD_PRELOAD. Debian
// ships no headers for writing a driver, so this stands in front of rte_ethdev.h's calls.
#include <dlfcn.h>
#include <rte_eal.h>

#include <memory>
#include <sstream>

#include "tests/ports/test_nic/nic.hpp"

namespace {

using sluice::test_nic::Nic;

std::map<std::string, std::unique_ptr<Nic>> nics_by_name;

struct Port {
  void* nic = nullptr;  // as its one queue
  void* no_callback = nullptr;
};
std::array<Port, RTE_MAX_ETHPORTS> ports;

Nic* nic_at(std::uint16_t port) { return static_cast<Nic*>(ports.at(port).nic); }

/// Leaves the argument with the name alone, which DPDK's null driver then probes.
void take_options(char* argument) {
  std::istringstream words(argument + std::string_view("--vdev=").size());
  std::string name;
  std::getline(words, name, ',');
  sluice::test_nic::Options options;
  for (std::string key; std::getline(words, key, '=');) std::getline(words, options[key], ',');
  nics_by_name[name] = std::make_unique<Nic>(name, options);
  argument[std::string_view(argument).find(',')] = 0;
}

void attach(std::uint16_t port, Nic* nic) {
  ports.at(port).nic = nic;
  auto& calls = rte_eth_fp_ops[port];
  calls.rxq = calls.txq = {&ports.at(port).nic, &ports.at(port).no_callback};
  calls.rx_pkt_burst = [](void* queue, rte_mbuf** into, std::uint16_t most) {
    // A port that a running program leaves unread must still overflow.
    for (const auto& each : nics_by_name) each.second->note_that_its_program_runs();
    return static_cast<Nic*>(queue)->receive(into, most);
  };
  calls.tx_pkt_burst = [](void* queue, rte_mbuf** frames, std::uint16_t count) {
    return static_cast<Nic*>(queue)->send(frames, count);
  };
}

}  // namespace

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
extern "C" {

int rte_eal_init(int count, char** arguments) {
  for (int index = 0; index < count; ++index) {
    if (std::string_view(arguments[index]).starts_with("--vdev=net_null_nic")) take_options(arguments[index]);
  }
  const int result = REAL(rte_eal_init)(count, arguments);
  for (const auto& [name, nic] : nics_by_name) {
    if (std::uint16_t port = 0; result >= 0 && rte_eth_dev_get_port_by_name(name.c_str(), &port) == 0)
      attach(port, nic.get());
  }
  return result;
}

int rte_eth_dev_info_get(std::uint16_t port, rte_eth_dev_info* info) {
  const int result = REAL(rte_eth_dev_info_get)(port, info);
  if (nic_at(port) != nullptr) nic_at(port)->describe(*info);
  return result;
}

int rte_eth_dev_configure(std::uint16_t port, std::uint16_t receiving, std::uint16_t sending,
                          const rte_eth_conf* configuration) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_dev_configure)(port, receiving, sending, configuration);
  return receiving == 1 && sending == 1 ? nic_at(port)->configure(*configuration) : -EINVAL;
}

int rte_eth_dev_adjust_nb_rx_tx_desc(std::uint16_t port, std::uint16_t* receive, std::uint16_t* send) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_dev_adjust_nb_rx_tx_desc)(port, receive, send);
  nic_at(port)->adjust_rings(*receive, *send);
  return 0;
}

int rte_eth_rx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t ring, unsigned socket,
                           const rte_eth_rxconf* configuration, rte_mempool* pool) {
  if (nic_at(port) == nullptr)
    return REAL(rte_eth_rx_queue_setup)(port, queue, ring, socket, configuration, pool);
  return nic_at(port)->set_up_receiving(ring, pool);
}

int rte_eth_tx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t ring, unsigned socket,
                           const rte_eth_txconf* configuration) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_tx_queue_setup)(port, queue, ring, socket, configuration);
  return nic_at(port)->set_up_sending(ring);
}

int rte_eth_dev_set_mtu(std::uint16_t port, std::uint16_t mtu) {
  return nic_at(port) == nullptr ? REAL(rte_eth_dev_set_mtu)(port, mtu) : nic_at(port)->set_mtu(mtu);
}

int rte_eth_dev_start(std::uint16_t port) {
  return nic_at(port) == nullptr ? REAL(rte_eth_dev_start)(port) : nic_at(port)->start();
}

int rte_eth_dev_stop(std::uint16_t port) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_dev_stop)(port);
  nic_at(port)->stop();
  return 0;
}

int rte_eth_dev_close(std::uint16_t port) {
  if (nic_at(port) != nullptr) nic_at(port)->close();
  return REAL(rte_eth_dev_close)(port);
}

int rte_eth_promiscuous_enable(std::uint16_t port) {
  if (nic_at(port) != nullptr) nic_at(port)->set_promiscuous(true);
  return REAL(rte_eth_promiscuous_enable)(port);
}

int rte_eth_dev_flow_ctrl_get(std::uint16_t port, rte_eth_fc_conf* control) {
  return nic_at(port) == nullptr ? REAL(rte_eth_dev_flow_ctrl_get)(port, control)
                                 : nic_at(port)->get_flow_control(*control);
}

int rte_eth_dev_flow_ctrl_set(std::uint16_t port, rte_eth_fc_conf* control) {
  return nic_at(port) == nullptr ? REAL(rte_eth_dev_flow_ctrl_set)(port, control)
                                 : nic_at(port)->set_flow_control(*control);
}

int rte_eth_link_get_nowait(std::uint16_t port, rte_eth_link* link) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_link_get_nowait)(port, link);
  *link = nic_at(port)->link();
  return 0;
}

// Not REAL(), which would name a function that DPDK marks as experimental.
int rte_eth_read_clock(std::uint16_t port, std::uint64_t* ticks) {
  return nic_at(port) != nullptr ? nic_at(port)->read_clock(*ticks) : -ENOTSUP;
}

int rte_eth_stats_get(std::uint16_t port, rte_eth_stats* statistics) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_stats_get)(port, statistics);
  *statistics = nic_at(port)->statistics();
  return 0;
}

int rte_eth_xstats_get_id_by_name(std::uint16_t port, const char* name, std::uint64_t* id) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_xstats_get_id_by_name)(port, name, id);
  const auto all = nic_at(port)->extended_statistics();
  *id = static_cast<std::uint64_t>(std::distance(all.begin(), all.find(name)));
  return all.contains(name) ? 0 : -EINVAL;
}

int rte_eth_xstats_get_by_id(std::uint16_t port, const std::uint64_t* ids, std::uint64_t* values,
                             unsigned count) {
  if (nic_at(port) == nullptr) return REAL(rte_eth_xstats_get_by_id)(port, ids, values, count);
  const auto all = nic_at(port)->extended_statistics();
  for (unsigned index = 0; index < count; ++index)
    values[index] = std::next(all.begin(), static_cast<std::ptrdiff_t>(ids[index]))->second;
  return static_cast<int>(count);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
