#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "core/random.hpp"
#include "traffic-gen/verbs/rdma_device.hpp"
#include "traffic-gen/verbs/staged_channel.hpp"

namespace sluice::test {
namespace {

/// One end of a StagedChannel, with a NIC that does nothing until it is told. Byte i of message t is i + t.
struct StagedEnd final : MessageClient {
  static constexpr StagedChannel::Terms kTerms{{.piece = 16, .depth = 3}, true};

  explicit StagedEnd(const StagedChannel::Terms& terms = kTerms)
      : channel({0, 0, terms, outgoing, incoming}, *this,
                [this](const StagedPiece& piece, Time) { posted.push_back(piece); }) {}

  void on_sent(std::uint64_t cookie, Time /*now*/) override { sent.push_back(cookie); }
  void on_received(MessageId id, Time /*now*/) override {
    sizes_received.push_back(std::exchange(bytes_seen[id.tag], 0));
  }
  void on_connection_failed(Rank /*peer*/, Failure /*failure*/) override { ADD_FAILURE(); }
  void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) override {
    for (std::uint8_t& byte : piece) byte = static_cast<std::uint8_t>(offset++ + static_cast<Bytes>(cookie));
  }
  void write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) override {
    EXPECT_EQ(offset, bytes_seen[id.tag]);
    for (const std::uint8_t byte : piece)
      EXPECT_EQ(byte, static_cast<std::uint8_t>(bytes_seen[id.tag]++ + id.tag));
  }

  /// Placing, the peer's completion and its own are three moments, as on a real NIC.
  void act(std::uint32_t which, StagedEnd& peer) {
    if (which == 0 && !posted.empty()) {
      const StagedPiece write = posted.front();
      posted.pop_front();
      std::copy_n(outgoing.begin() + write.offset, write.size, peer.incoming.begin() + write.offset);
      peer.arrived.push_back(write);
      ++unacknowledged;
    } else if (which == 1 && !arrived.empty()) {
      channel.on_arrival(arrived.front().immediate, arrived.front().size, {});
      arrived.pop_front();
    } else if (which == 2 && unacknowledged > 0) {
      --unacknowledged;
      channel.on_piece_done({});
    }
    EXPECT_LE(std::ssize(posted) + unacknowledged, kTerms.most_posted());
    most_arrived = std::max(most_arrived, std::ssize(arrived));
  }

  std::array<std::uint8_t, 48> outgoing{};
  std::array<std::uint8_t, 48> incoming{};
  std::deque<StagedPiece> posted;
  std::deque<StagedPiece> arrived;
  int unacknowledged = 0;
  std::vector<std::uint64_t> sent;
  std::map<std::uint32_t, Bytes> bytes_seen;
  std::vector<Bytes> sizes_received;
  std::ptrdiff_t most_arrived = 0;  // each holds a receive
  StagedChannel channel;
};

TEST(StagedChannel, NoSlotIsOverwrittenBeforeItIsReadInAnyOrderOfCompletions) {
  const std::vector<Bytes> sizes{0, 1, 16, 17, 48, 49, 200, 0, 5};
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    std::array ends{StagedEnd(), StagedEnd()};
    for (StagedEnd& end : ends) {
      for (std::uint32_t tag = 0; tag < sizes.size(); ++tag)
        end.channel.send({{.tag = tag}, sizes[tag], tag}, {});
    }
    RandomStream draws(seed);
    for (int step = 0; step < 3000; ++step) {
      const std::uint32_t side = draws.below(2);
      ends[side].act(draws.below(3), ends[1 - side]);
    }
    for (const StagedEnd& end : ends) {
      EXPECT_EQ(end.sizes_received, sizes);
      EXPECT_THAT(end.sent, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
    }
  }
}

TEST(StagedChannel, OverTheConnectionManagerNoSendFindsTheReceivesUsedUp) {
  constexpr StagedChannel::Terms kTerms{{.piece = 16, .depth = 3}, false, RdmaOperation::kSend, true};
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    std::array ends{StagedEnd(kTerms), StagedEnd(kTerms)};
    for (StagedEnd& end : ends) end.channel.send({{}, 1000, 7}, {});
    RandomStream draws(seed);
    for (int step = 0; step < 30'000; ++step) {
      const std::uint32_t side = draws.below(2);
      // The receivers are slow.
      ends[side].act(draws.chance(0.05) ? 1 : 2 * draws.below(2), ends[1 - side]);
    }
    for (const StagedEnd& end : ends) {
      EXPECT_THAT(end.sent, testing::ElementsAre(7));
      EXPECT_LE(end.most_arrived, 2 * kTerms.settings.depth);
    }
  }
}

TEST(Gids, TheRoceV2OneOfTheRightFamilyAndVlanIsChosen) {
  const Ipv6Address link_local{0xFE, 0x80};
  const Ipv6Address first = gid_of(host_address(0), false);
  const Ipv6Address second = gid_of(host_address(1), false);
  // As mlx5 lists them: each address for RoCEv1 and then for v2.
  const std::vector<Gid> table{
      {0, link_local, false}, {1, link_local, true},           {2, first, false},           {3, first, true},
      {5, second, true},      {7, host_address(0).ipv6, true}, {9, first, true, "vlan7", 7}};
  EXPECT_EQ(choose_gid(table, {}).index, 3);
  EXPECT_EQ(choose_gid(table, {.address = second}).index, 5);
  EXPECT_EQ(choose_gid(table, {.ipv6 = true}).index, 7);
  EXPECT_EQ(choose_gid(table, {.vlan = 7}).index, 9);
  EXPECT_EQ(choose_gid(table, {.ipv6 = true, .index = 1}).index, 1);
  EXPECT_THROW(choose_gid(table, {.index = 2}), InputError);
  EXPECT_THROW(choose_gid(table, {.vlan = 8}), InputError);
  EXPECT_THROW(choose_gid({table[0], table[1], table[2]}, {}), InputError);
}

}  // namespace
}  // namespace sluice::test
