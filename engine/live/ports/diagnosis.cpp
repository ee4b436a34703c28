#include "engine/live/ports/diagnosis.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "engine/live/ports/device.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "traffic-gen/verbs/rdma_device.hpp"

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

Diagnosis examine_rdma_port(const RdmaPort& port) {
  Diagnosis result{"RDMA " + port.name(),
                   fmt::format("{}, MTU {} of at most {}", port.is_active() ? "active" : "down", port.mtu(),
                               port.largest_mtu())};
  const std::vector<Gid> gids = port.gids();
  for (const Gid& gid : gids) result.finding += "\n      " + gid.describe();
  if (!port.is_active()) {
    result.remedy = "check its cable, and bring its interface up";
  } else if (std::ranges::none_of(gids,
                                  [](const Gid& gid) { return gid.is_roce_v2 && !gid.is_link_local(); })) {
    result.remedy = "it has no RoCEv2 GID to use: give its interface an IP address";
  } else if (port.mtu() < port.largest_mtu()) {
    result.remedy = fmt::format("raise its interface's MTU to 4200, or set nic.mtu = {}", port.mtu());
  }
  return result;
}

}  // namespace

std::vector<Diagnosis> examine_machine() {
  const fs::path sysfs = "/sys";
  std::vector<Diagnosis> found;
  const Bytes hugepages = free_hugepage_memory();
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

std::vector<Diagnosis> examine_rdma() {
  std::vector<Diagnosis> found;
  for (const std::string& name : RdmaPort::all()) {
    try {
      found.push_back(examine_rdma_port(RdmaPort(name)));
    } catch (const InputError& error) {
      found.push_back({"RDMA " + name, "unusable", error.what()});
    }
  }
  if (found.empty())
    return {
        {"RDMA", "no device", "only `gen --verbs` needs one; without hardware, scripts/soft-roce gives two"}};
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool is_ample = limit.rlim_cur >= kGiB || geteuid() == 0;
  found.push_back(
      {"locked memory",
       limit.rlim_cur == RLIM_INFINITY ? "no limit"
                                       : "at most " + format_size(static_cast<Bytes>(limit.rlim_cur)),
       is_ample
           ? ""
           : "RDMA buffers count against it: ulimit -l unlimited, or memlock in /etc/security/limits.conf"});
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

}  // namespace sluice
