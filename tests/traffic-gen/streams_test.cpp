#include <gtest/gtest.h>

#include <set>

#include "core/random.hpp"
#include "traffic-gen/streams/stream_sink.hpp"
#include "traffic-gen/streams/stream_source.hpp"

namespace sluice {
namespace {

TEST(StreamSink, CountsLossReorderingAndDuplicatesAsASetOfNumbersWould) {
  FramePools pools(2048);
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    RandomStream random(seed);
    const Bytes size = seed % 2 == 0 ? 60 : 200;  // without a stamp, and with one
    StreamSource source({Rate::gbps(1), {size}}, {}, {});
    std::vector<Frame> frames;
    std::vector<std::size_t> order;
    for (std::size_t number = 0; number < 2000; ++number) {
      source.count_departure(frames.emplace_back(source.make_frame(pools)), {}, Rate::gbps(1));
      for (std::uint32_t copies = random.chance(0.9) ? 1 : random.below(3); copies > 0; --copies)
        order.push_back(number);
      if (order.size() > 50 && random.chance(0.05))
        std::swap(order.back(), order[order.size() - 1 - random.below(50)]);
    }
    StreamSink sink;
    std::set<std::size_t> seen;
    std::int64_t late = 0;
    for (const std::size_t number : order) {
      const bool is_new = seen.insert(number).second;
      late += is_new && number < *seen.rbegin() ? 1 : 0;
      const auto counted =
          sink.add(StreamPacket::parse(frames[number], kPlainLayout).value(), {1us, Timestamps::kFabric});
      ASSERT_EQ(counted, is_new ? std::optional<Sequence>(number) : std::nullopt);
    }
    EXPECT_EQ(sink.arrivals().count.frames, seen.size());
    EXPECT_EQ(sink.arrivals().duplicates, order.size() - seen.size());
    EXPECT_EQ(sink.arrivals().reordered, late);
  }
}

TEST(FrameLatencies, ItsPercentilesAreWithinHalfABinOfTheSortedValues) {
  RandomStream random(1);
  FrameLatencies one;
  FrameLatencies other;
  std::vector<Time> all;
  for (int index = 0; index < 5000; ++index) {
    all.emplace_back(static_cast<std::int64_t>(random.next() >> (20 + random.below(40))));
    (index % 2 == 0 ? one : other).add(all.back());
  }
  one.merge(other);
  std::ranges::sort(all);
  EXPECT_EQ(std::pair(one.least(), one.most()), std::pair(all.front(), all.back()));
  for (const std::size_t per_thousand : {10, 500, 990, 999}) {
    const double exact = to_us(all[5 * per_thousand - 1]);
    EXPECT_NEAR(to_us(one.percentile(static_cast<std::int64_t>(per_thousand))), exact, exact / 256);
  }
}

}  // namespace
}  // namespace sluice
