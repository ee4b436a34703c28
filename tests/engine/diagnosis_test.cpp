// `sluice doctor`'s advice, on made-up machines.
#include "engine/live/ports/diagnosis.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "engine/live/ports/driver_traits.hpp"

namespace sluice::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class Doctor : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void put(const fs::path& path, const std::string& text) {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  /// Returns its folder.
  fs::path add_card(const std::string& address, const std::string& vendor, const std::string& driver) {
    fs::path device = "sys/bus/pci/devices/" + address;
    put(device / "class", "0x020000");
    put(device / "vendor", vendor);
    fs::create_symlink("../drivers/" + driver, root_ / device / "driver");
    return device;
  }

  std::string remedy_for(const std::string& subject) {
    const std::vector<Diagnosis> all = examine_machine(root_);
    return all
        .at(static_cast<std::size_t>(std::ranges::find(all, subject, &Diagnosis::subject) - all.begin()))
        .remedy;
  }

 private:
  fs::path root_ = fs::path(testing::TempDir()) / ("machine" + std::to_string(getpid()));
};

TEST_F(Doctor, AdvisesVfioOnlyForCardsThatDpdkTakesOver) {
  add_card("a", "0x8086", "ice");
  add_card("b", "0x15b3", "mlx4_core");
  add_card("c", "0x10ec", "r8169");
  add_card("d", "0x15b3", "vfio-pci");
  EXPECT_THAT(remedy_for("NIC a"), HasSubstr("--bind=vfio-pci a"));
  EXPECT_EQ(remedy_for("NIC b"), "");
  EXPECT_EQ(remedy_for("NIC c"), "");
  EXPECT_THAT(remedy_for("NIC d"), HasSubstr("stay with the kernel's mlx5_core"));
}

TEST_F(Doctor, TellsOfARoceEngineThatIsOn) {
  const fs::path port = add_card("a", "0x15b3", "mlx5_core") / "infiniband/mlx5_0/ports/1";
  put(port / "link_layer", "Ethernet");
  EXPECT_EQ(remedy_for("NIC a"), "");
  put(port / "gid_attrs/types/0", "IB/RoCE v1");
  EXPECT_THAT(remedy_for("NIC a"), HasSubstr("devlink dev param set pci/a name enable_roce value false"));
}

TEST_F(Doctor, FitsTheIommusStepsToTheProcessor) {
  put("proc/cpuinfo", "processor\t: 0\nvendor_id\t: AuthenticAMD");
  EXPECT_THAT(remedy_for("IOMMU"), testing::AllOf(HasSubstr("AMD-Vi"), Not(HasSubstr("intel_iommu"))));
  put("proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel");
  EXPECT_THAT(remedy_for("IOMMU"), HasSubstr("intel_iommu=on"));
}

TEST_F(Doctor, AddsHugepagesToThoseThatOthersHold) {
  put("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "1000");
  put("sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "12");
  EXPECT_THAT(remedy_for("hugepages"),
              HasSubstr("echo 1500 > /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"));
}

TEST(DriverTraits, VhostPassesPausesAndPushesBack) {
  const DriverTraits vhost = traits_of("net_vhost", false);
  EXPECT_TRUE(vhost.sends_pauses && vhost.receives_pauses);
  EXPECT_EQ(vhost.medium, DriverTraits::Medium::kRing);
}

}  // namespace
}  // namespace sluice::test
