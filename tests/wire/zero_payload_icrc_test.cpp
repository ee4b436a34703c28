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
      ASSERT_EQ(shortcut.compute(frame.stored(), layout, frame.stored().size()),
                compute_icrc(whole_bytes(frame), layout));
    }
  }
}

}  // namespace
}  // namespace sluice::test
