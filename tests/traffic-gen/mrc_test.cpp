// MRC on the wire. Frames are read by the specification's byte offsets, not by the code under test.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/bytes.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/runs.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {
namespace {

constexpr std::size_t kBth = 42;
constexpr std::size_t kAfterBth = 54;

struct Seen {
  LinkEnd from;
  Time at;
  ByteVector bytes;

  [[nodiscard]] std::uint8_t opcode() const { return bytes[kBth]; }
  [[nodiscard]] std::uint32_t psn() const { return load_big_u32(&bytes[kBth + 8]) & 0xFFFFFFU; }
  [[nodiscard]] bool is_resend() const { return (bytes[kBth + 8] & 0x20U) != 0; }
};

/// Runs host 1's flow to host 0 over MRC, and keeps every frame. `loses` is asked about each.
struct Capture {
  explicit Capture(std::vector<std::string> settings, const std::function<bool(const Seen&)>& loses = {},
                   const std::string& toml = kOneFlow) {
    settings.emplace_back("nic.transport=mrc");
    result = run(toml, settings, {.tap = [&](LinkEnd from, Time at, const Frame& frame) {
                   frames.push_back({from, at, whole_bytes(frame)});
                   return !loses || !loses(frames.back());
                 }});
  }

  [[nodiscard]] std::vector<Seen> sent_by(NodeId node, int opcode = -1) const {
    std::vector<Seen> chosen;
    std::ranges::copy_if(frames, std::back_inserter(chosen), [&](const Seen& each) {
      return each.from.node == node && (opcode < 0 || each.opcode() == opcode);
    });
    return chosen;
  }

