#include "engine/live/ports/kernel_interface.hpp"

#include <ifaddrs.h>
#include <linux/if_link.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <memory>

namespace sluice {
namespace {

constexpr unsigned kLowerUp = 1U << 16U;  ///< IFF_LOWER_UP, which <net/if.h> lacks

bool control(unsigned index, unsigned long command, ifreq& request) {
  if (if_indextoname(index, &request.ifr_name[0]) == nullptr) return false;
  const int any_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool succeeded = ioctl(any_socket, command, &request) == 0;
  close(any_socket);
  return succeeded;
}

}  // namespace

std::optional<KernelInterface::State> KernelInterface::state() const {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const auto* const address = reinterpret_cast<const sockaddr_ll*>(each->ifa_addr);
    if (address == nullptr || address->sll_family != AF_PACKET ||
        address->sll_ifindex != static_cast<int>(index_))
      continue;
    return State{(each->ifa_flags & kLowerUp) != 0, (each->ifa_flags & IFF_PROMISC) != 0,
                 static_cast<const rtnl_link_stats*>(each->ifa_data)->tx_dropped};
  }
  return std::nullopt;
}

std::optional<Bytes> KernelInterface::mtu() const {
  ifreq request{};
  return control(index_, SIOCGIFMTU, request) ? std::optional<Bytes>(request.ifr_mtu) : std::nullopt;
}

void KernelInterface::set_mtu(Bytes mtu) const {
  ifreq request{};
  request.ifr_mtu = static_cast<int>(mtu);
  control(index_, SIOCSIFMTU, request);
}

void KernelInterface::set_queue_length(int frames) const {
  ifreq request{};
  request.ifr_qlen = frames;
  control(index_, SIOCSIFTXQLEN, request);
}

}  // namespace sluice
