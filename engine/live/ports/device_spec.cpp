#include "engine/live/ports/device_spec.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <rte_pci.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "core/error.hpp"
#include "wire/format/layout.hpp"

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
    default_to("bsize", mbuf_room_);
  } else if (is_af_packet()) {
    check_interface(largest_frame);
    // Its frames fill whole pages and have a header of their own. It would report a longer one as sent.
    mbuf_room_ = round_up(largest_frame + 128, 4 * kKiB);
    default_to("framesz", mbuf_room_);
    default_to("blocksz", mbuf_room_);
    default_to("framecnt", 1024);
  }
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

void DeviceSpec::check_interface(Bytes largest_frame) const {
  const std::string interface = option("iface").value_or("");
  if (if_nametoindex(interface.c_str()) == 0) {
    throw InputError(
        fmt::format("{}: there is no interface \"{}\"; `ip link` lists them", name(), interface));
  }
  const int probe = socket(AF_PACKET, SOCK_RAW, 0);
  if (probe < 0) throw InputError(fmt::format("{}: af_packet needs root or CAP_NET_RAW", name()));
  ifreq request{};
  interface.copy(&request.ifr_name[0], IFNAMSIZ - 1);
  const bool knows_mtu = ioctl(probe, SIOCGIFMTU, &request) == 0;
  close(probe);
  const Bytes needed = largest_frame - kEthernetSize - kVlanTagSize;
  if (knows_mtu && request.ifr_mtu < needed) {
    throw InputError(fmt::format(
        "{0} has an MTU of {1}, but frames can need {2}; run `ip link set {0} mtu {2}`, or lower nic.mtu",
        interface, request.ifr_mtu, needed));
  }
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
