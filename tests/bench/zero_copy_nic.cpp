// Turns each net_null device into a port that copies nothing, as a NIC's DMA costs a core no copy. It is for
// LD_PRELOAD, so that Sluice and testpmd get the same ports. The environment says what is at the far end:
//
// FAR_END=loop  Two hosts, which send each frame that they receive back in by the other port. FRAME_SIZE is
//               the frames' size, and with STRANGERS their addresses are no Sluice host's.
// FAR_END=sink  A host that takes all, and acknowledges what asks for it.
//
// FRAME_COUNT names a file, whose first eight bytes count the frames that were sent.
#include <dlfcn.h>
#include <rte_ethdev.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cstdlib>
#include <string>

#include "wire/format/lldp.hpp"
#include "wire/format/roce_route.hpp"
#include "wire/icrc.hpp"

namespace sluice::bench {
namespace {

std::string setting(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

volatile std::uint64_t& frame_count() {
  namespace ipc = boost::interprocess;
  static const ipc::mapped_region file(ipc::file_mapping(setting("FRAME_COUNT").c_str(), ipc::read_write),
                                       ipc::read_write);
  return *static_cast<std::uint64_t*>(file.get_address());
}

struct Port {
  /// Fewer than would make the switch pause its neighbour.
  static constexpr std::size_t kFramesInLoop = 256;
  static constexpr std::uint32_t kBetweenChecks = 10'007;

  void* queue = this;
  void* no_callback = nullptr;
  rte_mempool* pool = nullptr;
  volatile std::uint64_t* count = nullptr;
  std::uint32_t frame_size = 0;
  std::uint32_t until_check = kBetweenChecks;
  Port* partner = nullptr;
  std::array<rte_mbuf*, 2 * kFramesInLoop> ring{};
  std::size_t head = 0;
  std::size_t tail = 0;

  void arrive(rte_mbuf* mbuf) { ring[tail++ % ring.size()] = mbuf; }

  void arrive(const RoceRoute& route, std::uint32_t size, Opcode opcode, Psn psn) {
    rte_mbuf* const mbuf = rte_pktmbuf_alloc(pool);
    rte_pktmbuf_append(mbuf, static_cast<std::uint16_t>(size));
    const std::span<std::uint8_t> bytes = stored_bytes(mbuf);
    std::ranges::fill(bytes, 0);
    std::copy_n(route.prefix().begin(), kPlainLayout.bth + kBthSize, bytes.begin());
    auto& ip = header_at<Ipv4Header>(bytes.data(), kPlainLayout.ip);
    ip.total_length = low16(size - kPlainLayout.ip);
    ip.checksum = checksum_for(sum_of_words(bytes.subspan(kPlainLayout.ip, kIpv4Size)));
    header_at<UdpHeader>(bytes.data(), kPlainLayout.ports).length = low16(size - kPlainLayout.ports);
    auto& bth = header_at<Bth>(bytes.data(), kPlainLayout.bth);
    bth.opcode = opcode;
    bth.psn_word = psn.bits();
    if (opcode == Opcode::kAcknowledge)
      header_at<Aeth>(bytes.data(), kPlainLayout.bth + kBthSize) = Aeth::of(syndrome::kAck, 0);
    write_icrc(bytes, kPlainLayout);
    arrive(mbuf);
  }

  /// Now and then. testpmd's own frames have no ICRC, and go to another UDP port.
  void check(std::span<rte_mbuf*> frames) {
    *count = *count + frames.size();
    if (until_check > frames.size()) {
      until_check -= static_cast<std::uint32_t>(frames.size());
      return;
    }
    const std::span<const std::uint8_t> frame = stored_bytes(frames[until_check - 1]);
    if (has_plain_layout(frame) && !icrc_is_right(frame, kPlainLayout))
      rte_exit(EXIT_FAILURE, "a wrong ICRC\n");
    until_check = kBetweenChecks;
  }
};

std::array<Port, 2> ports;

RoceRoute route_from(HostId host) {
  RoceRoute route{.source = host_address(host), .destination = host_address(1 - host), .dscp = 26};
  if (!setting("STRANGERS").empty()) route.source.mac[0] = route.destination.mac[0] = 0x0C;
  return route;
}

// The count of instructions leaves out the functions whose names start with far_end.

std::uint16_t far_end_gives(void* queue, rte_mbuf** into, std::uint16_t most) {
  Port& port = *static_cast<Port*>(queue);
  const std::size_t count = std::min<std::size_t>(most, port.tail - port.head);
  for (std::size_t index = 0; index < count; ++index) into[index] = port.ring[port.head++ % port.ring.size()];
  return static_cast<std::uint16_t>(count);
}

std::uint16_t far_end_loops(void* queue, rte_mbuf** frames, std::uint16_t count) {
  Port& port = *static_cast<Port*>(queue);
  port.check({frames, count});
  for (rte_mbuf* const mbuf : std::span(frames, count)) {
    if (is_lldp(stored_bytes(mbuf).data())) {
      rte_pktmbuf_free(mbuf);
      continue;
    }
    if (mbuf->pkt_len != port.frame_size) rte_exit(EXIT_FAILURE, "a frame of another size\n");
    port.partner->arrive(mbuf);
  }
  return count;
}

std::uint16_t far_end_takes(void* queue, rte_mbuf** frames, std::uint16_t count) {
  Port& port = *static_cast<Port*>(queue);
  port.check({frames, count});
  for (const rte_mbuf* const mbuf : std::span(frames, count)) {
    const Bth& bth = bth_of(stored_bytes(mbuf).data(), kPlainLayout);
    if (!bth.ack_request() || !has_plain_layout(stored_bytes(mbuf))) continue;
    static RoceRoute back = route_from(0);
    back.destination_qp = bth.destination_qp() - 3;  // see Job::qp_number()
    port.arrive(back, kPlainLayout.bth + kBthSize + kAethSize + kIcrcSize, Opcode::kAcknowledge, bth.psn());
  }
  rte_pktmbuf_free_bulk(frames, count);
  return count;
}

void attach(std::uint16_t id) {
  Port& port = ports.at(id);
  const bool loops = setting("FAR_END") == "loop";
  port.count = &frame_count();
  port.partner = &ports.at(1U - id);
  auto& calls = rte_eth_fp_ops[id];
  calls.rxq = calls.txq = {&port.queue, &port.no_callback};
  calls.rx_pkt_burst = far_end_gives;
  calls.tx_pkt_burst = loops ? far_end_loops : far_end_takes;
  if (!loops) return;
  port.frame_size = static_cast<std::uint32_t>(std::stoul(setting("FRAME_SIZE")));
  while (port.tail < Port::kFramesInLoop)
    port.arrive(route_from(id), port.frame_size, Opcode::kWriteMiddle, {});
}

}  // namespace
}  // namespace sluice::bench

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int rte_eth_rx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t ring,
                                      unsigned socket, const rte_eth_rxconf* configuration,
                                      rte_mempool* pool) {
  sluice::bench::ports.at(port).pool = pool;
  return REAL(rte_eth_rx_queue_setup)(port, queue, ring, socket, configuration, pool);
}

extern "C" int rte_eth_dev_start(std::uint16_t port) {
  const int result = REAL(rte_eth_dev_start)(port);
  if (result == 0) sluice::bench::attach(port);
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