  std::vector<Seen> frames;
  RunResult result;
};

TEST(Mrc, EveryWriteHasItsOwnAddressAndTheWholeLength) {
  const Capture capture({"job.f.size=10000B"});
  const std::vector<Seen> data = capture.sent_by(1);
  ASSERT_EQ(data.size(), 3);
  const std::array opcodes{0xC6, 0xC7, 0xC9};
  const std::array sizes{78 + 4096, 78 + 4096, 82 + 1808};
  for (std::size_t index = 0; index < data.size(); ++index) {
    EXPECT_EQ(data[index].opcode(), opcodes[index]);
    EXPECT_EQ(data[index].bytes.size(), sizes[index]);
    EXPECT_EQ(load_big_u64(&data[index].bytes[kAfterBth + 4]), 4096 * index);
    EXPECT_EQ(load_big_u32(&data[index].bytes[kAfterBth + 16]), 10000);
  }
  const Seen sack = capture.sent_by(0, 0xDC).back();
  EXPECT_EQ(sack.bytes.size(), 94);
  EXPECT_EQ(sack.bytes[15] >> 2U, 48);
  EXPECT_EQ(load_big_u32(&sack.bytes[kAfterBth + 4]), load_big_u16(&data[2].bytes[34]));
  EXPECT_EQ(load_big_u32(&sack.bytes[kAfterBth + 12]), 2);
  // Each packet counts as its UDP length and 40, which is its frame's length and 6.
  EXPECT_EQ(load_big_u32(&sack.bytes[kAfterBth + 32]), (sizes[0] + sizes[1] + sizes[2] + 18 + 255) / 256);
  const std::vector<Seen> acks = capture.sent_by(0, 0xD1);
  ASSERT_EQ(acks.size(), 1);
  EXPECT_EQ(std::pair(acks[0].bytes.size(), acks[0].psn()), std::pair(62UL, 2U));
}

TEST(Mrc, ASackShowsTheGapAndOnlyTheLostPacketIsSentAgain) {
  const Capture capture({"job.f.size=2MB"}, [](const Seen& each) {
    return each.from.node == 1 && each.psn() == 10 && !each.is_resend();
  });
  const std::vector<Seen> sacks = capture.sent_by(0, 0xDC);
  const auto first_with_gap = std::ranges::find_if(sacks, [](const Seen& each) {
    return each.psn() == 9 && (load_big_u16(&each.bytes[kAfterBth + 30]) & 0x7FFFU) == 3;
  });
  ASSERT_NE(first_with_gap, sacks.end());
  EXPECT_EQ(load_big_u16(&first_with_gap->bytes[kAfterBth + 2]), 4);  // packet 13 drew it
  EXPECT_EQ(load_big_u16(&first_with_gap->bytes[kAfterBth + 18]), 0);
  EXPECT_EQ(load_big_u64(&first_with_gap->bytes[kAfterBth + 20]), 0b11101);
  EXPECT_EQ(capture.result.totals.nics.retransmits, 1);
  EXPECT_EQ(capture.result.totals.nics.timeouts, 0);
  const std::vector<Seen> probes = capture.sent_by(1, 0xDE);
  ASSERT_EQ(probes.size(), 1);
  EXPECT_EQ(probes[0].bytes.size(), 74);
}

TEST(Mrc, ATrimmedPacketKeepsItsUdpLengthAndDrawsANack) {
  const Capture capture({"topology.hosts=9", "job.f.size=300KB", "job.f.verify=true"});
  const std::vector<Seen> to_host = capture.sent_by(9);
  const auto is_trimmed = [](const Seen& each) { return each.from.port == 0 && each.bytes.size() == 62; };
  const auto trimmed = std::ranges::find_if(to_host, is_trimmed);
  ASSERT_NE(trimmed, to_host.end());
  EXPECT_EQ(trimmed->bytes[15] >> 2U, 50);
  EXPECT_EQ(load_big_u16(&trimmed->bytes[16]), 62 - 14);
  EXPECT_EQ(load_big_u16(&trimmed->bytes[38]), 78 + 4096 - 34);
  std::uint32_t sum = 0;
  for (std::size_t at = 14; at < 34; at += 2) sum += load_big_u16(&trimmed->bytes[at]);
  EXPECT_EQ(sum % 0xFFFF, 0);

  const std::vector<Seen> nacks = capture.sent_by(0, 0xDD);
  ASSERT_FALSE(nacks.empty());
  EXPECT_EQ(nacks[0].bytes.size(), 78);
  EXPECT_EQ(nacks[0].bytes[kAfterBth + 2], 0x02);
  EXPECT_EQ(nacks[0].psn(), trimmed->psn());
  EXPECT_EQ(load_big_u16(&nacks[0].bytes[38]), 78 + 4096 - 34);

  const Totals& totals = capture.result.totals;
  EXPECT_EQ(std::ranges::count_if(to_host, is_trimmed), totals.trims);
  EXPECT_THAT((std::array{std::ssize(nacks), totals.nics.retransmits}), testing::Each(totals.trims));
  EXPECT_THAT(
      (std::array{totals.drops, totals.pauses, totals.nics.timeouts, capture.result.jobs[0].wrong.value()}),
      testing::Each(0));
}

TEST(Mrc, SwitchesFollowTheSegmentsAndShiftThem) {
  const Capture capture({"nic.routing=srv6", "job.f.from=2", "job.f.size=4B"}, {},
                        "topology = { kind = 'leaf-spine', leaves = 2, spines = 3, hosts_per_leaf = 2 "
                        "}\n[[job]]\nname = 'f'\npattern = 'flows'");
  std::vector<Seen> way;
  std::ranges::copy_if(capture.frames, std::back_inserter(way),
                       [](const Seen& each) { return each.bytes[kBth + 40] == 0xCB; });
  ASSERT_EQ(way.size(), 4);
  std::vector<std::uint16_t> segments;
  for (std::size_t hop = 1; hop < 4; ++hop) segments.push_back(0xC000 + way[hop].from.port);
  segments.insert(segments.end(), {1, 0, 0, 0, 0, 0});
  for (std::size_t hop = 0; hop < 4; ++hop) {
    const ByteVector& bytes = way[hop].bytes;
    EXPECT_EQ(bytes[20], 4);
    EXPECT_EQ(bytes[21], 64 - hop);
    EXPECT_EQ(load_big_u32(&bytes[38]), 0xFC000000);
    for (std::size_t index = 0; index < 6; ++index)
      EXPECT_EQ(load_big_u16(&bytes[42 + 2 * index]), segments[hop + index]);
  }
}

TEST(Mrc, ALostLastPacketCostsOneTimeoutAndALostTransportAckNone) {
  const auto once = [](std::function<bool(const Seen&)> matches) {
    return [matches = std::move(matches), done = false](const Seen& each) mutable {
      return !done && (done = matches(each));
    };
  };
  for (const int opcode : {0xC9, 0xD1}) {
    const Capture capture({"job.f.size=10000B"},
                          once([opcode](const Seen& each) { return each.opcode() == opcode; }));
    EXPECT_EQ(capture.result.status, Status::kCompleted);
    EXPECT_EQ(capture.result.totals.nics.timeouts, opcode == 0xC9 ? 1 : 0);
  }
  // The transport ACK covers for the SACKs.
  const Capture deaf({"job.f.size=10000B"}, [](const Seen& each) { return each.opcode() == 0xDC; });
  EXPECT_EQ(std::pair(deaf.result.status, deaf.result.totals.nics.timeouts),
            std::pair(Status::kCompleted, 0L));
}

TEST(Mrc, GivesUpAfterFixedAndThenDoublingTimeouts) {
  const Capture capture({"job.f.size=4B", "nic.timeout=100us", "nic.retry_limit=2", "nic.paths=spray"},
                        [](const Seen&) { return true; });
  std::vector<Seen> writes = capture.frames;
  std::erase_if(writes, [](const Seen& each) { return each.opcode() != 0xCB; });  // the polls between them
  std::vector<std::int64_t> gaps;
  for (std::size_t index = 1; index < writes.size(); ++index)
    gaps.push_back((writes[index].at - writes[index - 1].at) / 1us);
  EXPECT_THAT(gaps, testing::ElementsAre(100, 100, 100, 200, 400, 800, 1600));
  EXPECT_EQ(capture.result.status, Status::kFailed);
}

}  // namespace
}  // namespace sluice::test
