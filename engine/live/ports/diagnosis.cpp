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
#include "engine/live/ports/device_spec.hpp"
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

/// The kernel's drivers for the cards that DPDK 22.11 can take over.
constexpr auto kHaveDpdkDrivers = std::to_array<std::string_view>(
    {"amd-xgbe", "atlantic", "bnx2x", "bnxt_en", "cxgb4", "cxgb4vf",    "e1000",  "e1000e",
     "ena",      "enic",     "fm10k", "gve",     "hinic", "hns3",       "i40e",   "iavf",
     "ice",      "idpf",     "igb",   "igbvf",   "igc",   "ionic",      "ixgbe",  "ixgbevf",
     "nfp",      "ngbe",     "qede",  "sfc",     "txgbe", "virtio-pci", "vmxnet3"});

Diagnosis examine_device(const fs::path& device, const fs::path& root) {
  std::error_code ignored;
  const std::string address = device.filename();
  const std::string driver = fs::read_symlink(device / "driver", ignored).filename();
  const std::string subject = "NIC " + address;
  const bool is_mellanox = first_line(device / "vendor") == "0x15b3";
  if (driver == "mlx5_core" || driver == "mlx4_core") {
    const std::string remedy = remedy_for_roce_engine(address, root);
    if (remedy.empty())
      return {subject,
              "DPDK can share it with " + driver + ", but may not see its pauses; test it with --loop"};
    return {subject,
            "DPDK can share it with mlx5_core, but enable_roce is on, so RoCE frames may not reach DPDK",
            "for `gen --verbs`, leave it on. As a port of `switch` or `gen`, " + remedy};
  }
  if (is_mellanox)
    return {subject, driver.empty() ? "has no driver" : "is bound to " + driver,
            "DPDK needs it to stay with the kernel's mlx5_core or mlx4_core; bind it to that"};
  if (driver == "vfio-pci" || driver == "uio_pci_generic" || driver == "igb_uio")
    return {subject, "bound to " + driver + ", ready for DPDK"};
  const std::string owner = driver.empty() ? "has no driver" : "belongs to the kernel's " + driver;
  if (!driver.empty() && std::ranges::count(kHaveDpdkDrivers, driver) == 0)
    return {subject, owner + ", and DPDK is not known to drive it. It can serve through af_xdp or af_packet"};
  return {
      subject, owner,
      "if it is a spare one, and not how you reach this machine: dpdk-devbind.py --bind=vfio-pci " + address};
}

std::int64_t number_in_file(const fs::path& path) {
  std::int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

Diagnosis examine_hugepages(const fs::path& root) {
  constexpr Bytes kPage = 2 * kMiB;
  const fs::path small = "sys/kernel/mm/hugepages/hugepages-2048kB";
  const Bytes free =
      number_in_file(root / small / "free_hugepages") * kPage +
      number_in_file(root / "sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages") * kGiB;
  if (free >= kGiB) return {"hugepages", approximate_size(free) + " free"};
  // dpdk-hugepages.py --setup would first take away those that others have reserved.
  return {"hugepages", approximate_size(free) + " free",
          fmt::format("PCI devices want about 1 GiB, and other ports none. This adds the rest: echo {} > "
                      "/{}/nr_hugepages",
                      number_in_file(root / small / "nr_hugepages") + (kGiB - free) / kPage, small.string())};
}

Diagnosis examine_iommu(const fs::path& root) {
  if (!entries_of(root / "sys/kernel/iommu_groups").empty()) return {"IOMMU", "on"};
  std::string vendor;
  for (std::ifstream processors(root / "proc/cpuinfo");
       std::getline(processors, vendor) && !vendor.starts_with("vendor_id");) {
  }
  const char* steps = "turn it on in the firmware";
  if (vendor.ends_with("GenuineIntel"))
    steps = "turn on VT-d in the firmware, and boot with intel_iommu=on iommu=pt";
  if (vendor.ends_with("AuthenticAMD")) steps = "turn on AMD-Vi in the firmware, and boot with iommu=pt";
  return {"IOMMU", "off or absent", fmt::format("vfio-pci needs it: {}", steps)};
}

Diagnosis examine_isolation(const fs::path& root) {
  const std::string isolated = first_line(root / "sys/devices/system/cpu/isolated");
  if (!isolated.empty()) return {"isolated cores", isolated};
  return {
      "isolated cores", "none",
      "for steady timing, boot with isolcpus=N nohz_full=N, and poll on that core with -- --lcores 0@0,1@N"};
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
                                  [](const Gid& gid) { return gid.carries_ip() && !gid.is_link_local(); })) {
    result.remedy = fmt::format("it has no {} to use: give its interface an IP address",
                                port.is_iwarp() ? "address" : "RoCEv2 GID");
  } else if (!port.is_iwarp() && port.mtu() < port.largest_mtu()) {
    result.remedy = fmt::format("raise its interface's MTU to 4200, or set nic.mtu = {}", port.mtu());
  }
  return result;
}

}  // namespace

std::vector<Diagnosis> examine_machine(const fs::path& root) {
  std::vector found{examine_hugepages(root), examine_iommu(root), examine_isolation(root)};
  for (const fs::path& device : entries_of(root / "sys/bus/pci/devices")) {
    const std::string kind = first_line(device / "class");
    const bool is_ethernet_or_infiniband = kind.starts_with("0x0200") || kind.starts_with("0x0207");
    if (is_ethernet_or_infiniband) found.push_back(examine_device(device, root));
  }
  return found;
}

std::string remedy_for_roce_engine(const std::string& address, const fs::path& root) {
  const fs::path device = root / "sys/bus/pci/devices" / address;
  std::error_code ignored;
  if (fs::read_symlink(device / "driver", ignored).filename() != "mlx5_core") return "";
  // With enable_roce off, the port has no GIDs.
  const auto has_gid = [](const fs::path& each) {
    return first_line(each / "ports/1/gid_attrs/types/0").find("RoCE") != std::string::npos &&
           first_line(each / "ports/1/link_layer") == "Ethernet";
  };
  if (std::ranges::none_of(entries_of(device / "infiniband"), has_gid)) return "";
  return fmt::format(
      "turn it off: devlink dev param set pci/{0} name enable_roce value false cmode driverinit && devlink "
      "dev reload pci/{0}",
      address);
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
  const double gbps = DeviceSpec::kDeepRing * kFullFrame * 8e-9 / to_seconds(worst_gap);
  return {"poll gaps",
          fmt::format("the worst in a second was {}. A NIC's ring of {} frames of 4 KiB covers that up to "
                      "{:.3g} Gb/s; at 100 Gb/s it "
                      "takes {} of headroom",
                      approximate_time(worst_gap), DeviceSpec::kDeepRing, gbps,
                      approximate_size(Rate::gbps(100).bytes_in(worst_gap))),
          gbps >= 100 ? ""
                      : "stay below that rate on PCI ports, or poll on an isolated core; memif loses nothing "
                        "at any rate"};
}

}  // namespace sluice
