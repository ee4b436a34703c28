#include "wire/zero_payload_icrc.hpp"

#include <gtest/gtest.h>

#include "tests/support/frames.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {
namespace {

TEST(ZeroPayloadIcrc, EqualsTheCrcOverTheWholeFrame) {
  FramePools pools(9100);
  ZeroPayloadIcrc shortcut;
  // More lengths than it keeps tables for, each twice.
  for (Bytes payload = 0; payload <= 9000; payload += 97) {
    for (const Sequence psn : {1, 0xABCDEF}) {
      const Frame frame = data_frame(pools, route_between(0, 1), payload, psn);
      const Layout layout = parse_layout(frame.stored());
      ASSERT_EQ(shortcut.compute(frame.stored(), layout), compute_icrc(whole_bytes(frame), layout));
    }
  }
}

TEST(ZeroPayloadIcrc, CheckingNoticesAFlippedBitWhereverTheFullCheckDoes) {
  FramePools pools(9100);
  ZeroPayloadIcrc shortcut;
  for (const bool ipv6 : {false, true}) {
    RoceRoute route = route_between(0, 1);
    route.encapsulation.ipv6 = ipv6;
    const Frame header_only = RoceBuilder(route).header_only(pools, {.opcode = Opcode::kWriteOnlyImmediate,
                                                                     .psn = Psn(5),
                                                                     .address = 77,
                                                                     .immediate = 9,
                                                                     .payload_size = 301});
    const Layout layout = parse_layout(header_only.stored());
    ByteVector frame = whole_bytes(header_only);
    // From the addresses on, since the lengths before them decide where the ICRC is.
    for (std::size_t at = layout.ip + 8U; at < frame.size(); ++at) {
      ASSERT_TRUE(shortcut.is_right(frame, layout, header_only.stored().size()));
      frame[at] ^= 0x10U;
      ASSERT_EQ(shortcut.is_right(frame, layout, header_only.stored().size()), icrc_is_right(frame, layout))
          << at;
      frame[at] ^= 0x10U;
    }
  }
}

}  // namespace
}  // namespace sluice::test
