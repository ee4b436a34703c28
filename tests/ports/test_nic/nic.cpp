#include "tests/ports/test_nic/nic.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

namespace sluice::test_nic {
namespace {

constexpr std::int64_t kMillisecond = 1'000'000;
constexpr std::uint16_t kMostSendRing = 4096;
constexpr std::uint16_t kLargestMtu = 9000;
constexpr std::uint32_t kFraming = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;

std::int64_t now_ns() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

const Profile& profile_named(const std::string& name) {
  return kProfiles.at(
      static_cast<std::size_t>(std::ranges::find(kProfiles, name, &Profile::name) - kProfiles.begin()));
}

// It parses for itself, so that it shares no mistake with Sluice.
bool is_mac_control(const std::uint8_t* frame) { return frame[12] == 0x88 && frame[13] == 0x08; }
bool is_roce(const std::uint8_t* frame) {
  return frame[12] == 0x08 && frame[23] == 17 && frame[36] * 256 + frame[37] == 4791;
}

/// At 156.25 MHz, as in a ConnectX-5.
std::uint64_t ticks_at(std::int64_t ns) { return static_cast<std::uint64_t>(ns) * 5 / 32; }

}  // namespace

Nic::Nic(std::string name, Options options)
    : name_(std::move(name)),
      options_(std::move(options)),
      profile_(profile_named(options_.at("profile"))),
      damage_every_(static_cast<std::uint64_t>(number("damage_every", 0))),
      discard_every_(static_cast<std::uint64_t>(number("discard_every", 0))),
      sends_until_fault_(number("fault_at", 0)),
      takes_roce_(number("enable_roce", 0) != 0),
      waits_out_stalls_(number("waits_out_stalls", 0) != 0) {
  const int file = open(options_.at("cable").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  insist(ftruncate(file, 2 * sizeof(CableEnd)) == 0, "its cable is a file that can be made");
  auto* const ends = static_cast<CableEnd*>(
      mmap(nullptr, 2 * sizeof(CableEnd), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  ::close(file);
  own_ = &ends[number("end", 0)];
  far_ = &ends[1 - number("end", 0)];
  flow_control_.mode = RTE_ETH_FC_FULL;
}

void Nic::insist(bool holds, const char* rule) const {
  if (holds) return;
  fmt::print(stderr, "test NIC {}: broken rule: {}\n", name_, rule);
  std::abort();
}

std::int64_t Nic::number(const char* option, std::int64_t usual) const {
  return options_.contains(option) ? std::stoll(options_.at(option)) : usual;
}

void Nic::describe(rte_eth_dev_info& info) const {
  info.driver_name = profile_.driver;
  info.if_index = options_.contains("iface") ? if_nametoindex(options_.at("iface").c_str()) : 0;
  info.rx_offload_capa = profile_.has_clock ? RTE_ETH_RX_OFFLOAD_TIMESTAMP : 0;
  info.max_mtu = kLargestMtu;
  info.max_rx_pktlen = kLargestMtu + kFraming + RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN;
}

int Nic::configure(const rte_eth_conf& configuration) {
  if (is_started_) return -EBUSY;
  if (configuration.rxmode.mtu > kLargestMtu) return -EINVAL;
  mtu_ = configuration.rxmode.mtu != 0 ? static_cast<std::uint16_t>(configuration.rxmode.mtu) : RTE_ETHER_MTU;
  if ((configuration.rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) == 0) return 0;
  return profile_.has_clock ? rte_mbuf_dyn_rx_timestamp_register(&stamp_offset_, &stamp_flag_) : -EINVAL;
}

int Nic::read_clock(std::uint64_t& ticks) const {
  ticks = ticks_at(now_ns());
  return profile_.has_clock ? 0 : -ENOTSUP;
}

void Nic::adjust_rings(std::uint16_t& receive, std::uint16_t& send) const {
  const auto adjust = [this](std::uint16_t& ring, int most) {
    const int aligned = (ring + profile_.ring_multiple - 1) / profile_.ring_multiple * profile_.ring_multiple;
    ring = static_cast<std::uint16_t>(std::clamp<int>(aligned, profile_.least_ring, most));
  };
  adjust(receive, profile_.most_receive_ring);
  adjust(send, kMostSendRing);
}

bool Nic::is_valid_ring(std::uint16_t ring, std::uint16_t most) const {
  return mtu_ != 0 && ring >= profile_.least_ring && ring <= most && ring % profile_.ring_multiple == 0;
}

int Nic::set_up_receiving(std::uint16_t ring, rte_mempool* pool) {
  if (!is_valid_ring(ring, profile_.most_receive_ring)) return -EINVAL;
  receive_ring_ = profile_.name == "mlx5" ? std::bit_ceil(ring) : ring;
  pool_ = pool;
  return 0;
}

int Nic::set_up_sending(std::uint16_t ring) {
  if (!is_valid_ring(ring, kMostSendRing)) return -EINVAL;
  send_ring_ = ring;
  return 0;
}

int Nic::set_mtu(std::uint16_t mtu) {
  if (is_started_ && profile_.name != "mlx5") return -EBUSY;
  if (mtu > kLargestMtu) return -EINVAL;
  mtu_ = mtu;
  if (!options_.contains("iface")) return 0;
  ifreq request{};
  options_.at("iface").copy(&request.ifr_name[0], IFNAMSIZ - 1);
  request.ifr_mtu = mtu;
  const int any_socket = socket(AF_UNIX, SOCK_DGRAM, 0);
  const int result = ioctl(any_socket, SIOCSIFMTU, &request) == 0 ? 0 : -errno;
  ::close(any_socket);
  return result;
}

int Nic::start() {
  if (receive_ring_ == 0 || send_ring_ == 0) return -EINVAL;
  // Without scatter, a frame and its FCS must fit one buffer, whose size the NIC takes in whole KiB.
  const std::uint32_t room = (rte_pktmbuf_data_room_size(pool_) - RTE_PKTMBUF_HEADROOM) / 1024U * 1024U;
  if (mtu_ + kFraming + RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN > room) return -EINVAL;
  posted_.resize(receive_ring_);
  if (rte_pktmbuf_alloc_bulk(pool_, posted_.data(), receive_ring_) != 0) {
    posted_.clear();
    return -ENOMEM;
  }
  const std::int64_t now = now_ns();
  own_->down_until_ns = now + number("up_after_ms", 200) * kMillisecond;
  own_->flap_from_ns = now + number("flap_at_ms", 0) * kMillisecond;
  own_->flap_until_ns = own_->flap_from_ns + number("flap_for_ms", 0) * kMillisecond;
  own_->mbps = static_cast<std::uint32_t>(number("mbps", 10'000));
  own_->mbps_after_flap = static_cast<std::uint32_t>(number("mbps_after_flap", own_->mbps));
  own_->missed = 0;
  own_->read = own_->written.load();
  own_->receive_ring = receive_ring_;
  is_started_ = true;
  return 0;
}

void Nic::stop() {
  is_started_ = false;
  own_->receive_ring = 0;
  for (rte_mbuf* const mbuf : std::exchange(posted_, {})) rte_pktmbuf_free(mbuf);
  for (const Descriptor& each : std::exchange(sending_, {})) rte_pktmbuf_free(each.mbuf);
  done_ = 0;
}

void Nic::close() const {
  insist(!is_started_, "it is stopped before it is closed");
  insist(flow_control_.mode == RTE_ETH_FC_FULL || profile_.name != "mlx5",
         "the kernel gets its flow control back");
}

int Nic::get_flow_control(rte_eth_fc_conf& control) const {
  control = flow_control_;
  return profile_.flow_control == Profile::FlowControl::kMissing ? -ENOTSUP : 0;
}

int Nic::set_flow_control(const rte_eth_fc_conf& control) {
  if (profile_.flow_control == Profile::FlowControl::kMissing) return -ENOTSUP;
  flow_control_ = control;
  if (profile_.flow_control == Profile::FlowControl::kIgnoresForwarding) flow_control_.mac_ctrl_frame_fwd = 0;
  if (profile_.restarts_link)
    own_->down_until_ns = std::max(own_->down_until_ns.load(), now_ns() + 400 * kMillisecond);
  return 0;
}

std::int64_t Nic::next_up(std::int64_t ns) const {
  ns = std::max({ns, own_->down_until_ns.load(), far_->down_until_ns.load()});
  for (const CableEnd* end : {own_, far_, own_}) {
    if (ns >= end->flap_from_ns) ns = std::max(ns, end->flap_until_ns.load());
  }
  return ns;
}

std::uint32_t Nic::mbps_at(std::int64_t ns) const {
  const auto of = [ns](const CableEnd& end) {
    return ns < end.flap_until_ns ? end.mbps.load() : end.mbps_after_flap.load();
  };
  return std::min(of(*own_), of(*far_));
}

rte_eth_link Nic::link() const {
  const std::int64_t now = now_ns();
  rte_eth_link link{};
  if (own_->receive_ring == 0 || far_->receive_ring == 0 || next_up(now) > now) return link;
  link.link_status = RTE_ETH_LINK_UP;
  link.link_speed = mbps_at(now);
  return link;
}

rte_eth_stats Nic::statistics() const {
  rte_eth_stats basic{};
  basic.imissed = own_->missed + (profile_.port_discards == nullptr ? discarded_.load() : 0);
  basic.ierrors = profile_.crc_errors == nullptr ? damaged_ + oversize_ : 0;
  return basic;
}

std::map<std::string, std::uint64_t> Nic::extended_statistics() const {
  if (profile_.crc_errors == nullptr) return {{"rx_crc_errors", damaged_}, {"rx_oversize_errors", oversize_}};
  return {{profile_.crc_errors, damaged_}, {profile_.port_discards, discarded_}};
}

bool Nic::passes_filters(const CableEnd::Slot& slot) {
  const auto refuse = [](std::atomic<std::uint64_t>& counter) { return ++counter == 0; };
  const std::uint8_t* const frame = slot.bytes.data();
  if (slot.size > mtu_ + kFraming) return refuse(oversize_);
  if (is_mac_control(frame)) return flow_control_.mac_ctrl_frame_fwd != 0;
  if (!is_promiscuous_ || (takes_roce_ && is_roce(frame))) return false;
  if (slot.size < 1000) return true;  // so that a test can count on which frames are lost
  ++arrivals_;
  if (damage_every_ != 0 && arrivals_ % damage_every_ == 0) return refuse(damaged_);
  return discard_every_ == 0 || arrivals_ % discard_every_ != 0 || refuse(discarded_);
}

void Nic::note_that_its_program_runs() const { own_->ran_ns.store(now_ns(), std::memory_order_relaxed); }

std::uint16_t Nic::receive(rte_mbuf** into, std::uint16_t most) {
  insist(is_started_, "it is started before it is polled");
  const std::int64_t now = now_ns();
  std::uint16_t count = 0;
  std::uint64_t next = own_->read.load(std::memory_order_relaxed);
  for (const std::uint64_t end = own_->written; next != end && count < most - most % profile_.burst_multiple;
       ++next) {
    const CableEnd::Slot& slot = own_->slots[next % CableEnd::kSlots];
    // A frame stays in the ring until there is an mbuf to take its place.
    rte_mbuf* const mbuf = slot.due_ns <= now ? rte_pktmbuf_alloc(pool_) : nullptr;
    if (mbuf == nullptr) break;
    if (!passes_filters(slot)) {
      rte_pktmbuf_free(mbuf);
      continue;
    }
    std::memcpy(rte_pktmbuf_append(mbuf, static_cast<std::uint16_t>(slot.size)), slot.bytes.data(),
                slot.size);
    mbuf->ol_flags |= stamp_flag_;
    if (stamp_flag_ != 0) *RTE_MBUF_DYNFIELD(mbuf, stamp_offset_, std::uint64_t*) = ticks_at(slot.due_ns);
    into[count++] = mbuf;
  }
  own_->read.store(next, std::memory_order_release);
  return count;
}

void Nic::reclaim(std::int64_t now) {
  constexpr std::size_t kBatch = 32;
  while (done_ < sending_.size() && sending_[done_].done_ns <= now) ++done_;
  std::size_t count = done_ / kBatch * kBatch;
  if (profile_.reclaim == Profile::Reclaim::kWhenNearlyFull)
    count = send_ring_ - sending_.size() < kBatch ? std::min(count, kBatch) : 0;
  if (profile_.reclaim == Profile::Reclaim::kFrom64 && sending_.size() < 2 * kBatch) count = 0;
  for (done_ -= count; count > 0; --count, sending_.pop_front()) rte_pktmbuf_free(sending_.front().mbuf);
}

std::uint16_t Nic::send(rte_mbuf** frames, std::uint16_t count) {
  insist(is_started_, "it is started before it sends");
  if (count == 0 || far_->receive_ring == 0) return 0;
  if (--sends_until_fault_ == 0) (void)std::raise(SIGSEGV);
  const std::int64_t now = now_ns();
  if (waits_out_stalls_ && now - far_->ran_ns > kMillisecond) return 0;
  reclaim(now);
  std::uint16_t taken = 0;
  for (; taken < count && sending_.size() + 1 < send_ring_; ++taken) put_on_wire(frames[taken], now);
  return taken;
}

void Nic::put_on_wire(rte_mbuf* frame, std::int64_t now) {
  const auto* const bytes = static_cast<const std::uint8_t*>(frame->buf_addr) + frame->data_off;
  insist(frame->nb_segs == 1 && frame->data_len == frame->pkt_len, "a frame is whole, and in one segment");
  insist(frame->pkt_len >= RTE_ETHER_HDR_LEN && frame->pkt_len <= sizeof CableEnd::Slot::bytes,
         "a frame has a size that the cable takes");
  insist(rte_mem_virt2memseg_list(bytes) != nullptr, "a frame lies in memory that the NIC can reach");

  constexpr std::uint32_t kOverhead = 24;
  const std::int64_t start = next_up(std::max(now, wire_free_ns_));
  wire_free_ns_ = start + (frame->pkt_len + kOverhead) * 8000 / mbps_at(start);
  const std::size_t still_here = sending_.size() - done_;
  sending_.push_back({frame, wire_free_ns_});
  if (is_mac_control(bytes) && !profile_.sends_pauses) return;

  const std::uint64_t place = far_->written.load(std::memory_order_relaxed);
  if (place - far_->read >= far_->receive_ring + still_here) {
    ++far_->missed;
    return;
  }
  CableEnd::Slot& slot = far_->slots[place % CableEnd::kSlots];
  slot.due_ns = wire_free_ns_;
  slot.size = frame->pkt_len;
  std::memcpy(slot.bytes.data(), bytes, slot.size);
  far_->written.store(place + 1, std::memory_order_release);
}

}  // namespace sluice::test_nic
