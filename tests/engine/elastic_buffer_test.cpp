#include "engine/live/elastic_buffer.hpp"

#include <gtest/gtest.h>

#include "core/random.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {
namespace {

/// A frame arrives when it came, when its window began, or its own time on the link after the one before,
/// whichever is last.
TEST(ElasticBuffer, SpacesFramesAtTheLinksRate) {
  constexpr Time kPerByte = 1ns;
  constexpr Bytes kGapAndChecksum = 24;
  FramePools pools(2048);
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    RandomStream random(seed);
    ElasticBuffer buffer({Rate::gbps(8), 1us, 2048, {}});
    std::vector<Time> expected;
    std::vector<Time> arrivals;
    Time last{};
    for (Window window{10us, 12us}; window.from < 2ms; window = {window.until, window.until + 2us}) {
      const bool has_burst = window.from < 1ms && random.below(20) == 0;
      for (std::uint64_t left = has_burst ? random.below(60) : 0; left > 0; --left) {
        const std::vector<std::uint8_t> bytes(random.below(4) == 0 ? 60 + random.below(1000) : 500);
        const Time came = window.from + (static_cast<std::int64_t>(random.below(3)) - 1) * 1us;
        buffer.add(std::array{TimedFrame(came, pools.copy_of(bytes), 0)});
        last = std::max({came, window.from, last + (std::ssize(bytes) + kGapAndChecksum) * kPerByte});
        expected.push_back(last);
      }
      if (seed % 2 == 0) {
        buffer.release(window, [&](TimedFrame frame, Time at) {
          arrivals.push_back(at);
          (void)frame.claim();
        });
        continue;
      }
      buffer.release_runs(window, [&](std::span<const TimedFrame> run) {
        for (const TimedFrame& frame : run) arrivals.push_back(frame.at());
        EXPECT_TRUE(run.front().at() >= window.from && run.back().at() < window.until);
        free_frames(run);
      });
    }
    EXPECT_GT(expected.size(), 100);
    EXPECT_EQ(arrivals, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sluice
