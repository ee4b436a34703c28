#include "testbed/bench/diagnosis.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <thread>

#include "core/quantity.hpp"
#include "testbed/bench/device_port.hpp"
#include "testbed/fabric/eal.hpp"
#include "wire/neighbours.hpp"
#include "wire/pfc.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

std::string first_line(const fs::path& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return line;
}

std::set<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), fs::directory_iterator()};
}

Diagnosis examine_device(const fs::path& device) {
  std::error_code ignored;
  const std::string address = device.filename();
  const std::string driver = fs::read_symlink(device / "driver", ignored).filename();
  const std::string subject = "NIC " + address;
  if (driver == "vfio-pci" || driver == "uio_pci_generic" || driver == "igb_uio")
    return {subject, "bound to " + driver + ", ready for DPDK"};
  if (driver == "mlx5_core")
    return {subject, "DPDK can share it with mlx5_core, but may not see its pauses; test it with --loop"};
  return {subject, driver.empty() ? "has no driver" : "belongs to the kernel's " + driver,
          fmt::format(
              "if it is a spare one, and not how you reach this machine: dpdk-devbind.py --bind=vfio-pci {}",
              address)};
}

/// Says whether a frame of the same kind came out at the other end.
bool crosses(Device& from, Device& to, DevicePools& pools, const Frame& frame) {
  const std::uint16_t ether_type = load_be16(frame.data() + kEtherTypeOffset);

  // Up to four seconds, since a link may be slow to come up.
  for (int attempt = 0; attempt < 40; ++attempt) {
    from.tend();
    to.tend();
    Frame copy = pools.copy_for_device(frame.stored());
    std::array one{copy.mbuf()};
    if (copy && from.is_up() && from.send(one) == 1) (void)copy.release();
    std::this_thread::sleep_for(100ms);
    std::array<rte_mbuf*, 64> burst{};
    bool seen = false;
    for (rte_mbuf* const mbuf : std::span(burst).first(to.receive(burst))) {
      const Frame arrived(mbuf);
      seen |= arrived.size() >= kEthernetSize && load_be16(arrived.data() + kEtherTypeOffset) == ether_type;
    }
    if (seen) return true;
  }
  return false;
}

Diagnosis examine_direction(Device& from, Device& to, DevicePools& pools) {
  const std::string subject = fmt::format("{} > {}", from.spec().name(), to.spec().name());
  FramePools frames(kSmallestFrame);
  const HostAddress own = host_address(0);
  if (!crosses(from, to, pools, frames.copy_of(arp_request(own, own.ipv4, std::nullopt)))) {
    return {subject, "no frame arrives", "check the cable, and that both links are up"};
  }
  // A time of 0 pauses nobody, should the cable lead somewhere else.
  const Frame pause = build_pfc(frames, own.mac, {.enabled = mask_of(3)});
  if (crosses(from, to, pools, pause)) return {subject, "PFC frames leave and arrive"};
  tunnel_pause(pause.stored());
  if (crosses(from, to, pools, pause)) {
    return {subject, "PFC frames are lost, but tunnelled ones arrive",
            R"(set pause = "tunnel" in the [[port]]; only Sluice's generator obeys those)"};
  }
  return {subject, "neither PFC frames nor tunnelled ones arrive", "use other NICs for lossless runs"};
}

}  // namespace

std::vector<Diagnosis> examine_machine(const fs::path& sysfs) {
  std::vector<Diagnosis> found;
  const Bytes hugepages = free_hugepage_memory(sysfs);
  found.push_back(
      {"hugepages", approximate_size(hugepages) + " free",
       hugepages >= kGiB
           ? ""
           : "PCI devices want about 1 GiB: dpdk-hugepages.py --setup 1G. Other ports need none"});
  const bool has_iommu = !entries_of(sysfs / "kernel/iommu_groups").empty();
  found.push_back({"IOMMU", has_iommu ? "on" : "off or absent",
                   has_iommu ? ""
                             : "vfio-pci needs it: turn on VT-d or AMD-Vi in the firmware, and boot with "
                               "intel_iommu=on iommu=pt"});
  const std::string isolated = first_line(sysfs / "devices/system/cpu/isolated");
  found.push_back(
      {"isolated cores", isolated.empty() ? "none" : isolated,
       isolated.empty()
           ? "for steady timing, boot with isolcpus=N nohz_full=N, and give Sluice that core with -- -l M,N"
           : ""});
  for (const fs::path& device : entries_of(sysfs / "bus/pci/devices")) {
    constexpr std::string_view kNetworkClass = "0x02";
    if (first_line(device / "class").starts_with(kNetworkClass)) found.push_back(examine_device(device));
  }
  return found;
}

Time measure_worst_poll_gap() {
  using Clock = std::chrono::steady_clock;
  Clock::duration worst{};
  const Clock::time_point start = Clock::now();
  for (Clock::time_point last = start, now = start; now < start + 1s; now = Clock::now())
    worst = std::max(worst, now - std::exchange(last, now));
  return worst;
}

Diagnosis judge_poll_gap(Time worst_gap) {
  // During a gap no pause is sent, and frames can only wait in the NIC's ring.
  constexpr Bytes kFullFrame = 4096 + 82;
  const double gbps = Device::kRingSize * kFullFrame * 8e-9 / to_seconds(worst_gap);
  return {"poll gaps",
          fmt::format("the worst in a second was {}. A NIC's ring of {} frames of 4 KiB covers that up to "
                      "{:.3g} Gb/s; at 100 Gb/s it "
                      "takes {} of headroom",
                      approximate_time(worst_gap), Device::kRingSize, gbps,
                      approximate_size(Rate::gbps(100).bytes_in(worst_gap))),
          gbps >= 100 ? ""
                      : "stay below that rate on PCI ports, or poll on an isolated core; memif loses nothing "
                        "at any rate"};
}

std::vector<Diagnosis> examine_loop(const std::string& first, const std::string& second,
                                    std::vector<std::string> eal_arguments) {
  constexpr Bytes kLargestFrame = 1518;
  const std::array specs{DeviceSpec(first, kLargestFrame), DeviceSpec(second, kLargestFrame)};
  const DevicePools::Size size{4U * Device::kRingSize, Device::kRingSize,
                               std::max(specs[0].mbuf_room(), specs[1].mbuf_room())};
  EalOptions eal = eal_options_for(specs);
  eal.device_memory = size.memory();
  eal.extra_arguments = std::move(eal_arguments);
  start_eal(eal);
  DevicePools pools(size, Device::socket_of(specs[0]));
  Device near(specs[0], pools.receive_pool(), kLargestFrame);
  Device far(specs[1], pools.receive_pool(), kLargestFrame);
  return {examine_direction(near, far, pools), examine_direction(far, near, pools)};
}

}  // namespace sluice
