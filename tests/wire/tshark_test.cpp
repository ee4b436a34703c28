// Wireshark's dissectors, as a second opinion on the frames of a run.
#include <gtest/gtest.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "tests/support/runs.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {
namespace {

// An incast that marks, pauses and loses, with jobs that cover both transports and all encapsulations.
constexpr const char* kBusyFabric = R"(
topology = { hosts = 5, loss = 0.004 }
switch = { buffer = "400KB", ecn = { kmin = "5KB", kmax = "40KB" } }
nic = { mtu = 1024, timeout = "200us" }
job = [
  { pattern = "flows", from = 1, size = "300001B" },
  { pattern = "flows", from = 2, size = "300002B", verify = true, nic = { ip = "ipv6", transport = "rc-ooo" } },
  { pattern = "flows", from = 3, size = "300KB", verify = true, nic = { vlan = 100 } },
  { pattern = "flows", from = 4, size = "300KB", nic = { vlan = 7, ip = "ipv6" } },
  { pattern = "flows", from = 1, size = "0B" },
]
)";

class Tshark : public testing::Test {
 protected:
  void SetUp() override {
    const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle(pcap_open_dead(DLT_EN10MB, 65535),
                                                                pcap_close);
    const std::unique_ptr<pcap_dumper_t, decltype(&pcap_dump_close)> file(
        pcap_dump_open(handle.get(), path_.c_str()), pcap_dump_close);
    ASSERT_TRUE(file);
    const Tap capture = [&](LinkEnd /*from*/, Time /*at*/, const Frame& frame) {
      const std::vector<std::uint8_t> bytes = whole_bytes(frame);
      const auto size = static_cast<bpf_u_int32>(bytes.size());
      const pcap_pkthdr header{{}, size, size};
      pcap_dump(reinterpret_cast<u_char*>(file.get()), &header, bytes.data());
      return true;
    };
    result_ = run(kBusyFabric, {}, {.tap = capture});
  }

  void TearDown() override { std::filesystem::remove(path_); }

  [[nodiscard]] std::int64_t frames_matching(const std::string& filter) const {
    const std::string command = "tshark -n -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE -r '" +
                                path_ + "' -Y '" + filter + "' 2>/dev/null";
    FILE* const output = popen(command.c_str(), "r");  // NOLINT(cert-env33-c): the command is fixed
    std::int64_t lines = 0;
    for (int letter = 0; (letter = std::fgetc(output)) != EOF;) lines += letter == '\n' ? 1 : 0;
    EXPECT_EQ(pclose(output), 0) << command;
    return lines;
  }

  [[nodiscard]] const RunResult& result() const { return result_; }

 private:
  std::string path_ = testing::TempDir() + "sluice-" + std::to_string(getpid()) + ".pcap";
  RunResult result_;
};

TEST_F(Tshark, DissectsEveryFrameWithoutComplaint) {
  ASSERT_EQ(result().status, Status::kCompleted);
  EXPECT_EQ(frames_matching("infiniband.bth || macc.opcode == 0x0101"), result().totals.packet_hops);
  EXPECT_EQ(frames_matching("_ws.malformed || _ws.expert || ip.checksum.status != 1"), 0);
  for (const char* kind : {"macc.cbfc.pause_time.c3 == 65535", "macc.cbfc.pause_time.c3 == 0",
                           "infiniband.bth.opcode == 129 && ip.dsfield.dscp == 48",
                           "ip.dsfield.ecn == 3 && ip.dsfield.dscp == 26",
                           "ipv6.tclass.ecn == 3 && vlan.id == 7 && vlan.priority == 3",
                           "infiniband.bth.opcode == 6 && infiniband.reth.dmalen == 300001",
                           "infiniband.bth.opcode == 9 && infiniband.bth.padcnt == 3",
                           "infiniband.aeth.syndrome == 0x60", "infiniband.aeth.syndrome == 0x7f"}) {
    EXPECT_GT(frames_matching(kind), 0) << kind;
  }
}

}  // namespace
}  // namespace sluice::test
