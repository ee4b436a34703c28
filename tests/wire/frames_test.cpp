#include "tests/support/frames.hpp"

#include <gtest/gtest.h>

#include "tests/support/bytes.hpp"
#include "wire/format/pfc.hpp"
#include "wire/frame_queue.hpp"
#include "wire/icrc.hpp"
#include "wire/pfc_frame.hpp"

namespace sluice::test {
namespace {

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr std::array<std::string_view, 6> kVectors{
    // A ConnectX-4 Lx CNP, from Scapy's tests.
    "e41d2dab2bc27cfe90643b32080045c2003c718c4000401191610a0011010a001201000012b7002800008100ffff400001180000"
    "00000000000000000000000000000000000082fd002a",
    // A ConnectX ACK, from Enizaksoy/rdma-ai-cluster.
    "005056af39dc005056af0dec0800450200303631400040118e50c0a8fa72c0a8fa75cf2112b7001c00001140ffff00000d1e0046"
    "6f1e000e6f028d64383d",
    // A ConnectX CNP, from the same.
    "005056af39dc005056af0dec080045c2003cb8c5400040110af0c0a8fa72c0a8fa75000012b7002800008100ffff40000d1e0000"
    "000000000000000000000000000000000000b0081c7f",
    // A Huawei NIC's ACK, from a public capture.
    "183d5ebf4371183d5ebf51920800450200300000400040112d60c0a84606c0a84604004812b7001c00001140ffff000000450000"
    "000006000001259cc216",
    // A READ request, from PcapPlusPlus's tests.
    "000c29ae1ca4000c2989a2e508004500003cbe10400040118a4bc0a83881c0a83883df9412b7002800000c00ffff000000118054"
    "cb6300007fee260fb000000002b80001000008c6154a",
    // An IPv6 UC SEND with 2 bytes of pad, made in software, from Scapy's tests.
    "248a07a8fa22248a07a8fa2286dd6e21face002c11ff202200000000000000000000000010232023000000000000000000000000"
    "1024c00012b7002c00002460ffff000000d300cf17104630818be28935d90e9a95505401be885e5000003e5b743b",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

bool ipv4_checksum_is_right(const ByteVector& frame) {
  std::uint32_t sum = 0;
  for (unsigned offset = 0; offset < kIpv4Size; offset += 2)
    sum += load_big_u16(&frame[kEthernetSize + offset]);
  return sum % 0xFFFF == 0;
}

TEST(Icrc, MatchesEveryPublishedVector) {
  for (const std::string_view hex : kVectors) {
    const ByteVector frame = from_hex(hex);
    ByteVector rewritten = frame;
    std::fill(rewritten.end() - kIcrcSize, rewritten.end(), 0);
    write_icrc(rewritten, parse_layout(rewritten));
    EXPECT_EQ(rewritten, frame) << hex;
  }
}

TEST(Icrc, IgnoresExactlyTheBytesThatASwitchMayChange) {
  // Offsets in an IPv4 frame: the MAC addresses, TOS, TTL, both checksums and the BTH's byte 4.
  const std::vector<unsigned> masked{0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                     11, 12, 13, 15, 22, 24, 25, 40, 41, 46};
  const ByteVector original = from_hex(kVectors[1]);
  const Layout layout = parse_layout(original);
  for (unsigned offset = 0; offset < original.size(); ++offset) {
    if (offset == 16 || offset == 17) continue;  // the length, which says where the ICRC is
    ByteVector frame = original;
    frame[offset] ^= 1U;
    EXPECT_EQ(icrc_is_right(frame, layout), std::ranges::count(masked, offset) == 1) << offset;
  }
}

TEST(RoceBuilder, MakesAHardwareNicsAckByteForByte) {
  FramePools pools(4200);
  const RoceBuilder builder({.source = {{0x18, 0x3d, 0x5e, 0xbf, 0x51, 0x92}, {192, 168, 70, 6}},
                             .destination = {{0x18, 0x3d, 0x5e, 0xbf, 0x43, 0x71}, {192, 168, 70, 4}},
                             .source_port = 72,
                             .destination_qp = 69});
  const RoceHeaders ack{.opcode = Opcode::kAcknowledge, .syndrome = 6, .msn = 1};
  EXPECT_EQ(whole_bytes(builder.whole(pools, ack, [](auto) {})), from_hex(kVectors[3]));
  EXPECT_EQ(whole_bytes(builder.header_only(pools, ack)), from_hex(kVectors[3]));
}

TEST(RoceBuilder, MakesAConnectXCnpButForItsIpIdentification) {
  FramePools pools(4200);
  const RoceBuilder builder({.source = {{0x7c, 0xfe, 0x90, 0x64, 0x3b, 0x32}, {10, 0, 17, 1}},
                             .destination = {{0xe4, 0x1d, 0x2d, 0xab, 0x2b, 0xc2}, {10, 0, 18, 1}},
                             .dscp = 48,
                             .destination_qp = 0x118});
  ByteVector ours = whole_bytes(builder.header_only(pools, {.opcode = Opcode::kCnp}));
  EXPECT_TRUE(ipv4_checksum_is_right(ours));
  store_big_u16(&ours[18], 0x718c);
  store_big_u16(&ours[24], 0x9161);
  write_icrc(ours, parse_layout(ours));
  EXPECT_EQ(ours, from_hex(kVectors[0]));
}

TEST(RoceBuilder, WritesParseBackInEveryEncapsulation) {
  FramePools pools(4200);
  for (const Encapsulation wrap : {Encapsulation{false, {}}, {false, 100}, {true, {}}, {true, 100}}) {
    RoceRoute route = route_between(0, 1);
    route.encapsulation = wrap;
    route.destination_qp = 0xABCDEF;
    const RoceHeaders sent{.opcode = Opcode::kWriteOnlyImmediate,
                           .ack_request = true,
                           .psn = Psn(0x123456),
                           .dma_length = 1001,
                           .address = 0x1122334455667788,
                           .key = 5,
                           .immediate = 77,
                           .payload_size = 1001};
    const Frame frame =
        RoceBuilder(route).whole(pools, sent, [](auto payload) { std::ranges::fill(payload, 0xAB); });
    EXPECT_EQ(frame.size(), 58 + 16 + 4 + 1004 + (wrap.ipv6 ? 20 : 0) + (wrap.vlan ? 4 : 0));
    EXPECT_TRUE(icrc_is_right(frame.stored(), parse_layout(frame.stored())));
    const RocePacket got = roce_in(frame).value();
    EXPECT_EQ(std::tuple(got.destination_qp(), got.psn().bits(), got.address(), got.immediate(),
                         got.payload_size(), got.ack_request()),
              std::tuple(0xABCDEFU, 0x123456U, sent.address, 77U, 1001, true));
    EXPECT_EQ(std::count(got.payload(), got.payload() + 1004, 0xAB), 1001);
  }
}

TEST(RoceBuilder, ChoosesTheSourcePortsThatLinuxDoes) {
  EXPECT_EQ(source_port_for(0x23, 0x27), 50517);
  EXPECT_EQ(source_port_for(0x22, 0x23), 50342);
}

TEST(Parsing, RefusesEveryTruncationOfAFrame) {
  FramePools pools(4200);
  for (const std::string_view hex : kVectors) {
    ByteVector bytes = from_hex(hex);
    EXPECT_TRUE(roce_in(pools.copy_of(bytes)));
    while (!bytes.empty()) {
      bytes.pop_back();
      EXPECT_FALSE(roce_in(pools.copy_of(bytes))) << bytes.size();
    }
  }
}

TEST(Parsing, FindsTheDscpBehindTwoTags) {
  std::vector<std::uint8_t> frame(64);
  std::ranges::copy(std::to_array<std::uint8_t>({0x88, 0xA8, 0xA0, 7, 0x81, 0, 0, 9, 0x08, 0, 0x45, 26 << 2}),
                    frame.begin() + 12);
  const Layout layout = parse_layout(frame);
  ASSERT_EQ(layout.ip, 22);
  EXPECT_EQ(traffic_class(frame.data(), layout) >> 2U, 26);
}

TEST(Marking, SetsCeOnceAndLeavesChecksumAndIcrcRight) {
  FramePools pools(4200);
  // Every length, so that the checksum takes all sorts of values.
  for (Bytes payload = 0; payload < 4096; payload += 4) {
    RoceRoute route = route_between(static_cast<HostId>(payload * 13), 1);
    route.encapsulation.ipv6 = payload % 64 == 0;
    ByteVector frame = whole_bytes(data_frame(pools, route, payload));
    const Layout layout = parse_layout(frame);
    ASSERT_TRUE(mark_congestion(frame.data(), layout));
    ASSERT_FALSE(mark_congestion(frame.data(), layout));
    ASSERT_EQ(traffic_class(frame.data(), layout), 26 * 4 + 3);
    ASSERT_TRUE(icrc_is_right(frame, layout));
    ASSERT_TRUE(route.encapsulation.ipv6 || ipv4_checksum_is_right(frame));
  }
}

TEST(Marking, LeavesAFrameWithoutEctAlone) {
  ByteVector frame = from_hex(kVectors[4]);
  EXPECT_FALSE(mark_congestion(frame.data(), parse_layout(frame)));
  EXPECT_EQ(frame, from_hex(kVectors[4]));
}

TEST(Psn, WrapsAt24Bits) {
  EXPECT_EQ(Psn(0x1000001).bits(), 1);
  EXPECT_EQ(Psn(1).nearest_to(0xFFFFFE), 0x1000001);
  EXPECT_EQ(Psn(0xFFFFFE).nearest_to(0x1000001), 0xFFFFFE);
  EXPECT_EQ(Psn(0x7FFFFF).nearest_to(0), 0x7FFFFF);
  EXPECT_EQ(Psn(0x800000).nearest_to(0), -0x800000);
}

TEST(Pfc, HasTheLayoutOf8021Qbb) {
  FramePools pools(4200);
  ByteVector expected = from_hex("0180c2000001020000000009880801010008000000000000ffff");
  expected.resize(60);
  const Frame frame = build_pfc(pools, {2, 0, 0, 0, 0, 9}, {.enabled = 8, .quanta = {0, 0, 0, 0xFFFF}});
  EXPECT_EQ(whole_bytes(frame), expected);
  EXPECT_EQ(parse_pfc(expected).value().quanta[3], 0xFFFF);
  EXPECT_EQ(pause_duration(1, Rate::gbps(100)), Time{5120});
}

TEST(FramePool, GrowsAndGetsEveryFrameBack) {
  FramePools pools(4200);
  {
    FrameQueue queue;
    for (int index = 0; index < 50'000; ++index)
      queue.push({pools.allocate(100 + index % 7, 64), 100 + index % 7, 0});
    EXPECT_EQ(pools.frames_in_use(), 50'000);
    for (int index = 0; index < 20'000; ++index) ASSERT_EQ(queue.pop().frame.size(), 100 + index % 7);
    EXPECT_EQ(pools.frames_in_use(), 30'000);
  }
  EXPECT_EQ(pools.frames_in_use(), 0);
}

}  // namespace
}  // namespace sluice::test
