#include "engine/live/ports/device_spec.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <rte_pci.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "core/error.hpp"

namespace sluice {
namespace {

Bytes round_up(Bytes size, Bytes unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

// NICs take receive buffers in whole KiB, with room for two tags and the FCS.
DeviceSpec::DeviceSpec(std::string text, Bytes largest_frame)
    : text_(std::move(text)), mbuf_room_(std::max(round_up(largest_frame + 12, kKiB), 2 * kKiB)) {
  if (rte_pci_addr address{}; rte_pci_addr_parse(name().c_str(), &address) == 0) {
    // DPDK knows the device by its full address.
    const std::string full = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", address.domain, address.bus,
                                         address.devid, address.function);
    text_.replace(0, name().size(), full);
    // Some, such as e1000, round the size down to a power of two, and would then split a frame over two
    // mbufs.
    mbuf_room_ = static_cast<Bytes>(std::bit_ceil(static_cast<std::size_t>(mbuf_room_)));
    if (!std::filesystem::exists("/sys/bus/pci/devices/" + full)) {
      throw InputError(fmt::format("there is no PCI device {}; dpdk-devbind.py --status lists them", full));
    }
  } else if (!text_.starts_with("net_")) {
    throw InputError(fmt::format(
        R"("{0}" is neither a PCI address nor a vdev; did you mean "net_af_packet0,iface={0}"?)", text_));
  } else if (is_memif()) {
    // The driver closes a file of EAL's, and then gives its peer whichever file has that number next.
    if (option("zero-copy") == "yes" && option("role") != "server")
      throw InputError(fmt::format(
          "{}: leave out zero-copy=yes; in that mode DPDK can crash the peer, and is slower", name()));
    default_to("bsize", mbuf_room_);
  } else if (is_af_packet()) {
    check_interface(AF_PACKET);
    // Its frames fill whole pages and have a header of their own. It would report a longer one as sent.
    mbuf_room_ = round_up(largest_frame + 128, 4 * kKiB);
    default_to("framesz", mbuf_room_);
    default_to("blocksz", mbuf_room_);
    default_to("framecnt", kDeepRing);
  } else if (is_af_xdp()) {
    check_interface(AF_XDP);
  }
}

std::uint16_t DeviceSpec::receive_ring() const {
  // These push back, so a deep ring would only add delay.
  return is_memif() || text_.starts_with("net_ring") || text_.starts_with("net_vhost") ? 1024 : kDeepRing;
}

std::size_t DeviceSpec::ring_frames() const {
  // DPDK will refuse a larger one.
  constexpr std::size_t kLargestMemifOrder = 14;
  const std::size_t asked =
      is_memif() ? std::size_t{1} << std::min(number("rsize"), kLargestMemifOrder) : number("framecnt");
  return std::max<std::size_t>(receive_ring(), asked);
}

std::size_t DeviceSpec::number(std::string_view key) const {
  return std::strtoul(option(key).value_or("").c_str(), nullptr, 10);
}

bool DeviceSpec::is_pci() const { return !text_.starts_with("net_"); }

std::optional<std::string> DeviceSpec::option(std::string_view key) const {
  const std::size_t at = text_.find(fmt::format(",{}=", key));
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + key.size() + 2;
  return text_.substr(start, text_.find(',', start) - start);
}

void DeviceSpec::default_to(std::string_view key, Bytes value) {
  if (!option(key)) text_ += fmt::format(",{}={}", key, value);
}

void DeviceSpec::check_interface(int family) const {
  const std::string interface = option("iface").value_or("");
  if (if_nametoindex(interface.c_str()) == 0) {
    throw InputError(
        fmt::format("{}: there is no interface \"{}\"; `ip link` lists them", name(), interface));
  }
  const int probe = socket(family, SOCK_RAW, 0);
  if (probe < 0 && errno == EPERM) throw InputError(fmt::format("{}: it needs root or CAP_NET_RAW", name()));
  close(probe);
}

EalOptions eal_options_for(std::span<const DeviceSpec> specs) {
  EalOptions eal;
  for (const DeviceSpec& spec : specs) {
    if (std::ranges::count(specs, spec.name(), &DeviceSpec::name) > 1)
      throw InputError(fmt::format("two ports are called {}; give each its own name", spec.name()));
    (spec.is_pci() ? eal.pci_devices : eal.virtual_devices).push_back(spec.text());
  }
  return eal;
}

}  // namespace sluice
